package window

import (
	"math/big"
	"slices"
	"sort"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// part is what one aggregate keeps of some events: of one, of a pane, or of a whole window.
// A sliding window has one for each event, so the functions share its fields:
//
//	count        n
//	sum, avg     n; the sum in bits and scale, or in more
//	min, max     n; the value in kind, bits and text
//	first, last  the same, but n is the value's time
//	distinct     n; a single value in text, or several in more
//	collect      n; a single value in text with its time in bits, or several in more
//	percentile   n; a single value's bin in bits, or several in more
type part struct {
	n     int64
	bits  uint64
	text  string
	more  *overflow
	scale int16
	kind  event.Kind
}

// overflow is what does not fit in a part.
type overflow struct {
	wide   *big.Int
	texts  map[string]struct{}
	items  []item
	sketch sketch
	size   int
}

// item is a collected value.
type item struct {
	time int64
	json string
}

// Logical sizes in bytes, near to what the structures take.
const (
	partSize     = 48
	overflowSize = 80
	entrySize    = 32 // of a distinct or collected value, beside its text
	binSize      = 16
)

// partOf returns the part that holds just v, whose text it shares. It is not ok if f cannot use a value of that kind.
func partOf(f Func, v event.Value, time int64) (p part, ok bool) {
	switch {
	case f == Count:
		return part{n: 1}, true
	case v.Kind == event.Nil:
		return part{}, true
	case f == First || f == Last:
		return part{n: time, kind: v.Kind, bits: v.Bits, text: v.Text}, true
	case f == Distinct:
		return part{n: 1, text: keyText(v)}, true
	case f == Collect:
		return part{n: 1, text: jsonText(v), bits: uint64(time)}, true
	case f == Min || f == Max:
		if !isOrdered(v) {
			return part{}, false
		}
		return part{n: 1, kind: v.Kind, bits: v.Bits, text: v.Text}, true
	case !isFinite(v):
		return part{}, false
	case f == Percentile:
		return part{n: 1, bits: uint64(binOf(v.Float()))}, true
	}
	p.n = 1
	p.setSum(decimalOf(v))
	return p, true
}

func (p *part) isEmpty() bool { return p.n == 0 && p.kind == event.Nil }

func (p *part) size() int {
	if p.more == nil {
		return partSize + len(p.text)
	}
	return partSize + overflowSize + p.more.size + binSize*len(p.more.sketch)
}

func sizeOfParts(parts []part) (size int) {
	for i := range parts {
		size += parts[i].size()
	}
	return size
}

func (p *part) picked() event.Value { return event.Value{Kind: p.kind, Bits: p.bits, Text: p.text} }

func (p *part) sum() decimal {
	if p.more != nil {
		return decimal{wide: p.more.wide, scale: p.scale}
	}
	return decimal{units: int64(p.bits), scale: p.scale}
}

func (p *part) setSum(d decimal) {
	p.bits, p.scale, p.more = uint64(d.units), d.scale, nil
	if d.wide != nil {
		p.more = &overflow{wide: d.wide, size: d.wide.BitLen() / 8}
	}
}

// displaces reports whether f picks p's value over that of a part which came before it.
func (p *part) displaces(f Func, older *part) bool {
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

// merge adds the values of a part that came after p. It copies the texts that it keeps.
func (p *part) merge(f Func, from *part) {
	switch {
	case from.isEmpty():
	case f == Count:
		p.n += from.n
	case f == Sum || f == Avg:
		p.n += from.n
		p.setSum(p.sum().plus(from.sum()))
	case f.picks() && !p.isEmpty() && !from.displaces(f, p):
	case f.picks() || p.isEmpty() && from.more == nil:
		*p = *from
		p.text = strings.Clone(from.text)
	case f == Distinct:
		from.eachText(p.addText)
	case f == Collect:
		from.eachItem(p.addItem)
	default:
		from.eachBin(p.addBin)
	}
}

func mergeParts(aggregates []Aggregate, into, from []part) {
	for i := range from {
		into[i].merge(aggregates[i].Func, &from[i])
	}
}

// eachText visits the distinct values in no particular order.
func (p *part) eachText(visit func(string)) {
	if p.more != nil {
		for text := range p.more.texts {
			visit(text)
		}
	} else if p.n > 0 {
		visit(p.text)
	}
}

func (p *part) addText(text string) {
	switch {
	case p.n == 0:
		*p = part{n: 1, text: strings.Clone(text)}
		return
	case p.more == nil && p.text == text:
		return
	case p.more == nil:
		*p = part{n: 1, more: &overflow{texts: map[string]struct{}{p.text: {}}, size: entrySize + len(p.text)}}
	}
	if _, known := p.more.texts[text]; !known {
		p.more.texts[strings.Clone(text)] = struct{}{}
		p.more.size += entrySize + len(text)
		p.n++
	}
}

func (p *part) eachItem(visit func(item)) {
	if p.more != nil {
		for _, it := range p.more.items {
			visit(it)
		}
	} else if p.n > 0 {
		visit(item{int64(p.bits), p.text})
	}
}

// addItem keeps the items in order of time, then arrival.
func (p *part) addItem(it item) {
	it.json = strings.Clone(it.json)
	if p.n == 0 {
		*p = part{n: 1, bits: uint64(it.time), text: it.json}
		return
	}
	if p.more == nil {
		*p = part{n: 1, more: &overflow{items: []item{{int64(p.bits), p.text}}, size: entrySize + len(p.text)}}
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

func (p *part) eachBin(visit func(bin)) {
	if p.more != nil {
		for _, b := range p.more.sketch {
			visit(b)
		}
	} else if p.n > 0 {
		visit(bin{int64(p.bits), p.n})
	}
}

// addBin needs no overflow while all values share a bin.
func (p *part) addBin(b bin) {
	switch {
	case p.more != nil:
		p.more.sketch.add(b.index, b.count)
	case p.n == 0 || int64(p.bits) == b.index:
		p.bits = uint64(b.index)
	default:
		p.bits, p.more = 0, &overflow{sketch: sketch{{int64(p.bits), p.n}}}
		p.more.sketch.add(b.index, b.count)
	}
	p.n += b.count
}

// appendItems appends each collected value and a comma.
func (p *part) appendItems(dst []byte) []byte {
	p.eachItem(func(it item) { dst = append(append(dst, it.json...), ',') })
	return dst
}

// listOf closes a bracket and the items after it.
func listOf(open []byte) event.Value {
	if len(open) == 1 {
		return event.Value{}
	}
	open[len(open)-1] = ']'
	return event.Value{Kind: event.Array, Text: string(open)}
}

func (p *part) result(a *Aggregate) event.Value {
	switch {
	case a.Func == Count || a.Func == Distinct:
		return event.IntValue(p.n)
	case a.Func == Sum:
		return p.sum().over(1)
	case a.Func.picks():
		return p.picked()
	case p.n <= 0:
		return event.Value{}
	case a.Func == Avg:
		return p.sum().over(p.n)
	case a.Func == Collect:
		return listOf(p.appendItems([]byte{'['}))
	case p.more == nil:
		return binValue(int64(p.bits))
	default:
		return p.more.sketch.percentile(a.Percent, p.n)
	}
}
