package operator

import (
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/wire"
)

// matchState is one key's rows and attempts.
type matchState struct {
	recognize.State
	// burst is about the size of the rows that the key has made in a minute of event time, apart from each call's first.
	burst struct{ minute, bytes int64 }
}

// matchOperator runs MATCH_RECOGNIZE. It is also the host of its machine.
type matchOperator struct {
	*call
	machine *recognize.Machine
	program *rule.MatchProgram
	state   *matchState
	rows    int // that this call has made
	// rowEnv runs the arguments of readings, in the middle of the expressions that read them.
	rowEnv     cond.Env
	classifier classifier
}

// classifier is the one value that an argument can read.
type classifier struct{ variable string }

func (c *classifier) Value(int) event.Value { return event.StringValue(c.variable) }

func newMatchOperator(c *call) *matchOperator {
	o := &matchOperator{call: c}
	o.machine, o.rowEnv.Values = recognize.NewMachine(o), &o.classifier
	return o
}

func (o *matchOperator) programOfRule() *rule.MatchProgram {
	return o.rule.Program.(*rule.MatchProgram)
}

// begin prepares the machine for a call on a state.
func (o *matchOperator) begin(s *matchState) *recognize.Program {
	o.program, o.state, o.rows, o.rowEnv.Lists = o.programOfRule(), s, 0, o.env.Lists
	m := o.machine
	m.MaxWays, m.MaxBytes, m.Reached, m.Observer = o.limits.Attempts, o.limits.StateBytes/2, o.shard.reached, nil
	if o.tracer != nil {
		m.Observer = o.observe
	}
	return o.program.Program
}

func (o *matchOperator) Offer(s *matchState, t *Task, mayStart bool) (changed bool) {
	o.at(t.Instant(), trace.Event)
	if s.Empty() {
		o.growth += int64(len(o.key))
	}
	o.growth += o.machine.Offer(o.begin(s), &s.State, o.event, mayStart)
	return true
}

// Expire leaves a key whose ttl only the end of the input has passed to End, so that its matches do not seem to come that much later.
// That is too late for a rule that is read, whose keys end with its own input.
func (o *matchOperator) Expire(s *matchState) {
	program := o.begin(s)
	if o.now.Time > o.shard.inputEnd {
		o.machine.End(program, &s.State)
		return
	}
	if o.now.Time <= o.shard.worker.progress.InputEnd || o.shard.inputEnd != nanos.Never || !s.WaitsForTTL(program) {
		o.machine.Expire(program, &s.State)
		return
	}
	s.Postpone()
	if o.tracer != nil { // no moment has begun after all
		o.results = o.results[:len(o.results)-1]
	}
}

func (o *matchOperator) End(s *matchState) { o.machine.End(o.begin(s), &s.State) }

func (o *matchOperator) Summary(s *matchState) Summary {
	open, held := s.Attempts()
	summary := Summary{Deadline: s.Deadline(), Empty: s.Empty(), Attempts: int32(open), Held: int32(held)}
	if !summary.Empty && o.shard.inputEnd < summary.Deadline {
		summary.Deadline = o.shard.inputEnd + 1
	}
	return summary
}

func (o *matchOperator) Pieces(s *matchState, visit func(since, size int64)) {
	s.Pieces(o.programOfRule().Program, int64(len(o.key)), visit)
}

func (o *matchOperator) Evict(s *matchState, pieces int) {
	o.machine.Evict(o.begin(s), &s.State, pieces)
}

func (o *matchOperator) Encoder() state.Encoder[matchState] {
	return func(dst []byte, s *matchState, save state.SaveEvent) []byte {
		return wire.AppendInt(wire.AppendInt(s.Append(dst, save), s.burst.minute), s.burst.bytes)
	}
}

func (o *matchOperator) Decode(data []byte, find func(arrival uint64) *event.Event) (s matchState, err error) {
	r := wire.NewReader(data)
	s.State, err = recognize.Decode(o.programOfRule().Program, r, find)
	if err != nil {
		return s, err
	}
	s.burst.minute, s.burst.bytes = r.Int(), r.Int()
	r.Require(!r.More())
	return s, r.Err()
}

func (o *matchOperator) CountOpen(s *matchState, steps []StepStatus) {
	s.CountOpen(func(variable, attempts int) { steps[variable].Open += attempts })
}

func (o *matchOperator) Refit(old *rule.Compiled) func(*matchState) {
	refit := o.machine.Refit(o.programOfRule().Program, old.Program.(*rule.MatchProgram).Program)
	if refit == nil {
		return nil
	}
	return func(s *matchState) { refit(&s.State) }
}

func (o *matchOperator) Prefetch(s *matchState, p *prefetcher) bool { return s.Prefetch(p.depth) }

// The methods from here on implement recognize.Host.

