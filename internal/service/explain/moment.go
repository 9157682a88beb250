package explain

import (
	"encoding/json"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
)

// This file groups traces and records into moments.

func (x *Explainer) addEffect(e trace.Effect) {
	switch e.What {
	case trace.Event, trace.Deadline, trace.End:
		x.flushResolved(&e)
		x.begin(e)
		x.addResolved()
		if e.What == trace.Event && x.phase.What == Warming {
			x.join(trace.Effect{What: Warming, Why: x.phase.Why})
		}
	case trace.Filtered, trace.Late, trace.Duplicate, trace.Waiting:
		x.flushResolved(nil)
		if x.phase.missesEvents() && (e.What == trace.Filtered || x.phase.What == Absent) {
			e.What, e.Why = x.phase.What, x.phase.Why
		}
		x.begin(e)
		x.join(trace.Effect{What: e.What, Why: e.Why})
	case trace.More:
		x.cut()
	default:
		x.join(e)
	}
}

// flushResolved gives a waiting resolved record a moment of its own, unless it belongs to the next one, which may be nil.
func (x *Explainer) flushResolved(next *trace.Effect) {
	if x.resolved != nil && (next == nil || !next.Time.Equal(x.resolvedAt)) {
		x.begin(trace.Effect{What: trace.Deadline, Time: x.resolvedAt})
		x.addResolved()
	}
}

func (x *Explainer) addResolved() {
	if x.resolved != nil {
		x.addRecord(engine.Resolved, x.resolved)
		x.resolved = nil
	}
}

// begin starts a moment, unless that is not to be told.
func (x *Explainer) begin(e trace.Effect) {
	x.complete()
	isRecord, position := e.Event != nil && x.Pipeline().TracesRecords(), e.Position
	if isRecord { // its number depends on where the replay began
		position = 0
	}
	id, until := x.ids.next(e.Time, position), x.options.Until
	if x.ended || !x.lastTime.IsZero() || !until.IsZero() && (e.What == trace.End || e.Time.After(until)) {
		// A duplicate is traced when it arrives, so earlier events may still follow it.
		x.ended = x.ended || e.What != trace.Duplicate && e.What != trace.Waiting
		return
	}
	if x.Muted {
		return
	}
	if e.Event != nil {
		x.result.Events++
	}
	if id == x.options.Through {
		x.lastTime = e.Time
	}
	x.offered = x.offered || e.What == trace.Event
	isRow := isRecord && x.takesRows
	x.current = &model.Moment{
		ID: id, What: string(e.What), Time: e.Time, Position: e.Position, File: e.File, Event: compact(e.Event),
		IsRecord: isRecord && !isRow, IsRow: isRow, Effects: []model.Effect{}, Records: []json.RawMessage{},
	}
	if len(e.Values) > 0 && !x.phase.missesEvents() {
		x.current.Features = compactAll(e.Values)
	}
	x.size, x.recordBytes = len(e.Event)+sizeOf(e), 0
}

// complete puts the current moment into words, and lists it.
func (x *Explainer) complete() {
	if x.current == nil {
		return
	}
	for i, e := range x.current.Effects {
		x.current.Effects[i].Text = sentence(e, x.rule)
	}
	x.listing.add(*x.current, x.size)
	x.current = nil
}

func (x *Explainer) cut() {
	if x.current != nil {
		x.current.Truncated, x.cutWithin = true, true
	}
}

