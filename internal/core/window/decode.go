package window

import (
	"encoding/json"
	"math"
	"math/big"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

const (
	maxValues   = 1 << 52
	maxSumBytes = 512 // the largest float64 at the widest scale takes 272
)

// Decode reads what State.AppendBinary wrote under p, or under a program of the same shape.
// Whatever the bytes, a state that it returns is safe to give to a Machine.
func Decode(p *Program, r *wire.Reader) (State, error) {
	d := decoder{r, p}
	presence := r.Below(expectedKey + 1)
	s := State{present: presence != absentKey, expected: presence == expectedKey, last: r.Int(), next: r.Int()}
	r.Require(s.last == inRange(s.last) && (!s.expected || p.onGrid()))
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		w := d.window()
		if len(s.windows) > 0 {
			r.Require(d.follows(&w, &s.windows[len(s.windows)-1]))
		}
		s.windows = append(s.windows, w)
		s.size += w.size()
	}
	if p.layout == paned {
		s.panes = d.queue()
	}
	r.Require(r.Err() == nil && d.consistent(&s))
	if r.Err() != nil {
		return State{}, r.Err()
	}
	s.schedule(p)
	return s, nil
}

type decoder struct {
	*wire.Reader
	p *Program
}

func (d decoder) follows(w, previous *window) bool {
	if d.p.onGrid() {
		return w.number > previous.number
	}
	return d.p.layout == sessions && w.start >= previous.end
}

// consistent reports whether Expire can empty the state in a bounded number of calls, which damage could prevent.
func (d decoder) consistent(s *State) bool {
	switch p := d.p; {
	case p.onGrid() && s.present:
		return s.next >= p.grid.firstOpen(s.last) && s.next <= p.grid.lastStarted(latest+2*int64(MaxSpan))+1
	case p.layout == sessions:
		return !s.present || len(s.windows) > 0
	default:
		return s.next >= 0 && s.next <= int64(p.spec.Count)
	}
}

func (d decoder) window() (w window) {
	p := d.p
	d.bounds(&w)
	w.updates = int32(d.Below(math.MaxInt32 + 1))
	if p.spec.OnEvent {
		w.reported = d.Bool()
	}
	if p.layout == sessions {
		w.closed, w.revised = d.Bool(), d.Bool()
	}
	switch {
	case p.layout == paned:
	case p.rowLimit > 0:
		w.rows = d.queue()
	case d.Bool():
		w.partials = make([]partial, len(p.aggregates))
		d.partials(w.partials)
	}
	return w
}

func (d decoder) bounds(w *window) {
	if g := &d.p.grid; d.p.onGrid() {
		w.number = d.Int()
		if d.Require(w.number >= g.firstOpen(earliest) && w.number <= g.lastStarted(latest)) {
			w.start, w.end = g.start(w.number), g.end(w.number)
		}
		return
	}
	w.start = d.Int()
	w.end = w.start + d.Int()
	d.Require(earliest-int64(MaxSpan) <= w.start && w.start <= latest && earliest <= w.end && w.end <= latest+int64(MaxSpan))
	d.Require(d.p.layout != sessions || w.start < w.end)
}

func (d decoder) queue() *queue {
	n := d.Count()
	if n == 0 {
		return nil
	}
	q, width := newQueue(d.p.aggregates), len(d.p.aggregates)
	for i, time := 0, int64(0); i < n && d.Err() == nil; i++ {
		time += d.Int()
		d.Require(time >= earliest-int64(MaxSpan+day) && time <= latest) // a pane may start before the earliest event
		d.Require(i == 0 || time >= q.time(i-1))
		q.times.push(time)
		pane := q.partials.insert(i*width, width)
		d.partials(pane)
		q.size += timeSize + sizeOfPartials(pane)
	}
	return q
}

func (d decoder) partials(partials []partial) {
	for i := range partials {
		partialDecoder{d.Reader}.partial(d.p.aggregates[i].Func, &partials[i])
	}
}

// partialDecoder reads what appendPartial wrote.
type partialDecoder struct{ *wire.Reader }

// partial reads into p, which must be empty.
func (d partialDecoder) partial(f Func, p *partial) {
	switch f {
	case Count:
		p.n = d.values()
	case Sum, Avg, Stddev:
		p.n = d.values()
		if f == Stddev && p.n > 1 {
			p.setSums(d.decimal(1), d.decimal(2))
		} else if p.n > 0 {
			p.setSum(d.decimal(1))
		}
	case Distinct, Set:
		for n := d.Count(); n > 0 && d.Err() == nil; n-- {
			quoted, text := f == Set && d.Bool(), d.Bytes()
			d.Require(f == Distinct || quoted || json.Valid(text))
			p.addText(string(text), quoted)
		}
	case Collect:
		d.items(p)
	case Percentile:
		d.bins(p)
	default:
		d.picked(f, p)
	}
}

func (d partialDecoder) values() int64 {
	if n := d.Uint(); d.Require(n <= maxValues) {
		return int64(n)
	}
	return 0
}

// decimal reads a sum of values that were raised to a power.
func (d partialDecoder) decimal(power int) decimal {
	scale := int16(d.Below(power*maxScale + 1))
	if !d.Bool() {
		if !d.Require(scale <= narrowScale) {
			return decimal{}
		}
		return decimal{units: d.Int(), scale: scale}
	}
	negative, digits := d.Bool(), d.Bytes()
	d.Require(len(digits) <= power*maxSumBytes)
	wide := new(big.Int).SetBytes(digits)
	if negative {
		wide.Neg(wide)
	}
	return decimal{wide: wide, scale: scale}
}

func (d partialDecoder) items(p *partial) {
	for n, previous := d.Count(), earliest; n > 0; n-- {
		time, text := d.Int(), d.Bytes()
		if !d.Require(time >= previous && json.Valid(text)) {
			return
		}
		p.addItem(item{time, string(text)})
		previous = time
	}
}

func (d partialDecoder) bins(p *partial) {
	for n, previous := d.Count(), -lastBin-1; n > 0; n-- {
		b := bin{d.Int(), d.values()}
		if !d.Require(previous < b.index && b.index <= lastBin && b.count > 0 && p.n+b.count <= maxValues) {
			return
		}
		p.addBin(b)
		previous = b.index
	}
}

func (d partialDecoder) picked(f Func, p *partial) {
	p.kind = event.Kind(d.Below(int(event.Duration) + 1))
	if p.kind == event.Nil {
		return
	}
	p.n, p.bits, p.text = d.Int(), d.Uint(), d.Text()
	d.Require(f == First || f == Last || isOrdered(p.picked(), true))
	// These texts go into records as they are.
	if p.kind == event.Array || p.kind == event.Object || p.kind == event.Float && p.text != "" {
		d.Require(json.Valid([]byte(p.text)))
	}
}
