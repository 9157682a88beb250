package window

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

func isFinite(v event.Value) bool {
	return v.Kind == event.Int || v.Kind == event.Uint || v.Kind == event.Float && math.Abs(math.Float64frombits(v.Bits)) <= math.MaxFloat64
}

// isOrdered reports whether min and max take v. Outside SQL text is left out, so that a stray "5" does not beat every number.
func isOrdered(v event.Value, inSQL bool) bool {
	return isFinite(v) || v.Kind == event.Time || v.Kind == event.Duration || inSQL && (v.Kind == event.String || v.Kind == event.Bool)
}

// compare orders numbers exactly, and values of unlike types by their kinds.
func compare(a, b event.Value) int {
	switch {
	case a.Kind == event.String && b.Kind == event.String:
		return cmp.Compare(a.Text, b.Text)
	case a.Kind == b.Kind && a.Kind != event.Float:
		return cmp.Compare(a.Int(), b.Int()) // every Uint has its top bit set
	case a.IsNumber() && b.IsNumber():
		return event.CompareNumbers(a, b)
	}
	return cmp.Compare(a.Kind, b.Kind)
}

// isQuoted reports whether the key text of v needs quotes to be JSON of v's type.
func isQuoted(v event.Value) bool {
	if v.Kind == event.Array || v.Kind == event.Object {
		return !json.Valid([]byte(v.Text))
	}
	return v.Kind != event.Bool && !isFinite(v)
}

// setOf returns the values that each visits as an Array, in order of their key texts, or what OfMembers makes of them.
func (a *Aggregate) setOf(each func(visit func(text string, quoted bool))) event.Value {
	type value struct {
		text   string
		quoted bool
	}
	var values []value
	each(func(text string, quoted bool) { values = append(values, value{text, quoted}) })
	if a.SQL && len(values) == 0 {
		return event.Value{}
	}
	slices.SortFunc(values, func(a, b value) int { return cmp.Compare(a.text, b.text) })
	list := []byte{'['}
	for i, v := range values {
		if i > 0 {
			list = append(list, ',')
		}
		if v.quoted {
			list = event.AppendString(list, v.text)
		} else {
			list = append(list, v.text...)
		}
	}
	set := event.Value{Kind: event.Array, Bits: uint64(a.Elements) | event.AsSet, Text: string(append(list, ']'))}
	if a.OfMembers == Count {
		return set
	}
	var sum total
	for member := range set.Elements() {
		var p partial
		p.set(&Aggregate{Func: Sum}, &member, 0)
		sum.add(Sum, &p, 1)
	}
	return sum.result(&Aggregate{Func: a.OfMembers})
}

// jsonText returns v as one line of JSON.
func jsonText(v event.Value) string {
	switch {
	case v.Kind == event.String || v.Kind >= event.Time:
		var buf [64]byte
		return string(event.AppendString(buf[:0], v.Key()))
	case v.Kind == event.Array || v.Kind == event.Object:
		return event.OneLine(v.Text)
	case v.Kind == event.Float && v.Text == "" && !isFinite(v):
		return "null"
	}
	return v.Key()
}
