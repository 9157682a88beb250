package operator

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/nfa"
)

// patternState is one key's attempts and held matches.
type patternState = nfa.State[*event.Event]

// patternOperator runs pattern rules. It is also the host of its NFA machine, whose questions it answers.
type patternOperator struct {
	*call
	machine *nfa.Machine[*event.Event]
	codec   nfa.Codec[*event.Event]
	events  []*event.Event
	repeats []*record.Attempt // those that the current event has taken round a loop, oldest first

	// matchedRound is the last task that made a match. extraMatches counts the further matches that tasks have made at extraAt.
	matchedRound uint64
	matchedShard *shardBase
	extraMatches map[shardKey]int
	extraAt      batchInstant
}

type batchInstant struct {
	batch uint64
	cause int
	time  int64
}

type shardKey struct {
	shard *shardBase
	key   string
}

func newPatternOperator(c *call) *patternOperator {
	o := &patternOperator{call: c}
	o.machine = nfa.NewMachine[*event.Event](o)
	return o
}

func (o *patternOperator) program() *rule.PatternProgram { return &o.shard.pattern }

// nfa returns the rule's NFA, and has the machine say what it does if the key is being explained.
func (o *patternOperator) nfa() *nfa.Program {
	if o.tracer != nil {
		o.machine.Observe(o.observe)
	} else if o.explains != nil {
		o.machine.Observe(nil)
	}
	return o.program().NFA
}

func (o *patternOperator) Offer(s *patternState, t *Task, mayStart bool) (changed bool) {
	marked := o.shard.resolveRound == o.round && s.MarkHeld(t.Time)
	o.at(t.Instant(), trace.Event)
	program := o.nfa()
	o.repeats = o.repeats[:0]
	if !o.machine.Offer(program, s, mayStart) {
		return marked
	}
	if excess := min(o.repeatsOverBudget(), s.Attempts()-1); excess > 0 {
		dropped := o.machine.Trim(program, s, s.Attempts()-excess)
		o.add(&record.Overflow{Dropped: uint64(dropped), Limit: record.StateLimit, Position: t.Position})
	}
	if s.Attempts() > o.limits.Attempts {
		dropped := o.machine.Trim(program, s, o.limits.Attempts)
		o.add(&record.Overflow{Dropped: uint64(dropped), Limit: record.AttemptLimit, Position: t.Position})
	}
	return true
}

// repeatsOverBudget returns how many of the key's oldest attempts must go for their loops to fit in half of the state budget.
// Attempts that repeat a step one by one can grow by far more than the budget between two of its checks.
func (o *patternOperator) repeatsOverBudget() int {
	const many = 64 // with fewer, the regular checks come soon enough
	defer clear(o.repeats)
	if len(o.repeats) < many {
		return 0
	}
	// In a repeating group Len walks the whole attempt, so only some attempts are asked, each for its neighbours too.
	stride, bytes := len(o.repeats)/many*4, int64(0)
	for i := len(o.repeats) - 1; i >= 0; i -= stride {
		a := o.repeats[i]
		bytes += state.LinkBytes * int64(stride*a.Len(a.LastStep()))
		if bytes > o.limits.StateBytes/2 {
			return i + 1
		}
	}
	return 0
}

func (o *patternOperator) Expire(s *patternState) { o.machine.Expire(o.nfa(), s) }

func (o *patternOperator) End(s *patternState) { o.machine.End(o.nfa(), s) }

func (o *patternOperator) Summary(s *patternState) Summary {
	return Summary{Deadline: s.Deadline(), Empty: s.Attempts() == 0, Attempts: int32(s.Attempts()), Held: int32(s.Held())}
}

