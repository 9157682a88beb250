package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/stage"
)

// Status is an engine's figures. Counters run from its start.
type Status struct {
	// Messages counts all of the input, and the other three count the messages that were set aside.
	Messages, Late, Invalid, Duplicates uint64
	// Buffered is how many events wait for the watermark.
	Buffered int
	// Forced is how often a full buffer moved the watermark.
	Forced uint64
	// Watermark is zero before time has begun to move.
	Watermark time.Time
	// Stalled says that time stands still, since no good event has come for Time.StallAfter.
	Stalled bool
	// UnseenFields has the fields that a setting names and no event has had, under dedupe.by, partitions.by or redact.
	UnseenFields map[string][]string
	// Rules is sorted by id.
	Rules []stage.RuleStatus
}

// Status returns the pipeline's figures.
func (p *Pipeline) Status() Status {
	s := p.counts
	s.Stalled = p.stalled && p.config.Time.StallAfter > 0
	s.Buffered, s.Watermark, s.Rules = p.buffered.Len(), p.Watermark(), make([]stage.RuleStatus, 0, len(p.stages.Rules))
	unseen := func(field *event.Field) bool { return s.Messages > s.Invalid && !p.compiler.Seen(field) }
	for _, r := range p.stages.Rules {
		if r.Rule.IsInner() {
			continue
		}
		status := p.stages.Status(r, p.Plan(), p.progress.Frontier, unseen)
		status.UnwatchedKeys = p.unwatchedKeys(r)
		for _, field := range r.Rule.EventFields {
			if p.compiler.SeenTwice(field) {
				status.AmbiguousFields = append(status.AmbiguousFields, field.String())
			}
		}
		s.Rules = append(s.Rules, status)
	}
	if s.Messages > 0 {
		s.UnseenFields = p.compiler.UnseenInSettings(p.Plan(), s.Messages > s.Invalid)
	}
	return s
}

// SetClock has the status estimate what each rule costs. No record depends on the clock, which the workers call side by side.
func (p *Pipeline) SetClock(clock operator.Clock) { p.stages.SetClock(clock) }

// SlowRules returns the rules that a slow call is working on, if there is a clock. Any goroutine may call it.
func (p *Pipeline) SlowRules() []string { return p.stages.SlowRules() }

// Watermark returns the time up to which all events have been matched, or the zero time.
func (p *Pipeline) Watermark() time.Time {
	if p.progress.Frontier == nanos.Dawn {
		return time.Time{}
	}
	return nanos.Time(p.progress.Frontier - 1)
}

// Inspect returns what a rule keeps for a key.
func (p *Pipeline) Inspect(ruleID string, key []string) (operator.KeyState, error) {
	r := p.stages.Rule(ruleID)
	if r == nil || r.Rule.IsInner() {
		return operator.KeyState{}, fmt.Errorf("there is no rule %q", ruleID)
	}
	joined, err := r.Rule.JoinKey(key)
	if err != nil {
		return operator.KeyState{}, err
	}
	return r.Inspect(joined, p.progress.Frontier), nil
}

// Steps returns the figures of a rule's steps, or nil.
func (p *Pipeline) Steps(ruleID string) []operator.StepStatus {
	if r := p.stages.Rule(ruleID); r != nil {
		return r.Steps()
	}
	return nil
}

// Fields returns the names of the top-level fields that the rules and the settings read or redact, sorted.
func (p *Pipeline) Fields() (names []string) {
	for _, field := range p.Plan().Fields {
		for _, path := range field.Paths() {
			for i := range path {
				names = append(names, strings.Join(path[:i+1], "."))
			}
		}
	}
	for _, path := range p.config.Redact {
		top, _, _ := strings.Cut(path, ".")
		names = append(names, top, path) // a path also matches a key that has dots in it
	}
	slices.Sort(names)
	return slices.Compact(names)
}
