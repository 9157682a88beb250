package recognize

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/cepd/cepd/internal/core/sql"
)

const (
	// MaxPlaces bounds the variables of a pattern once its counts and the orders of PERMUTE are written out.
	MaxPlaces = 10_000
	// maxWork bounds the work of compiling, and with that the links between places, which optional parts multiply.
	maxWork = 500_000
)

// Automaton is a pattern as places, each of which takes one row.
type Automaton struct {
	places []place
	first  []int32
	links  int
}

type place struct {
	label
	// next has the places that may take the next row, the preferred first.
	next []int32
	// completes says that the pattern may end here. That is preferred less than all of next, and more than anything left out of it.
	completes bool
}

// label is what a row of a match has been taken as.
type label struct {
	variable int16
	excluded bool
}

// Size returns about how many bytes the automaton and its program take.
func (a *Automaton) Size() int { return 64*len(a.places) + 4*a.links }

// Starts reports whether a variable can take the first row of a match.
func (a *Automaton) Starts(variable int) bool {
	return slices.ContainsFunc(a.first, func(at int32) bool { return int(a.places[at].variable) == variable })
}

// node is a place, or if that is negative a choice among other nodes, the preferred first.
type node struct {
	place int32
	next  []int32
}

// end is the node at which the pattern is complete.
const end = 0

type builder struct {
	Automaton
	variables []string
	nodes     []node
	visited   []int // by node, the number of the last search that has
	searches  int
	work      int
	excluding bool
}

// Compile returns the automaton of a pattern that cannot match without a row. The only error is that it is too large.
func Compile(pattern *sql.Pattern, variables []string) (*Automaton, error) {
	b := builder{variables: variables, nodes: []node{end: {place: -1}}}
	first := b.add(pattern, end)
	b.visited = make([]int, len(b.nodes))
	b.first = b.reach(first).next
	for _, n := range b.nodes {
		if n.place >= 0 {
			reached, p := b.reach(n.next[0]), &b.places[n.place]
			p.next, p.completes = reached.next, reached.completes
		}
	}
	switch {
	case len(b.places) > MaxPlaces:
		return nil, fmt.Errorf("the pattern has over %d variables once its counts and the orders of PERMUTE are written out; "+
			"use a smaller PERMUTE, and for a large count write A+ and test COUNT(A.*) in DEFINE", MaxPlaces)
	case b.tooLarge():
		return nil, fmt.Errorf("the pattern has over %d ways from one variable to the next; "+
			"use fewer optional parts, as in A{0,9} for (A?){9}, or a smaller PERMUTE", maxWork)
	}
	return new(b.Automaton), nil
}

func (b *builder) tooLarge() bool { return len(b.places) > MaxPlaces || b.work > maxWork }

func (b *builder) node(place int32, next ...int32) int32 {
	b.nodes = append(b.nodes, node{place, next})
	return int32(len(b.nodes) - 1)
}

func (b *builder) choice(next ...int32) int32 { return b.node(-1, next...) }

// add adds a pattern in front of a node, and returns the node at which it begins.
func (b *builder) add(p *sql.Pattern, next int32) int32 {
	b.work++
	if b.tooLarge() {
		return next
	}
	switch p.Kind {
	case sql.Variable:
		b.places = append(b.places, place{label: label{int16(slices.Index(b.variables, p.Variable)), b.excluding}})
		return b.node(int32(len(b.places)-1), next)
	case sql.Alternation:
		var choices []int32
		for _, part := range p.Parts {
			choices = append(choices, b.add(part, next))
		}
		return b.choice(choices...)
	case sql.Permutation:
		return b.addPermutation(p.Parts, next)
	case sql.Repetition:
		return b.addRepetition(p, next)
	default:
		outer := b.excluding
		b.excluding = outer || p.Kind == sql.Exclusion
		for _, part := range slices.Backward(p.Parts) {
			next = b.add(part, next)
		}
		b.excluding = outer
		return next
	}
}

func (b *builder) addRepetition(p *sql.Pattern, after int32) int32 {
	prefer := func(again int32) []int32 {
		if p.Reluctant {
			return []int32{after, again}
		}
		return []int32{again, after}
	}
	next, required := after, p.Min
	if p.Max == sql.Unbounded {
		loop := b.choice()
		next = b.add(p.Parts[0], loop)
		b.nodes[loop].next = prefer(next)
		if p.Min == 0 {
			return b.choice(prefer(next)...)
		}
		required--
	}
	for optional := p.Max - p.Min; optional > 0 && !b.tooLarge(); optional-- {
		next = b.choice(prefer(b.add(p.Parts[0], next))...)
	}
	for ; required > 0 && !b.tooLarge(); required-- {
		next = b.add(p.Parts[0], next)
	}
	return next
}

// addPermutation writes out the orders, which share their ends. They share their beginnings too while those are single
// variables. Other parts can match in several ways, and all of those are preferred in one order before any in the next.
func (b *builder) addPermutation(parts []*sql.Pattern, next int32) int32 {
	if len(parts) > bits.Len(MaxPlaces) { // each subset of the parts needs a place
		b.work += maxWork
		return next
	}
	type rest struct {
		parts  uint
		shared bool
	}
	known := map[rest][]int32{{0, false}: {next}, {0, true}: {next}}
	var orders func(rest) []int32
	orders = func(r rest) (all []int32) {
		if known[r] != nil || b.tooLarge() {
			return known[r]
		}
		for i, part := range parts {
			if r.parts&(1<<i) == 0 {
				continue
			}
			shared := r.shared && part.Kind == sql.Variable
			tails := orders(rest{r.parts &^ (1 << i), shared})
			if shared {
				tails = []int32{b.choice(tails...)}
			}
			for _, tail := range tails {
				all = append(all, b.add(part, tail))
			}
		}
		known[r] = all
		return all
	}
	return b.choice(orders(rest{1<<len(parts) - 1, true})...)
}

// reach returns what follows from a node without a row. It visits no node twice, which ends a loop's round that takes no row.
func (b *builder) reach(from int32) (reached place) {
	b.searches++
	var visit func(at int32)
	visit = func(at int32) {
		b.work++
		if reached.completes || b.visited[at] == b.searches || b.tooLarge() {
			return
		}
		b.visited[at] = b.searches
		switch n := b.nodes[at]; {
		case at == end:
			reached.completes = true
		case n.place >= 0:
			reached.next = append(reached.next, n.place)
		default:
			for _, next := range n.next {
				visit(next)
			}
		}
	}
	visit(from)
	b.links += len(reached.next)
	return reached
}