func (o *matchOperator) Meets(variable int) bool {
	x := o.program.Conditions[variable]
	switch {
	case x == nil:
		return true
	case !x.ReadsValues():
		return o.meets(x)
	case !o.mayMeet(x.Guard()) || o.interrupted.Load():
		return false
	}
	o.env.Values = o.machine
	meets, err := x.Test(&o.env)
	o.Fail(err)
	return meets
}

func (o *matchOperator) Argument(reading int, row *event.Event, variable int) (v event.Value, counts bool) {
	a := &o.program.Arguments[reading]
	o.rowEnv.Event, o.rowEnv.Computed, o.classifier.variable = row, row.Computed(), o.rule.Steps[variable].Name
	if row == o.event {
		o.rowEnv.Computed = o.env.Computed
	}
	if a.Filter != nil {
		passes, err := a.Filter.Test(&o.rowEnv)
		o.fail(err, row)
		if !passes {
			return v, false
		}
	}
	if a.Value == nil {
		return event.BoolValue(true), true
	}
	v, err := a.Value.Value(&o.rowEnv)
	o.fail(err, row)
	return v, true
}

func (o *matchOperator) Keep() *event.Event { return o.keep() }

func (o *matchOperator) Fail(err error) {
	if o.now.Phase == record.AtEvent {
		o.fail(err, o.event)
	} else {
		o.fail(err, nil)
	}
}

func (o *matchOperator) Dropped(attempts int, limit recognize.Limit) {
	limits := [...]record.Limit{recognize.WayLimit: record.AttemptLimit, recognize.ByteLimit: record.StateLimit}
	o.add(&record.Overflow{Dropped: uint64(attempts), Limit: limits[limit], Position: o.event.Position})
}

// Match makes a match's rows. Under ALL ROWS each has only its own event, or a match's records would grow with its square.
func (o *matchOperator) Match(m *recognize.Match) {
	offered, fields, dropped := o.env.Event, o.env.Computed, uint64(0)
	m.Decided = min(o.now.Time, o.shard.inputEnd)
	if m.Decided == nanos.Never { // in End
		m.Decided = max(o.shard.worker.progress.InputEnd, m.Events[len(m.Events)-1].Time)
	}
	if !o.program.AllRows {
		dropped += o.makeRow(m, m.Rows)
	}
	for at, i := 0, 0; o.program.AllRows && i < len(m.Spans); at, i = at+m.Spans[i].Rows, i+1 {
		one := []recognize.Span{{Variable: m.Spans[i].Variable, Rows: 1}}
		for row := at; row < at+m.Spans[i].Rows && !m.Spans[i].Excluded; row++ {
			m.Current = row
			dropped += o.makeRow(m, recognize.Rows{Events: m.Events[row : row+1], Spans: one})
		}
	}
	o.env.Event, o.env.Computed = offered, fields
	if dropped > 0 {
		o.add(&record.Overflow{Dropped: dropped, Limit: record.MatchLimit, MatchTime: m.Events[len(m.Events)-1].Time})
	}
}

// makeRow makes the match's current row, unless the query's condition fails. It returns 1 if the key has made too many.
func (o *matchOperator) makeRow(m *recognize.Match, shown recognize.Rows) (dropped uint64) {
	first, current := m.Events[0], m.Events[m.Current]
	o.env.Event, o.env.Computed, o.env.Values = current, current.Computed(), m
	if o.interrupted.Load() {
		return 0
	}
	if !o.rowPasses(current) {
		o.traceRefused(shown)
		return 0
	}
	if o.rows > 0 && o.isInBurst() {
		return 1
	}
	row := &record.Match{
		Time: m.Events[len(m.Events)-1].Time, Event: current, Position: first.Position, Ordinal: m.Current,
		Rows: &record.Rows{Rows: shown, Start: first.Time, AtInputEnd: o.now.Time > o.shard.inputEnd},
	}
	o.addRow(row)
	if o.rows > 0 {
		o.state.burst.bytes += row.LeastBytes()
	}
	o.rows++
	return 0
}

// isInBurst reports whether the key is well past the point at which the reporter drops its matches. The reporter can only begin
// once a call has made all of them, and overlapping matches of ALL ROWS have as many as the square of their rows.
// Where it drops none, they must still fit in memory.
func (o *matchOperator) isInBurst() bool {
	const truncatedBytes = 4 * record.LeastBytes * record.MaxTruncated
	b, limit := &o.state.burst, o.limits.BurstBytes
	if limit == 0 || o.rule.IsInner() {
		limit = o.limits.StateBytes / 4
	}
	if minute := o.now.Time / int64(time.Minute); minute != b.minute {
		b.minute, b.bytes = minute, 0
	}
	return b.bytes > nanos.Add(limit, truncatedBytes)
}
