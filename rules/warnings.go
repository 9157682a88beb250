package rules

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// longestHold is how long a skip strategy may delay an alert without a warning.
const longestHold = time.Hour

// reviewer finds what is valid in a rule's pattern, but will surprise its author. An empty pattern has no warnings.
type reviewer struct {
	rule     engine.Rule
	warnings []pattern.Problem
}

func review(rule engine.Rule, all []Definition) []pattern.Problem {
	r := reviewer{rule: rule}
	r.elements(rule.Pattern.Elements, []string{"pattern"}, followedByNothing)
	r.duration()
	r.absence(all)
	return r.warnings
}

func (r *reviewer) warn(path []string, message string) {
	r.warnings = append(r.warnings, pattern.Problem{Path: path, Message: message})
}

func (r *reviewer) skips() bool {
	strategy := r.rule.Pattern.Skip.Strategy
	return strategy != "" && strategy != pattern.NoSkip
}

// following says what positive elements come after an element.
type following int

const (
	followedByNothing following = iota
	followedByOptional
	followedByRequired
)

func (r *reviewer) elements(elements []pattern.Element, list []string, after following) {
	for i, e := range slices.Backward(elements) {
		at := func(key string) []string { return append(slices.Clone(list), strconv.Itoa(i), key) }
		if e.Link.Negates() {
			if after == followedByOptional {
				r.warn(at(string(e.Link)), "only optional elements follow this negation, so the pattern matches before it is ever tested; "+
					"make an element after it required, or move it to the end and give it a within")
			}
			continue
		}
		if count := e.Count(); count.Min != count.Max {
			r.variableCount(e, at("times"), len(list) == 1 && i == len(elements)-1)
		}
		r.elements(e.Group, at(string(e.Link)), after)
		if e.Optional {
			after = max(after, followedByOptional)
		} else {
			after = followedByRequired
		}
	}
}

func (r *reviewer) variableCount(e pattern.Element, path []string, last bool) {
	if !r.skips() && r.rule.Suppress.For == 0 && r.rule.Resolve == "" {
		r.warn(path, "a variable count with noSkip matches again from each event of a run, which is a flood of alerts; "+
			"add `skip: skipPastLastEvent` to the rule")
	}
	switch {
	case e.Greedy || e.IsGroup(): // a group cannot be greedy
	case e.AllowCombinations:
		r.warn(path, "a variable count with allowCombinations can double the attempts at each event; write `greedy: true` in its place, or a fixed count")
	case last && r.rule.Having != "": // matches as soon as having holds; greedy would save no attempt, and delay that
	default:
		r.warn(path, "a variable count without greedy makes the attempts grow with the square of the events; add `greedy: true` to the step")
	}
}

func (r *reviewer) duration() {
	p := r.rule.Pattern
	life := lifetimeOf(p.Elements, true)
	if p.Within > 0 {
		life.total = min(life.total, p.Within.Seconds())
		life.endless = false
	}
	if life.endless {
		r.warn([]string{"pattern"}, "an attempt can wait with no time limit, so its state is kept for ever; add one to the rule, as in `within: 1h`")
	}
	var tail time.Duration // a trailing negation waits its own time, even past the rule's
	for i := len(p.Elements) - 1; i >= 0 && p.Elements[i].Link.Negates(); i-- {
		tail = max(tail, p.Elements[i].Within)
	}
	if r.skips() && !r.rule.AlertOnTimeout && max(life.total, tail.Seconds()) > longestHold.Seconds() {
		r.warn([]string{"skip"}, "a skip strategy holds a match back while an older attempt is open, which here can be for over an hour; "+
			"write a within of 1h or less, or suppress in place of skip")
	}
}

// lifetime is how long an attempt can spend in some elements.
type lifetime struct {
	total float64 // in seconds; infinite where nothing bounds it
	// endless says that one wait has no bound, so that even a silent key keeps the attempt.
	endless bool
}

// wait adds a number of waits, each ended by the least of the bounds that are set.
func (l *lifetime) wait(times float64, bounds ...time.Duration) {
	bounds = slices.DeleteFunc(bounds, func(d time.Duration) bool { return d == 0 })
	if len(bounds) == 0 {
		l.total, l.endless = math.Inf(1), true
		return
	}
	l.total += times * slices.Min(bounds).Seconds()
}

// lifetimeOf counts from the first event of the elements. whole says that they are the whole pattern, not a group:
// only then can they end in a wait for an absence.
func lifetimeOf(elements []pattern.Element, whole bool) (l lifetime) {
	var absence []time.Duration
	for i, e := range elements {
		if e.Link.Negates() {
			absence = append(absence, e.Within)
			continue
		}
		absence = nil
		if i > 0 {
			l.wait(1, e.Within, entryBound(e))
		}
		most := float64(e.Count().Max)
		if e.Count().Max == pattern.Unbounded {
			most = math.Inf(1)
		}
		if most > 1 {
			l.wait(most-1, e.Gap, entryBound(e))
		}
		if inner := lifetimeOf(e.Group, false); inner.total > 0 {
			l.total += most * inner.total
			l.endless = l.endless || inner.endless
		}
	}
	if whole && len(absence) > 0 {
		l.wait(1, absence...)
	}
	return l
}

// entryBound is the within of a group's first step, which holds at each repeat.
func entryBound(e pattern.Element) time.Duration {
	for len(e.Group) > 0 {
		e = e.Group[0]
		if e.Within > 0 {
			return e.Within
		}
	}
	return 0
}
