package daemon

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
)

func (s *service) Status() api.Status {
	status := api.Status{Ready: true, Started: s.started, Rules: []api.RuleStatus{}}
	if err := s.Ready(); err != nil {
		status.Ready, status.Error = false, err.Error()
	}
	for _, u := range s.units {
		source, rules := u.status()
		status.Sources = append(status.Sources, source)
		for _, rule := range rules {
			status.Rules = append(status.Rules, ruleStatus(source.Name, rule))
		}
	}
	slices.SortStableFunc(status.Rules, func(a, b api.RuleStatus) int { return strings.Compare(a.ID, b.ID) })
	return status
}

func (u *unit) status() (api.SourceStatus, []engine.RuleStatus) {
	p := u.current.Load()
	// The position is read first, so that the counters include all messages up to it.
	finished, records := u.writer.Finished()
	figures, known := p.engineStatus(), p.reader.Known()
	status := api.SourceStatus{
		Name: u.source.Name, Stream: p.input.Stream,
		Position: finished.Cursor.Position, Pending: known - min(known, finished.Messages),
		Messages: figures.Messages, Late: figures.Late, Invalid: figures.Invalid,
		Buffered: figures.Buffered, Forced: figures.Forced, Records: records,
	}
	if !figures.Watermark.IsZero() {
		status.Watermark = new(figures.Watermark.UTC())
	}
	if err := u.err(); err != nil {
		status.Error = err.Error()
	}
	return status, figures.Rules
}

func ruleStatus(source string, r engine.RuleStatus) api.RuleStatus {
	return api.RuleStatus{
		ID: r.ID, Source: source, Version: r.Version,
		Events: r.Events, Matches: r.Matches, Timeouts: r.Timeouts,
		Attempts: r.Attempts, Held: r.Held, Dropped: r.Dropped, NilKeys: r.NilKeys,
		Errors: r.Errors, LastError: r.LastError, LastErrorEvent: r.LastErrorEvent, UnseenFields: r.UnseenFields,
	}
}
