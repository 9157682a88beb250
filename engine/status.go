package engine

import (
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// Status is an engine's figures. Counters run from its start.
type Status struct {
	// Messages counts all of the input, and the other three those that were set aside.
	Messages, Late, Invalid, Duplicates uint64
	// Buffered is how many events wait for the watermark.
	Buffered int
	// Forced is how often a full buffer moved the watermark.
	Forced uint64
	// Watermark is zero before time has begun to move.
	Watermark time.Time
	// Rules is sorted by id.
	Rules []RuleStatus
}

// RuleStatus is one rule's health.
type RuleStatus struct {
	ID      string
	Version int
	Paused  bool
	// Events is how many passed the filter.
	Events, Matches, Timeouts uint64
	// Suppressed is how many matches were held back, and Resolved how many alerts have ended.
	Suppressed, Resolved uint64
	// Dropped is how many attempts and other pieces of state a limit ended.
	Dropped uint64
	// NilKeys is how many events were passed over for lack of a key.
	NilKeys uint64
	// Errors is how often an expression failed. LastError is the latest failure, and LastErrorEvent the start of its event.
	Errors                    uint64
	LastError, LastErrorEvent string
	// Attempts is how many are open, and Held how many matches wait for an older attempt to end.
	Attempts, Held int
	// Keys is how many have an attempt or a window.
	Keys int
	// Firing is how many keys have an alert that has not ended.
	Firing int
	// UnseenFields are read by the rule, and have been in no event.
	UnseenFields []string
}

// ruleCounts counts what became of a rule's outputs.
type ruleCounts struct{ matches, timeouts, suppressed, resolved, dropped uint64 }

// tally counts what expressions made of events.
type tally struct {
	events, nilKeys, errors uint64
	lastError               error
	lastErrorEvent          *event.Event
}

// fail counts an error. e is nil where no event caused it.
func (t *tally) fail(err error, e *event.Event) {
	t.errors++
	t.lastError, t.lastErrorEvent = err, e
}

func (t *tally) add(other tally) {
	t.events, t.nilKeys, t.errors = t.events+other.events, t.nilKeys+other.nilKeys, t.errors+other.errors
	if other.lastError != nil && other.lastErrorPosition() >= t.lastErrorPosition() {
		t.lastError, t.lastErrorEvent = other.lastError, other.lastErrorEvent
	}
}

func (t *tally) lastErrorPosition() uint64 {
	if t.lastErrorEvent == nil {
		return 0
	}
	return t.lastErrorEvent.Position
}

// Status returns the engine's figures.
func (e *Engine) Status() Status {
	s := Status{
		Messages: e.messages, Late: e.late, Invalid: e.invalid, Duplicates: e.duplicates, Buffered: e.waiting.Len(), Forced: e.forced,
		Watermark: e.Watermark(), Rules: make([]RuleStatus, len(e.rules)),
	}
	for i, r := range e.rules {
		s.Rules[i] = e.ruleStatus(r)
	}
	return s
}

func (r *rule) tally() tally {
	total := r.offset
	if r.space != nil {
		total.add(r.space.tally)
	}
	for _, rn := range r.runners {
		total.add(rn.tally)
	}
	return total
}

// shownOfErrorEvent is how much of an event a status shows.
const shownOfErrorEvent = 1024

func (e *Engine) ruleStatus(r *rule) RuleStatus {
	s := RuleStatus{
		ID: r.ID, Version: r.version(), Paused: r.Paused, Matches: r.counts.matches, Timeouts: r.counts.timeouts,
		Suppressed: r.counts.suppressed, Resolved: r.counts.resolved, Dropped: r.counts.dropped, Firing: r.firing.Len(),
	}
	total := r.tally()
	for _, rn := range r.runners {
		s.Keys, s.Attempts, s.Held = s.Keys+rn.shard.Len(), s.Attempts+rn.attempts, s.Held+rn.held
	}
	s.Events, s.NilKeys, s.Errors = total.events, total.nilKeys, total.errors
	if total.errors > 0 {
		s.LastError = total.lastError.Error()
	}
	if total.errors > 0 && total.lastErrorEvent != nil {
		raw := e.voice.secrets.Hide(total.lastErrorEvent.Raw())
		s.LastErrorEvent = strings.ToValidUTF8(raw[:min(len(raw), shownOfErrorEvent)], "")
	}
	for _, field := range r.fields {
		if !r.Paused && e.messages > e.invalid && !e.seen[field].Load() {
			s.UnseenFields = append(s.UnseenFields, field.String())
		}
	}
	return s
}
