package rule

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// MatchProgram is the compiled form of a query with MATCH_RECOGNIZE.
type MatchProgram struct {
	*recognize.Program
	AllRows bool
	// Conditions are by variable, and nil for one that takes any row. They and the columns have the readings as Env.Values.
	Conditions []*cond.Expr
	// Arguments are by reading.
	Arguments []Argument
}

// Argument is what a reading takes from a row. Its expressions have the name of the row's variable as their one value.
type Argument struct {
	// Value is nil if it only counts rows. Filter may be nil.
	Value, Filter *cond.Expr
}

func (*MatchProgram) isProgram() {}

// matchCompiler compiles the pattern and DEFINE. query_reading.go has what they and the measures read of a match.
type matchCompiler struct {
	*compiler
	*sql.Match
	spec      recognize.Spec
	arguments []Argument
	// known has the readings by their text.
	known map[string]knownReading
}

func (c *compiler) compileMatch(limits pattern.Limits) {
	m := &matchCompiler{compiler: c, Match: c.Part.Match, known: map[string]knownReading{}}
	if most := min(limits.Steps, recognize.MaxPlaces); len(m.Variables) > most {
		c.reportAt(m.Pattern.Offset(), "the pattern has %d variables, over the limit of %d; use fewer", len(m.Variables), most)
		return
	}
	for _, name := range m.Variables {
		c.Steps = append(c.Steps, nfa.Step{Name: name, List: true})
	}
	m.spec = recognize.Spec{Within: m.Within, TTL: c.ttl(), Skip: m.Skip.Kind, SkipTo: m.variablesOf(m.Skip.Variable), Reads: make([][]int, len(m.Variables))}
	program := &MatchProgram{AllRows: m.AllRows, Conditions: make([]*cond.Expr, len(m.Variables))}
	for _, d := range m.Define {
		variable := slices.Index(m.Variables, d.Variable)
		program.Conditions[variable] = c.sqlTest(d.Condition, m.scope(variable))
		if x := program.Conditions[variable]; x != nil {
			c.Exprs.OnEvent = append(c.Exprs.OnEvent, x)
		}
	}
	c.compileRow(m.scope(inMeasures))
	automaton, err := recognize.Compile(m.Pattern, m.Variables)
	if err != nil {
		c.reportAt(m.Pattern.Offset(), "%v", err)
		return
	}
	m.spec.Automaton, program.Arguments = automaton, m.arguments
	var fits bool
	program.Program, fits = recognize.NewProgram(m.spec)
	if !fits {
		c.reportAt(m.Define[0].Offset(), "DEFINE reads over %d different things of earlier rows; use fewer", recognize.MaxRemembered)
		return
	}
	c.Program, c.programBytes, c.MaxDelay, c.ReadsSteps = program, automaton.Size(), cmp.Or(m.Within, c.ttl()), true
	c.Interest = c.interestOf(program)
}

// interestOf has every row change a key's state, since rows are consecutive.
func (c *compiler) interestOf(p *MatchProgram) Interest {
	interest := Interest{Changes: []*cond.Expr{nil}}
	for variable, condition := range p.Conditions {
		var guard, plainGuard *cond.Expr
		if condition != nil && !p.ReadsEarlierRows() {
			guard, plainGuard = condition.Guard(), condition.PlainGuard()
		}
		if p.Starts(variable) {
			interest.Starts, interest.FeatureStarts = append(interest.Starts, plainGuard), append(interest.FeatureStarts, guard)
		}
	}
	if len(c.Features) == 0 {
		interest.FeatureStarts = nil
	}
	return interest
}

// variablesOf says which variables a variable or a subset stands for. No name stands for all.
func (m *matchCompiler) variablesOf(name string) []bool {
	members := []string{name}
	if at := slices.IndexFunc(m.Subsets, func(s sql.Subset) bool { return s.Name == name }); at >= 0 {
		members = m.Subsets[at].Variables
	}
	set := make([]bool, len(m.Variables))
	for i, variable := range m.Variables {
		set[i] = name == "" || slices.Contains(members, variable)
	}
	return set
}
