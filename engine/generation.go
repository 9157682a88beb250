package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// generation is a Config, compiled.
type generation struct {
	config              Config
	timing              *timing
	dedupe, partitionBy *cond.Expr
	rules               []*compiledRule // by id
}

func (e *Engine) compile(config Config) (*generation, error) {
	if l := config.Limits; min(l.EventBytes, l.EventDepth, l.Attempts) <= 0 || min(l.BufferBytes, l.StateBytes) <= 0 {
		return nil, errors.New("limits: each must be above zero; start from DefaultConfig")
	}
	config.Source, config.Files, config.FixedRules, config.Workers = e.config.Source, e.config.Files, e.config.FixedRules, e.config.Workers
	g := &generation{config: config}
	var errs []error
	note := func(prefix string, problems []pattern.Problem) {
		for _, p := range problems {
			errs = append(errs, fmt.Errorf("%s%w", prefix, p))
		}
	}
	var problems []pattern.Problem
	g.timing, problems = compileTime(config.Time, e.schema, e.compiler)
	g.timing.secret = g.timing.reads(config.Redact)
	note("time.", problems)
	g.dedupe, problems = config.Dedupe.compile(e.compiler)
	note("dedupe.", problems)
	g.partitionBy, problems = config.Partition.compile(e.compiler)
	note("partitions.", problems)
	for _, r := range config.Rules {
		compiled, problems := e.compileRule(r, config.Limits.Pattern)
		if problems = slices.Concat(problems, compiled.checkLists(config.Lists), config.Partition.Check(r)); len(problems) > 0 {
			note(fmt.Sprintf("rule %q: ", r.ID), problems)
		}
		g.rules = append(g.rules, compiled)
	}
	slices.SortFunc(g.rules, func(a, b *compiledRule) int { return strings.Compare(a.ID, b.ID) })
	for i := 1; i < len(g.rules); i++ {
		if g.rules[i].ID == g.rules[i-1].ID {
			errs = append(errs, fmt.Errorf("rule %q: two rules have this id", g.rules[i].ID))
		}
	}
	return g, errors.Join(errs...)
}

func (e *Engine) compileRule(r Rule, limits pattern.Limits) (*compiledRule, []pattern.Problem) {
	if running := e.ruleByID(r.ID); running != nil && limits == e.config.Limits.Pattern && reflect.DeepEqual(&r, &running.Rule) {
		return running.compiledRule, nil
	}
	return compileRule(r, e.compiler, limits)
}
