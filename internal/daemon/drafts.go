package daemon

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/rules"
)

// liveRule returns a stored rule, paused or not, if it loads.
func liveRule(state *catalog.State, id string) (engine.Rule, error) {
	rule, err := state.Rule(id)
	if err != nil {
		return engine.Rule{}, refusalOf(err)
	}
	if rule.Problems != nil {
		return engine.Rule{}, api.Refusal{
			Status: http.StatusConflict, Detail: "rule " + id + " does not load under this configuration", Problems: rule.Problems,
		}
	}
	return rule.Meaning(), nil
}

// drafts returns the rules that a request asks about, which are at least one, and the lists that came with them.
func (a *analyst) drafts(state *catalog.State, d api.Draft) ([]engine.Rule, []*engine.List, error) {
	if len(d.Files) == 0 && d.ID == "" {
		return nil, nil, badRequest(errors.New("send a rule as the body, or name a live one with ?rule=ID"))
	}
	if len(d.Files) == 0 {
		rule, err := liveRule(state, d.ID)
		rule.Paused = false
		return []engine.Rule{rule}, nil, err
	}
	set, problems := a.load(state, d)
	if problems != nil {
		return nil, nil, api.Refusal{Status: http.StatusBadRequest, Detail: "the rules do not load", Problems: problems}
	}
	return each(set.Rules, func(d rules.Definition) engine.Rule { return d.Rule }),
		each(set.Lists, func(d rules.ListDefinition) *engine.List { return d.List }), nil
}

// load reads a draft's files against the service's sources and lists.
func (a *analyst) load(state *catalog.State, d api.Draft) (rules.Set, rules.Problems) {
	options := a.config.RuleOptions()
	options.DefaultID, options.Lists = d.ID, each(state.Lists(), func(l *catalog.List) *engine.List { return l.Values })
	set, err := rules.ParseFiles(d.Files, options)
	if problems, failed := errors.AsType[rules.Problems](err); failed { // it has no other error
		return set, problems
	}
	problem := rules.Problem{Line: 1, Column: 1, Message: "the body holds no rule"}
	if d.ID != "" && len(set.Rules) > 0 {
		problem = rules.Problem{File: set.Rules[0].File, Line: set.Rules[0].Line, Column: 1, Message: fmt.Sprintf("no rule here has the id %q", d.ID)}
		set.Rules = slices.DeleteFunc(set.Rules, func(definition rules.Definition) bool { return definition.Rule.ID != d.ID })
	}
	if len(set.Rules) == 0 {
		return set, rules.Problems{problem}
	}
	return set, nil
}
