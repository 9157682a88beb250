package window

import (
	"math/big"
	"slices"
	"sort"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// partial is one aggregate's partial result over an event, a pane or a whole window.
// A sliding window has one for each event, so to keep it small the functions share its fields:
//
//	count        n
//	sum, avg     n; the sum in bits and scale, or in more
//	stddev       the same; the sum of the squares in more, if there are several values
//	min, max     n; the value in kind, bits and text
//	first, last  the same, but n is the value's time
//	distinct     n; a single value in text, or several in more
//	set          the same, and quoted
//	collect      n; a single value in text with its time in bits, or several in more
//	percentile   n; a single value's bin in bits, or several in more
type partial struct {
	n      int64
	bits   uint64
	text   string
	more   *extra
	scale  int16
	kind   event.Kind
	quoted bool // the value is a text in JSON, as "42" is and 42 is not
}

// extra holds what does not fit in a partial's own fields.
type extra struct {
	wide    *big.Int
	squares decimal
	texts   map[string]bool // whether each was quoted when it last came
	items   []item
	sketch  sketch
	size    int
}

// item is a collected value.
type item struct {
	time int64
	json string
}

// The sizes in bytes that are accounted for. They are near the real ones, but the same on every platform.
const (
	partialSize = 48
	extraSize   = 80
	entrySize   = 32 // of a distinct or collected value, beside its text
	binSize     = 16
)

// set makes p hold just v, without copying its text. If a cannot use a value of that kind, p is left empty and it returns false.
func (p *partial) set(a *Aggregate, v *event.Value, time int64) (ok bool) {
	*p = partial{}
	switch f := a.Func; {
	case f == Count:
		p.n = 1
	case v.Kind == event.Nil && a.SQL && f == Collect:
		p.n, p.text, p.bits = 1, "null", uint64(time)
	case v.Kind == event.Nil, a.SkipsText && v.Kind == event.String:
	case a.OfMembers != Count && !isFinite(*v):
		return false
	case f == First || f == Last:
		p.n, p.kind, p.bits, p.text = time, v.Kind, v.Bits, v.Text
	case f.Hashes():
		p.n, p.text, p.quoted = 1, v.Key(), f == Set && isQuoted(*v)
	case f == Collect:
		p.n, p.text, p.bits = 1, jsonText(*v), uint64(time)
	case f == Min || f == Max:
		if !isOrdered(*v, a.SQL) {
			return false
		}
		p.n, p.kind, p.bits, p.text = 1, v.Kind, v.Bits, v.Text
	case !isFinite(*v):
		return false
	case f == Percentile:
		p.n, p.bits = 1, uint64(binOf(v.Float()))
	default:
		p.n = 1
		p.setSum(decimalOf(*v))
	}
	return true
}

func (p *partial) isEmpty() bool { return p.n == 0 && p.kind == event.Nil }

func (p *partial) size() int {
	if p.more == nil {
		return partialSize + len(p.text)
	}
	return partialSize + extraSize + p.more.size + binSize*len(p.more.sketch)
}

func sizeOfPartials(partials []partial) (size int) {
	for i := range partials {
		size += partials[i].size()
	}
	return size
}

func (p *partial) picked() event.Value { return event.Value{Kind: p.kind, Bits: p.bits, Text: p.text} }

func (p *partial) sum() decimal {
	if p.more != nil && p.more.wide != nil {
		return decimal{wide: p.more.wide, scale: p.scale}
	}
	return decimal{units: int64(p.bits), scale: p.scale}
}

func (p *partial) setSum(d decimal) {
	p.bits, p.scale, p.more = uint64(d.units), d.scale, nil
	if d.wide != nil {
		p.more = &extra{wide: d.wide, size: d.wideSize()}
	}
}

func (p *partial) squares() decimal {
	if p.n > 1 {
		return p.more.squares
	}
	return p.sum().squared()
}

// setSums sets what a stddev of several values needs.
func (p *partial) setSums(sum, squares decimal) {
	if p.more == nil {
		p.more = new(extra)
	}
	p.bits, p.scale = uint64(sum.units), sum.scale
	*p.more = extra{wide: sum.wide, squares: squares, size: sum.wideSize() + squares.wideSize()}
}

// displaces reports whether f picks p's value over that of an older partial.
func (p *partial) displaces(f Func, older *partial) bool {
	switch f {
	case Min:
		return compare(p.picked(), older.picked()) <= 0
	case Max:
		return compare(p.picked(), older.picked()) >= 0
	case First:
		return p.n < older.n
	default:
		return p.n >= older.n
	}
}

// merge adds the values of a partial that came after p. It copies the texts that it keeps.
func (p *partial) merge(f Func, from *partial) {
	switch {
	case from.isEmpty():
	case f == Count:
		p.n += from.n
	case f == Sum || f == Avg || f == Stddev && p.n+from.n == 1:
		p.n += from.n
		p.setSum(p.sum().plus(from.sum()))
	case f.picks() && !p.isEmpty() && !from.displaces(f, p):
	case f.picks() || p.isEmpty() && from.more == nil:
		*p = *from
		p.text = strings.Clone(from.text)
	case f == Stddev:
		p.setSums(p.sum().plus(from.sum()), p.squares().plus(from.squares()))
		p.n += from.n
	case f.Hashes():
		from.eachText(p.addText)
	case f == Collect:
		from.eachItem(p.addItem)
	default:
		from.eachBin(p.addBin)
	}
}

func mergePartials(aggregates []Aggregate, into, from []partial) {
	for i := range from {
		into[i].merge(aggregates[i].Func, &from[i])
	}
}

// eachText visits the distinct values in no particular order.
func (p *partial) eachText(visit func(text string, quoted bool)) {
	if p.more != nil {
		for text, quoted := range p.more.texts {
			visit(text, quoted)
		}
	} else if p.n > 0 {
		visit(p.text, p.quoted)
	}
}

func (p *partial) hasText(text string) bool {
	if p.more == nil {
		return p.n > 0 && p.text == text
	}
	_, known := p.more.texts[text]
	return known
}

func (p *partial) addText(text string, quoted bool) {
	switch {
	case p.n == 0:
		*p = partial{n: 1, text: strings.Clone(text), quoted: quoted}
		return
	case p.more == nil && p.text == text:
		p.quoted = quoted
		return
	case p.more == nil:
		*p = partial{n: 1, more: &extra{texts: map[string]bool{p.text: p.quoted}, size: entrySize + len(p.text)}}
	}
	was, known := p.more.texts[text]
	if !known || was != quoted {
		p.more.texts[strings.Clone(text)] = quoted
	}
	if !known {
		p.more.size += entrySize + len(text)
		p.n++
	}
}

func (p *partial) eachItem(visit func(item)) {
	if p.more != nil {
		for _, it := range p.more.items {
			visit(it)
		}
	} else if p.n > 0 {
		visit(item{int64(p.bits), p.text})
	}
}

// addItem keeps the items in order of time, then arrival.
func (p *partial) addItem(it item) {
	it.json = strings.Clone(it.json)
	if p.n == 0 {
		*p = partial{n: 1, bits: uint64(it.time), text: it.json}
		return
	}
	if p.more == nil {
		*p = partial{n: 1, more: &extra{items: []item{{int64(p.bits), p.text}}, size: entrySize + len(p.text)}}
	}
	items := p.more.items
	at := len(items)
	if items[at-1].time > it.time {
		at = sort.Search(at, func(i int) bool { return items[i].time > it.time })
	}
	p.more.items = slices.Insert(items, at, it)
	p.more.size += entrySize + len(it.json)
	p.n++
}

func (p *partial) eachBin(visit func(bin)) {
	if p.more != nil {
		for _, b := range p.more.sketch {
			visit(b)
		}
	} else if p.n > 0 {
		visit(bin{int64(p.bits), p.n})
	}
}

// addBin needs no extra while all values share a bin.
func (p *partial) addBin(b bin) {
	switch {
	case p.more != nil:
		p.more.sketch.add(b.index, b.count)
	case p.n == 0 || int64(p.bits) == b.index:
		p.bits = uint64(b.index)
	default:
		p.bits, p.more = 0, &extra{sketch: sketch{{int64(p.bits), p.n}}}
		p.more.sketch.add(b.index, b.count)
	}
	p.n += b.count
}

// appendItems appends each collected value and a comma.
func (p *partial) appendItems(dst []byte) []byte {
	p.eachItem(func(it item) { dst = append(append(dst, it.json...), ',') })
	return dst
}

// listOf finishes a JSON array, given its "[" and the output of appendItems. Without items it gives nil.
func (a *Aggregate) listOf(open []byte) event.Value {
	if len(open) == 1 {
		return event.Value{}
	}
	open[len(open)-1] = ']'
	return event.Value{Kind: event.Array, Bits: uint64(a.Elements), Text: string(open)}
}

func (p *partial) result(a *Aggregate) event.Value {
	switch {
	case a.Func == Count || a.Func == Distinct:
		return event.IntValue(p.n)
	case a.Func == Set:
		return a.setOf(p.eachText)
	case a.Func == Stddev:
		return a.spread(p.n, p.sum(), p.squares())
	case a.Func == Sum && (p.n > 0 || !a.SQL):
		return p.sum().over(1)
	case a.Func.picks():
		return p.picked()
	case p.n <= 0:
		return event.Value{}
	case a.Func == Avg:
		return p.sum().over(p.n)
	case a.Func == Collect:
		return a.listOf(p.appendItems([]byte{'['}))
	case p.more == nil:
		return binValue(int64(p.bits))
	default:
		return p.more.sketch.percentile(a.Percent, p.n)
	}
}
