package nfa

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/pattern"
)

// thread holds the open ways of an attempt that belong to one fan and share their repeat counts.
// Most attempts have one thread. If an attempt has several, they are adjacent in State.threads.
type thread[E Event] struct {
	attempt  *Attempt[E]
	groups   *groupCounts // groups and own are the thread's counts; as two fields they need no padding
	deadline int64        // the earliest among the open ways
	own      int32
	fan      uint16
	open     uint8 // a bit for each way of the fan
	flags    threadFlags
}

type threadFlags uint8

const (
	fresh       threadFlags = 1 << iota // no event has been offered since the attempt's last one
	waited                              // the attempt became a match by waiting, so its end is not a timeout
	leads                               // the attempt leads a cohort
	interleaved                         // the attempt's cohort is in a block with that of the next attempt
	unordered                           // the deadlines from the state's first thread to this one may be out of order
)

// counts is how far a step and the groups around it have repeated.
// Where there is no maximum, counting stops at the minimum, so that threads that will behave alike are equal.
type counts struct {
	groups *groupCounts // nil if all are zero
	own    int32
}

// groupCounts is the finished repeats of the groups around a step, by level. It is immutable.
type groupCounts [pattern.MaxGroupDepth]int32

func (t *thread[E]) counts() counts { return counts{groups: t.groups, own: t.own} }

// covers reports whether a thread with these counts can do everything that a thread with the other counts can.
// Once the minimum is reached, fewer repeats are better, since more can follow. The exception is a greedy
// step, which is easier to leave at its maximum.
func (c counts) covers(other counts, at *step) bool {
	if at.greedy && c.own != other.own {
		return false
	}
	for level, count := range at.levels {
		if ours, theirs := c.done(at, level), other.done(at, level); ours > theirs || ours < min(theirs, count.Min) {
			return false
		}
	}
	return true
}

// done returns the number of repeats at a level, counting the current repeat as finished.
func (c counts) done(from *step, level int) int {
	switch {
	case level == len(from.levels)-1:
		return int(c.own)
	case c.groups == nil:
		return 1
	default:
		return int(c.groups[level]) + 1
	}
}

func (c counts) belowMax(from *step, level int) bool {
	limit := from.levels[level].Max
	return limit == pattern.Unbounded || c.done(from, level) < limit
}

func (c counts) reachedMin(from *step, level int) bool {
	return c.done(from, level) >= from.levels[level].Min
}

// along returns the counts after a way has taken an event.
func (c counts) along(from *step, w *way) counts {
	count := from.levels[w.level]
	done := 0
	if w.repeats {
		done = c.done(from, w.level)
		if count.Max == pattern.Unbounded {
			done = min(done, count.Min-1)
		}
		if w.level == len(from.levels)-1 {
			return counts{groups: c.groups, own: int32(done + 1)}
		}
	}
	if c.groups == nil && done == 0 {
		return counts{own: 1}
	}
	groups := new(groupCounts)
	if c.groups != nil {
		copy(groups[:w.level], c.groups[:w.level])
	}
	if done > 0 {
		groups[w.level] = int32(done)
	}
	if *groups == (groupCounts{}) {
		groups = nil
	}
	return counts{groups: groups, own: 1}
}

// openWays returns the ways of a fan that the counts allow.
func (c counts) openWays(from *step, f *fan) (open uint8) {
	unfinished := len(from.levels) - 1 // the deepest level that is below its minimum, and so cannot be left
	for unfinished >= 0 && c.reachedMin(from, unfinished) {
		unfinished--
	}
	for i := range f.ways {
		w := &f.ways[i]
		if w.repeats && w.level >= unfinished && c.belowMax(from, w.level) || !w.repeats && w.level > unfinished {
			open |= 1 << i
		}
	}
	return open
}

func (t *thread[E]) watching(p *Program) watchSet {
	if t.flags&fresh != 0 {
		return p.fans[t.fan].watchFresh
	}
	return p.fans[t.fan].watchLater
}

func (t *thread[E]) deadlineOf(p *Program, w *way) int64 {
	if w.limit == Never {
		return nanos.Deadline(t.attempt.start().time, p.within)
	}
	own := nanos.Deadline(t.attempt.lastTime(), w.limit)
	if w.absence {
		return own
	}
	return min(own, nanos.Deadline(t.attempt.start().time, p.within))
}

func (t *thread[E]) setDeadline(p *Program) {
	t.deadline = Never
	for open := t.open; open != 0; open &= open - 1 {
		t.deadline = min(t.deadline, t.deadlineOf(p, &p.fans[t.fan].ways[bits.TrailingZeros8(open)]))
	}
}

// finishWay returns the thread's way to finish, if that is open.
func (t *thread[E]) finishWay(p *Program) *way {
	f := &p.fans[t.fan]
	if f.finish == none || t.open&(1<<f.finish) == 0 {
		return nil
	}
	return &f.ways[f.finish]
}

// yields reports whether w must give precedence to a greedy step for which canTake is true.
func (t *thread[E]) yields(p *Program, w *way, canTake func(step int) bool) bool {
	if w.leavesGreedy {
		from := p.fans[t.fan].from
		if s := &p.steps[from]; t.counts().belowMax(s, len(s.levels)-1) && canTake(from) {
			return true
		}
	}
	for _, step := range w.omitsGreedy {
		if canTake(step) {
			return true
		}
	}
	return false
}

// attemptLen returns how many of the leading threads belong to the same attempt.
func attemptLen[E Event](threads []thread[E]) int {
	n := 1
	for n < len(threads) && threads[n].attempt == threads[0].attempt {
		n++
	}
	return n
}

// attemptsIn yields the threads of each attempt.
func attemptsIn[E Event](threads []thread[E]) iter.Seq2[int, []thread[E]] {
	return func(yield func(int, []thread[E]) bool) {
		for i := 0; len(threads) > 0; i++ {
			n := attemptLen(threads)
			if !yield(i, threads[:n]) {
				return
			}
			threads = threads[n:]
		}
	}
}

// isOpen reports whether an attempt has an open way.
func isOpen[E Event](attempt []thread[E]) bool {
	return slices.ContainsFunc(attempt, func(t thread[E]) bool { return t.open != 0 })
}

// hasWayTo reports whether an attempt has an open way to the step.
func hasWayTo[E Event](p *Program, attempt []thread[E], step int) bool {
	for i := range attempt {
		for open := attempt[i].open; open != 0; open &= open - 1 {
			if p.fans[attempt[i].fan].ways[bits.TrailingZeros8(open)].to == step {
				return true
			}
		}
	}
	return false
}
