package backtest

import (
	"fmt"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/text/quantity"
)

// entryCaveats tells of each list with entries that the rules of some settings read, for a run that supposes them all along.
func entryCaveats(settings engine.Config) (caveats []string) {
	entries := plan.EntriesOf(settings)
	for _, name := range slices.Sorted(entries.Lists()) {
		if readsList(settings, name) {
			caveats = append(caveats, fmt.Sprintf("The list %s has %s now. This supposes just the present entries, for all of the time.",
				name, quantity.Count(entries.Count(name), "entry", "entries")))
		}
	}
	return caveats
}

func readsList(settings engine.Config, name string) bool {
	return slices.ContainsFunc(settings.Rules, func(r engine.Rule) bool { return rule.Checked(r).ReadsList(name) })
}