// join adds an effect to the current moment, or counts it on a like one that the moment has.
func (x *Explainer) join(e trace.Effect) {
	m, attempt := x.current, attemptOf(e.Attempt)
	if m == nil {
		return
	}
	if len(m.Effects) >= mostEffects {
		x.cut()
		return
	}
	at := slices.IndexFunc(m.Effects, func(old model.Effect) bool {
		return e.Window == nil && e.Values == nil && old.What == string(e.What) && old.Step == e.Step && old.Why == e.Why &&
			(len(old.Attempts) == 0) == (attempt == nil) && begins(old) == (e.What == trace.Taken && isNew(attempt))
	})
	if at < 0 {
		at = len(m.Effects)
		m.Effects = append(m.Effects, model.Effect{What: string(e.What), Step: e.Step, Why: e.Why, Values: compactAll(e.Values)})
	}
	joined := &m.Effects[at]
	if e.Window != nil {
		joined.Start, joined.End = e.Window.Start, e.Window.End
	}
	if slices.ContainsFunc(joined.Attempts, func(a model.Attempt) bool { return same(a, attempt) }) {
		return
	}
	joined.Count++
	if joined.Count <= listedAttempts {
		x.size += sizeOf(e)
		if attempt != nil {
			joined.Attempts = append(joined.Attempts, attempt)
		}
	}
}

func (x *Explainer) addRecord(kind engine.Kind, record json.RawMessage) {
	id, verdict := idOf(record), trace.What("")
	if x.options.Published != nil && (!x.rule.NoReport || kind == engine.Overflow) {
		verdict = x.options.Published.check(id)
	}
	switch {
	case x.current == nil:
		return
	case x.phase.What == Warming && (verdict != "" || x.rule.NoReport):
		x.join(trace.Effect{What: Warming, Step: string(kind), Why: "history makes no records"})
		return
	case x.phase.What == Warming:
		x.join(trace.Effect{What: Change, Why: "the key was still firing when the warm-up ended, so this match was published then"})
	case verdict == Unpublished:
		x.unpublished++
		x.join(trace.Effect{What: Unpublished, Why: RecordText(record)})
		return
	case verdict == Unconfirmed:
		x.unconfirmed++
		x.join(trace.Effect{What: Unconfirmed})
	}
	x.count(kind)
	if id == x.options.Record {
		x.sought, x.lastTime = &Sought{Record: record}, x.current.Time
	} else if x.options.Limit > 0 && x.recordBytes > momentRecordBytes {
		x.cut()
		return
	}
	x.current.Records = append(x.current.Records, record)
	x.size, x.recordBytes = x.size+len(record), x.recordBytes+len(record)
}

func (x *Explainer) count(kind engine.Kind) {
	switch kind {
	case engine.Match:
		x.result.Matches++
	case engine.Timeout:
		x.result.Timeouts++
	default:
	}
}

// sizeOf returns about how many bytes an effect takes as JSON, without its event.
func sizeOf(e trace.Effect) int {
	const fieldBytes, positionBytes = 40, 8
	size := fieldBytes + len(e.Step) + len(e.Why)
	for _, part := range e.Attempt {
		size += fieldBytes + len(part.Step) + positionBytes*len(part.Positions)
	}
	for name, value := range e.Values {
		size += len(name) + len(value)
	}
	return size
}

// compact removes the spaces from valid JSON, so that it reads the same in a terminal as through the API.
func compact(value json.RawMessage) json.RawMessage {
	if value != nil {
		value, _ = json.Marshal(value)
	}
	return value
}

func compactAll(values map[string]json.RawMessage) map[string]json.RawMessage {
	for name, value := range values {
		values[name] = compact(value)
	}
	return values
}

func attemptOf(parts []trace.Part) (attempt model.Attempt) {
	for _, part := range parts {
		attempt = append(attempt, model.Taken(part))
	}
	return attempt
}

// same reports whether two attempts have the same events. It is false if they are too long to list all their positions.
func same(a, b model.Attempt) bool {
	return slices.EqualFunc(a, b, func(a, b model.Taken) bool {
		return a.Step == b.Step && a.Count == b.Count && a.Count == len(a.Positions) && slices.Equal(a.Positions, b.Positions)
	})
}

func isNew(a model.Attempt) bool { return len(a) == 1 && a[0].Count == 1 }

// begins reports whether an effect is the start of an attempt.
func begins(e model.Effect) bool { return e.What == string(trace.Taken) && isNew(e.Attempts[0]) }
