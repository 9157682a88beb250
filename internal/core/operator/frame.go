package operator

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// frameState is one key's frames.
type frameState struct {
	window.FrameState
	// waiting is nil unless rows wait for others of their time.
	waiting *waitingRows
}

// waitingRows are rows of one time. The last fields attached to each are the aggregates that take no peers, as they were at that row.
type waitingRows struct {
	time int64
	rows []*event.Event
}

// frameOperator runs OVER: each event becomes a row that has the aggregates of its frames.
type frameOperator struct {
	aggregator
	machine *window.Machine
	values  frameValues
}

func newFrameOperator(c *call) *frameOperator {
	o := &frameOperator{aggregator: aggregator{call: c}}
	o.machine = window.NewMachine(o)
	return o
}

func (o *frameOperator) program() *rule.FrameProgram { return o.rule.Program.(*rule.FrameProgram) }

func (o *frameOperator) Offer(s *frameState, t *Task, _ bool) (changed bool) {
	if o.Summary(s).Empty {
		o.growth += state.EntryBytes + int64(len(o.key))
	}
	o.at(t.Instant(), trace.Event)
	program, w := o.program(), o.shard.worker
	o.growth += int64(o.machine.AddRow(program.Frames, &s.FrameState, t.Time, o.readInputs(program.Aggregates)))
	switch {
	case !program.Waits:
		o.decide(s, o.event, t.Time, nil)
	case w.endsItsTime(t):
		// This is what the deadline would do, and saves copying the row and moving the key's timer twice.
		o.at(w.progress.At(t.Time+1, record.AtDeadline), trace.Deadline)
		o.release(s)
		o.decide(s, o.event, t.Time, nil)
	default:
		o.hold(s, t.Time)
	}
	return true
}

// hold makes the offered event wait.
func (o *frameOperator) hold(s *frameState, time int64) {
	if s.waiting == nil {
		s.waiting = &waitingRows{time: time}
	}
	row, program := o.keep(), o.program()
	fields := slices.Clip(row.Computed())
	for i := range program.Aggregates {
		if !program.Frames.TakesPeers(i) {
			v := s.Value(program.Frames, i)
			v.Text = strings.Clone(v.Text)
			fields = append(fields, event.Computed{Name: strconv.Itoa(i), Value: v, Secret: true})
		}
	}
	if len(fields) > 0 {
		row = row.With(fields)
	}
	s.waiting.rows = append(s.waiting.rows, row)
	o.growth += rowBytes(row)
	if o.tracer != nil {
		o.tracer.add(trace.Effect{What: trace.Pending})
	}
}

func rowBytes(row *event.Event) int64 {
	return state.EventBytes + int64(len(row.Raw())) + state.ComputedBytes(row.Computed())
}

// release decides on the rows that wait. It may come in the middle of a task, whose event it leaves in the Env.
func (o *frameOperator) release(s *frameState) {
	if s.waiting == nil {
		return
	}
	offered, fields := o.env.Event, o.env.Computed
	for _, row := range s.waiting.rows {
		o.env.Event, o.env.Computed = row, row.Computed()
		o.decide(s, row, s.waiting.time, row.Computed())
	}
	o.env.Event, o.env.Computed, s.waiting = offered, fields, nil
}

// decide makes a row of the Env's event, unless that fails the query's condition. kept are the fields of one that has waited.
func (o *frameOperator) decide(s *frameState, row *event.Event, time int64, kept []event.Computed) {
	o.values = frameValues{o.program().Frames, &s.FrameState, kept}
	o.env.Values = &o.values
	passes := o.rowPasses(row)
	if o.tracer != nil {
		o.traceTest(trace.Effect{}, o.program().Aggregates, passes)
	}
	if passes {
		o.addRow(&record.Match{Time: time, Event: row, Position: row.Position})
	}
}

// frameValues are the aggregates of one row.
type frameValues struct {
	frames *window.Frames
	state  *window.FrameState
	kept   []event.Computed
}

