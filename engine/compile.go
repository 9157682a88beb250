package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// compiledRule is a rule that is ready to run. It is immutable.
type compiledRule struct {
	Rule
	filter  *cond.Expr // nil passes all
	key     []*cond.Expr
	having  *cond.Expr // nil passes all
	outputs []Output   // Emit, or what stands in for it
	emit    []*cond.Expr

	suppressBy []*cond.Expr
	resolve    *cond.Expr // nil where no event resolves

	program    *nfa.Program
	steps      []nfa.Step
	conditions []condition // as the program numbers them

	window     *window.Program // nil in a pattern rule
	aggregates []aggregate

	// What the rule's expressions read, taken together.
	fields                                 []*event.Field
	readsSteps, readsSubject, readsHeaders bool
	lists                                  []listUse
	cost                                   cond.Cost
}

// condition is a where or an until.
type condition struct {
	whole *cond.Expr
	// guard is the part that reads the event alone, or nil if there is none.
	guard            *cond.Expr
	starts, advances bool
}

// validName reports whether a name is safe in a subject, a path and a label.
func validName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

// ruleCompiler gathers one rule's expressions and problems.
type ruleCompiler struct {
	*compiledRule
	compiler *cond.Compiler
	problems []pattern.Problem
}

func compileRule(r Rule, compiler *cond.Compiler, limits pattern.Limits) (*compiledRule, []pattern.Problem) {
	c := ruleCompiler{compiledRule: &compiledRule{Rule: r, outputs: slices.Clip(r.Emit)}, compiler: compiler}
	if !validName(r.ID) {
		c.report([]string{"id"}, "an id is 1 to 64 letters, digits, _ or -, as in card-testing")
	}
	if r.Version < 0 {
		c.report([]string{"version"}, "a version cannot be negative")
	}
	if !c.checkLengths() {
		return c.compiledRule, c.problems
	}
	if r.Filter != "" {
		c.filter = c.test(r.Filter, cond.Scope{}, "filter")
	}
	for i, source := range r.Key {
		c.key = append(c.key, c.value(source, cond.Scope{}, "key", strconv.Itoa(i)))
	}
	if r.Window != nil {
		c.compileResult(c.compileWindow())
		c.checkWindowAlerts()
	} else {
		c.compileResult(c.compilePattern(limits))
		c.compilePatternAlerts()
	}
	return c.compiledRule, c.problems
}

// compilePattern returns the scope in which a whole match is read.
func (c *ruleCompiler) compilePattern(limits pattern.Limits) cond.Scope {
	if len(c.Aggregates) > 0 {
		c.report([]string{"aggregate"}, "aggregate needs a window; in a pattern rule, compute over a step in emit, as in sum(fails, .amount)")
	}
	program, problems := nfa.Compile(c.Pattern, limits)
	c.program, c.steps, c.problems = program, program.Steps(), append(c.problems, problems...)
	conditions := program.Conditions()
	if len(c.steps) > limits.Steps { // each would take as long as there are steps
		conditions = nil
	}
	for _, source := range conditions {
		compiled := condition{starts: source.Starts, advances: source.Advances}
		if compiled.whole = c.test(source.Source, c.scopeAt(source.Step), source.Path...); compiled.whole != nil {
			compiled.guard = compiled.whole.Guard()
		}
		c.conditions = append(c.conditions, compiled)
	}
	match := c.scopeAt(len(c.steps))
	match.Match = true
	return match
}

// scopeAt returns the names that a condition of a step can use.
func (c *ruleCompiler) scopeAt(own int) cond.Scope {
	scope := cond.Scope{Steps: make([]cond.Step, len(c.steps))}
	for i, step := range c.steps {
		access := cond.Readable
		switch {
		case step.Negation:
			access = cond.Negation
		case i > own:
			access = cond.Later
		case i == own && !step.List:
			access = cond.Own
		}
		scope.Steps[i] = cond.Step{Name: step.Name, List: step.List, Access: access}
	}
	return scope
}

func (c *ruleCompiler) compileResult(scope cond.Scope) {
	if c.Having != "" {
		c.having = c.test(c.Having, scope, "having")
	}
	for i, output := range c.outputs {
		if slices.ContainsFunc(c.outputs[:i], func(earlier Output) bool { return earlier.Name == output.Name }) {
			c.report([]string{"emit", output.Name}, "%q is emitted twice; rename one", output.Name)
		}
		c.emit = append(c.emit, c.value(output.Expression, scope, "emit", output.Name))
	}
	if c.Suppress.For < 0 || c.Suppress.For == 0 && len(c.Suppress.By) > 0 {
		c.report([]string{"suppress"}, "suppress needs a duration longer than zero, as in {for: 1h}")
	}
	for i, source := range c.Suppress.By {
		c.suppressBy = append(c.suppressBy, c.value(source, scope, "suppress", "by", strconv.Itoa(i)))
	}
}

func (c *ruleCompiler) compilePatternAlerts() {
	if c.For != 0 {
		c.report([]string{"for"}, "for is for window rules; in a pattern, wait with a trailing notFollowedBy and its within")
	}
	if c.Resolve != "" {
		c.resolve = c.test(c.Resolve, c.resolveScope(), "resolve")
	}
	if c.ResolveAfter < 0 || c.ResolveAfter > 0 && c.Resolve == "" {
		c.report([]string{"resolveAfter"}, "resolveAfter needs a resolve beside it; write resolve: false to resolve by time alone")
	}
}

// resolveScope knows the steps only to refuse them, since a key fires long after its attempt has ended.
func (c *ruleCompiler) resolveScope() cond.Scope { return c.scopeAt(-1) }

func (c *ruleCompiler) test(source string, scope cond.Scope, path ...string) *cond.Expr {
	return c.weighed(path, func() (*cond.Expr, []cond.Problem) { return c.compiler.CompileCondition(source, scope) })
}

func (c *ruleCompiler) value(source string, scope cond.Scope, path ...string) *cond.Expr {
	return c.weighed(path, func() (*cond.Expr, []cond.Problem) { return c.compiler.Compile(source, scope) })
}

// adopt notes an expression's problems, or else what it reads.
func (c *ruleCompiler) adopt(x *cond.Expr, problems []cond.Problem, path []string) *cond.Expr {
	for _, p := range problems {
		c.problems = append(c.problems, pattern.Problem{Path: path, Offset: p.Offset, Message: p.Message})
	}
	if len(problems) > 0 {
		return nil
	}
	for _, use := range x.Lists() {
		c.lists = append(c.lists, listUse{use, path})
	}
	for _, field := range x.Fields() {
		if !slices.Contains(c.fields, field) {
			c.fields = append(c.fields, field)
		}
	}
	c.readsSteps = c.readsSteps || x.ReadsSteps()
	c.readsSubject = c.readsSubject || x.ReadsSubject()
	c.readsHeaders = c.readsHeaders || x.ReadsHeaders()
	return x
}

func (c *ruleCompiler) report(path []string, format string, args ...any) {
	c.problems = append(c.problems, pattern.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}
