package cond

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Prefilter finds out cheaply that an event meets none of a set of conditions, which read only the offered event.
// It is immutable and safe for concurrent use.
type Prefilter struct {
	// Thresholds, such as amount > 100, are merged into one range for each field.
	ranges []missRange
	rest   []*Expr
	index  *Index // of rest
}

// missRange is the open interval in which a field's value meets none of the thresholds on that field.
type missRange struct {
	field     *event.Field
	low, high float64
}

// maxPrefilterTests is how many conditions are worth testing for one event.
const maxPrefilterTests = 8

// NewPrefilter returns a prefilter for conds, none of which may be nil.
func NewPrefilter(conds []*Expr) *Prefilter {
	f := &Prefilter{}
	for _, x := range conds {
		if x.root.isThreshold() {
			f.addThreshold(x.root)
		} else {
			f.rest = append(f.rest, x)
		}
	}
	slices.SortFunc(f.rest, func(a, b *Expr) int { return a.id - b.id })
	f.rest = slices.Compact(f.rest)
	f.index = NewIndex(f.rest)
	return f
}

func (n *node) isThreshold() bool {
	return n.form == formBinary && slices.Contains([]string{"<", "<=", ">", ">="}, n.name) &&
		n.args[0].isField() && n.args[1].constant && n.args[1].value.IsNumber()
}

func (f *Prefilter) addThreshold(n *node) {
	field, bound := n.args[0].field, n.args[1].value.Float()
	at := slices.IndexFunc(f.ranges, func(other missRange) bool { return other.field == field })
	if at < 0 {
		at = len(f.ranges)
		f.ranges = append(f.ranges, missRange{field, math.Inf(-1), math.Inf(1)})
	}
	if n.name[0] == '<' {
		f.ranges[at].low = max(f.ranges[at].low, bound)
	} else {
		f.ranges[at].high = min(f.ranges[at].high, bound)
	}
}

// Rejects reports whether every condition is known to be false for env.Event.
// It returns false if too many would have to be tested, or if one of them gives an error or meets mixed types.
func (f *Prefilter) Rejects(env *Env) bool {
	for _, miss := range f.ranges {
		if v := env.Event.Get(miss.field); !isNil(v) && (!v.IsNumber() || !(miss.low < v.Float() && v.Float() < miss.high)) {
			return false
		}
	}
	candidates := f.index.Candidates(env.Event, &env.candidates)
	if len(candidates) > maxPrefilterTests {
		return false
	}
	for _, at := range candidates {
		if meets, err := f.rest[at].Test(env); meets || err != nil || env.MetMixed() {
			return false
		}
	}
	return true
}
