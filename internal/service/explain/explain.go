// Package explain owns explanations: it groups what an engine tells of one key into moments, and puts them into words.
package explain

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/trace"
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
	// Until, if set, is the event time after which nothing is told.
	Until time.Time
}

// Explainer is an engine that traces one key, and what has been made of its records.
type Explainer struct {
	// Engine is for the caller to drive. Its records go to Add.
	Engine *engine.Engine

	rule    engine.Rule
	key     []string
	options Options
	result  api.Explanation
	// sizes has the size of each moment, and bytes their sum.
	sizes []int
	bytes int
	// recordBytes is the size of the last moment's records.
	recordBytes int
	// resolved waits for its moment, since the engine ends an alert before it offers the event that does so.
	resolved json.RawMessage
	// passedUntil is set once a moment has lain after Options.Until.
	passedUntil bool
	offered     bool
	cutWithin   bool
}

// New returns an explainer of one rule, paused or not, under a source's settings.
func New(settings engine.Config, rule engine.Rule, key []string, options Options) (*Explainer, error) {
	rule.Paused = false
	settings.Rules = []engine.Rule{rule}
	tracing, err := engine.NewExplainer(settings, key)
	if err != nil {
		return nil, err
	}
	return &Explainer{
		Engine: tracing, rule: rule, key: key, options: options,
		result: api.Explanation{Rule: rule.ID, Moments: []api.Moment{}},
	}, nil
}

// Add takes the engine's next records. It does not touch the engine, so another goroutine may be driving that.
func (x *Explainer) Add(records []engine.Record) error {
	for _, r := range records {
		if x.passedUntil {
			break
		}
		var effect trace.Effect
		switch {
		case r.Kind == engine.Resolved && x.rule.Window == nil && !x.endsHeldMatch(r.JSON):
			x.placeResolved(nil)
			x.resolved = r.JSON
		case r.Kind != engine.Trace:
			x.addRecord(r.Kind, r.JSON)
		default:
			if err := json.Unmarshal(r.JSON, &effect); err != nil {
				return err
			}
			x.addEffect(effect, len(r.JSON))
		}
		x.dropOldest()
	}
	return nil
}

// Done reports whether time has passed Options.Until, so that further events would add nothing.
func (x *Explainer) Done() bool {
	return x.passedUntil || !x.options.Until.IsZero() && x.Engine.Watermark().After(x.options.Until)
}

// Finish returns the explanation, once the engine has been told of the end.
func (x *Explainer) Finish() api.Explanation {
	x.placeResolved(nil)
	x.dropOldest()
	for _, m := range x.result.Moments {
		for i := range m.Effects {
			m.Effects[i].Text = sentence(m.Effects[i], x.rule)
		}
	}
	if state, err := x.Engine.Inspect(x.rule.ID, x.key); err == nil && !x.Done() && len(openLines(state)) > 0 {
		x.result.Open = &state
	}
	x.result.Truncated = x.result.Omitted > 0 || x.cutWithin
	x.result.Notes = x.notes()
	return x.result
}

func (x *Explainer) addEffect(e trace.Effect, size int) {
	switch e.What {
	case trace.Event, trace.Deadline, trace.End:
		x.placeResolved(&e)
		x.begin(e)
		if x.resolved != nil {
			x.addRecord(engine.Resolved, x.resolved)
			x.resolved = nil
		}
	case trace.Filtered, trace.Late, trace.Duplicate:
		x.placeResolved(nil)
		if x.begin(e) {
			x.fold(e, size-len(e.Event))
		}
	case trace.More:
		x.cut()
	default:
		x.fold(e, size)
	}
}

// endsHeldMatch reports whether a resolved record comes out with its match, which was held until this moment.
func (x *Explainer) endsHeldMatch(resolved json.RawMessage) bool {
	if len(x.result.Moments) == 0 || len(x.current().Records) == 0 {
		return false
	}
	m := x.current()
	return m.What == string(trace.End) || timeOfRecord(m.Records[len(m.Records)-1]).Before(m.Time) && !timeOfRecord(resolved).After(m.Time)
}

