package cond

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/pattern"
)

// checked is an expression that has been parsed and resolved in a scope. It belongs to no schema and is immutable,
// so the loader and every engine that runs the rule share one.
type checked struct {
	root               *node
	problems, warnings []pattern.Problem
	cost               Cost
}

// allChecked has the process's checked expressions for as long as a checker keeps them.
var allChecked struct {
	sync.Mutex
	weakMap[[sha256.Size]byte, checked]
}

// check parses and resolves an expression, unless that has been done.
func check(source string, scope Scope, condition bool) *checked {
	key := checkKey(source, scope, condition)
	allChecked.Lock()
	c := allChecked.get(key)
	allChecked.Unlock()
	if c == nil {
		c = parseAndResolve(source, scope, condition)
		allChecked.Lock()
		allChecked.put(key, c)
		allChecked.Unlock()
	}
	return c
}

func checkKey(source string, scope Scope, condition bool) [sha256.Size]byte {
	key := wire.AppendBool(wire.AppendBool(wire.AppendText(nil, source), condition), scope.Match)
	key = wire.AppendCount(key, len(scope.Steps))
	for _, step := range scope.Steps {
		key = append(wire.AppendBool(wire.AppendText(key, step.Name), step.List), byte(step.Access))
	}
	key = wire.AppendCount(key, len(scope.Computed))
	for _, field := range scope.Computed {
		key = wire.AppendBool(wire.AppendText(key, field.Name), field.FromFeature)
	}
	for _, name := range scope.Values {
		key = wire.AppendText(key, name)
	}
	return sha256.Sum256(key)
}

func parseAndResolve(source string, scope Scope, condition bool) *checked {
	c := &checked{cost: Cost{Length: min(len(source), maxSource)}}
	syntax, problem := parse(source)
	if problem != nil {
		c.problems = []pattern.Problem{*problem}
		return c
	}
	r := resolver{parsed: syntax, scope: scope}
	c.root = r.resolve(syntax.root)
	c.cost.Length += r.regexps
	c.cost.Bytes += r.regexpBytes
	r.checkListUses(c.root, false)
	if condition {
		r.requireCondition(c.root)
	}
	c.problems = r.problems
	if len(c.problems) == 0 {
		var v reviewer
		v.backslashes(syntax)
		v.review(c.root)
		c.warnings = v.warnings
	}
	slices.SortStableFunc(c.problems, func(a, b pattern.Problem) int { return a.Offset - b.Offset })
	return c
}

// requireCondition refuses n, or an operand of its logic, if it is never a boolean.
func (r *resolver) requireCondition(n *node) {
	switch {
	case n.form == formAnd || n.form == formOr || n.form == formNot:
		for _, arg := range n.args {
			r.requireCondition(arg)
		}
	case n.form == formStep:
		r.requireScalar(n)
	case n.static != anything && n.static != aBool:
		r.report(n.offset, "%s is %s, not a condition; compare it with something", shorten(n.String(), 60), staticNames[n.static])
	case n.constant && n.value.Kind != event.Bool:
		r.report(n.offset, "%s is never true or false", shorten(n.String(), 60))
	}
}

// weakMap is a map that does not keep its values alive. The zero value is empty.
type weakMap[K comparable, V any] struct {
	entries map[K]weak.Pointer[V]
	sweepAt int // the size at which dead entries are next removed
}

func (m *weakMap[K, V]) get(key K) *V { return m.entries[key].Value() }

func (m *weakMap[K, V]) put(key K, value *V) {
	if m.entries == nil {
		m.entries = map[K]weak.Pointer[V]{}
	}
	if len(m.entries) >= m.sweepAt {
		maps.DeleteFunc(m.entries, func(_ K, p weak.Pointer[V]) bool { return p.Value() == nil })
		m.sweepAt = 2*len(m.entries) + 1
	}
	m.entries[key] = weak.Make(value)
}