func (v *frameValues) Value(i int) event.Value {
	if len(v.kept) > 0 && !v.frames.TakesPeers(i) {
		name := strconv.Itoa(i)
		for _, field := range slices.Backward(v.kept) {
			if field.Name == name {
				return field.Value
			}
		}
	}
	return v.state.Value(v.frames, i)
}

func (o *frameOperator) Expire(s *frameState) {
	o.release(s)
	if s.Deadline() <= o.now.Time {
		s.Advance(o.program().Frames, o.now.Time)
	}
}

// End is never needed, since a state that holds anything has a deadline.
func (o *frameOperator) End(s *frameState) { *s = frameState{} }

func (o *frameOperator) Summary(s *frameState) Summary {
	if s.waiting != nil {
		return Summary{Deadline: s.waiting.time + 1}
	}
	return Summary{Deadline: s.Deadline(), Empty: s.Empty()}
}

// Pieces makes one piece of a key, since a frame without its oldest rows would give wrong answers for as long as it is.
func (o *frameOperator) Pieces(s *frameState, visit func(since, size int64)) {
	size := int64(state.EntryBytes + len(o.key) + s.Size())
	if s.waiting != nil {
		for _, row := range s.waiting.rows {
			size += rowBytes(row)
		}
	}
	visit(s.since(), size)
}

func (s *frameState) since() int64 {
	if s.waiting != nil {
		return min(s.Oldest(), s.waiting.time)
	}
	return s.Oldest()
}

func (o *frameOperator) Evict(s *frameState, _ int) { *s = frameState{} }

func (o *frameOperator) Encoder() state.Encoder[frameState] {
	frames := o.program().Frames
	return func(dst []byte, s *frameState, save state.SaveEvent) []byte {
		dst = s.AppendBinary(frames, dst)
		if s.waiting == nil {
			return dst
		}
		dst = wire.AppendInt(dst, s.waiting.time)
		for _, row := range s.waiting.rows {
			save(row)
			dst = wire.AppendUint(dst, row.Arrival)
		}
		return dst
	}
}

func (o *frameOperator) Decode(data []byte, find func(arrival uint64) *event.Event) (s frameState, err error) {
	r := wire.NewReader(data)
	s.FrameState, err = window.DecodeFrames(o.program().Frames, r)
	if err != nil {
		return s, err
	}
	if r.More() {
		s.waiting = &waitingRows{time: r.Int()}
		r.Require(r.More() && s.waiting.time < nanos.Never-1)
	}
	for r.More() {
		row := find(r.Uint())
		r.Require(row != nil)
		s.waiting.rows = append(s.waiting.rows, row)
	}
	r.Require(!s.Empty() || s.waiting != nil)
	return s, r.Err()
}

// Inspect moves a copy on to the present, since a replay would not repeat a change to the state itself.
func (o *frameOperator) Inspect(s *frameState, into *KeyState) {
	summary, frames := o.Summary(s), o.program().Frames
	if summary.Empty {
		return
	}
	now, _ := window.DecodeFrames(frames, wire.NewReader(s.AppendBinary(frames, nil)))
	now.Advance(frames, o.shard.worker.progress.Frontier)
	into.Window = &OpenWindow{Since: nanos.Time(s.since()), Next: nanos.Time(summary.Deadline)}
	into.Values = showValues(o.rule, o.program().Aggregates, &frameValues{frames: frames, state: &now})
}

func (o *frameOperator) CountOpen(*frameState, []StepStatus) {}

func (o *frameOperator) Refit(*rule.Compiled) func(*frameState) {
	return func(s *frameState) { s.Refit(o.program().Frames) }
}

func (o *frameOperator) Prefetch(s *frameState, p *prefetcher) bool {
	return s.Timed().Prefetch(p.depth)
}

// Test and Gone implement window.Host, but frames have no windows.

func (o *frameOperator) Test(*window.Test) (reported bool) { return false }

func (o *frameOperator) Gone(int64) {}
