package nfa_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cepd/cepd/pattern"
)

const eventKinds = "abcd"

// generator makes one random scenario. Each has its own mix, so that rare features also meet each other.
type generator struct {
	*rand.Rand
	names []string
	// The chance of each feature, in percent.
	groups, negations, optional, counts, greedy, limits, until int
}

func randomScenario(seed uint64) scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, chance := range []*int{&g.groups, &g.negations, &g.optional, &g.limits, &g.until} {
		*chance = pick(g, 0, 15, 40)
	}
	g.counts, g.greedy = pick(g, 20, 50, 80), pick(g, 0, 40, 90)
	length := 1 + g.IntN(4)
	if g.chance(4) {
		// Long patterns have more ways and conditions than fit in a word of flags.
		length, g.optional, g.groups, g.negations = 10+g.IntN(60), pick(g, 80, 97), 4, pick(g, 0, 10)
	}
	for {
		g.names = nil
		s := scenario{pattern: pattern.Pattern{Elements: g.list(length, 0)}}
		if g.chance(65) {
			s.pattern.Within = time.Duration(2 + g.IntN(14))
		}
		s.pattern.Skip = g.skip()
		if len(s.pattern.Validate(pattern.DefaultLimits())) > 0 {
			continue
		}
		if g.chance(20) {
			s.having = g.condition()
		}
		s.events = g.events()
		return s
	}
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) list(length, depth int) []pattern.Element {
	var elements []pattern.Element
	anchored := len(g.names) > 0 && depth > 0
	for i := range length {
		if i > 0 && anchored && g.chance(g.negations) {
			elements = append(elements, g.negation(i >= length-2))
			continue
		}
		e := g.positive(depth)
		if i == 0 {
			e.Link = pattern.LinkBegin
		}
		anchored = anchored || !e.Optional
		elements = append(elements, e)
	}
	return elements
}

func (g *generator) step(link pattern.Link) pattern.Element {
	g.names = append(g.names, fmt.Sprint("s", len(g.names)))
	e := pattern.Element{Link: link, Name: g.names[len(g.names)-1]}
	if g.chance(93) {
		e.Where = g.condition()
	}
	return e
}

func (g *generator) negation(nearEnd bool) pattern.Element {
	e := g.step(pick(g, pattern.LinkNotNext, pattern.LinkNotFollowedBy))
	if nearEnd && e.Link == pattern.LinkNotFollowedBy {
		e.Within = g.limit()
	}
	return e
}

func (g *generator) positive(depth int) pattern.Element {
	e := pattern.Element{Link: pick(g, pattern.LinkNext, pattern.LinkFollowedBy, pattern.LinkFollowedBy, pattern.LinkFollowedByAny)}
	if len(g.names) > 0 {
		e.Within = g.limit()
	}
	if depth < 3 && g.chance(g.groups) {
		e.Group = g.list(1+g.IntN(3), depth+1)
	} else {
		step := g.step(e.Link)
		e.Name, e.Where = step.Name, step.Where
	}
	e.Optional = g.chance(g.optional)
	if g.chance(g.counts) {
		g.repeat(&e)
	}
	return e
}

func (g *generator) repeat(e *pattern.Element) {
	least := pick(g, 1, 1, 1, 2, 2, 3)
	e.Times = &pattern.Count{Min: least, Max: pick(g, max(least, 2), least+1, least+2, pattern.Unbounded, pattern.Unbounded)}
	e.Greedy = !e.IsGroup() && e.Times.Min != e.Times.Max && g.chance(g.greedy)
	e.Consecutive = g.chance(25)
	e.AllowCombinations = !e.Consecutive && !e.Greedy && g.chance(25)
	e.Gap = g.limit()
	if g.chance(g.until) {
		e.Until = g.condition()
	}
}

func (g *generator) limit() time.Duration {
	if g.chance(g.limits) {
		return time.Duration(1 + g.IntN(7))
	}
	return 0
}

// condition reads only the steps named so far.
func (g *generator) condition() string {
	kinds := pick(g, "a", "b", "c", "a", "b", "ab", "bc", "ac", "abc")
	if g.chance(15) {
		return kinds + pick(g, " above ", " even ") + pick(g, g.names...)
	}
	return kinds
}

func (g *generator) skip() pattern.Skip {
	strategy := pick(g, "", "", pattern.NoSkip, pattern.SkipToNext, pattern.SkipPastLastEvent, pattern.SkipToFirst, pattern.SkipToLast)
	if strategy == pattern.SkipToFirst || strategy == pattern.SkipToLast {
		return pattern.Skip{Strategy: strategy, Step: pick(g, g.names...)}
	}
	return pattern.Skip{Strategy: strategy}
}

func (g *generator) events() []event {
	events := make([]event, 3+g.IntN(14))
	now, kinds := pick[int64](g, 0, 0, -10), pick(g, 2, 3, 4, 4)
	for i := range events {
		now += pick[int64](g, 0, 0, 1, 1, 1, 2, 4)
		events[i] = event{kind: eventKinds[g.IntN(kinds)], value: g.IntN(5), time: now, arrival: uint64(i + 1)}
	}
	return events
}
