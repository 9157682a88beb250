package cond

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// Up to fewConditions, testing them all is as fast as a look-up.
const fewConditions = 4

// Index finds the conditions that an event may meet, by the constants that
// they compare fields with. It is immutable and safe for concurrent use.
type Index struct {
	always []int32 // the conditions that have no terms
	tables []*fieldTable
}

// fieldTable maps each value of a field to the positions of the conditions indexed under it.
type fieldTable struct {
	field  *event.Field // nil for _subject
	texts  map[string][]int32
	others map[value][]int32
}

// term is a field with one value. A condition is indexed under a set of terms,
// and can only be true for an event that has one of them.
type term struct {
	field *event.Field
	value value // in its hashable form
}

// NewIndex indexes conditions that read only the offered event. A nil condition is
// always a candidate.
func NewIndex(conds []*Expr) *Index {
	ix, _ := newIndex(conds)
	return ix
}

// newIndex also returns, for each condition, the part of its && under which it is indexed, or nil.
func newIndex(conds []*Expr) (ix *Index, indexed []*node) {
	ix, indexed = &Index{}, make([]*node, len(conds))
	var counts termCounts
	if len(conds) > fewConditions {
		counts = countTerms(conds)
	}
	tables := map[*event.Field]*fieldTable{}
	for i, x := range conds {
		var terms []term
		if x != nil && len(conds) > fewConditions {
			terms, indexed[i] = counts.choose(x.root)
		}
		if terms == nil {
			ix.always = append(ix.always, int32(i))
		}
		for _, t := range terms {
			if tables[t.field] == nil {
				tables[t.field] = &fieldTable{t.field, map[string][]int32{}, map[value][]int32{}}
				ix.tables = append(ix.tables, tables[t.field])
			}
			tables[t.field].add(t.value, int32(i))
		}
	}
	for _, t := range ix.tables {
		t.pack()
	}
	return ix, indexed
}

// pack moves the texts next to one another, and so their positions, since a look-up mostly waits for memory.
func (t *fieldTable) pack() {
	texts, count := slices.Collect(maps.Keys(t.texts)), 0
	for _, positions := range t.texts {
		count += len(positions)
	}
	joined, room, packed := strings.Join(texts, ""), make([]int32, count), make(map[string][]int32, len(texts))
	for _, text := range texts {
		n := copy(room, t.texts[text])
		packed[joined[:len(text)]] = room[:n:n]
		joined, room = joined[len(text):], room[n:]
	}
	t.texts = packed
}

func (t *fieldTable) add(v value, position int32) {
	switch known := t.find(v); {
	case len(known) > 0 && known[len(known)-1] == position:
	case v.Kind == event.String:
		t.texts[v.Text] = append(known, position)
	default:
		t.others[v] = append(known, position)
	}
}

func (t *fieldTable) find(v value) []int32 {
	if v.Kind == event.String {
		return t.texts[v.Text]
	}
	return t.others[hashable(v)]
}

// Candidates returns the position of every condition that may be true for e, ascending and without repeats.
// The result must not be changed, and is valid until scratch is used again.
func (ix *Index) Candidates(e *event.Event, scratch *[]int32) []int32 {
	if len(ix.tables) == 0 {
		return ix.always
	}
	return ix.lookUp(e, scratch)
}

func (ix *Index) lookUp(e *event.Event, scratch *[]int32) []int32 {
	*scratch = append((*scratch)[:0], ix.always...)
	for _, t := range ix.tables {
		var v value
		if t.field != nil {
			v = e.Get(t.field)
		} else {
			v = subjectOf(e)
		}
		*scratch = mergeInto(*scratch, t.find(v))
	}
	if len(ix.tables) > 1 {
		return slices.Compact(*scratch)
	}
	return *scratch
}

// mergeInto merges the ascending more into the ascending dst.
func mergeInto(dst, more []int32) []int32 {
	i := len(dst) - 1
	dst = append(dst, more...)
	for j := len(more) - 1; j >= 0 && i >= 0; {
		if at := i + j + 1; dst[i] > more[j] {
			dst[at] = dst[i]
			i--
			if i < 0 {
				copy(dst, more[:j+1])
			}
		} else {
			dst[at] = more[j]
			j--
		}
	}
	return dst
}

// termsOf returns the terms of a single test, or nil if it cannot be indexed.
func termsOf(n *node) []term {
	subject, values := n, []value{event.BoolValue(true)}
	switch {
	case n.form != formBinary:
	case n.name == "in":
		subject = n.args[0]
		values, _ = n.args[1].constants()
	case n.name == "==" && n.args[1].constant:
		subject, values = n.args[0], []value{n.args[1].value}
	case n.name == "==" && n.args[0].constant:
		subject, values = n.args[1], []value{n.args[0].value}
	}
	isSubject := subject.form == formMeta && subject.name == "_subject" && subject.args[0].form == formEvent
	if !subject.isField() && !isSubject {
		return nil
	}
	var terms []term
	for _, v := range values {
		terms = append(terms, term{subject.field, hashable(v)})
	}
	return terms
}

// termCounts tells how common each term is among the conditions.
type termCounts struct {
	uses   map[term]int         // how often each term occurs
	values map[*event.Field]int // how many different terms each field has
}

func countTerms(conds []*Expr) termCounts {
	counts := termCounts{make(map[term]int, len(conds)), map[*event.Field]int{}}
	for _, x := range conds {
		if x != nil {
			counts.add(x.root)
		}
	}
	return counts
}

func (c termCounts) add(n *node) {
	if n.form == formAnd || n.form == formOr {
		c.add(n.args[0])
		c.add(n.args[1])
	}
	for _, t := range termsOf(n) {
		c.uses[t]++
		if c.uses[t] == 1 {
			c.values[t.field]++
		}
	}
}

// cost estimates how many candidates these terms add for each event: the conditions that share a
// term, times the chance of that term if all values of its field are equally likely.
func (c termCounts) cost(terms []term) float64 {
	if terms == nil {
		return math.Inf(1)
	}
	total := 0.0
	for _, t := range terms {
		total += float64(c.uses[t]) / float64(c.values[t.field])
	}
	return total
}

// choose returns the most selective terms of n, or nil if it has none, and the part of its && that has them.
func (c termCounts) choose(n *node) ([]term, *node) {
	if n.form != formAnd && n.form != formOr {
		return termsOf(n), n
	}
	left, leftPart := c.choose(n.args[0])
	right, rightPart := c.choose(n.args[1])
	switch {
	case n.form == formOr && (left == nil || right == nil):
		return nil, nil
	case n.form == formOr:
		return append(left, right...), n
	case c.cost(right) < c.cost(left):
		return right, rightPart
	}
	return left, leftPart
}
