package window

import (
	"math"
	"slices"
)

const (
	unlimited = math.MaxInt
	queueSize = 128
	totalSize = 112
	timeSize  = 8
)

// queue holds panes in order of time, and for each aggregate a span of them with its running result. A pane is a partial
// for each aggregate, and stands for one event or for all events between two boundaries of a grid.
//
// A checkpoint stores only times and partials. The spans can be rebuilt, as they depend only on the panes in them.
type queue struct {
	aggregates []Aggregate
	times      deque[int64]
	partials   deque[partial]
	size       int

	spans   []span
	dropped int // how many panes have left the front; a candidate is a pane's index plus this
}

func newQueue(aggregates []Aggregate) *queue {
	q := &queue{aggregates: aggregates, spans: make([]span, len(aggregates)), size: queueSize + totalSize*len(aggregates)}
	for i := range q.spans {
		q.spans[i].aggregate, q.spans[i].function = int32(i), aggregates[i].Func
	}
	return q
}

func (q *queue) len() int         { return q.times.len() }
func (q *queue) time(i int) int64 { return q.times.items()[i] }

func (q *queue) pane(i int) []partial {
	width := len(q.aggregates)
	return q.partials.items()[i*width : (i+1)*width]
}

// before returns how many panes have a time before t.
func (q *queue) before(t int64) int {
	times := q.times.items()
	if len(times) == 0 || times[len(times)-1] < t {
		return len(times)
	}
	at, _ := slices.BinarySearch(times, t)
	return at
}

// add makes a new pane, after those of the same time.
func (q *queue) add(time int64, partials []partial) {
	at := q.before(time + 1)
	q.times.insert(at, 1)[0] = time
	pane := q.partials.insert(at*len(partials), len(partials))
	mergePartials(q.aggregates, pane, partials)
	q.size += timeSize + sizeOfPartials(pane)
	for i := range q.spans {
		q.spans[i].inserted(q, at)
	}
}

// addTo adds an event to the pane of a time, which it makes if need be.
func (q *queue) addTo(time int64, partials []partial) {
	at := q.before(time+1) - 1
	if at < 0 || q.time(at) != time {
		q.add(time, partials)
		return
	}
	pane := q.pane(at)
	for i := range pane {
		s, p := &q.spans[i], &pane[i]
		inSpan := s.from <= at && at < s.to
		if inSpan {
			s.accumulate(p, -1)
		}
		q.size -= p.size()
		p.merge(s.function, &partials[i])
		q.size += p.size()
		if inSpan {
			s.accumulate(p, 1)
			s.stale = true
		}
	}
}

// dropBefore drops the panes with a time before t. There are usually few, so it scans from the front.
func (q *queue) dropBefore(t int64) {
	n := 0
	for n < q.len() && q.time(n) < t {
		n++
	}
	q.drop(n)
}

// drop drops the first n panes, if n is positive.
func (q *queue) drop(n int) {
	if n <= 0 {
		return
	}
	for i := range q.spans {
		s := &q.spans[i]
		for s.from < min(n, s.to) {
			s.leave(q)
		}
		s.from, s.to = max(s.from-n, 0), max(s.to-n, 0)
	}
	q.delete(0, n)
	q.dropped += n
}

// remove drops panes from anywhere.
func (q *queue) remove(from, to int) {
	for i := range q.spans {
		q.spans[i].move(q, 0, 0)
	}
	q.delete(from, to)
}

func (q *queue) delete(from, to int) {
	width := len(q.aggregates)
	q.size -= timeSize*(to-from) + sizeOfPartials(q.partials.items()[from*width:to*width])
	q.times.remove(from, to)
	q.partials.remove(from*width, to*width)
}

// cover moves the spans to the panes from index from up to to. Of those, an aggregate with a span of its own covers
// only the ones from the time that start gives for its Over.
func (q *queue) cover(from, to int, start func(over int64) int64) {
	for i := range q.spans {
		s, first := &q.spans[i], from
		if over := q.aggregates[i].Over; over > 0 {
			since := start(int64(over))
			first = min(max(from, s.from), to) // it seldom moves far
			for first > from && q.time(first-1) >= since {
				first--
			}
			for first < to && q.time(first) < since {
				first++
			}
		}
		s.move(q, first, to)
	}
}
