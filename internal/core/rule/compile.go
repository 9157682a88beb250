package rule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// Compiled is a rule that is ready to run. It is immutable. Apart from Program, its fields mean the same for every kind of rule.
type Compiled struct {
	Rule
	// Given is the rule as it was given. It differs from Rule only in a part of a query, which fills in From and what its operator needs.
	Given    Rule
	Exprs    Exprs
	Program  Program
	Interest Interest
	// KeyParts is how many parts each of its keys has.
	KeyParts int
	// Feeds and Features are what it reads of other rules.
	Feeds    []Feed
	Features []FeatureUse
	// viaFields are the aggregates that it reads of whole features in its fields.
	viaFields []FeatureUse
	// Outputs names the values of Exprs.Emit. It is Emit, or the kind's default if that is empty.
	Outputs []Output
	// Steps are the names under which a match has events.
	Steps []nfa.Step
	// ValueInputs has, for each value that a match carries, the expression whose results it can reveal, or nil.
	ValueInputs []*cond.Expr
	// AlertTimeout is when an alert ends by itself. Zero means never.
	AlertTimeout time.Duration
	// DecidingFields are those on which the end of an alert depends.
	DecidingFields []Field
	// MaxDelay is how long after its own time a match is expected to be reported, at most.
	MaxDelay time.Duration

	// Query is nil unless this is the part of it that is Part.
	Query *sql.Plan
	Part  *sql.Part
	// Columns are the values of a query's match: those of Part, and then the fields under * that only its alerts read.
	Columns    []sql.Output
	innerParts []*Compiled
	inner      bool

	// EventFields and the Reads flags say what the rule's expressions read, taken together.
	EventFields                            []*event.Field
	ReadsSteps, ReadsSubject, ReadsHeaders bool

	// Warnings say what will surprise in its expressions.
	Warnings []pattern.Problem

	// stateInputs are the expressions, beside the filter and the keys, whose results the state is made of. Some are nil.
	stateInputs  []*cond.Expr
	lists        []listUse
	cost         cond.Cost
	programBytes int
}

// Exprs are the expressions that any kind of rule can have. One that the rule leaves out is nil.
type Exprs struct {
	Filter, Having *cond.Expr
	// Resolve is tested on events.
	Resolve          *cond.Expr
	Emit, SuppressBy []*cond.Expr
	// Columns take the place of Emit in a query.
	Columns []*cond.Expr
	Fields  []Field
	// Labels are those that are worked out from a match, by name.
	Labels  []Field
	Message []MessagePart
	// Keys are the different keys under which the rule is offered events. There is at least one.
	Keys []Key
	// OnEvent has every expression that reads the offered event.
	OnEvent []*cond.Expr
	// Watched has those that compare a field of it with constants.
	Watched []*cond.Expr
}

// Program is the part of a compiled rule that only the operator of its kind reads.
type Program interface{ isProgram() }

// Interest says which events a rule must be offered. Its conditions read the event alone and no feature, and nil stands for any event.
type Interest struct {
	// An event can give a key new state only if it meets one of Starts, and change old state only if it meets one of Changes.
	Starts, Changes []*cond.Expr
	// FeatureStarts is nil unless the rule reads features. Then it has each of Starts with the parts that read them.
	FeatureStarts []*cond.Expr
	// Late is set if the rule also takes late events.
	Late bool
}

// Compile returns a rule in its compiled form, which may be run only if there are no problems.
func Compile(r Rule, expressions *cond.Compiler, limits pattern.Limits) (*Compiled, []pattern.Problem) {
	return CompileWithTimes(r, expressions, limits, nil)
}

// CompileWithTimes is [Compile] for a source whose time fields are known. A query reads those as timestamps.
func CompileWithTimes(r Rule, expressions *cond.Compiler, limits pattern.Limits, times []string) (*Compiled, []pattern.Problem) {
	c := compiler{Compiled: &Compiled{Rule: r, Given: r, Outputs: slices.Clip(r.Emit)}, cond: expressions}
	if !validName(r.ID) {
		c.report([]string{"id"}, "an id is 1 to 64 letters, digits, _ or -, as in card-testing")
	}
	if r.Version < 0 {
		c.report([]string{"version"}, "a version cannot be negative")
	}
	if r.Warmup < 0 {
		c.report([]string{"warmup"}, "a warmup cannot be negative")
	}
	if !c.checkLengths() {
		return c.Compiled, c.problems
	}
	if r.SQL != "" {
		c.compileQuery(limits, times)
		return c.Compiled, c.problems
	}
	if r.TTL != 0 {
		c.report([]string{"ttl"}, "ttl is for queries; a count or global window has its own")
	}
	c.compileFrom()
	c.compileFields()
	if r.Filter != "" {
		c.Exprs.Filter = c.test(r.Filter, cond.Scope{}, "filter")
	}
	c.compileKeys()
	c.checkAlertOn()
	switch {
	case r.Feature != nil:
		c.compileFeature()
	case r.Window != nil:
		c.compileWindow()
	default:
		c.compilePattern(limits)
	}
	c.checkExpectedKeys()
	return c.Compiled, c.problems
}

