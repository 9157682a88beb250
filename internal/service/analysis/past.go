package analysis

import (
	"context"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/host"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// pastOf returns what is on record of a live rule and its inputs, in the unit that keeps a key.
func (a *Analyzer) pastOf(ctx context.Context, state *catalog.State, live engine.Rule, key []string) (*backtest.Live, error) {
	var inputs []string
	for _, input := range rule.WithInputs(live, state.Running())[1:] {
		inputs = append(inputs, input.ID)
	}
	past, err := a.host.Past(ctx, live, key, inputs)
	type version struct {
		id     string
		number int
	}
	parsed := map[version]engine.Rule{}
	return &backtest.Live{Past: past, Version: func(id string, number int) (engine.Rule, bool) {
		r, found := parsed[version{id, number}]
		if !found {
			r = a.parseVersion(state, id, number)
			parsed[version{id, number}] = r
		}
		return r, r.ID != ""
	}}, err
}

// parseVersion returns the zero rule if the version's text is not kept, or does not load.
func (a *Analyzer) parseVersion(state *catalog.State, id string, number int) engine.Rule {
	stored, err := state.Rule(id)
	if err != nil {
		return engine.Rule{}
	}
	at := slices.IndexFunc(stored.Versions, func(v catalog.Version) bool { return v.Number == number })
	if at < 0 {
		return engine.Rule{}
	}
	options := host.RuleOptions(a.config)
	options.DefaultID, options.Lists, options.Sources = id, state.ListValues(), []string{stored.Source}
	// It ran beside other versions than today's. The engine checks it against those.
	options.Review = func([]engine.Rule) (problems, warnings map[string][]pattern.Problem) { return nil, nil }
	set, err := rules.Parse(id, []byte(stored.Versions[at].Text), options)
	if err != nil || len(set.Rules) != 1 {
		return engine.Rule{}
	}
	set.Rules[0].Rule.Version = number
	return set.Rules[0].Rule
}
