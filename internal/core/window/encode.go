package window

import (
	"maps"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// AppendBinary appends the state without changing it. Equal states give equal bytes.
func (s *State) AppendBinary(p *Program, dst []byte) []byte {
	dst = wire.AppendCount(dst, s.presence())
	dst = wire.AppendInt(wire.AppendInt(dst, s.last), s.next)
	dst = wire.AppendCount(dst, len(s.windows))
	for i := range s.windows {
		dst = appendWindow(dst, p, &s.windows[i])
	}
	if p.layout == paned {
		dst = appendQueue(dst, s.panes)
	}
	return dst
}

// How present a key is, as stored.
const (
	absentKey = iota
	presentKey
	expectedKey
)

func (s *State) presence() int {
	switch {
	case s.expected:
		return expectedKey
	case s.present:
		return presentKey
	default:
		return absentKey
	}
}

func appendWindow(dst []byte, p *Program, w *window) []byte {
	if p.onGrid() {
		dst = wire.AppendInt(dst, w.number)
	} else {
		dst = wire.AppendInt(wire.AppendInt(dst, w.start), w.end-w.start)
	}
	dst = wire.AppendCount(dst, int(w.updates))
	if p.spec.OnEvent {
		dst = wire.AppendBool(dst, w.reported)
	}
	if p.layout == sessions {
		dst = wire.AppendBool(wire.AppendBool(dst, w.closed), w.revised)
	}
	switch {
	case p.layout == paned:
		return dst
	case p.rowLimit > 0:
		return appendQueue(dst, w.rows)
	default:
		return appendPartials(wire.AppendBool(dst, w.partials != nil), p.aggregates, w.partials)
	}
}

func appendQueue(dst []byte, q *queue) []byte {
	if q == nil {
		return wire.AppendCount(dst, 0)
	}
	dst = wire.AppendCount(dst, q.len())
	previous := int64(0)
	for i, time := range q.times.items() {
		dst = appendPartials(wire.AppendInt(dst, time-previous), q.aggregates, q.pane(i))
		previous = time
	}
	return dst
}

func appendPartials(dst []byte, aggregates []Aggregate, partials []partial) []byte {
	for i := range partials {
		dst = appendPartial(dst, aggregates[i].Func, &partials[i])
	}
	return dst
}

func appendPartial(dst []byte, f Func, p *partial) []byte {
	if f.picks() {
		dst = wire.AppendCount(dst, int(p.kind))
		if p.kind == event.Nil {
			return dst
		}
		return wire.AppendText(wire.AppendUint(wire.AppendInt(dst, p.n), p.bits), p.text)
	}
	if f == Percentile {
		return appendBins(dst, p)
	}
	dst = wire.AppendUint(dst, uint64(p.n))
	switch {
	case f == Count || p.n == 0:
	case f == Collect:
		p.eachItem(func(it item) { dst = wire.AppendText(wire.AppendInt(dst, it.time), it.json) })
	case f.Hashes() && p.more == nil:
		dst = appendText(dst, f, p.text, p.quoted)
	case f.Hashes():
		for _, text := range slices.Sorted(maps.Keys(p.more.texts)) {
			dst = appendText(dst, f, text, p.more.texts[text])
		}
	case f == Stddev && p.n > 1:
		dst = appendDecimal(appendDecimal(dst, p.sum()), p.squares())
	default:
		dst = appendDecimal(dst, p.sum())
	}
	return dst
}

func appendText(dst []byte, f Func, text string, quoted bool) []byte {
	if f == Set {
		dst = wire.AppendBool(dst, quoted)
	}
	return wire.AppendText(dst, text)
}

func appendBins(dst []byte, p *partial) []byte {
	bins := 0
	p.eachBin(func(bin) { bins++ })
	dst = wire.AppendCount(dst, bins)
	p.eachBin(func(b bin) { dst = wire.AppendUint(wire.AppendInt(dst, b.index), uint64(b.count)) })
	return dst
}

func appendDecimal(dst []byte, d decimal) []byte {
	dst = wire.AppendBool(wire.AppendCount(dst, int(d.scale)), d.wide != nil)
	if d.wide == nil {
		return wire.AppendInt(dst, d.units)
	}
	return wire.AppendText(wire.AppendBool(dst, d.wide.Sign() < 0), d.wide.Bytes())
}
