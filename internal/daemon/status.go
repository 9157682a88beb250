package daemon

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/unit"
)

func (s *service) Status() api.Status {
	if s.member != nil {
		return s.status(s.member.describe)
	}
	return s.status(s.describe)
}

// ownStatus leaves out what other nodes of a cluster do.
func (s *service) ownStatus() api.Status {
	if s.member != nil {
		return s.status(s.member.describeOwn)
	}
	return s.status(s.describe)
}

// status leaves the sources, rules, sinks and loads to describe.
func (s *service) status(describe func(*api.Status)) api.Status {
	status := api.Status{Ready: true, Started: s.started, Rules: []api.RuleStatus{}}
	if err := s.Ready(); err != nil {
		status.Ready, status.Error = false, err.Error()
	}
	describe(&status)
	for _, rule := range s.catalog.State().Rules() {
		if rule.Problems != nil {
			status.StoppedRules = append(status.StoppedRules, rule.ID)
		}
	}
	status.Checkpoint = oldestCheckpoint(status.Sources)
	slices.SortStableFunc(status.Rules, func(a, b api.RuleStatus) int { return strings.Compare(a.ID, b.ID) })
	return status
}

func (s *service) describe(status *api.Status) {
	for _, source := range s.sources {
		entries, rules := source.status()
		status.Sources = append(status.Sources, entries...)
		for _, rule := range rules {
			status.Rules = append(status.Rules, ruleStatus(source.Name, rule))
		}
	}
	status.Sinks = s.sinks.status()
	status.Reload, status.Upload = loadStatus(s.catalog.LastReload()), loadStatus(s.catalog.LastUpload())
}

// unitStatus describes one of the source's units. held is why it is held up, or nil.
func (s *source) unitStatus(index int, u unit.Status, held error) api.SourceStatus {
	figures := u.Engine
	status := api.SourceStatus{
		Name: s.Name, Partition: s.partitionLabel(index), Stream: u.Stream, Position: u.Position, Pending: u.Pending, LagSeconds: u.Lag.Seconds(),
		Checkpoints: s.checkpointsStatus(index, u.Checkpoints), Recovery: u.Recovery,
		Messages: figures.Messages, Late: figures.Late, Invalid: figures.Invalid, Duplicates: figures.Duplicates,
		Buffered: figures.Buffered, Forced: figures.Forced, Records: u.Records,
	}
	if !figures.Watermark.IsZero() {
		status.Watermark = new(figures.Watermark.UTC())
	}
	if held != nil {
		status.Error = held.Error()
	}
	return status
}

func ruleStatus(source string, r engine.RuleStatus) api.RuleStatus {
	return api.RuleStatus{
		ID: r.ID, Source: source, Version: r.Version, Paused: r.Paused,
		Events: r.Events, Matches: r.Matches, Timeouts: r.Timeouts, Suppressed: r.Suppressed, Resolved: r.Resolved,
		Attempts: r.Attempts, Held: r.Held, Keys: r.Keys, Firing: r.Firing, Dropped: r.Dropped, NilKeys: r.NilKeys,
		Errors: r.Errors, LastError: r.LastError, LastErrorEvent: r.LastErrorEvent, UnseenFields: r.UnseenFields,
	}
}
