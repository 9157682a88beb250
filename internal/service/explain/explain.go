// Package explain says why a rule did or did not fire for one key. It groups the engine's traces into moments, each an
// event or a deadline with its effects, and puts them into words. Start at [New].
package explain

import (
	"encoding/json"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	// momentRecordBytes is the size past which a moment's further records are left out.
	momentRecordBytes = 1 << 20
	// mostEffects bounds the effects of a moment, to which each unpublished record adds one.
	mostEffects = 400
	// listedAttempts is how many attempts an effect names.
	listedAttempts = 3
)

// These are moments and effects that no engine traces.
const (
	Folded      trace.What = "folded"      // several moments
	Change      trace.What = "change"      // the live rule changed
	Paused      trace.What = "paused"      // an event came while it was paused
	Absent      trace.What = "absent"      // an event came while it was not there
	Warming     trace.What = "warming"     // an event only filled its state
	Recorded    trace.What = "recorded"    // it published a record that the replay does not make
	Unpublished trace.What = "unpublished" // the replay makes a record that it did not publish
	Unconfirmed trace.What = "unconfirmed" // the replay makes a record that may have left the stream
)

// Options bound an explanation.
type Options struct {
	// Limit is how many moments are kept: the latest, after folding. Zero keeps all, and all of their records.
	Limit    int
	Unfolded bool
	// Keep has the positions of events that are listed whatever the limit.
	Keep map[uint64]bool
	// Nothing is explained after the event time Until, the moment with the id Through, or the one that makes the record
	// with the id Record. Each may be zero.
	Until           time.Time
	Through, Record string
	// Published, if set, is what the records are checked against.
	Published *Published
	// Each, if set, is given each moment once it is complete, and the explanation keeps none. Limit must be zero.
	Each func(model.Moment)
}

// Explainer is an engine that traces one key, and what has been made of its results so far.
type Explainer struct {
	// Engine is for the caller to drive. It returns no records: its results go to the explainer.
	Engine *engine.Engine
	// Muted keeps moments from being told, while the engine reads what came before them.
	Muted bool

	rule    engine.Rule
	phase   Phase
	key     []string
	options Options
	result  model.Explanation
	listing listing
	ids     momentIDs
	// takesRows says that the rule is a query of several stages, of which the last is traced.
	takesRows bool
	// current is the moment under way, or nil. size is its size, of which its records take recordBytes.
	current           *model.Moment
	size, recordBytes int
	// resolved is a record that waits for its moment, since the engine ends an alert before it offers the event that does so.
	resolved   json.RawMessage
	resolvedAt time.Time
	// lastTime is the time of the last moment that is to be told, once that has begun. ended is set after it.
	lastTime time.Time
	ended    bool
	sought   *Sought
	// offered is set once an event has reached the rule, and cutWithin once a moment has been truncated.
	offered, cutWithin bool
	// burst is set once the burst limit has dropped records of the key.
	burst bool
	// These count the records on which the replay and Options.Published differ.
	unpublished, unconfirmed, unreplayed int
	// stopped is why the engine was interrupted, or nil.
	stopped error
}

// Sought is the record that Options.Record names.
type Sought struct {
	Record json.RawMessage
	// Positions are those of the events of its attempt.
	Positions map[uint64]bool
}

// New returns an explainer of one rule, paused or not, under a source's settings, whose rules it may read.
func New(settings engine.Config, explained engine.Rule, key []string, options Options) (*Explainer, error) {
	explained.Paused = false
	settings.Rules = rule.WithInputs(explained, settings.Rules)
	x := &Explainer{key: key, options: options, listing: listing{Options: options}, result: model.Explanation{Rule: explained.ID}}
	x.setRule(explained)
	return x, x.start(settings)
}

func (x *Explainer) setRule(r engine.Rule) { x.rule, x.takesRows = r, hasInnerParts(r) }

func (x *Explainer) start(settings engine.Config) error {
	tracing, err := pipeline.NewExplainer(settings, x.key, x.add)
	if err == nil {
		x.Engine = (*engine.Engine)(tracing)
	}
	return err
}

func (x *Explainer) add(result *record.Result, encoded []byte) {
	switch body := result.Body.(type) {
	case *record.Trace:
		x.addEffect(body.Effect)
		return
	case *record.Overflow:
		x.burst = x.burst || body.Limit == record.BurstLimit || body.Limit == record.MatchLimit
	case *record.Reminder:
		x.addEffect(trace.Effect{What: trace.Deadline, Time: nanos.Time(result.Time)})
	case *record.Resolved:
		// An operator ends an alert within a moment. Any other end comes before its moment, or has none.
		if !body.ByWindow && !body.WhileHeld {
			x.flushResolved(nil)
			x.resolved, x.resolvedAt = encoded, nanos.Time(body.Time)
			return
		}
	}
	x.addRecord(result.Kind(), encoded)
	if x.sought != nil && idOf(encoded) == x.options.Record {
		x.sought.Positions = positionsOf(result.Body)
	}
}

func positionsOf(body record.Body) map[uint64]bool {
	var attempt *record.Attempt
	positions := map[uint64]bool{}
	switch body := body.(type) {
	case *record.Match:
		attempt = body.Attempt
		for i := 0; body.Rows != nil && i < len(body.Rows.Events); i++ {
			positions[plan.NumberOf(body.Rows.Events[i])] = true
		}
	case *record.Timeout:
		attempt = body.Attempt
	}
	if attempt != nil {
		for _, taken := range attempt.AppendTaken(nil) {
			positions[plan.NumberOf(taken.Event)] = true
		}
	}
	return positions
}

// Done reports whether further events would add nothing, since the options end the explanation before them.
func (x *Explainer) Done() bool {
	return x.ended || !x.lastTime.IsZero() || !x.options.Until.IsZero() && x.Engine.Watermark().After(x.options.Until)
}

// Sought returns the record that Options.Record names, or nil if the engine has not made it.
func (x *Explainer) Sought() *Sought { return x.sought }

// Stop says that the engine was interrupted, and why. That does not matter once all that was asked for has been told.
func (x *Explainer) Stop(why error) {
	if !x.ended {
		x.stopped = why
	}
}

// Finish returns the explanation, once the engine has been given the end of the input.
func (x *Explainer) Finish() model.Explanation {
	x.flushResolved(nil)
	x.complete()
	x.result.Moments, x.result.Omitted, x.result.Earlier = x.listing.moments(), x.listing.omitted, x.listing.earlier.Last
	if x.stopped == nil && !x.Done() {
		if state, err := x.Engine.Inspect(x.rule.ID, x.key); err == nil && len(openLines(state)) > 0 && !x.phase.missesEvents() {
			x.result.Open = &state
		}
	}
	if x.options.Published != nil && x.stopped == nil {
		x.addUnreplayed()
	}
	x.result.Truncated = x.result.Omitted > 0 || x.cutWithin || x.stopped != nil
	x.result.Caveats, x.result.Notes = x.caveats(), x.notes()
	return x.result
}