// CompileBy compiles the expression by of a source's setting, under the limits that a rule's expressions have.
// It must not read a list, and noLists is the message if it does.
func CompileBy(source string, expressions *cond.Compiler, noLists string) (*cond.Expr, []pattern.Problem) {
	c := compiler{Compiled: &Compiled{}, cond: expressions}
	x := c.value(source, cond.Scope{}, "by")
	if len(c.lists) > 0 {
		c.report([]string{"by"}, "%s", noLists)
	}
	if len(c.Features) > 0 {
		c.report([]string{"by"}, "a feature is read after events are put in order, which is too late for this")
	}
	return x, c.problems
}

// compiler fills in one compiled rule, and collects its problems.
type compiler struct {
	*Compiled
	cond     *cond.Compiler
	problems []pattern.Problem
	computed []cond.Computed // the fields so far
	// keyOfStep has each step's index in Exprs.Keys, if there are several.
	keyOfStep []int
}

// compileResult compiles the expressions that read a whole match, in the scope that the rule's kind gives them.
func (c *compiler) compileResult(scope cond.Scope) {
	if c.Having != "" {
		c.Exprs.Having = c.test(c.Having, scope, "having")
	}
	for i, output := range c.Outputs {
		if slices.ContainsFunc(c.Outputs[:i], func(earlier Output) bool { return earlier.Name == output.Name }) {
			c.report([]string{"emit", output.Name}, "%q is emitted twice; rename one", output.Name)
		}
		c.Exprs.Emit = append(c.Exprs.Emit, c.value(output.Expression, scope, "emit", output.Name))
	}
	if c.Suppress.For < 0 || c.Suppress.For == 0 && (len(c.Suppress.By) > 0 || c.Suppress.Allow != 0) {
		c.report([]string{"suppress"}, "suppress needs a duration longer than zero, as in {for: 1h}")
	}
	for i, source := range c.Suppress.By {
		c.Exprs.SuppressBy = append(c.Exprs.SuppressBy, c.value(source, scope, "suppress", "by", strconv.Itoa(i)))
	}
	c.compileAlert(scope)
}

func (c *compiler) test(source string, scope cond.Scope, path ...string) *cond.Expr {
	scope.Computed = c.computed
	return c.expression(func() (*cond.Expr, []pattern.Problem) { return c.cond.CompileCondition(source, scope) }, !scope.Match, path)
}

func (c *compiler) value(source string, scope cond.Scope, path ...string) *cond.Expr {
	scope.Computed = c.computed
	return c.expression(func() (*cond.Expr, []pattern.Problem) { return c.cond.Compile(source, scope) }, !scope.Match, path)
}

// expression compiles one expression, and adds its cost, its problems and what it reads to the rule's.
func (c *compiler) expression(compile func() (*cond.Expr, []pattern.Problem), readsEvent bool, path []string) *cond.Expr {
	if c.tooLarge() {
		return nil
	}
	c.cond.TakeCost() // drops the cost of earlier expressions
	x, problems := compile()
	c.addCost(c.cond.TakeCost(), path)
	if len(problems) > 0 {
		c.addProblems(problems, path)
		return nil
	}
	for _, w := range c.cond.Warnings() {
		c.Warnings = append(c.Warnings, pattern.Problem{Path: path, Offset: w.Offset, Message: w.Message})
	}
	if x.IsWatched() {
		c.Exprs.Watched = append(c.Exprs.Watched, x)
	}
	for _, use := range x.Lists() {
		c.lists = append(c.lists, listUse{use, path})
	}
	for _, use := range x.Features() {
		c.Features = append(c.Features, FeatureUse{use, path})
	}
	for _, field := range c.Exprs.Fields {
		for _, use := range x.AggregatesVia(field.Name, field.Value) {
			c.viaFields = append(c.viaFields, FeatureUse{use, path})
		}
	}
	if readsEvent {
		c.Exprs.OnEvent = append(c.Exprs.OnEvent, x)
	}
	for _, field := range x.Fields() {
		if !slices.Contains(c.EventFields, field) {
			c.EventFields = append(c.EventFields, field)
		}
	}
	c.ReadsSteps = c.ReadsSteps || x.ReadsSteps()
	c.ReadsSubject = c.ReadsSubject || x.ReadsSubject()
	c.ReadsHeaders = c.ReadsHeaders || x.ReadsHeaders()
	return x
}

func (c *compiler) addProblems(problems []pattern.Problem, path []string) {
	for _, p := range problems {
		c.problems = append(c.problems, pattern.Problem{Path: path, Offset: p.Offset, Message: p.Message})
	}
}

func (c *compiler) report(path []string, format string, args ...any) {
	c.problems = append(c.problems, pattern.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// validName reports whether a name is safe in a subject, a path and a label.
func validName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

// IsWord reports whether a text has only letters, digits and the given punctuation.
func IsWord(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}
