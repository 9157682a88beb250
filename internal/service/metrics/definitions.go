package metrics

import (
	"time"

	"github.com/cepd/cepd/internal/service/model"
)

var serviceMetrics = newMetricSet("cepd_", nil, []definition[model.Status]{
	{"ready", "1 while every source is matching events.", func(s model.Status) float64 { return flag(s.Ready) }},
	{"stopped_rules", "Stored rules that do not load under this configuration.", func(s model.Status) float64 { return float64(len(s.StoppedRules)) }},
})

var clusterMetrics = newMetricSet("cepd_cluster_", nil, []definition[model.Status]{
	{"nodes", "Members of the cluster, as this node sees it.", func(s model.Status) float64 { return float64(len(s.Nodes)) }},
	{"units", "Sources and partitions that this node runs.", func(s model.Status) float64 { return float64(len(s.Sources)) }},
})

var reloadMetrics = newMetricSet("cepd_reload_", nil, []definition[model.LoadStatus]{
	{"successful", "1 if the last reading of the rule files worked.", func(s model.LoadStatus) float64 { return flag(s.OK) }},
	{"success_timestamp_seconds", "When one last worked.", func(s model.LoadStatus) float64 { return seconds(s.Succeeded) }},
	{"failures_total", "Reloads that failed.", func(s model.LoadStatus) float64 { return float64(s.Failures) }},
})

var uploadMetrics = newMetricSet("cepd_upload_", nil, []definition[model.LoadStatus]{
	{"successful", "1 if the last upload of rules or a list worked.", func(s model.LoadStatus) float64 { return flag(s.OK) }},
	{"failures_total", "Uploads that failed.", func(s model.LoadStatus) float64 { return float64(s.Failures) }},
})

// sourceHealthMetrics are also given for a source that is starting, which has no other figures.
var sourceHealthMetrics = newMetricSet("cepd_source_", []string{"source"}, []definition[model.SourceStatus]{
	{"up", "1 unless it is recovering, stuck or held up.", func(s model.SourceStatus) float64 { return flag(s.Error == "") }},
})

var sourceMetrics = newMetricSet("cepd_source_", []string{"source"}, []definition[model.SourceStatus]{
	{"messages_total", "Messages read.", func(s model.SourceStatus) float64 { return float64(s.Messages) }},
	{"late_events_total", "Events behind the watermark.", func(s model.SourceStatus) float64 { return float64(s.Late) }},
	{"invalid_events_total", "Messages that were no event with a time, or that a full buffer gave up.", func(s model.SourceStatus) float64 { return float64(s.Invalid) }},
	{"duplicate_events_total", "Retries that were dropped.", func(s model.SourceStatus) float64 { return float64(s.Duplicates) }},
	{"records_total", "Records stored.", func(s model.SourceStatus) float64 { return float64(s.Records) }},
	{"forced_watermarks_total", "Times that a full buffer moved the watermark.", func(s model.SourceStatus) float64 { return float64(s.Forced) }},
	{"pending_messages", "Messages in the stream that are not finished.", func(s model.SourceStatus) float64 { return float64(s.Pending) }},
	{"lag_seconds", "Age of the last finished message, while others are pending.", func(s model.SourceStatus) float64 { return s.LagSeconds }},
	{"buffered_events", "Events that wait for the watermark.", func(s model.SourceStatus) float64 { return float64(s.Buffered) }},
	{"busy_seconds", "How long it has been at one batch, if a second or more.", func(s model.SourceStatus) float64 { return s.BusySeconds }},
	{"figures_age_seconds", "Age of its figures and its rules', or 0.", func(s model.SourceStatus) float64 { return s.FiguresAgeSeconds }},
	{"change_pending", "1 until it has taken the last change of rules.", func(s model.SourceStatus) float64 { return flag(s.ChangePending) }},
	{"checkpoints_total", "Checkpoints stored.", func(s model.SourceStatus) float64 { return float64(s.Checkpoints.Completed) }},
	{"checkpoint_failures_total", "Checkpoints that failed.", func(s model.SourceStatus) float64 { return float64(s.Checkpoints.Failed) }},
})

var watermarkMetrics = newMetricSet("cepd_source_watermark_", []string{"source"}, []definition[time.Time]{
	{"delay_seconds", "How far the watermark is behind the clock.", func(s time.Time) float64 { return time.Since(s).Seconds() }},
})

var checkpointMetrics = newMetricSet("cepd_source_last_checkpoint_", []string{"source"}, []definition[model.Checkpoint]{
	{"timestamp_seconds", "When the last checkpoint was taken.", func(s model.Checkpoint) float64 { return seconds(s.Time) }},
	{"bytes", "What it wrote.", func(s model.Checkpoint) float64 { return float64(s.Bytes) }},
	{"duration_seconds", "How long it took.", func(s model.Checkpoint) float64 { return s.DurationSeconds }},
	{"pause_seconds", "How long matching stood still for it.", func(s model.Checkpoint) float64 { return s.PauseSeconds }},
})

