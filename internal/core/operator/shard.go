package operator

import (
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
)

// Shard is one worker's share of a rule's state, whatever the rule's kind.
type Shard interface {
	state.Store
	// Snapshot adds the shard to an image, under the id of its store.
	Snapshot(w *state.Writer, id uint64)
	// MoveTo moves each key to the shard that target gives, which is of the same rule in another engine.
	// It calls renumber on each event before it reads the event's Arrival.
	MoveTo(target func(key string) Shard, renumber func(*event.Event)) error
	// Edit moves on to a version of the rule that keeps its state.
	Edit(next *record.Rule)
	// EndInput says that the rule will be offered nothing after a time.
	EndInput(time int64)
	// Discard drops all state.
	Discard()

	// Pieces visits what can be evicted, and Evict drops a key's oldest pieces.
	Pieces(visit func(state.Piece))
	Evict(key string, pieces int, now record.Instant)

	Status() ShardStatus
	// Usage is zero unless the worker has a clock.
	Usage() Usage
	Inspect(key string, into *KeyState)
	// CountSteps adds to the figures of the rule's steps.
	CountSteps(steps []StepStatus)

	base() *shardBase
	// start offers an event to a key that has no state.
	start(t *Task)
	// prefetch starts to load what every call reads, as far as that lies depth pointers from the shard.
	prefetch(depth int)
	// appendDue appends entries with a deadline up to a time, as far as dst has capacity.
	appendDue(dst []entry, until int64) []entry
	earliest() int64
	end()
}

// ShardStatus is a shard's figures.
type ShardStatus struct {
	Keys, Attempts, Held int
	// CPU is an estimate, and zero unless the worker has a clock.
	CPU time.Duration
	rule.Counters
}

// shardBase is the part of a shard that does not depend on the type of its state.
type shardBase struct {
	worker *Worker
	rule   *record.Rule
	due    *int64 // its place in Worker.dues
	// startRound equals the call's round while the event may start state in this shard and has not been offered to it.
	// resolveRound equals it if the event meets the rule's resolve.
	startRound, resolveRound uint64
	attempts, held           int
	reached                  []uint64 // by step
	// untilSample is how large the calls may be, together, before one is timed.
	untilSample int32
	// These repeat what most calls need of the rule, which is large and seldom in the cache if there are many.
	readsSteps, noTimeouts bool
	pattern                rule.PatternProgram // zero for other kinds

	inputs inputs
	// inputEnd is nanos.Never until EndInput.
	inputEnd int64
	samples  *samples
	counters rule.Counters
}

func (b *shardBase) setRule(r *record.Rule) {
	b.rule, b.readsSteps, b.noTimeouts = r, r.ReadsSteps, r.NoTimeouts
	if program, ok := r.Program.(*rule.PatternProgram); ok {
		b.pattern = *program
	}
}

func (b *shardBase) base() *shardBase { return b }

func (b *shardBase) noteDeadline(deadline int64) {
	*b.due, b.worker.due = min(*b.due, deadline), min(b.worker.due, deadline)
}

type shard[S any] struct {
	operator Operator[S]
	table    *table[S]
	entries  *keyed.Shard[S, *shard[S]]
	shardBase
}

func newShard[S any](operator Operator[S], base shardBase, c *class) Shard {
	s := &shard[S]{shardBase: base, operator: operator, table: tableOf[S](c)}
	s.setRule(s.rule)
	s.entries = keyed.NewShard(&s.table.Table, s)
	return s
}

func (s *shard[S]) prefetch(depth int) {
	switch depth {
	case 0:
		prefetch.Value(s)
	case 1:
		prefetch.Value(s.entries)
		prefetch.Value(s.pattern.NFA)
		prefetch.Slice(s.pattern.Conditions)
		prefetch.Slice(s.reached)
	default:
		s.entries.PrefetchTimers()
	}
}

// offer offers an event to a key that has state.
func (s *shard[S]) offer(e *keyed.Entry[S, *shard[S]], t *Task) {
	mayStart := s.startRound == s.worker.round
	s.startRound = 0
	before := s.open(e)
	timed := s.times(before.Attempts)
	expired := before.Deadline <= t.Time && s.expire(e, before.Deadline, t.Time)
	changed := s.operator.Offer(&e.State, t, mayStart)
	s.close(e, before, changed || expired)
	if timed {
		s.endEventSample(s.worker.route.Key)
	}
}

func (s *shard[S]) start(t *Task) {
	w, route, fresh := s.worker, s.worker.route, &s.table.fresh
	w.setKey(&s.shardBase, route.Key)
	w.kept = nil
	timed := s.times(0)
	s.operator.Offer(fresh, t, true)
	w.countMixed()
	s.add(route.Key, route.Hash, fresh, w.kept)
	if timed {
		s.endEventSample(route.Key)
	}
}

// expireEntry passes an entry's deadlines up to a time.
func (s *shard[S]) expireEntry(e *keyed.Entry[S, *shard[S]], until int64) {
	before := s.open(e)
	timed := s.times(before.Attempts)
	s.close(e, before, s.expire(e, before.Deadline, until))
	if timed {
		s.endSample()
	}
}

