package record

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/nfa"
)

// This file has the ids and the fields of the records that rules make. docs/records.md describes them.

func (m *Match) identify(e *Encoder, r *Result) {
	if m.Attempt != nil && m.truncated > 0 {
		e.identifyEnds(m.Attempt, len(r.Rule.Steps))
		e.identify(uint64(r.Time), m.truncated) // matches with the same ends differ in this
	} else if m.Attempt != nil {
		e.identifyAttempt(m.Attempt)
	}
	if w := m.Window; w != nil {
		e.identify(uint64(w.Start), uint64(w.End), uint64(w.Update), uint64(w.Time), w.Position)
	}
	if r.Rule.Part != nil {
		e.identify(m.Position, uint64(m.Ordinal))
	}
}

func (m *Match) write(e *Encoder, r *Result) {
	if m.Attempt != nil {
		e.attempt(r.Rule, m.Attempt.First().Time, m.Time)
	}
	if m.Rows != nil {
		e.takeRows(m.Rows, m.truncated > 0)
		e.attempt(r.Rule, m.Rows.Start, m.Time)
	}
	if m.Window != nil {
		e.window(m.Window)
	}
	if r.Rule.Part != nil {
		if m.Rows == nil && m.Window == nil {
			e.time("time", m.Time)
		}
		e.name("data")
		e.row(r.Rule, m)
	}
	if r.Rule.AlertOnTimeout {
		e.waitingFor(r.Rule, m.WaitingFor)
	}
	if x := &r.Rule.Exprs; len(x.Emit) > 0 || len(x.Message) > 0 || len(x.Labels) > 0 {
		e.bind(r, m)
		e.data(r.Rule)
		e.message(r.Rule)
	}
	e.flag("truncated", (m.Attempt != nil || m.Rows != nil) && m.truncated > 0)
	e.flag("firing", r.Rule.Resolve != "")
	e.matchLabels(r.Rule)
	e.flag("shadow", r.Rule.Shadow)
	if r.Rule.Suppress.For > 0 {
		e.number("suppressed", int64(m.suppressed))
	}
	m.emitError = e.failure
}

func (t *Timeout) identify(e *Encoder, _ *Result) { e.identifyAttempt(t.Attempt) }

// write counts no error of a label, which may well need a step that the attempt has not reached.
func (t *Timeout) write(e *Encoder, r *Result) {
	e.attempt(r.Rule, t.Attempt.First().Time, r.Time)
	e.waitingFor(r.Rule, t.WaitingFor)
	if len(r.Rule.Exprs.Labels) > 0 {
		e.bind(r, &Match{Attempt: t.Attempt})
	}
	e.matchLabels(r.Rule)
	e.flag("shadow", r.Rule.Shadow)
}

func (e *Encoder) waitingFor(r *Rule, steps []int) {
	e.json = append(e.json, `,"waitingFor":[`...)
	for _, step := range steps {
		e.json = append(append(e.json, r.steps[step]...), ',')
	}
	e.json = closeWith(e.json, ']')
}

func (b *Resolved) identify(e *Encoder, _ *Result) { e.identifyText(b.alert.MatchID) }

func (b *Resolved) write(e *Encoder, _ *Result) {
	e.time("time", b.Time)
	e.text("match", b.alert.MatchID)
	e.text("reason", string(b.Reason))
	labels := b.alert.Labels
	if e.revealing {
		labels = cmp.Or(b.alert.RevealedLabels, labels)
	}
	e.labels(labels, b.alert.Shadow)
}

func (b *Reminder) identify(e *Encoder, r *Result) {
	e.identifyText(b.alert.MatchID)
	e.identify(uint64(r.Time))
}

func (b *Reminder) write(e *Encoder, r *Result) {
	e.time("time", r.Time)
	e.time("since", b.since)
	e.text("match", b.alert.MatchID)
	e.json = append(e.json, b.alert.Details...)
	e.labels(b.alert.Labels, b.alert.Shadow)
}

func (o *Overflow) identify(e *Encoder, r *Result) {
	e.identify(uint64(r.Time), o.Position)
	if o.Limit != AttemptLimit && o.Limit != StateLimit { // those two share their sums, so they never coincide
		e.identifyText(string(o.Limit))
	}
}

func (o *Overflow) write(e *Encoder, r *Result) {
	time := r.Time
	if time == nanos.Never {
		time = o.MatchTime
	}
	e.dropped(time, o.Dropped, o.Limit)
	e.labels(r.Rule.labels, r.Rule.Shadow)
}

// A trace has no id, and [Encoder.Encode] marshals it whole.
func (*Trace) identify(*Encoder, *Result) {}
func (*Trace) write(*Encoder, *Result)    {}

// identifyAttempt also leaves the attempt's events in e.taken, for attempt to write.
func (e *Encoder) identifyAttempt(a *Attempt) {
	e.taken = a.AppendTaken(e.taken[:0])
	e.sortTaken()
	for _, t := range e.taken {
		e.identify(uint64(t.Step), t.Event.Position)
	}
}

// sortTaken is needed since the steps of a repeating group take turns.
func (e *Encoder) sortTaken() {
	slices.SortStableFunc(e.taken, func(a, b nfa.Taken[*event.Event]) int { return a.Step - b.Step })
}

// identifyEnds is identifyAttempt for only the first and the last event of each step.
func (e *Encoder) identifyEnds(a *Attempt, steps int) {
	e.taken = e.taken[:0]
	for step := range steps {
		count := a.Len(step)
		e.identify(uint64(count))
		for i := 0; i < count; i = max(i+1, count-1) {
			e.taken = append(e.taken, nfa.Taken[*event.Event]{Step: step, Event: a.At(step, i)})
			e.identify(a.At(step, i).Position)
		}
	}
}

// attempt writes the events in e.taken.
func (e *Encoder) attempt(r *Rule, start, time int64) {
	e.time("start", start)
	e.time("time", time)
	e.json = append(e.json, `,"events":{`...)
	for i, t := range e.taken {
		if i == 0 || e.taken[i-1].Step != t.Step {
			e.json = append(append(e.json, r.steps[t.Step]...), ":["...)
		}
		e.event(r, t.Event)
		if i == len(e.taken)-1 || e.taken[i+1].Step != t.Step {
			e.json = append(e.json, ']')
		}
		e.json = append(e.json, ',')
	}
	e.json = closeWith(e.json, '}')
}

func (e *Encoder) window(w *Window) {
	e.time("start", w.Start)
	e.time("time", w.Time)
	e.json = append(event.AppendTime(append(e.json, `,"window":{"start":"`...), w.Start), '"')
	e.time("end", w.End)
	e.json = append(e.json, '}')
	if w.Update > 0 {
		e.number("update", int64(w.Update))
	}
}

func (e *Encoder) labels(encoded string, shadow bool) {
	e.json = append(e.json, encoded...)
	e.flag("shadow", shadow)
}

func (e *Encoder) dropped(time int64, count uint64, limit Limit) {
	limits := &e.config.Limits
	e.time("time", time)
	e.number("dropped", int64(count))
	e.text("reason", string(limit))
	e.number("limit", map[Limit]int64{
		AttemptLimit: int64(limits.Attempts), StateLimit: limits.StateBytes, BurstLimit: limits.BurstBytes, MatchLimit: MaxTruncated,
	}[limit])
}