func timeOfRecord(record json.RawMessage) time.Time {
	var fields struct{ Time time.Time }
	_ = json.Unmarshal(record, &fields) // the engine wrote it
	return fields.Time
}

// placeResolved gives a waiting resolved record a moment of its own, unless it belongs to the next one, which may be nil.
func (x *Explainer) placeResolved(next *trace.Effect) {
	if x.resolved == nil || next != nil && next.Time.Equal(timeOfRecord(x.resolved)) {
		return
	}
	x.begin(trace.Effect{What: trace.Deadline, Time: timeOfRecord(x.resolved)})
	x.addRecord(engine.Resolved, x.resolved)
	x.resolved = nil
}

// begin starts a moment, unless that lies after Options.Until.
func (x *Explainer) begin(e trace.Effect) bool {
	if until := x.options.Until; x.passedUntil || !until.IsZero() && (e.What == trace.End || e.Time.After(until)) {
		// A retry is told of when it arrives, so earlier events may still follow it.
		x.passedUntil = x.passedUntil || e.What != trace.Duplicate
		return false
	}
	if e.Event != nil {
		x.result.Events++
	}
	x.offered = x.offered || e.What == trace.Event
	x.result.Moments = append(x.result.Moments, api.Moment{
		What: string(e.What), Time: e.Time, Position: e.Position, File: e.File, Event: e.Event,
		Effects: []api.Effect{}, Records: []json.RawMessage{},
	})
	x.sizes, x.recordBytes = append(x.sizes, 0), 0
	x.grow(len(e.Event))
	return true
}

func (x *Explainer) current() *api.Moment { return &x.result.Moments[len(x.result.Moments)-1] }

func (x *Explainer) grow(size int) {
	x.sizes[len(x.sizes)-1] += size
	x.bytes += size
}

func (x *Explainer) cut() { x.current().Truncated, x.cutWithin = true, true }

// fold adds an effect to the moment, as one more of its kind if the moment has had the like.
func (x *Explainer) fold(e trace.Effect, size int) {
	m := x.current()
	at := slices.IndexFunc(m.Effects, func(old api.Effect) bool {
		return e.Window == nil && old.What == string(e.What) && old.Step == e.Step && old.Why == e.Why &&
			(len(old.Attempts) == 0) == (len(e.Attempt) == 0) && begins(old) == (e.What == trace.Taken && isNew(attemptOf(e.Attempt)))
	})
	if at < 0 {
		at, m.Effects = len(m.Effects), append(m.Effects, api.Effect{What: string(e.What), Step: e.Step, Why: e.Why, Values: e.Values})
	}
	folded := &m.Effects[at]
	if e.Window != nil {
		folded.Start, folded.End = e.Window.Start, e.Window.End
	}
	if attempt := attemptOf(e.Attempt); attempt == nil || !slices.ContainsFunc(folded.Attempts, func(a api.Attempt) bool { return same(a, attempt) }) {
		if folded.Count++; folded.Count <= listedAttempts {
			x.grow(size)
			if attempt != nil {
				folded.Attempts = append(folded.Attempts, attempt)
			}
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
		x.result.Moments[0] = api.Moment{}
		x.result.Moments, x.bytes, x.sizes = x.result.Moments[1:], x.bytes-x.sizes[0], x.sizes[1:]
		x.result.Omitted++
	}
}

func attemptOf(parts []trace.Part) (attempt api.Attempt) {
	for _, part := range parts {
		attempt = append(attempt, api.Taken(part))
	}
	return attempt
}

// same is false for attempts too long to tell.
func same(a, b api.Attempt) bool {
	return slices.EqualFunc(a, b, func(a, b api.Taken) bool {
		return a.Step == b.Step && a.Count == b.Count && a.Count == len(a.Positions) && slices.Equal(a.Positions, b.Positions)
	})
}

func isNew(a api.Attempt) bool { return len(a) == 1 && a[0].Count == 1 }

// begins reports whether an effect is the start of an attempt.
func begins(e api.Effect) bool { return e.What == string(trace.Taken) && isNew(e.Attempts[0]) }
