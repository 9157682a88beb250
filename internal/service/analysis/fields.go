package analysis

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/ruleset"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// maxFieldWarnings bounds the time that guessing what was meant takes in one check.
const maxFieldWarnings = 50

func (a *Analyzer) refreshSample(ctx context.Context, source string) {
	a.samples[source].refresh(ctx, a.host.Conn(), a.host.Input(source))
}

// unknownFields returns, by id, a warning for each field that a draft reads and its source's events are not known to have.
func (a *Analyzer) unknownFields(ctx context.Context, state *catalog.State, set rules.Set) map[string][]pattern.Problem {
	warnings, left := map[string][]pattern.Problem{}, maxFieldWarnings
	refreshed, status := map[string]bool{}, sync.OnceValue(a.host.Status)
	for _, definition := range set.Rules {
		draft := definition.Rule
		if !refreshed[draft.Source] {
			refreshed[draft.Source] = true
			a.refreshSample(ctx, draft.Source)
		}
		seen := sync.OnceValue(func() []string { return seenByLiveRule(state, status, draft) })
		for _, field := range ruleset.SourceFields(draft) {
			lacks, events, meant := a.samples[draft.Source].lacks(field.Paths()...)
			if !lacks || slices.Contains(seen(), field.String()) {
				continue
			}
			advice := "check the spelling"
			if meant != "" {
				advice = "did you mean " + meant + "?"
			}
			message := fmt.Sprintf("%s is in no event of the source %s (%d sampled); %s", field, draft.Source, events, advice)
			warnings[draft.ID], left = append(warnings[draft.ID], ruleset.WarningAt(draft, field.String(), message)), left-1
			if left == 0 {
				return warnings
			}
		}
	}
	return warnings
}

// seenByLiveRule returns the fields that the running version of a draft has met. A sample may miss a rare one.
func seenByLiveRule(state *catalog.State, status func() model.Status, draft engine.Rule) (names []string) {
	live, err := liveRule(state, draft.ID)
	if err != nil || live.Source != draft.Source {
		return nil
	}
	for _, running := range status().Rules {
		if running.ID != live.ID || running.Version != live.Version || running.Paused || running.Events == 0 {
			continue
		}
		for _, field := range ruleset.SourceFields(live) {
			if !slices.Contains(running.UnseenFields, field.String()) {
				names = append(names, field.String())
			}
		}
	}
	return names
}

// fieldsFor returns the fields that a valid rule's events are known to have.
func (a *Analyzer) fieldsFor(r engine.Rule, others []engine.Rule) []string {
	if len(rule.FromOf(r)) > 0 {
		return ruleset.RecordFields(r, others)
	}
	return a.samples[r.Source].names()
}

// likelyFields is fieldsFor for a draft that does not load. They are those of the live rule with its id, or else of all sources.
func (a *Analyzer) likelyFields(ctx context.Context, state *catalog.State, id string) (names []string) {
	if live, err := liveRule(state, id); err == nil {
		a.refreshSample(ctx, live.Source)
		return a.fieldsFor(live, state.Running())
	}
	for source, sample := range a.samples {
		a.refreshSample(ctx, source)
		names = append(names, sample.names()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
