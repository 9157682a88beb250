package backtest

import (
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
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

// unchangedLists ends a sentence on what is supposed of a rule's past.
func unchangedLists(r engine.Rule) string {
	if len(rule.Checked(r).ListNames()) == 0 {
		return ""
	}
	return " and no change to its lists or their entries"
}

// entrySteps takes the entries back to before their recorded changes, and returns the steps that make those again.
func (c *liveCourse) entrySteps(until time.Time) (steps []step) {
	past := &c.Live.Timeline
	if c.warmups.any { // a warm-up has read its history under the entries of its own time
		later := slices.IndexFunc(past.Entries, func(e journal.EntryChange) bool { return e.After > c.warmups.lastSwitch })
		if later < 0 {
			later = len(past.Entries)
		}
		*past = past.WithoutEntries(later)
	}
	for _, recorded := range slices.Backward(past.Entries) {
		c.changeEntries(recorded.Before)
		if until.IsZero() || recorded.Watermark.Before(until) {
			steps = append(steps, step{Point: recorded.Point, changes: map[string]change{}, entries: slices.Clip(recorded.Now)})
		}
	}
	slices.Reverse(steps)
	return steps
}

func (c *liveCourse) changeEntries(changes []cond.Entry) {
	c.today = plan.WithEntries(c.today, plan.EntriesOf(c.today).With(changes...))
}

// describeEntries tells of a step's entries that are for the explained key, in the lists that its rule reads.
func (c *liveCourse) describeEntries(s step) (texts []string) {
	what := map[cond.EntryState]string{cond.Added: "an entry adds the key to", cond.Hidden: "an entry hides the key in", "": "the key's entry ends in"}
	for _, e := range s.entries {
		if len(c.Key) == 1 && c.Key[0] == e.Value && readsList(c.today, e.List) {
			texts = append(texts, what[e.State]+" the list "+e.List)
		}
	}
	return texts
}
