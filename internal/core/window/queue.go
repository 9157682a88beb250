package window

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

const (
	unlimited = math.MaxInt
	queueSize = 128
	totalSize = 112
	timeSize  = 8
)

// queue holds panes in order of time, and running totals over a span of them. A pane is a partial for each
// aggregate, and stands for one event or for all events between two boundaries of a grid.
// Moving the span costs only the panes that enter and leave it.
//
// A checkpoint stores only times and partials. The totals can be rebuilt, as they depend only on the panes in the span.
type queue struct {
	aggregates []Aggregate
	times      deque[int64]
	partials   deque[partial]
	size       int

	from, to int // the span
	totals   []spanTotal
	dropped  int  // how many panes have left the front; a candidate is a pane's index plus this
	stale    bool // what depends on the order of the panes must be rebuilt
}

// spanTotal is one aggregate over the span.
type spanTotal struct {
	total
	texts map[string]occurrence // of distinct and set
	// candidates is a monotonic queue for min, max, first and last: the panes whose value no later pane displaces.
	// The first candidate has the result, and the next takes over when it leaves the span.
	candidates deque[int]
}

// occurrence says how many panes hold a value, and whether the last of them has it quoted.
type occurrence struct {
	panes  int32
	quoted bool
}

func newQueue(aggregates []Aggregate) *queue {
	return &queue{aggregates: aggregates, totals: make([]spanTotal, len(aggregates)), size: queueSize + totalSize*len(aggregates)}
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
	if at >= q.to {
		return
	}
	q.to++
	q.stale = true
	if at <= q.from {
		q.from++
	} else {
		q.accumulate(pane, 1)
	}
}

// addTo adds an event to the pane of a time, which it makes if need be.
func (q *queue) addTo(time int64, partials []partial) {
	at := q.before(time+1) - 1
	if at < 0 || q.time(at) != time {
		q.add(time, partials)
		return
	}
	pane, inSpan := q.pane(at), q.from <= at && at < q.to
	if inSpan {
		q.accumulate(pane, -1)
	}
	q.size -= sizeOfPartials(pane)
	mergePartials(q.aggregates, pane, partials)
	q.size += sizeOfPartials(pane)
	if inSpan {
		q.accumulate(pane, 1)
		q.stale = true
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
	q.setSpan(max(q.from, n), max(q.to, n))
	q.delete(0, n)
	q.from, q.to, q.dropped = q.from-n, q.to-n, q.dropped+n
}

// remove drops panes from anywhere.
func (q *queue) remove(from, to int) {
	q.setSpan(0, 0)
	q.delete(from, to)
}

func (q *queue) delete(from, to int) {
	width := len(q.aggregates)
	q.size -= timeSize*(to-from) + sizeOfPartials(q.partials.items()[from*width:to*width])
	q.times.remove(from, to)
	q.partials.remove(from*width, to*width)
}

// setSpan moves the span to the panes from index from up to to, and updates the totals.
func (q *queue) setSpan(from, to int) {
	if from >= q.to || to <= q.from {
		for ; q.from < q.to; q.from++ {
			q.leave(q.from)
		}
		q.from, q.to = from, from
	}
	for ; q.from > from; q.from-- {
		q.accumulate(q.pane(q.from-1), 1)
		q.stale = true
	}
	for ; q.to > to; q.to-- {
		q.accumulate(q.pane(q.to-1), -1)
		q.stale = true
	}
	for ; q.to < to; q.to++ {
		q.accumulate(q.pane(q.to), 1)
		if !q.stale {
			q.pushCandidate(q.to)
		}
	}
	for ; q.from < from; q.from++ {
		q.leave(q.from)
	}
}

// leave takes the span's first pane out of the totals.
func (q *queue) leave(at int) {
	q.accumulate(q.pane(at), -1)
	for i := range q.totals {
		if candidates := &q.totals[i].candidates; candidates.len() > 0 && candidates.items()[0] == q.dropped+at {
			candidates.remove(0, 1)
		}
	}
}

// accumulate adds a pane to the totals, or subtracts it if sign is -1. It leaves out min, max, first and last,
// which cannot be subtracted, and collect, which has no total.
func (q *queue) accumulate(pane []partial, sign int64) {
	for i := range pane {
		p, t := &pane[i], &q.totals[i]
		if f := q.aggregates[i].Func; f.Hashes() {
			p.eachText(func(text string, quoted bool) { t.countText(text, quoted, int32(sign)) })
		} else {
			t.add(f, p, sign)
		}
	}
}

func (t *spanTotal) countText(text string, quoted bool, change int32) {
	seen := t.texts[text]
	seen.panes += change
	if change >= 0 {
		seen.quoted = quoted
	}
	switch {
	case t.texts == nil:
		t.texts = map[string]occurrence{text: seen}
	case seen.panes == 0:
		delete(t.texts, text)
	default:
		t.texts[text] = seen
	}
}

func (t *spanTotal) eachText(visit func(text string, quoted bool)) {
	for text, seen := range t.texts {
		visit(text, seen.quoted)
	}
}

// pushCandidate makes the span's last pane a candidate, and removes the candidates that it displaces.
func (q *queue) pushCandidate(at int) {
	pane := q.pane(at)
	for i := range pane {
		f, candidates := q.aggregates[i].Func, &q.totals[i].candidates
		if !f.picks() || pane[i].isEmpty() {
			continue
		}
		kept := candidates.len()
		for kept > 0 && pane[i].displaces(f, &q.pane(candidates.items()[kept-1] - q.dropped)[i]) {
			kept--
		}
		candidates.remove(kept, candidates.len())
		candidates.push(q.dropped + at)
	}
}

// refresh rebuilds the candidates, and the types of the values of sets, if panes have not come in order.
func (q *queue) refresh() {
	if !q.stale {
		return
	}
	for i := range q.totals {
		t := &q.totals[i]
		t.candidates.remove(0, t.candidates.len())
		for at := q.from; at < q.to && q.aggregates[i].Func == Set; at++ {
			q.pane(at)[i].eachText(func(text string, quoted bool) { t.countText(text, quoted, 0) })
		}
	}
	for at := q.from; at < q.to; at++ {
		q.pushCandidate(at)
	}
	q.stale = false
}

// result returns an aggregate over the span.
func (q *queue) result(i int, a *Aggregate) event.Value {
	switch t := &q.totals[i]; {
	case a.Func == Distinct:
		return event.IntValue(int64(len(t.texts)))
	case a.Func == Set:
		q.refresh()
		return setOf(t.eachText)
	case a.Func == Collect:
		list := []byte{'['}
		for at := q.from; at < q.to; at++ {
			list = q.pane(at)[i].appendItems(list)
		}
		return listOf(list)
	case a.Func.picks():
		q.refresh()
		if t.candidates.len() == 0 {
			return event.Value{}
		}
		return q.pane(t.candidates.items()[0] - q.dropped)[i].picked()
	default:
		return t.result(a)
	}
}
