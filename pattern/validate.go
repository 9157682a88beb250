package pattern

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits bounds the size of a pattern.
type Limits struct {
	// Steps is the most steps in one pattern, negations included.
	Steps int
	// Count is the largest number in a count.
	Count int
}

// DefaultLimits returns 256 steps and counts up to 1,000,000.
func DefaultLimits() Limits { return Limits{Steps: 256, Count: 1_000_000} }

// MaxGroupDepth is how deep groups may be nested. It keeps the number of ways out of one step small.
const MaxGroupDepth = 16

// Problem is one reason why a pattern or a rule cannot run, located by a path within the rule.
// Package rules turns the path into a line and column of a file.
type Problem struct {
	// Path leads to the cause by the keys and list indexes of a rule file, as in pattern, 1, followedBy, 0, where.
	// Every kind of count is named times.
	Path []string
	// Offset is the position of the cause inside an expression, in bytes.
	Offset int
	// Message gives the cause and what to write.
	Message string
}

// Error returns the path, joined by dots, and the message.
func (p Problem) Error() string { return strings.Join(p.Path, ".") + ": " + p.Message }

// Validate returns every problem with the pattern's structure.
func (p Pattern) Validate(limits Limits) []Problem {
	v := validator{pattern: p, limits: limits, links: map[string]Link{}}
	v.list(p.Elements, location{path: []string{"pattern"}, first: true, last: true})
	if v.steps > limits.Steps {
		v.report([]string{"pattern"}, "the pattern has %d steps, over the limit of %d; use a count for repeats, or raise limits.steps",
			v.steps, limits.Steps)
	}
	if p.Within < 0 {
		v.report([]string{"within"}, "within must be longer than zero")
	}
	v.skip()
	return v.problems
}

type validator struct {
	pattern  Pattern
	limits   Limits
	links    map[string]Link // by step name
	steps    int
	problems []Problem

	timedAbsence bool // a trailing notFollowedBy with a within of its own has been seen
}

// location is where an element, or a list of them, stands in the whole pattern.
type location struct {
	path     []string
	depth    int
	first    bool // no event can come before it
	anchored bool // an event must come before it
	last     bool // no positive element comes after it
	released bool // a later negation or an enclosing until ends the wait of a greedy last step
}

func (p location) key(key string) []string { return append(slices.Clip(p.path), key) }

