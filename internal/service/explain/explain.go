// Package explain says why a rule did or did not fire for one key. It groups the engine's traces into moments, each an
// event or a deadline with its effects, and puts them into words. Start at [New].
package explain

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	// bytesPerMoment, times the limit, bounds the size of an explanation whose events or records are large.
	bytesPerMoment = 8 << 10
	leastBytes     = 4 << 20
	// momentRecordBytes is the size past which a moment's further records are left out.
	momentRecordBytes = 1 << 20
	// listedAttempts is how many attempts an effect names.
	listedAttempts = 3
)

// Options bound an explanation.
type Options struct {
	// Limit is how many moments are kept: the latest. Zero keeps all, and all of their records.
	Limit int
	// Until, if set, is the event time after which nothing is explained.
	Until time.Time
	// Each, if set, is given each moment once it is complete, and the explanation keeps none. Limit must be zero.
	Each func(model.Moment)
}

// Explainer is an engine that traces one key, and what has been made of its results so far.
type Explainer struct {
	// Engine is for the caller to drive. It returns no records: its results go to the explainer.
	Engine *engine.Engine

	rule    engine.Rule
	key     []string
	options Options
	result  model.Explanation
	// sizes has the size of each moment, and bytes their sum.
	sizes []int
	bytes int
	// recordBytes is the size of the last moment's records.
	recordBytes int
	// resolved is a record that waits for its moment, since the engine ends an alert before it offers the event that does so.
	resolved   json.RawMessage
	resolvedAt time.Time
	// passedUntil is set once a moment has been after Options.Until.
	passedUntil bool
	// offered is set once an event has reached the rule, and cutWithin once a moment has been truncated.
	offered, cutWithin bool
	// burst is set once the burst limit has dropped records of the key.
	burst bool
	// stopped is why the engine was interrupted, or nil.
	stopped error
}

// New returns an explainer of one rule, paused or not, under a source's settings.
func New(settings engine.Config, rule engine.Rule, key []string, options Options) (*Explainer, error) {
	rule.Paused = false
	settings.Rules = []engine.Rule{rule}
	x := &Explainer{rule: rule, key: key, options: options, result: model.Explanation{Rule: rule.ID, Moments: []model.Moment{}}}
	tracing, err := pipeline.NewExplainer(settings, key, x.add)
	if err != nil {
		return nil, err
	}
	x.Engine = (*engine.Engine)(tracing)
	return x, nil
}

func (x *Explainer) add(result *record.Result, encoded []byte) {
	if x.passedUntil {
		return
	}
	defer x.dropOldest()
	switch body := result.Body.(type) {
	case *record.Trace:
		x.addEffect(body.Effect)
		return
	case *record.Overflow:
		x.burst = x.burst || body.Limit == record.BurstLimit || body.Limit == record.MatchLimit
	case *record.Resolved:
		// An operator ends an alert within a moment. Any other end comes before its moment, or has none.
		if !body.ByWindow && !body.WhileHeld {
			x.flushResolved(nil)
			x.resolved, x.resolvedAt = encoded, nanos.Time(body.Time)
			return
		}
	}
	x.addRecord(result.Kind(), encoded)
}

// Done reports whether time has passed Options.Until, so that further events would add nothing.
func (x *Explainer) Done() bool {
	return x.passedUntil || !x.options.Until.IsZero() && x.Engine.Watermark().After(x.options.Until)
}

// Stop says that the engine was interrupted, and why. That does not matter once all up to Options.Until has been told.
func (x *Explainer) Stop(why error) {
	if !x.passedUntil {
		x.stopped = why
	}
}

// Finish returns the explanation, once the engine has been given the end of the input.
func (x *Explainer) Finish() model.Explanation {
	x.flushResolved(nil)
	x.dropOldest()
	for _, m := range x.result.Moments {
		x.addSentences(m)
	}
	x.handOut()
	if x.stopped == nil && !x.Done() {
		if state, err := x.Engine.Inspect(x.rule.ID, x.key); err == nil && len(openLines(state)) > 0 {
			x.result.Open = &state
		}
	}
	x.result.Truncated = x.result.Omitted > 0 || x.cutWithin || x.stopped != nil
	x.result.Notes = x.notes()
	return x.result
}

func (x *Explainer) addSentences(m model.Moment) {
	for i := range m.Effects {
		m.Effects[i].Text = sentence(m.Effects[i], x.rule)
	}
}

// handOut gives the last moment, which is complete, to Options.Each.
func (x *Explainer) handOut() {
	if x.options.Each == nil || len(x.result.Moments) == 0 {
		return
	}
	x.addSentences(*x.current())
	x.options.Each(*x.current())
	x.result.Moments, x.sizes, x.bytes = x.result.Moments[:0], x.sizes[:0], 0
}

