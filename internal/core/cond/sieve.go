package cond

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Sieve tells cheaply that an event meets none of some conditions on the offered event alone.
// It is immutable and safe for concurrent use.
type Sieve struct {
	// The conditions that only hold a field against a number are merged, a range for each field.
	ranges []quietRange
	rest   []*Expr
	index  *Index
}

// quietRange is the numbers, bounds left out, for which none of a field's thresholds is met.
type quietRange struct {
	field     *event.Field
	low, high float64
}

// mostSieved is how many conditions are worth testing for one event.
const mostSieved = 8

// NewSieve returns a sieve of conditions, none of them nil.
func NewSieve(conds []*Expr) *Sieve {
	s := &Sieve{}
	for _, x := range conds {
		if !s.addThreshold(x.root) {
			s.rest = append(s.rest, x)
		}
	}
	slices.SortFunc(s.rest, func(a, b *Expr) int { return a.id - b.id })
	s.rest = slices.Compact(s.rest)
	s.index = NewIndex(s.rest)
	return s
}

func (s *Sieve) addThreshold(n *node) bool {
	if n.form != formBinary || !slices.Contains([]string{"<", "<=", ">", ">="}, n.name) ||
		!n.args[0].isField() || !n.args[1].constant || !n.args[1].value.IsNumber() {
		return false
	}
	field, bound := n.args[0].field, n.args[1].value.Float()
	at := slices.IndexFunc(s.ranges, func(other quietRange) bool { return other.field == field })
	if at < 0 {
		at, s.ranges = len(s.ranges), append(s.ranges, quietRange{field, math.Inf(-1), math.Inf(1)})
	}
	if n.name[0] == '<' {
		s.ranges[at].low = max(s.ranges[at].low, bound)
	} else {
		s.ranges[at].high = min(s.ranges[at].high, bound)
	}
	return true
}

// Stops reports whether every condition is false for env.Event. It may say no although they are, and does if one fails.
func (s *Sieve) Stops(env *Env) bool {
	for _, quiet := range s.ranges {
		if v := env.Event.Get(quiet.field); !isNil(v) && (!v.IsNumber() || !(quiet.low < v.Float() && v.Float() < quiet.high)) {
			return false
		}
	}
	var room [mostSieved]int32
	candidates := s.index.AppendCandidates(room[:0], env.Event)
	if len(candidates) > mostSieved {
		return false
	}
	for _, at := range candidates {
		if meets, err := s.rest[at].Test(env); meets || err != nil {
			return false
		}
	}
	return true
}