func (v *validator) report(path []string, format string, args ...any) {
	v.problems = append(v.problems, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (v *validator) list(elements []Element, outer location) {
	if len(elements) == 0 {
		v.report(outer.path, "the list has no steps; start it with `- begin: NAME`")
		return
	}
	lastPositive, lastAbsence := -1, -1
	for i, e := range elements {
		if !e.Link.Negates() {
			lastPositive = i
		} else if e.Link == LinkNotFollowedBy {
			lastAbsence = i
		}
	}
	anchored := outer.anchored
	for i, e := range elements {
		at := location{
			path: outer.key(strconv.Itoa(i)), depth: outer.depth, anchored: anchored,
			first: outer.first && i == 0, last: outer.last && i >= lastPositive, released: outer.released || i < lastAbsence,
		}
		v.link(e, i, at)
		if e.Link.Negates() {
			v.negation(e, at)
			continue
		}
		v.positive(e, at)
		anchored = anchored || !e.Optional
	}
}

func (v *validator) link(e Element, index int, at location) {
	path := at.key(string(e.Link))
	switch e.Link {
	case LinkBegin:
		if index > 0 {
			v.report(path, "begin is only for the first element of a list; write next, followedBy or followedByAny")
		}
	case LinkNext, LinkFollowedBy, LinkFollowedByAny, LinkNotNext, LinkNotFollowedBy:
		if index == 0 {
			v.report(path, "a list starts with begin, not %s; write `begin: NAME`", e.Link)
		}
	default:
		v.report(at.path, "unknown link %q; write begin, next, followedBy, followedByAny, notNext or notFollowedBy", e.Link)
	}
	if e.IsGroup() {
		if e.Name != "" {
			v.report(path, "a group has no name; name its steps")
		}
		return
	}
	v.steps++
	if e.Name == "" {
		v.report(path, "the step has no name; write `%s: NAME`", e.Link)
	} else if _, taken := v.links[e.Name]; taken {
		v.report(path, "duplicate step name %q; give each step a name of its own", e.Name)
	} else {
		v.links[e.Name] = e.Link
	}
}

// setting is a key of an element, and whether the element has it.
type setting struct {
	key string
	set bool
}

func repeatSettings(e Element) []setting {
	return []setting{
		{"consecutive", e.Consecutive}, {"allowCombinations", e.AllowCombinations}, {"gap", e.Gap != 0}, {"until", e.Until != ""},
	}
}

func (v *validator) negation(e Element, at location) {
	link := at.key(string(e.Link))
	if e.IsGroup() {
		v.report(link, "a group cannot be negated; write `%s: NAME` with a where", e.Link)
	}
	if e.Times != nil {
		v.report(at.key("times"), "a negation takes no events, so it cannot have a count; remove it")
	}
	for _, s := range append(repeatSettings(e), setting{"optional", e.Optional}, setting{"greedy", e.Greedy}) {
		if s.set {
			v.report(at.key(s.key), "a negation takes no events, so it cannot have %s; remove it", s.key)
		}
	}
	if !at.anchored && !at.first {
		v.report(link, "a negation needs an event before it, but only optional elements come first; make one of them required")
	}
	absence := at.last && e.Link == LinkNotFollowedBy
	switch {
	case e.Within == 0:
		if absence && v.pattern.Within == 0 {
			v.report(link, "a trailing notFollowedBy would wait for ever; add `within: DURATION` to it or to the rule")
		}
	case e.Within < 0:
		v.report(at.key("within"), "within must be longer than zero")
	case !absence:
		v.report(at.key("within"), "among negations only a trailing notFollowedBy can have within; put it on the next step or on the rule")
	case v.timedAbsence:
		v.report(at.key("within"), "only one trailing negation can have within; remove this one, or join the conditions with ||")
	default:
		v.timedAbsence = true
	}
}

func (v *validator) positive(e Element, at location) {
	v.count(e, at)
	if e.Consecutive && e.AllowCombinations {
		v.report(at.key("allowCombinations"), "consecutive and allowCombinations contradict each other; keep one")
	}
	if e.Gap < 0 {
		v.report(at.key("gap"), "gap must be longer than zero")
	}
	if e.Within < 0 {
		v.report(at.key("within"), "within must be longer than zero")
	} else if e.Within > 0 && at.first {
		v.report(at.key("within"), "no event comes before the first element, so its within bounds nothing; put within on the rule, or use gap between repeats")
	}
	if e.IsGroup() {
		v.group(e, at)
	} else if e.Greedy {
		v.greedy(e, at)
	}
}

func (v *validator) count(e Element, at location) {
	switch count := e.Count(); {
	case count.Min < 1:
		v.report(at.key("times"), "a count starts at 1; to allow none, add `optional: true`")
	case count.Max != Unbounded && count.Max < count.Min:
		v.report(at.key("times"), "the count's maximum %d is below its minimum %d; write `times: [LEAST, MOST]`", count.Max, count.Min)
	case max(count.Min, count.Max) > v.limits.Count:
		v.report(at.key("times"), "the count %d is over the limit of %d; lower it, or raise limits.count", max(count.Min, count.Max), v.limits.Count)
	case !count.Repeats():
		for _, s := range repeatSettings(e) {
			if s.set {
				v.report(at.key(s.key), "%s is for elements that repeat; add times, oneOrMore or timesOrMore, or remove it", s.key)
			}
		}
	}
}

func (v *validator) group(e Element, at location) {
	inside := at
	inside.path = at.key(string(e.Link))
	inside.depth++
	inside.first = at.first && !e.Count().Repeats()
	inside.released = at.released || e.Until != ""
	if inside.depth > MaxGroupDepth {
		v.report(inside.path, "groups are nested over %d deep; flatten them", MaxGroupDepth)
		return
	}
	if e.Where != "" {
		v.report(at.key("where"), "a group cannot have where; put the condition on its steps")
	}
	if e.Greedy {
		v.report(at.key("greedy"), "a group cannot be greedy; put greedy on a repeating step")
	}
	required := func(e Element) bool { return !e.Link.Negates() && !e.Optional }
	if len(e.Group) > 0 && !slices.ContainsFunc(e.Group, required) {
		v.report(inside.path, "the group can be passed without taking an event; make one of its steps required, and the group optional")
	}
	v.list(e.Group, inside)
}

func (v *validator) greedy(e Element, at location) {
	count := e.Count()
	stops := count.Max != Unbounded || e.Until != "" || e.Consecutive || e.Gap != 0 || v.pattern.Within != 0
	switch path := at.key("greedy"); {
	case e.AllowCombinations:
		v.report(path, "greedy and allowCombinations contradict each other; keep one")
	case count.Min == count.Max:
		v.report(path, "greedy is for a variable count; write oneOrMore, timesOrMore or `times: [LEAST, MOST]`, or remove it")
	case at.last && !at.released && !stops:
		v.report(path, "a greedy last step would never stop growing; give it a maximum, until, consecutive or gap, or give the rule within")
	}
}

func (v *validator) skip() {
	skip := v.pattern.Skip
	switch skip.Strategy {
	case "", NoSkip, SkipToNext, SkipPastLastEvent:
		if skip.Step != "" {
			v.report([]string{"skip"}, "only skipToFirst and skipToLast name a step")
		}
	case SkipToFirst, SkipToLast:
		if link, found := v.links[skip.Step]; !found || link.Negates() {
			v.report([]string{"skip", string(skip.Strategy)}, "%q is not a step that takes events; write {%s: STEP} with one of: %s",
				skip.Step, skip.Strategy, strings.Join(v.positiveSteps(), ", "))
		}
	default:
		v.report([]string{"skip"}, "unknown skip strategy %q; write noSkip, skipToNext, skipPastLastEvent, {skipToFirst: STEP} or {skipToLast: STEP}",
			skip.Strategy)
	}
}

func (v *validator) positiveSteps() []string {
	var names []string
	for name, link := range v.links {
		if !link.Negates() {
			names = append(names, strconv.Quote(name))
		}
	}
	slices.Sort(names)
	return names
}