func (x *Explainer) addEffect(e trace.Effect) {
	switch e.What {
	case trace.Event, trace.Deadline, trace.End:
		x.flushResolved(&e)
		x.begin(e)
		if x.resolved != nil {
			x.addRecord(engine.Resolved, x.resolved)
			x.resolved = nil
		}
	case trace.Filtered, trace.Late, trace.Duplicate:
		x.flushResolved(nil)
		if x.begin(e) {
			x.fold(e)
		}
	case trace.More:
		x.cut()
	default:
		x.fold(e)
	}
}

// flushResolved gives a waiting resolved record a moment of its own, unless it belongs to the next one, which may be nil.
func (x *Explainer) flushResolved(next *trace.Effect) {
	if x.resolved == nil || next != nil && next.Time.Equal(x.resolvedAt) {
		return
	}
	x.begin(trace.Effect{What: trace.Deadline, Time: x.resolvedAt})
	x.addRecord(engine.Resolved, x.resolved)
	x.resolved = nil
}

// begin starts a moment, unless that lies after Options.Until.
func (x *Explainer) begin(e trace.Effect) bool {
	if until := x.options.Until; x.passedUntil || !until.IsZero() && (e.What == trace.End || e.Time.After(until)) {
		// A duplicate is traced when it arrives, so earlier events may still follow it.
		x.passedUntil = x.passedUntil || e.What != trace.Duplicate
		return false
	}
	x.handOut()
	if e.Event != nil {
		x.result.Events++
	}
	x.offered = x.offered || e.What == trace.Event
	x.result.Moments = append(x.result.Moments, model.Moment{
		What: string(e.What), Time: e.Time, Position: e.Position, File: e.File, Event: compact(e.Event),
		Effects: []model.Effect{}, Records: []json.RawMessage{},
	})
	x.sizes, x.recordBytes = append(x.sizes, 0), 0
	x.grow(len(e.Event))
	return true
}

func (x *Explainer) current() *model.Moment { return &x.result.Moments[len(x.result.Moments)-1] }

func (x *Explainer) grow(size int) {
	x.sizes[len(x.sizes)-1] += size
	x.bytes += size
}

func (x *Explainer) cut() { x.current().Truncated, x.cutWithin = true, true }

// fold adds an effect to the moment, or counts it on a like one that the moment has.
func (x *Explainer) fold(e trace.Effect) {
	m, attempt := x.current(), attemptOf(e.Attempt)
	at := slices.IndexFunc(m.Effects, func(old model.Effect) bool {
		return e.Window == nil && old.What == string(e.What) && old.Step == e.Step && old.Why == e.Why &&
			(len(old.Attempts) == 0) == (attempt == nil) && begins(old) == (e.What == trace.Taken && isNew(attempt))
	})
	if at < 0 {
		for name, value := range e.Values {
			e.Values[name] = compact(value)
		}
		at = len(m.Effects)
		m.Effects = append(m.Effects, model.Effect{What: string(e.What), Step: e.Step, Why: e.Why, Values: e.Values})
	}
	folded := &m.Effects[at]
	if e.Window != nil {
		folded.Start, folded.End = e.Window.Start, e.Window.End
	}
	if slices.ContainsFunc(folded.Attempts, func(a model.Attempt) bool { return same(a, attempt) }) {
		return
	}
	folded.Count++
	if folded.Count <= listedAttempts {
		x.grow(sizeOf(e))
		if attempt != nil {
			folded.Attempts = append(folded.Attempts, attempt)
		}
	}
}

func (x *Explainer) addRecord(kind engine.Kind, record json.RawMessage) {
	if x.passedUntil || len(x.result.Moments) == 0 {
		return
	}
	switch kind {
	case engine.Match:
		x.result.Matches++
	case engine.Timeout:
		x.result.Timeouts++
	default:
	}
	if x.options.Limit > 0 && x.recordBytes > momentRecordBytes {
		x.cut()
		return
	}
	m := x.current()
	m.Records, x.recordBytes = append(m.Records, record), x.recordBytes+len(record)
	x.grow(len(record))
}

func (x *Explainer) dropOldest() {
	limit := x.options.Limit
	for limit > 0 && len(x.sizes) > 1 && (len(x.sizes) > limit || x.bytes > leastBytes && x.bytes/bytesPerMoment > limit) {
		x.result.Moments[0] = model.Moment{}
		x.result.Moments, x.bytes, x.sizes = x.result.Moments[1:], x.bytes-x.sizes[0], x.sizes[1:]
		x.result.Omitted++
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
