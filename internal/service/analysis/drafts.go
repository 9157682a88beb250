package analysis

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/host"
	"github.com/cepd/cepd/internal/service/model"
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

// drafts returns the rules that a request asks about, and the lists that came with them. There is at least one rule.
func (a *Analyzer) drafts(state *catalog.State, d model.Draft) (drafts []engine.Rule, lists []*engine.List, err error) {
	if len(d.Files) == 0 && d.ID == "" {
		return nil, nil, model.BadRequest("send a rule as the body, or name a live one with ?rule=ID")
	}
	if len(d.Files) == 0 {
		rule, err := liveRule(state, d.ID)
		rule.Paused = false
		return []engine.Rule{rule}, nil, err
	}
	set, problems := a.load(state, d)
	if problems != nil {
		return nil, nil, model.Refusal{Status: http.StatusBadRequest, Detail: "the rules do not load", Problems: problems}
	}
	for _, definition := range set.Rules {
		drafts = append(drafts, definition.Rule)
	}
	for _, definition := range set.Lists {
		lists = append(lists, definition.List)
	}
	return drafts, lists, nil
}

// load reads a draft's files against the service's sources, lists and rules.
func (a *Analyzer) load(state *catalog.State, d model.Draft) (rules.Set, rules.Problems) {
	options := host.RuleOptions(a.config)
	options.DefaultID, options.Lists, options.Rules = d.ID, state.ListValues(), state.Running()
	set, err := rules.ParseFiles(d.Files, options)
	if problems, failed := errors.AsType[rules.Problems](err); failed { // ParseFiles returns no other error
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