// Pieces gives each attempt an equal share of the key's size, since attempts share their events.
func (o *patternOperator) Pieces(s *patternState, visit func(since, size int64)) {
	o.codec.Events(s, func(e *event.Event) { o.events = append(o.events, e) })
	size := int64(state.EntryBytes + len(o.key) + state.AttemptBytes*(s.Attempts()+s.Held()) + state.LinkBytes*len(o.events))
	slices.SortFunc(o.events, func(a, b *event.Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
	for _, e := range slices.CompactFunc(o.events, func(a, b *event.Event) bool { return a.Arrival == b.Arrival }) {
		size += state.EventBytes + int64(len(e.Raw())) + state.ComputedBytes(e.Computed())
	}
	clear(o.events)
	o.events = o.events[:0]
	for a := range s.All() {
		visit(a.First().Time, size/int64(s.Attempts()))
	}
}

func (o *patternOperator) Evict(s *patternState, pieces int) {
	o.machine.Trim(o.nfa(), s, s.Attempts()-pieces)
}

func (o *patternOperator) Encoder() state.Encoder[patternState] {
	var codec nfa.Codec[*event.Event]
	return func(dst []byte, s *patternState, save state.SaveEvent) []byte { return codec.Append(dst, s, save) }
}

func (o *patternOperator) Decode(data []byte, find func(arrival uint64) *event.Event) (patternState, error) {
	return o.codec.Decode(o.program().NFA, data, func(arrival uint64) (*event.Event, bool) {
		e := find(arrival)
		return e, e != nil
	})
}

func (o *patternOperator) Inspect(s *patternState, into *KeyState) {
	const maxListed = 100
	into.Open, into.Held = s.Attempts(), s.Held()
	for a, waits := range s.Open(o.program().NFA) {
		open := OpenAttempt{Start: nanos.Time(a.First().Time), Events: map[string][]json.RawMessage{}}
		for at, step := range o.rule.Steps {
			events := a.AppendEvents(nil, at)
			for _, e := range events[max(0, len(events)-maxListed):] {
				open.Events[step.Name] = append(open.Events[step.Name], o.shard.worker.encoder.Event(o.rule, e))
			}
		}
		for _, w := range waits {
			open.WaitingFor = append(open.WaitingFor, o.describeWait(w))
		}
		into.Attempts = append(into.Attempts, open)
		if len(into.Attempts) == maxListed {
			return
		}
	}
}

func (o *patternOperator) describeWait(w nfa.Wait) (wait Wait) {
	if w.Step >= 0 {
		wait.Step = o.rule.Steps[w.Step].Name
	}
	if w.Deadline != nanos.Never {
		wait.Until = nanos.Time(w.Deadline)
	}
	for _, negation := range w.Forbidden {
		wait.Unless = append(wait.Unless, o.rule.Steps[negation].Name)
	}
	return wait
}

func (o *patternOperator) CountOpen(s *patternState, steps []StepStatus) {
	for a := range s.All() {
		steps[a.LastStep()].Open++
	}
}

func (o *patternOperator) Refit(old *rule.Compiled) func(*patternState) {
	program := o.program().NFA
	if !program.NeedsRefit(old.Program.(*rule.PatternProgram).NFA) {
		return nil
	}
	return func(s *patternState) { s.Refit(program) }
}

func (o *patternOperator) Prefetch(s *patternState, p *prefetcher) (more bool) {
	known := len(p.events)
	p.events, more = s.Prefetch(p.depth, p.events, p.readsText)
	for _, e := range p.events[known:] {
		prefetch.Value(e)
	}
	if !p.readsText {
		p.events = p.events[:known]
	}
	return more
}

// The methods from here on implement nfa.Host.

func (o *patternOperator) MayMeet(condition int) bool {
	c := &o.program().Conditions[condition]
	return o.isKeyOf(c) && o.mayMeet(c.Guard)
}

// isKeyOf reports whether the key to which the event is offered is the one that a condition's step gives it.
func (o *patternOperator) isKeyOf(c *rule.Condition) bool {
	return c.Key == 0 || c.Key&o.route.Keys != 0
}

func (o *patternOperator) Meets(condition int, after *record.Attempt) bool {
	c := &o.program().Conditions[condition]
	if !o.isKeyOf(c) {
		return false
	}
	if c.Whole == c.Guard {
		return o.meets(c.Whole)
	}
	if !o.mayMeet(c.Guard) || o.interrupted.Load() {
		return false
	}
	o.env.History = after
	meets, err := c.Whole.Test(&o.env)
	o.fail(err, o.event)
	return meets
}

// ReadsHistory and ReadsOnlyLast let the machine move a busy key's attempts as one.
func (o *patternOperator) ReadsHistory(condition int) bool {
	c := &o.program().Conditions[condition]
	return c.Whole != c.Guard && o.isKeyOf(c) && (c.Guard == nil || o.answer(c.Guard).meets || o.answer(c.Guard).err != nil)
}

func (o *patternOperator) ReadsOnlyLast(condition, step int) bool {
	return o.program().Conditions[condition].Whole.ReadsOnlyLast(step)
}

func (o *patternOperator) Keep(step int, after *record.Attempt) *event.Event {
	if after == nil || after.LastStep() < step {
		o.shard.reached[step]++
	} else {
		o.repeats = append(o.repeats, after)
	}
	o.growth += state.LinkBytes + state.AttemptBytes + state.EntryBytes + state.EventBytes + int64(len(o.event.Raw())+len(o.key)) + state.ComputedBytes(o.env.Computed)
	return o.keep()
}

func (o *patternOperator) Accepts(match *record.Attempt) bool {
	return o.rule.AlertOnTimeout || o.passesHaving(match)
}

func (o *patternOperator) passesHaving(match *record.Attempt) bool {
	having := o.rule.Exprs.Having
	if having == nil {
		return true
	}
	if o.interrupted.Load() {
		return false
	}
	o.rule.SetKey(&o.env, o.key)
	o.env.History = match
	passes, err := having.Test(&o.env)
	o.fail(err, match.Last())
	if !passes && o.tracer != nil {
		o.tracer.add(trace.Effect{What: trace.Refused, Attempt: o.describe(match), Why: o.tracer.whyRefused()})
	}
	return passes
}

// Match is given the time of the event that met the rule's resolve while the match was held, or Never.
func (o *patternOperator) Match(attempt *record.Attempt, time, resolvedAt int64) {
	if o.rule.AlertOnTimeout {
		if o.tracer != nil {
			o.tracer.add(trace.Effect{What: trace.Completed, Attempt: o.describe(attempt)})
		}
		return
	}
	if o.dropsMatch() {
		return
	}
	reason := record.Recovered
	if resolvedAt == nanos.Never && o.now.Time == nanos.Never { // the input has ended, so the alert's timeout has passed too
		resolvedAt, reason = o.rule.AlertEnd(time), record.Expired
	}
	m := &record.Match{Time: time, Attempt: attempt, Event: attempt.Last()}
	if o.rule.Exprs.Resolve == nil || resolvedAt == nanos.Never {
		o.addMatch(m)
		return
	}
	m.ResolvedWhileHeld = true
	end := o.shareAlertEnd(time, &record.Resolved{Time: resolvedAt, Reason: reason, WhileHeld: true})
	o.addMatch(m)
	o.add(end)
}

// dropsMatch counts a match as an overflow if its key has too many with the very same time, and reports whether it did.
// The reporter would drop it too, but can only begin once all matches of that time exist, and each event can make thousands.
func (o *patternOperator) dropsMatch() bool {
	if o.now.Phase != record.AtEvent || o.limits.BurstBytes == 0 {
		return false
	}
	if o.matchedRound != o.round || o.shard != o.matchedShard {
		o.matchedRound, o.matchedShard = o.round, o.shard
		return false
	}
	if at := (batchInstant{o.batch, o.now.Cause, o.now.Time}); at != o.extraAt {
		o.extraAt, o.extraMatches = at, map[shardKey]int{}
	}
	key := shardKey{o.shard, o.key}
	o.extraMatches[key]++
	if o.extraMatches[key] <= max(o.limits.Attempts, int(o.limits.BurstBytes/record.LeastBytes))+record.MaxTruncated {
		return false
	}
	if last := &o.results[len(o.results)-1]; last.Instant == o.now && last.Rule == o.rule {
		if overflow, ok := last.Body.(*record.Overflow); ok && overflow.Limit == record.MatchLimit {
			overflow.Dropped++
			return true
		}
	}
	o.add(&record.Overflow{Dropped: 1, Limit: record.MatchLimit})
	return true
}

// shareAlertEnd returns the end of the alert of a match that was resolved while it was held. Matches that are
// released together belong to one alert if the key was still firing at the later one's time. The end that was added for
// the earlier match is then removed, to be added again after the later one.
func (o *patternOperator) shareAlertEnd(matchTime int64, own *record.Resolved) *record.Resolved {
	last := len(o.results) - 1
	for last >= 0 && o.results[last].Kind() == record.KindTrace {
		last--
	}
	if last < 0 || o.results[last].Instant != o.now || o.results[last].Rule != o.rule || o.results[last].Key != o.key {
		return own
	}
	end, ok := o.results[last].Body.(*record.Resolved)
	if !ok || !end.WhileHeld || matchTime >= end.Time && own.Time != end.Time {
		return own
	}
	o.results = slices.Delete(o.results, last, last+1)
	return end
}

func (o *patternOperator) Timeout(attempt *record.Attempt, _ int64, waitingFor []int) {
	if o.tracer != nil {
		o.tracer.add(trace.Effect{What: trace.Timeout, Attempt: o.describe(attempt)})
	}
	switch {
	case o.shard.noTimeouts:
	case !o.rule.AlertOnTimeout:
		o.add(&record.Timeout{Attempt: attempt, WaitingFor: slices.Clone(waitingFor)})
	case o.passesHaving(attempt):
		o.addMatch(&record.Match{Time: o.now.Time, Attempt: attempt, Event: attempt.Last(), WaitingFor: slices.Clone(waitingFor)})
	}
}