// add moves a state, unless it is empty, into a new entry. kept is an event that the state holds, or nil.
func (s *shard[S]) add(key string, hash keyed.Hash, fresh *S, kept *event.Event) {
	if summary := s.operator.Summary(fresh); !summary.Empty {
		s.entries.Add(rule.CopyKey(key, kept), hash, *fresh, summary.Deadline)
		s.count(summary, 1)
		s.noteDeadline(summary.Deadline)
	}
	*fresh = *new(S)
}

// open and close go around whatever may change an entry. open returns its summary.
func (s *shard[S]) open(e *keyed.Entry[S, *shard[S]]) Summary {
	s.entries.BeforeChange(e)
	s.worker.setKey(&s.shardBase, e.Key())
	summary := s.operator.Summary(&e.State)
	s.count(summary, -1)
	return summary
}

func (s *shard[S]) close(e *keyed.Entry[S, *shard[S]], before Summary, changed bool) {
	s.worker.countMixed()
	summary := s.operator.Summary(&e.State)
	s.count(summary, 1)
	switch {
	case summary.Empty:
		s.entries.Remove(e)
	case changed && summary.Deadline == before.Deadline:
		s.entries.ChangedInPlace(e)
	case changed:
		s.entries.Changed(e, summary.Deadline)
		s.noteDeadline(summary.Deadline)
	}
}

func (s *shard[S]) count(summary Summary, sign int) {
	s.attempts += sign * int(summary.Attempts)
	s.held += sign * int(summary.Held)
}

// expire passes an open entry's deadlines, from the next one up to a time, and reports whether there were any.
func (s *shard[S]) expire(e *keyed.Entry[S, *shard[S]], next, until int64) (passed bool) {
	for ; next <= until; next = s.operator.Summary(&e.State).Deadline {
		s.worker.at(s.worker.progress.At(next, record.AtDeadline), trace.Deadline)
		s.operator.Expire(&e.State)
		passed = true
	}
	return passed
}

func (s *shard[S]) appendDue(dst []entry, until int64) []entry {
	if s.earliest() > until {
		return dst
	}
	for _, e := range s.entries.AppendDue(s.table.due[:0:cap(dst)-len(dst)], until) {
		dst = append(dst, entryOf(e))
	}
	clear(s.table.due[:])
	return dst
}

func (s *shard[S]) earliest() int64 { return s.entries.Earliest() }

func (s *shard[S]) end() {
	for s.entries.Len() > 0 {
		e := s.entries.Due(nanos.Never)
		before := s.open(e)
		s.worker.at(record.Instant{Time: nanos.Never, Phase: record.AtDeadline}, trace.End)
		s.operator.End(&e.State)
		s.close(e, before, true)
	}
}

func (s *shard[S]) find(key string) *keyed.Entry[S, *shard[S]] {
	s.worker.setKey(&s.shardBase, key)
	return s.entries.Find(key, keyed.HashOf(key))
}

func (s *shard[S]) Edit(next *record.Rule) {
	old := s.rule.Compiled
	s.setRule(next)
	if next.Version != old.Version {
		s.counters.BeginVersion()
	}
	s.worker.setKey(&s.shardBase, "")
	if refit := s.operator.Refit(old); refit != nil {
		for _, e := range s.entries.Entries() {
			before := s.open(e)
			refit(&e.State)
			s.close(e, before, true)
		}
	}
}

func (s *shard[S]) EndInput(time int64) {
	s.inputEnd = time
	for _, e := range s.entries.Entries() {
		s.open(e)
		s.close(e, Summary{Deadline: nanos.Never}, true) // which files it under its new deadline
	}
}

func (s *shard[S]) Discard() { s.entries.Discard() }

func (s *shard[S]) Pieces(visit func(state.Piece)) {
	visitPiece := func(since, size int64) { visit(state.Piece{Since: since, Size: size, Key: s.worker.key}) }
	for _, e := range s.entries.Entries() {
		s.worker.setKey(&s.shardBase, e.Key())
		s.operator.Pieces(&e.State, visitPiece)
	}
}

func (s *shard[S]) Evict(key string, pieces int, now record.Instant) {
	e := s.find(key)
	before := s.open(e)
	s.worker.at(now, trace.Deadline)
	s.operator.Evict(&e.State, pieces)
	s.close(e, before, true)
}

func (s *shard[S]) Status() ShardStatus {
	status := ShardStatus{Keys: s.entries.Len(), Attempts: s.attempts, Held: s.held, Counters: s.counters}
	if s.samples != nil {
		status.CPU = s.samples.cpu
	}
	return status
}

func (s *shard[S]) Inspect(key string, into *KeyState) {
	if e := s.find(key); e != nil {
		s.operator.Inspect(&e.State, into)
	} else {
		s.operator.Inspect(new(S), into)
	}
}

func (s *shard[S]) CountSteps(steps []StepStatus) {
	for step, count := range s.reached {
		steps[step].Reached += count
	}
	for _, e := range s.entries.Entries() {
		s.operator.CountOpen(&e.State, steps)
	}
}
