package pattern

import (
	"slices"
	"time"
)

// Builder writes a Pattern as a chain of calls. Each call returns a new Builder, so a prefix can be reused.
// Start with [Begin] or [BeginGroup]. A modifier applies to the element added last.
// Mistakes are found by [Pattern.Validate].
type Builder struct{ pattern Pattern }

// Begin starts a pattern with a step.
func Begin(name string) Builder { return Builder{}.step(LinkBegin, name) }

// BeginGroup starts a pattern with a group. Like the other calls that take one, it panics if the group has Within or Skip.
func BeginGroup(group Builder) Builder { return Builder{}.group(LinkBegin, group) }

// Pattern returns what has been built.
func (b Builder) Pattern() Pattern {
	b.pattern.Elements = slices.Clone(b.pattern.Elements)
	return b.pattern
}

// Next adds a step that takes the very next event.
func (b Builder) Next(name string) Builder { return b.step(LinkNext, name) }

// FollowedBy adds a step that takes the first event that meets its condition.
func (b Builder) FollowedBy(name string) Builder { return b.step(LinkFollowedBy, name) }

// FollowedByAny adds a step that takes every event that meets its condition, each in an attempt of its own.
func (b Builder) FollowedByAny(name string) Builder { return b.step(LinkFollowedByAny, name) }

// NotNext adds a condition that the very next event must not meet.
func (b Builder) NotNext(name string) Builder { return b.step(LinkNotNext, name) }

// NotFollowedBy adds a condition that no event may meet before the next step or, at the end, before the deadline.
func (b Builder) NotFollowedBy(name string) Builder { return b.step(LinkNotFollowedBy, name) }

// NextGroup is Next for a group.
func (b Builder) NextGroup(group Builder) Builder { return b.group(LinkNext, group) }

// FollowedByGroup is FollowedBy for a group.
func (b Builder) FollowedByGroup(group Builder) Builder { return b.group(LinkFollowedBy, group) }

// FollowedByAnyGroup is FollowedByAny for a group.
func (b Builder) FollowedByAnyGroup(group Builder) Builder { return b.group(LinkFollowedByAny, group) }

// Where sets the step's condition. If it has one already, both must hold.
func (b Builder) Where(condition string) Builder {
	return b.modify(func(e *Element) { e.Where = join(e.Where, "&&", condition) })
}

// Or lets the step also take events that meet this condition.
func (b Builder) Or(condition string) Builder {
	return b.modify(func(e *Element) { e.Where = join(e.Where, "||", condition) })
}

// Times repeats the element: Times(3) exactly three times, Times(2, 4) two to four times.
// It panics if given more than two numbers.
func (b Builder) Times(least int, most ...int) Builder {
	if len(most) > 1 {
		panic("pattern: Times takes one or two numbers")
	}
	count := Count{Min: least, Max: least}
	if len(most) == 1 {
		count.Max = most[0]
	}
	return b.modify(func(e *Element) { e.Times = &count })
}

// OneOrMore repeats the element any number of times, at least once.
func (b Builder) OneOrMore() Builder { return b.Times(1, Unbounded) }

// TimesOrMore repeats the element at least that often.
func (b Builder) TimesOrMore(least int) Builder { return b.Times(least, Unbounded) }

// Optional lets the element be left out.
func (b Builder) Optional() Builder { return b.modify(func(e *Element) { e.Optional = true }) }

// Consecutive allows no other event between the element's repeats.
func (b Builder) Consecutive() Builder { return b.modify(func(e *Element) { e.Consecutive = true }) }

// AllowCombinations lets the element's repeats pass over events that they could take.
func (b Builder) AllowCombinations() Builder {
	return b.modify(func(e *Element) { e.AllowCombinations = true })
}

// Greedy makes the step take every event that it can.
func (b Builder) Greedy() Builder { return b.modify(func(e *Element) { e.Greedy = true }) }

// Until ends the element's repeats at an event that meets the condition. If it has one already, either ends them.
func (b Builder) Until(condition string) Builder {
	return b.modify(func(e *Element) { e.Until = join(e.Until, "||", condition) })
}

// Gap makes each repeat of the element begin less than d after the attempt's previous event.
func (b Builder) Gap(d time.Duration) Builder { return b.modify(func(e *Element) { e.Gap = d }) }

// WithinPrevious makes the element's first event come less than d after the attempt's previous event.
func (b Builder) WithinPrevious(d time.Duration) Builder {
	return b.modify(func(e *Element) { e.Within = d })
}

// Within bounds the whole pattern, from its first event to its last.
func (b Builder) Within(d time.Duration) Builder {
	b.pattern.Within = d
	return b
}

// Skip sets the whole pattern's skip strategy.
func (b Builder) Skip(skip Skip) Builder {
	b.pattern.Skip = skip
	return b
}

func (b Builder) step(link Link, name string) Builder {
	return b.add(Element{Link: link, Name: name})
}

func (b Builder) group(link Link, group Builder) Builder {
	if group.pattern.Within != 0 || group.pattern.Skip != (Skip{}) {
		panic("pattern: Within and Skip apply to the whole pattern; call them on the outermost builder")
	}
	return b.add(Element{Link: link, Group: append([]Element{}, group.pattern.Elements...)})
}

func (b Builder) add(e Element) Builder {
	b.pattern.Elements = append(slices.Clip(b.pattern.Elements), e)
	return b
}

func (b Builder) modify(change func(*Element)) Builder {
	b.pattern = b.Pattern()
	change(&b.pattern.Elements[len(b.pattern.Elements)-1])
	return b
}

func join(left, operator, right string) string {
	if left == "" {
		return right
	}
	return "(" + left + ") " + operator + " (" + right + ")"
}
