package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/ruleset"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// Each stored text is parsed alone. This file then checks the rules against one another.

// findings are a rule's problems and warnings that depend on other rules.
type findings struct{ problems, warnings []pattern.Problem }

func (f findings) none() bool { return f.problems == nil && f.warnings == nil }

// Running returns the rules that load, paused or not, as engines take them.
func (s *State) Running() []engine.Rule { return s.running(func(*Rule) bool { return true }) }

func (s *State) running(picked func(*Rule) bool) []engine.Rule {
	running := make([]engine.Rule, 0, len(s.rules))
	for _, rule := range s.Rules() {
		if rule.Problems == nil && picked(rule) {
			running = append(running, rule.EngineRule())
		}
	}
	return running
}

func inputsOf(r engine.Rule) []string { return rule.Inputs(r) }

// listsOf leaves the compiling until somebody asks.
func listsOf(r engine.Rule) func() []string {
	return sync.OnceValue(func() []string { return rule.Checked(r).ListNames() })
}

// ListReaders returns the ids of the rules that read each list, in order.
func (s *State) ListReaders() map[string][]string {
	readers := map[string][]string{}
	for _, rule := range s.Rules() {
		if rule.lists != nil {
			for _, name := range rule.lists() {
				readers[name] = append(readers[name], rule.ID)
			}
		}
	}
	return readers
}

// readers returns the ids of the rules that read each rule, in order.
func (s *State) readers() map[string][]string {
	readers := map[string][]string{}
	for _, rule := range s.rules {
		for _, input := range rule.inputs {
			readers[input] = append(readers[input], rule.ID)
		}
	}
	for _, ids := range readers {
		slices.Sort(ids)
	}
	return readers
}

// review brings up to date the problems and warnings that depend on other rules. It must follow every change of a state's rules.
func (s *State) review(settings Settings) {
	found := s.findings(settings)
	for id, old := range s.rules {
		if _, some := found[id]; old.loadsAlone() && (some || !old.found.none()) && !reflect.DeepEqual(old.found, found[id]) {
			rule := *old
			rule.found = found[id]
			settings.parse(&rule, s.ListValues()) // to give the findings their places in the text
			s.rules[id] = &rule
		}
	}
}

// findings leaves out each rule that has a problem and looks again, since the rules that read it cannot run either.
func (s *State) findings(settings Settings) map[string]findings {
	review := settings.Rules.Review
	if review == nil {
		review = ruleset.Reviewer(settings.Rules.Partitions)
	}
	candidates := make([]engine.Rule, 0, len(s.rules))
	for _, rule := range s.Rules() {
		if rule.loadsAlone() {
			candidates = append(candidates, rule.parsed)
		}
	}
	found := map[string]findings{}
	for {
		problems, warnings := review(candidates)
		if len(problems) == 0 {
			for id := range warnings {
				found[id] = findings{warnings: warnings[id]}
			}
			return found
		}
		for id := range problems {
			found[id] = findings{problems: s.blameStopped(s.rules[id], problems[id], candidates)}
		}
		candidates = slices.DeleteFunc(candidates, func(r engine.Rule) bool { return problems[r.ID] != nil })
	}
}

// blameStopped rewords the problems about inputs that seem not to exist, but are stored and do not load.
func (s *State) blameStopped(reader *Rule, problems []pattern.Problem, candidates []engine.Rule) []pattern.Problem {
	compiled := rule.Reader(reader.parsed)
	for i, p := range problems {
		id := compiled.InputAt(p)
		if s.rules[id] != nil && !slices.ContainsFunc(candidates, func(r engine.Rule) bool { return r.ID == id }) {
			problems[i].Message = fmt.Sprintf("it reads %s, which does not load; mend that rule", id)
		}
	}
	return problems
}

// stillRead returns a problem for each deleted rule that others read.
func (tx *transaction) stillRead() (problems rules.Problems) {
	readers := tx.readers()
	for _, change := range tx.outcome.Rules {
		if ids := readers[change.ID]; change.State == Deleted && ids != nil {
			message := fmt.Sprintf("rule %s cannot be deleted, as it is read by %s; change or delete the readers first", change.ID, listIDs(ids))
			problems = append(problems, rules.Problem{Message: message})
		}
	}
	return problems
}

func listIDs(ids []string) string {
	const most = 20
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:most], ", "), len(ids)-most)
	}
	return strings.Join(ids, ", ")
}
