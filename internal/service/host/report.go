package host

import (
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/unit"
)

// report is one process's part of the status. The nodes of a cluster send it to each other.
type report struct {
	Error string                        `json:"error,omitempty"`
	Units map[string]model.SourceStatus `json:"units"`
	// Engines has, for each source, the sum over its units in this process.
	Engines map[string]engine.Status    `json:"figures"`
	Sinks   map[string]model.SinkStatus `json:"sinks"`
	Reload  *model.LoadStatus           `json:"reload"`
	Upload  *model.LoadStatus           `json:"upload"`
}

// report covers only the units that holders gives to this node, so that a unit which briefly runs on two is counted once.
func (h *Host) report(holders map[string]string) report {
	name, roster := h.membership()
	r := report{
		Error: errorText(h.Ready()), Reload: h.catalog.LastReload(), Upload: h.catalog.LastUpload(),
		Units: map[string]model.SourceStatus{}, Engines: map[string]engine.Status{}, Sinks: map[string]model.SinkStatus{},
	}
	engines := map[string][]engine.Status{}
	// Each unit may wait a little for its engine, so they are asked side by side.
	var asking sync.WaitGroup
	var mu sync.Mutex
	figures := map[*slot]engine.Status{}
	for _, s := range h.slots {
		if holders[s.name] != name {
			continue
		}
		asking.Go(func() {
			u := s.get()
			var status unit.Status
			if u != nil {
				status = u.Status()
			}
			err := s.err()
			applied, latest := h.revisions.of(s)
			mu.Lock()
			defer mu.Unlock()
			if u != nil {
				r.Units[s.name], figures[s] = s.describeUnit(status, err, applied.serial < latest.serial && applied.State != nil), status.Engine
			} else if err != nil {
				r.Units[s.name] = s.describeIdle(err.Error())
			}
		})
	}
	asking.Wait()
	for _, s := range h.slots {
		if part, runs := figures[s]; runs {
			engines[s.source.Name] = append(engines[s.source.Name], part)
		}
	}
	for source, parts := range engines {
		r.Engines[source] = partition.SumStatus(parts)
	}
	for _, s := range h.sinks {
		if status := s.Status(); roster.Sinks[status.Name] == name {
			r.Sinks[status.Name] = status
		}
	}
	return r
}

// describeUnit describes a unit that runs. err is why it is held up, or nil.
func (s *slot) describeUnit(u unit.Status, err error, changePending bool) model.SourceStatus {
	e, c := u.Engine, u.Checkpoints
	status := model.SourceStatus{
		Name: s.source.Name, Partition: s.partitionLabel(), Stream: u.Stream, Position: u.Position, Pending: u.Pending, LagSeconds: u.Lag.Seconds(),
		Messages: e.Messages, Late: e.Late, Invalid: e.Invalid, Duplicates: e.Duplicates, Buffered: e.Buffered, Forced: e.Forced,
		Checkpoints: model.CheckpointsStatus{Completed: c.Completed, Failed: c.Failed, Error: errorText(c.Err)},
		Records:     u.Records, Recovery: u.Recovery, Error: errorText(err),
		BusySeconds: u.Busy.For.Seconds(), BusyRules: u.Busy.Rules, FiguresAgeSeconds: u.Age.Seconds(), ChangePending: changePending,
		OutOfOrdernessSeconds: s.source.Time.OutOfOrderness.Seconds(), Stalled: e.Stalled, CountedSince: s.countedSince(),
	}
	if w := u.Warming; w != nil {
		status.Warming, status.WarmingRules = describeWarming(w), w.Rules
	}
	if !e.Watermark.IsZero() {
		status.Watermark = new(e.Watermark.UTC())
	}
	if c.Last != nil {
		status.Checkpoints.Last = new(s.describeCheckpoint(*c.Last))
	}
	return status
}

func (s *slot) describeIdle(why string) model.SourceStatus {
	return model.SourceStatus{Name: s.source.Name, Partition: s.partitionLabel(), OutOfOrdernessSeconds: s.source.Time.OutOfOrderness.Seconds(), Error: why}
}

func (s *slot) describeCheckpoint(c unit.CheckpointInfo) model.Checkpoint {
	return model.Checkpoint{
		Source: s.source.Name, Partition: s.partitionLabel(), ID: c.ID,
		Time: c.Taken.UTC(), Position: c.Position, AgeSeconds: time.Since(c.Taken).Seconds(),
		Bytes: c.Bytes, Whole: c.Whole, DurationSeconds: c.Duration.Seconds(), PauseSeconds: c.Pause.Seconds(),
	}
}

// partitionLabel returns nil for a source without partitions.
func (s *slot) partitionLabel() *int {
	if s.source.Partitions.Count == 0 {
		return nil
	}
	return new(s.partition)
}

func describeRule(source string, r engine.RuleStatus) model.RuleStatus {
	var keys []model.BusyKey
	for _, k := range r.BusiestKeys {
		keys = append(keys, model.BusyKey{Key: k.Key, EventsPerSecond: k.Rate})
	}
	return model.RuleStatus{
		ID: r.ID, Source: source, Version: r.Version, Paused: r.Paused, Unreported: r.Unreported,
		Events: r.Events, Matches: r.Matches, Timeouts: r.Timeouts, Suppressed: r.Suppressed, Resolved: r.Resolved, Reminders: r.Reminders,
		Attempts: r.Attempts, Held: r.Held, Keys: r.Keys, Firing: r.Firing, NilKeys: r.NilKeys,
		Dropped: r.Dropped - r.EarlierDropped, EarlierDropped: r.EarlierDropped, Errors: r.Errors - r.EarlierErrors, EarlierErrors: r.EarlierErrors,
		LastError: r.LastError, LastErrorEvent: r.LastErrorEvent, LastErrorTime: r.LastErrorTime,
		MixedTypes: r.MixedTypes - r.EarlierMixedTypes, EarlierMixedTypes: r.EarlierMixedTypes, MixedTypesAdvice: r.MixedTypesAdvice,
		AmbiguousFields: r.AmbiguousFields, UnseenFields: r.UnseenFields, SilentInputs: r.SilentInputs,
		CPUSeconds: r.CPU.Seconds(), Bytes: r.Bytes, BusiestKeys: keys, UnwatchedKeys: r.UnwatchedKeys,
		CoveredSince: r.CoveredSince, Uncovered: r.Uncovered, ReportsFrom: r.ReportsFrom,
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
