package backtest

import (
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
)

// This file works out which rules a backtest needs beside its drafts.

// triedRule is a draft, or a live rule whose records a draft can change.
type triedRule struct {
	engine.Rule
	// reads is empty for a draft. For a live rule it has the drafts that it reads, directly or through others.
	reads []string
}

// replaceRules returns a source's rules as they would be with some others.
func replaceRules(live, others []engine.Rule, source string) []engine.Rule {
	all := slices.Clone(live)
	for _, other := range others {
		all = slices.DeleteFunc(all, func(r engine.Rule) bool { return r.ID == other.ID })
		if other.Source == source {
			all = append(all, other)
		}
	}
	return all
}

// rulesToTry returns the drafts and the running rules among all that read them, by id.
func rulesToTry(drafts, all []engine.Rule) map[string]triedRule {
	tried := map[string]triedRule{}
	for _, r := range all {
		var reads []string
		for _, input := range rule.WithInputs(r, all)[1:] {
			if slices.ContainsFunc(drafts, func(d engine.Rule) bool { return d.ID == input.ID }) {
				reads = append(reads, input.ID)
			}
		}
		if len(reads) > 0 && !r.Paused {
			tried[r.ID] = triedRule{r, reads}
		}
	}
	for _, d := range drafts {
		tried[d.ID] = triedRule{Rule: d}
	}
	return tried
}

// rulesToRun returns the rules among all that have some ids, paused or not, and their inputs. Only the first give records.
func rulesToRun(ids []string, all []engine.Rule) []engine.Rule {
	needed := rule.AllWithInputs(ids, all)
	for i := range needed {
		r := &needed[i]
		isInput := !slices.Contains(ids, r.ID)
		r.Paused, r.NoReport = r.Paused && isInput, isInput && r.Feature == nil
	}
	return needed
}
