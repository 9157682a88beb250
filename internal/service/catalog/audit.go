package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/audit"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

// The audit trail is part of the state, so the write that makes a change also stores its record. The records of rules
// and lists come from comparing two states, so that no kind of edit can leave them out.

// The values of [model.Change.Via].
const (
	viaFile      = "file"
	viaApply     = "apply"
	viaSavepoint = "savepoint"
)

// A diff in the trail that is over maxDiffBytes ends with diffCut.
const (
	maxDiffBytes = 16 << 10
	diffCut      = "\\ The rest is left out\n"
)

// outboxWait is how long a change of rules or lists waits for the outbox.
const outboxWait = time.Second

// record adds a change to the trail, with the transaction's time and caller unless it has its own.
func (tx *transaction) record(change model.Change) {
	if change.Time.IsZero() {
		change.Time, change.Via = tx.now, tx.via
	}
	change.By = cmp.Or(change.By, tx.caller.Name)
	if len(change.Diff) > maxDiffBytes {
		change.Diff = change.Diff[:strings.LastIndexByte(change.Diff[:maxDiffBytes], '\n')+1] + diffCut
	}
	tx.recorded, tx.changed = append(tx.recorded, change), true
}

// permit refuses a transaction that concerns a rule or a list outside the caller's scope, even one that it leaves as it is.
func (tx *transaction) permit() (err error) {
	if tx.via == viaFile { // the files make the change, whoever has them read
		return nil
	}
	for _, rule := range tx.outcome.Rules {
		err = cmp.Or(err, tx.caller.Permit(access.Edit, "rule", rule.ID))
	}
	for _, list := range tx.outcome.Lists {
		err = cmp.Or(err, tx.caller.Permit(access.Edit, "list", list.Name))
	}
	return err
}

// extendTrail adds how the rules and lists differ from an earlier state, after what has been recorded.
func (tx *transaction) extendTrail(before *State) (err error) {
	if tx.via != viaSavepoint || len(before.rules)+len(before.lists) > 0 { // a new service goes on with the savepoint's trail
		for _, change := range changesBetween(before, tx.State) {
			if tx.via != viaFile {
				change.By = ""
			}
			tx.record(change)
		}
	}
	tx.trail, err = tx.trail.With(tx.recorded...)
	return err
}

// changesBetween returns the changes of lists and then of rules. They have no time, and their By is the owning file.
func changesBetween(before, after *State) (changes []model.Change) {
	for _, name := range differing(before.lists, after.lists) {
		changes = append(changes, listChanges(name, before.lists[name], after.lists[name])...)
	}
	for _, id := range differing(before.rules, after.rules) {
		changes = append(changes, ruleChanges(before.rules[id], after.rules[id])...)
	}
	return changes
}

func differing[T comparable](before, after map[string]T) (names []string) {
	eachDifference(before, after, func(name string) { names = append(names, name) })
	slices.Sort(names)
	return names
}

func ruleChanges(old, rule *Rule) (changes []model.Change) {
	add := func(verb, detail, diff string) {
		of := cmp.Or(rule, old)
		changes = append(changes, model.Change{By: of.File, Action: "rule." + verb, Target: of.ID, Version: of.Version(), Detail: detail, Diff: diff})
	}
	switch {
	case old == nil:
		add("create", "", textDiff("", rule.Text()))
		return changes
	case rule == nil:
		add("delete", "", textDiff(old.Text(), ""))
		return changes
	case old.Version() != rule.Version():
		add("edit", "", textDiff(old.Text(), rule.Text()))
	case old.Text() != rule.Text():
		add("edit", "only its comments, layout or tests changed", textDiff(old.Text(), rule.Text()))
	case (old.File == "") != (rule.File == ""): // a file's path is no change, since it may differ between nodes
		add("edit", ownerChanged, "")
	}
	if rule.Paused && !old.Paused {
		add("pause", "", "")
	} else if old.Paused && !rule.Paused {
		add("resume", "", "")
	}
	return changes
}

const ownerChanged = "only its owner changed"

func listChanges(name string, old, list *List) []model.Change {
	size := func(l *List) string { return quantity.Count(l.Values.Len(), "value", "values") }
	change := model.Change{By: cmp.Or(list, old).File, Action: "list.edit", Target: name}
	switch {
	case old == nil:
		change.Action, change.Detail, change.Diff = "list.create", "it has "+size(list), valuesDiff("[]", list.Values.JSON())
	case list == nil:
		change.Action, change.Detail, change.Diff = "list.delete", "it had "+size(old), valuesDiff(old.Values.JSON(), "[]")
	case old.ETag != list.ETag:
		change.Detail, change.Diff = fmt.Sprintf("it had %s, and has %s", size(old), size(list)), valuesDiff(old.Values.JSON(), list.Values.JSON())
	case (old.File == "") != (list.File == ""):
		change.Detail = ownerChanged
	default:
		return nil
	}
	return []model.Change{change}
}

// restoreTrail adds what the trail of an export has beyond this one, so that going back to a savepoint hides no change.
func (tx *transaction) restoreTrail(saved audit.Trail) error {
	if !saved.Valid() {
		return fmt.Errorf("read the audit trail: %w", errDamaged)
	}
	if len(tx.trail) == 0 {
		tx.trail = saved
		return nil
	}
	changes, err := saved.Changes()
	if err != nil {
		return err
	}
	return tx.recordLacking(changes)
}

func (tx *transaction) recordLacking(changes []model.Change) error {
	lacking, err := tx.trail.Lacking(changes)
	for _, change := range lacking {
		tx.record(change)
	}
	return err
}

// recordEarlier takes in the outbox, so that the trail has its changes before those that were made after them.
// If that fails, they are collected later, and only their order suffers.
func (tx *transaction) recordEarlier(ctx context.Context) {
	if tx.settings.Outbox == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, outboxWait)
	defer cancel()
	if earlier, err := tx.settings.Outbox(ctx); err == nil {
		_ = tx.recordLacking(earlier)
	}
}

// CollectOutbox adds the changes in [Settings.Outbox] that the trail lacks. It returns them all, which their store may then forget.
func (c *Catalog) CollectOutbox(ctx context.Context) (collected []model.Change, err error) {
	_, err = c.commit(ctx, false, func(tx *transaction) (err error) {
		tx.automatic = true
		if c.settings.Outbox != nil {
			collected, err = c.settings.Outbox(ctx)
		}
		return cmp.Or(err, tx.recordLacking(collected))
	})
	if err != nil {
		return nil, err
	}
	return collected, nil
}

// Export is that of an earlier state, with the present trail of silences and entries, which a savepoint takes later than the rules.
func (c *Catalog) Export(earlier *State) ([]byte, error) {
	state := *earlier
	for _, kind := range []string{"silence", "entry"} {
		state.trail = state.trail.WithKindOf(c.State().trail, kind)
	}
	return state.Export()
}

// Changes returns a page of the audit trail, with every change that any process had acknowledged before the call.
func (c *Catalog) Changes(ctx context.Context, query model.AuditQuery) (model.AuditPage, error) {
	if _, err := c.CollectOutbox(ctx); err != nil {
		return model.AuditPage{}, err
	}
	return c.State().trail.Page(query)
}
