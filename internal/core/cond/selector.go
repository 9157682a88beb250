package cond

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Selector finds the conditions that an event meets, among many that have the same computed fields. It tests only the
// candidates of its Index, and of those not the part of the && under which they are indexed. A part that several
// conditions have is tested once. It is immutable and safe for concurrent use.
type Selector struct {
	*Index
	few   []*Expr    // all the conditions, if they are too few to be worth taking apart
	parts []testFunc // each different part once
	// What is left to test of the condition at a position is rests[restAt[position]:restAt[position+1]], as indexes of parts.
	rests, restAt []int32
}

// Selection is the working memory of [Selector.Only]. It is for one goroutine, and its zero value is ready to use.
type Selection struct {
	round   uint64 // counts the calls
	answers []partAnswer
}

type partAnswer struct {
	round uint64
	work  int32
	holds bool
}

// NewSelector returns the selector for conditions that read only the offered event. Every event meets a nil one.
func NewSelector(conds []*Expr) *Selector {
	s, known := &Selector{restAt: make([]int32, 1, len(conds)+1)}, map[string]int32{}
	var indexed []*node
	s.Index, indexed = newIndex(conds)
	if len(conds) <= fewConditions {
		s.few = conds
		return s
	}
	add := func(test testFunc) {
		s.rests, s.parts = append(s.rests, int32(len(s.parts))), append(s.parts, test)
	}
	for i, x := range conds {
		switch {
		case x == nil:
		case x.root.written != nil: // in SQL, parts that print alike may differ
			add(x.test)
		default:
			for _, part := range x.root.parts(formAnd) {
				if part == indexed[i] && part.followsFromTerms() {
					continue
				}
				text := part.String()
				if at, found := known[text]; found {
					s.rests = append(s.rests, at)
				} else {
					known[text] = int32(len(s.parts))
					add(compileTest(part))
				}
			}
		}
		s.restAt = append(s.restAt, int32(len(s.rests)))
	}
	return s
}

// followsFromTerms reports whether n is true of every event that has one of its terms.
func (n *node) followsFromTerms() bool {
	if n.form == formOr {
		return n.args[0].followsFromTerms() && n.args[1].followsFromTerms()
	}
	terms := termsOf(n)
	return terms != nil && !slices.ContainsFunc(terms, func(t term) bool {
		return t.value.Kind != event.String && t.value.Kind != event.Bool && !t.value.IsNumber()
	})
}

// The results of [Selector.Only] that are no position.
const (
	NoneMet = -1
	// Undecided says that the event meets several conditions, or that one gives an error or meets mixed types.
	Undecided = -2
)

// Only returns the position of the one condition that env.Event meets.
func (s *Selector) Only(env *Env, scratch *Selection) int32 {
	scratch.round++
	found := int32(NoneMet)
	for _, at := range s.Candidates(env.Event, &env.candidates) {
		var holds bool
		if s.few == nil {
			holds = s.holds(at, env, scratch)
		} else {
			holds = s.few[at] == nil || s.few[at].test(env)
		}
		if env.finish() != nil || env.MetMixed() || holds && found != NoneMet {
			return Undecided
		}
		if holds {
			found = at
		}
	}
	return found
}

// holds tests a candidate. A part that is not tested again still counts towards the condition's limit on work.
func (s *Selector) holds(at int32, env *Env, scratch *Selection) bool {
	if len(scratch.answers) < len(s.parts) {
		scratch.answers = make([]partAnswer, len(s.parts))
	}
	for _, part := range s.rests[s.restAt[at]:s.restAt[at+1]] {
		a, before := &scratch.answers[part], env.work
		if a.round == scratch.round && before+int(a.work) <= workLimit {
			env.work += int(a.work)
		} else {
			a.holds = s.parts[part](env)
			a.round, a.work = scratch.round, int32(env.work-before)
		}
		if !a.holds || env.err != nil {
			return false
		}
	}
	return true
}
