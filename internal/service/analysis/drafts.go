package analysis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/host"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// liveRule returns a stored rule, paused or not, if it loads.
func liveRule(state *catalog.State, id string) (engine.Rule, error) {
	rule, err := state.Rule(id)
	if err != nil {
		return engine.Rule{}, err
	}
	if rule.Problems != nil {
		return engine.Rule{}, model.Refusal{
			Status: http.StatusConflict, Detail: "rule " + id + " does not load under this configuration", Problems: rule.Problems,
		}
	}
	return rule.EngineRule(), nil
}

// drafts returns a job with the rules that a request asks about, and the other rules and the lists that came with them.
// It has at least one draft.
func (a *Analyzer) drafts(ctx context.Context, state *catalog.State, d model.Draft) (job backtest.Job, err error) {
	if len(d.Files) == 0 && d.ID == "" {
		return job, model.BadRequest("send a rule as the body, or name a live one with ?rule=ID")
	}
	if len(d.Files) == 0 {
		rule, err := liveRule(state, d.ID)
		rule.Paused = false
		return backtest.Job{Drafts: []engine.Rule{rule}}, err
	}
	set, others, problems := a.load(state, d, nil)
	if problems != nil {
		return job, model.Refusal{Status: http.StatusBadRequest, Detail: "the rules do not load", Problems: problems}
	}
	if err := mayTry(ctx, set); err != nil {
		return job, err
	}
	job.Inputs = others
	for _, definition := range set.Rules {
		job.Drafts = append(job.Drafts, definition.Rule)
	}
	for _, definition := range set.Lists {
		job.Lists = append(job.Lists, definition.List)
	}
	return job, nil
}

// mayTry refuses drafts that the caller may not edit. Lists that stand in for live ones may have any name.
func mayTry(ctx context.Context, set rules.Set) error {
	return catalog.CheckScope(access.From(ctx), rules.Set{Rules: set.Rules})
}

// load reads a draft's files against the service's sources, lists and rules. others are the files' rules that its id leaves out.
// The rules get the warnings in more, by id, beside their own.
func (a *Analyzer) load(state *catalog.State, d model.Draft, more map[string][]pattern.Problem) (_ rules.Set, others []engine.Rule, _ rules.Problems) {
	options := host.RuleOptions(a.config)
	review := options.Review
	options.Review = func(all []engine.Rule) (problems, warnings map[string][]pattern.Problem) {
		problems, warnings = review(all)
		if warnings != nil {
			for id, found := range more {
				warnings[id] = append(warnings[id], found...)
			}
		}
		return problems, warnings
	}
	options.DefaultID, options.Lists = d.ID, state.ListValues()
	options.Rules = slices.DeleteFunc(state.Running(), func(r engine.Rule) bool { return slices.Contains(d.Without, r.ID) })
	set, err := rules.ParseFiles(d.Files, options)
	if problems, failed := errors.AsType[rules.Problems](err); failed { // ParseFiles returns no other error
		return set, nil, problems
	}
	problem := rules.Problem{Line: 1, Column: 1, Message: "the body holds no rule"}
	if d.ID != "" && len(set.Rules) > 0 {
		problem = rules.Problem{File: set.Rules[0].File, Line: set.Rules[0].Line, Column: 1, Message: fmt.Sprintf("no rule here has the id %q", d.ID)}
		for _, definition := range set.Rules {
			if definition.Rule.ID != d.ID {
				others = append(others, definition.Rule)
			}
		}
		set.Rules = slices.DeleteFunc(set.Rules, func(definition rules.Definition) bool { return definition.Rule.ID != d.ID })
	}
	if len(set.Rules) == 0 {
		return set, nil, rules.Problems{problem}
	}
	return set, others, nil
}
