package pipeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
)

// Advance says how far the frontier had come when a message arrived. A silence moves the frontier without leaving a trace
// in the stream, so whoever reads the stream again needs these to find the same events late.
type Advance struct {
	Position uint64
	// Element is the number of an event within a document, or 0.
	Element  int
	Frontier int64
}

// Compare orders advances by position, element and then by frontier.
func (a Advance) Compare(b Advance) int {
	return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Element, b.Element), cmp.Compare(a.Frontier, b.Frontier))
}

// AdvanceOf returns what a late record says.
func AdvanceOf(lateRecord []byte) (a Advance, ok bool) {
	var r struct {
		Kind      record.Kind `json:"kind"`
		Position  uint64      `json:"position"`
		Element   int         `json:"element"`
		Watermark time.Time   `json:"watermark"`
	}
	if json.Unmarshal(lateRecord, &r) != nil || r.Kind != record.KindLate || r.Watermark.IsZero() {
		return a, false
	}
	return Advance{Position: r.Position, Element: r.Element, Frontier: r.Watermark.UnixNano() + 1}, true
}

// Frontier returns the earliest time that is not late.
func (p *Pipeline) Frontier() int64 { return p.progress.Frontier }

// AdvanceTo moves the frontier as a silence would, unless it is further already.
func (p *Pipeline) AdvanceTo(frontier int64) []record.Record {
	p.watermark.Raise(frontier)
	return p.catchUp(false)
}

// Replay applies messages, each after the advances that name it. Those are sorted, and may name other messages too.
// The causes of the records mean nothing.
func (p *Pipeline) Replay(messages []plan.Message, advances []Advance) (records []record.Record, err error) {
	if len(messages) == 0 {
		return nil, p.err
	}
	apply := func(count int) {
		if count > 0 && err == nil {
			var more []record.Record
			more, err = p.Apply(p.Plan().Prepare(messages[:count]))
			records, messages = append(records, more...), messages[count:]
		}
	}
	first, _ := slices.BinarySearchFunc(advances, messages[0].Position, func(a Advance, position uint64) int { return cmp.Compare(a.Position, position) })
	messages, _ = p.Plan().Split(messages)
	for _, a := range advances[first:] {
		at, _ := slices.BinarySearchFunc(messages, a, func(m plan.Message, a Advance) int {
			position, element := plan.ElementOf(m.Position)
			return cmp.Or(cmp.Compare(position, a.Position), cmp.Compare(element, a.Element))
		})
		if at == len(messages) || err != nil {
			break
		}
		if position, _ := plan.ElementOf(messages[at].Position); position == a.Position && a.Frontier > p.progress.Frontier {
			apply(at)
			records = append(records, p.AdvanceTo(a.Frontier)...)
		}
	}
	apply(len(messages))
	return records, cmp.Or(err, p.err)
}