var ruleMetrics = newMetricSet("cepd_rule_", []string{"rule", "source"}, []definition[model.RuleStatus]{
	{"events_total", "Events that passed the filter.", func(s model.RuleStatus) float64 { return float64(s.Events) }},
	{"matches_total", "Matches reported.", func(s model.RuleStatus) float64 { return float64(s.Matches) }},
	{"timeouts_total", "Timeouts reported.", func(s model.RuleStatus) float64 { return float64(s.Timeouts) }},
	{"suppressed_total", "Matches held back by suppress.", func(s model.RuleStatus) float64 { return float64(s.Suppressed) }},
	{"resolved_total", "Alerts that have ended.", func(s model.RuleStatus) float64 { return float64(s.Resolved) }},
	{"reminders_total", "Reminders of alerts that were still firing.", func(s model.RuleStatus) float64 { return float64(s.Reminders) }},
	{"dropped_total", "Attempts and other state that a limit ended.", func(s model.RuleStatus) float64 { return float64(s.Dropped + s.EarlierDropped) }},
	{"nil_keys_total", "Events passed over for lack of a key.", func(s model.RuleStatus) float64 { return float64(s.NilKeys) }},
	{"errors_total", "Expressions that failed or were cut off.", func(s model.RuleStatus) float64 { return float64(s.Errors + s.EarlierErrors) }},
	{"mixed_types_total", "Comparisons of different types, and keys that were lists.", func(s model.RuleStatus) float64 { return float64(s.MixedTypes + s.EarlierMixedTypes) }},
	{"open_attempts", "Attempts that are open.", func(s model.RuleStatus) float64 { return float64(s.Attempts) }},
	{"held_matches", "Matches that wait for a skip strategy.", func(s model.RuleStatus) float64 { return float64(s.Held) }},
	{"keys", "Keys with an attempt or a window.", func(s model.RuleStatus) float64 { return float64(s.Keys) }},
	{"firing_alerts", "Keys with an alert that has not ended.", func(s model.RuleStatus) float64 { return float64(s.Firing) }},
	{"cpu_seconds_total", "Estimated time spent on its keys.", func(s model.RuleStatus) float64 { return s.CPUSeconds }},
	{"state_bytes", "Estimated size of its state.", func(s model.RuleStatus) float64 { return float64(s.Bytes) }},
	{"busiest_key_events_per_second", "Estimated recent rate of its busiest key.", busiestRate},
	{"unseen_fields", "Fields that it reads and no event has had.", func(s model.RuleStatus) float64 { return float64(len(s.UnseenFields)) }},
	{"warming", "1 while its change waits for a warm-up.", func(s model.RuleStatus) float64 { return flag(s.Warming != nil) }},
	{"warmup_progress_ratio", "The share of the history that has been read, or 1.", warmupProgress},
	{"uncovered", "1 while it reports nothing, as it has not covered its warmup.", func(s model.RuleStatus) float64 { return flag(s.Uncovered) }},
	{"covered_since_timestamp_seconds", "The event time from which it has seen every event, or 0.", func(s model.RuleStatus) float64 { return seconds(s.CoveredSince) }},
	{"paused", "1 while it is paused.", func(s model.RuleStatus) float64 { return flag(s.Paused) }},
	{"version", "The version that runs.", func(s model.RuleStatus) float64 { return float64(s.Version) }},
})

var sinkMetrics = newMetricSet("cepd_sink_", []string{"sink"}, []definition[model.SinkStatus]{
	{"up", "1 unless it is held up, or its receiver refuses everything.", func(s model.SinkStatus) float64 { return flag(s.Error == "") }},
	{"delivered_total", "Records delivered.", func(s model.SinkStatus) float64 { return float64(s.Delivered) }},
	{"refused_total", "Records that the receiver will never take.", func(s model.SinkStatus) float64 { return float64(s.Refused) }},
	{"silenced_total", "Records passed over for a silence.", func(s model.SinkStatus) float64 { return float64(s.Silenced) }},
	{"lost_total", "Records that left the stream unsent.", func(s model.SinkStatus) float64 { return float64(s.Lost) }},
	{"pending_records", "Records that wait for it.", func(s model.SinkStatus) float64 { return float64(s.Pending) }},
})

func busiestRate(s model.RuleStatus) float64 {
	if len(s.BusiestKeys) == 0 {
		return 0
	}
	return s.BusiestKeys[0].EventsPerSecond
}

func warmupProgress(s model.RuleStatus) float64 {
	if s.Warming == nil {
		return 1
	}
	return s.Warming.Progress
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// seconds gives 0 for what has never happened.
func seconds(t time.Time) float64 { return float64(max(t.UnixMilli(), 0)) / 1000 }
