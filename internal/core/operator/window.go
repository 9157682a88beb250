package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// windowState is one key's windows.
type windowState struct {
	window.State
	pending
}

// windowOperator runs window rules. It is also the host of its window machine, and decides which windows are reported.
type windowOperator struct {
	aggregator
	machine *window.Machine
	pending *pending // of the current key
	values  lazyValues
}

func newWindowOperator(c *call) *windowOperator {
	o := &windowOperator{aggregator: aggregator{call: c}}
	o.machine = window.NewMachine(o)
	return o
}

func (o *windowOperator) program() *rule.WindowProgram { return o.rule.Program.(*rule.WindowProgram) }

func (o *windowOperator) Offer(s *windowState, t *Task, _ bool) (changed bool) {
	if s.Empty() {
		s.pending = pending{}
		o.growth += state.EntryBytes + int64(len(o.key))
	}
	o.pending = &s.pending
	newest := s.Newest()
	var added int
	if t.Late {
		o.at(t.Instant(), trace.Late)
		added, _ = o.machine.OfferLate(o.program().Windows, &s.State, t.Event.Time, t.Time, o.readInputs(o.program().Aggregates))
	} else {
		o.at(t.Instant(), trace.Event)
		added = o.machine.Offer(o.program().Windows, &s.State, t.Time, o.readInputs(o.program().Aggregates))
	}
	if o.rule.FiresOnce() {
		o.noteEvent(t, newest)
	}
	o.growth += int64(added)
	return true
}

func (o *windowOperator) Expire(s *windowState) {
	o.pending = &s.pending
	if progress := o.shard.worker.progress; s.Expected() {
		s.Bound(o.program().Windows, progress.Reached(s.Deadline()), progress.InputEnd)
	}
	o.machine.Expire(o.program().Windows, &s.State)
}

// End is never needed, since a state that has a window has a deadline.
func (o *windowOperator) End(s *windowState) { *s = windowState{} }

func (o *windowOperator) Summary(s *windowState) Summary {
	return Summary{Deadline: s.Deadline(), Empty: s.Empty()}
}

// Pieces makes one piece of all of a key's windows. An expected key's entry is no part of it, since that must stay.
func (o *windowOperator) Pieces(s *windowState, visit func(since, size int64)) {
	if !s.Expected() {
		visit(s.Oldest(), int64(state.EntryBytes+len(o.key)+s.Size()))
	} else if s.ContentSize() > 0 {
		visit(s.Oldest(), int64(s.ContentSize()))
	}
}

func (o *windowOperator) Evict(s *windowState, _ int) {
	o.pending = &s.pending
	o.stopHolding(record.Evicted)
	expected := s.Expected()
	*s = windowState{}
	if expected { // from the next window on, since those that have lost their events would look silent
		s.Expect(o.program().Windows, nanos.Add(o.now.Time, 1))
	}
}

func (o *windowOperator) Encoder() state.Encoder[windowState] {
	program := o.program().Windows
	return func(dst []byte, s *windowState, _ state.SaveEvent) []byte {
		return s.AppendBinary(program, s.append(dst))
	}
}

func (o *windowOperator) Decode(data []byte, _ func(uint64) *event.Event) (s windowState, err error) {
	r := wire.NewReader(data)
	s.pending = readPending(r)
	s.State, err = window.Decode(o.program().Windows, r)
	if err != nil {
		return s, err
	}
	r.Require(!s.Empty() && !r.More())
	return s, r.Err()
}

func (o *windowOperator) Inspect(s *windowState, into *KeyState) {
	if s.Empty() {
		return
	}
	into.Window = &OpenWindow{Since: nanos.Time(s.Oldest()), Next: nanos.Time(s.Deadline())}
	if s.holds {
		into.Window.HoldsSince = nanos.Time(s.since)
	}
	if current, ok := s.Current(o.program().Windows, o.shard.worker.progress.Frontier); ok {
		into.Values = showValues(o.rule, o.program().Aggregates, &current)
		if s.Expected() && s.ContentSize() == 0 {
			into.Window.Since = nanos.Time(current.Start)
		}
	}
}

func (o *windowOperator) CountOpen(*windowState, []StepStatus) {}

func (o *windowOperator) Refit(old *rule.Compiled) func(*windowState) {
	r := o.rule
	if *r.Window == *old.Window && r.FiresOnce() == old.FiresOnce() && r.Resolve == old.Resolve && r.Suppress.For == old.Suppress.For {
		return nil
	}
	return func(s *windowState) {
		s.Refit(o.program().Windows)
		s.fired = s.fired && r.Alerts.Firing.Get(o.key) != nil
		if !r.FiresOnce() {
			s.pending = pending{}
		}
	}
}

func (o *windowOperator) Prefetch(s *windowState, p *prefetcher) bool { return s.Prefetch(p.depth) }

// Test implements part of window.Host.
func (o *windowOperator) Test(t *window.Test) (reported bool) {
	o.values.reset(t, o.program().Aggregates)
	if o.rule.FiresOnce() {
		return o.testForAlert(t)
	}
	passes, _ := o.having(t)
	if passes && o.rule.Part != nil {
		o.addRow(&record.Match{Time: o.now.Time, Window: &record.Window{Start: t.Start, End: t.End, Time: t.Time}})
	} else if passes {
		o.addMatchOf(t)
	}
	return passes
}

// having counts the error that it returns.
func (o *windowOperator) having(t *window.Test) (passes bool, err error) {
	o.rule.SetKey(&o.env, o.key)
	o.env.Values = &o.values
	passes = true
	if having := o.rule.Exprs.Having; having != nil {
		passes, err = having.Test(&o.env)
		o.fail(err, o.cause())
	}
	if o.tracer != nil {
		o.traceTest(trace.Effect{Window: &trace.Window{Start: nanos.Time(t.Start), End: nanos.Time(t.End)}}, o.program().Aggregates, passes)
	}
	return passes, err
}

// cause returns the event that causes the test, or nil if a deadline does.
func (o *windowOperator) cause() *event.Event {
	if o.now.Phase == record.AtEvent {
		return o.event
	}
	return nil
}

// addMatchOf adds the match of a test that has passed. One that will be suppressed gets no values, since listing a
// growing set at each event of a busy key would take quadratic time.
func (o *windowOperator) addMatchOf(t *window.Test) {
	m := o.matchOf(t)
	o.setSuppressBy(m)
	if o.rule.Remind > 0 || !o.rule.Alerts.WillSuppress(m) {
		m.Values = o.allValues()
	}
	o.add(m)
}

// matchOf returns a match without its values.
func (o *windowOperator) matchOf(t *window.Test) *record.Match {
	m := &record.Match{Time: o.now.Time, Event: o.cause(), Window: &record.Window{Start: t.Start, End: t.End, Time: t.Time, Update: t.Update}}
	if m.Event != nil {
		m.Window.Position = m.Event.Position
	}
	return m
}

func (o *windowOperator) allValues() record.Values {
	values := make(record.Values, len(o.rule.Aggregates))
	for i := range values {
		values[i] = o.values.Value(i)
		o.valueBytes += len(values[i].Text)
	}
	return values
}
