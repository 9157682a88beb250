package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// checkETag tests an edit's conditions against the current ETag, which is empty if the rule or list does not exist.
func checkETag(e model.Edit, etag string) error {
	matches := func(wanted string) bool { return etag != "" && (wanted == "*" || wanted == etag) }
	switch {
	case len(e.IfMatch) > 0 && etag == "":
		return refuse(http.StatusPreconditionFailed, "there is nothing here that has the ETag in If-Match")
	case len(e.IfMatch) > 0 && !slices.ContainsFunc(e.IfMatch, matches):
		return refuse(http.StatusPreconditionFailed, "it has changed since it was read, and its ETag is now %s; read it again", etag)
	case slices.ContainsFunc(e.IfNoneMatch, matches):
		return refuse(http.StatusPreconditionFailed, "it exists already, with the ETag %s", etag)
	}
	return nil
}

// PutRule adds or replaces one rule. Its text may leave the id out, and may have lists beside it.
func (c *Catalog) PutRule(ctx context.Context, id string, text []byte, edit model.Edit) (model.Outcome, error) {
	return c.upload(ctx, edit, func(tx *transaction) error {
		var file, etag string
		if old := tx.rules[id]; old != nil {
			file, etag = old.File, old.ETag()
		}
		if err := cmp.Or(tx.checkOwner("rule", id, file), checkETag(edit, etag)); err != nil {
			return err
		}
		options := tx.settings.Rules
		options.DefaultID, options.Lists, options.Rules = id, tx.ListValues(), tx.Running()
		set, err := rules.Parse("", text, options)
		if err != nil {
			return invalid(err)
		}
		if err := checkOneRule(set, id); err != nil {
			return err
		}
		if err := tx.mayPut(set); err != nil {
			return err
		}
		if utf8.Valid(text) && len(set.Lists) == 0 { // the whole body is stored, including a comment above ---
			set.Rules[0].Text = string(text)
		}
		return tx.putSet(set, false)
	})
}

// checkOneRule refuses a body that holds any rule but the one with an id.
func checkOneRule(set rules.Set, id string) error {
	const advice = "; send one rule here, or the whole file to PUT /v1/rules"
	switch {
	case len(set.Lists) > 0 && len(set.Rules) == 0:
		return invalidAt(set.Lists[0].Line, "this is a list"+advice)
	case len(set.Rules) == 0:
		return invalidAt(1, "the body holds no rule")
	case len(set.Rules) > 1:
		return invalidAt(set.Rules[1].Line, "this is a second rule"+advice)
	}
	if only := set.Rules[0]; only.Rule.ID != id {
		return invalidAt(only.Line, fmt.Sprintf("the rule's id is %q, but the path has %.64q; make them the same", only.Rule.ID, id))
	}
	return nil
}

func invalidAt(line int, message string) error {
	return withProblems(http.StatusBadRequest, rules.Problems{{Line: line, Column: 1, Message: message}})
}

// PutFiles adds or replaces every rule and list in some files, or none.
func (c *Catalog) PutFiles(ctx context.Context, files []rules.File, edit model.Edit) (model.Outcome, error) {
	return c.upload(ctx, edit, func(tx *transaction) error {
		if err := checkETag(edit, ""); err != nil {
			return err
		}
		tx.via = viaApply
		pruned := func(rule *Rule) bool {
			return edit.Prune && !tx.settings.ownedByFile(rule.File) && access.InScope(tx.caller.Rules, rule.ID) && access.InScope(edit.Scope, rule.ID)
		}
		options := tx.settings.Rules
		options.Lists, options.Rules = tx.ListValues(), tx.running(func(rule *Rule) bool { return !pruned(rule) })
		set, err := rules.ParseFiles(files, options)
		if err != nil {
			return invalid(err)
		}
		if len(set.Rules) == 0 && (edit.Prune || len(set.Lists) == 0) {
			return invalidAt(1, "the body holds no rule")
		}
		if err := tx.mayPut(set); err != nil {
			return err
		}
		if err := tx.putSet(set, false); err != nil {
			return err
		}
		tx.deleteOthers(set, pruned, "it was pruned")
		if edit.Diff {
			tx.outcome.Differences, err = tx.differences(c.State())
		}
		return err
	})
}

// mayPut refuses a set with a rule or a list that is outside the caller's scope, or that a file owns.
func (tx *transaction) mayPut(set rules.Set) error {
	if err := CheckScope(tx.caller, set); err != nil {
		return err
	}
	if problems := tx.ownedByFiles(set); problems != nil {
		return withProblems(http.StatusConflict, problems)
	}
	return nil
}

// CheckScope refuses a set with a rule or a list that a caller may not edit, and says where each is.
func CheckScope(caller access.Caller, set rules.Set) error {
	var problems rules.Problems
	check := func(file string, line int, kind, name string) {
		if err := caller.Permit(access.Edit, kind, name); err != nil {
			problems = append(problems, rules.Problem{File: file, Line: line, Column: 1, Message: err.Error()})
		}
	}
	for _, definition := range set.Rules {
		check(definition.File, definition.Line, "rule", definition.Rule.ID)
	}
	for _, definition := range set.Lists {
		check(definition.File, definition.Line, "list", definition.List.Name())
	}
	if problems == nil {
		return nil
	}
	return model.Refusal{Status: http.StatusForbidden, Detail: problems[0].Message, Problems: problems}
}

func (tx *transaction) ownedByFiles(set rules.Set) (problems rules.Problems) {
	add := func(file string, line int, err error) {
		if err != nil {
			problems = append(problems, rules.Problem{File: file, Line: line, Column: 1, Message: err.Error()})
		}
	}
	for _, definition := range set.Rules {
		if old := tx.rules[definition.Rule.ID]; old != nil {
			add(definition.File, definition.Line, tx.checkOwner("rule", old.ID, old.File))
		}
	}
	for _, definition := range set.Lists {
		if old := tx.lists[definition.List.Name()]; old != nil {
			add(definition.File, definition.Line, tx.checkOwner("list", old.Values.Name(), old.File))
		}
	}
	return problems
}

func (tx *transaction) checkOwner(kind, name, file string) error {
	if tx.settings.ownedByFile(file) {
		return refuse(http.StatusConflict, "%s %s belongs to the file %s; change it there", kind, name, file)
	}
	return nil
}

// DeleteRule deletes a rule with its history.
func (c *Catalog) DeleteRule(ctx context.Context, id string, edit model.Edit) (model.Outcome, error) {
	return c.change(ctx, edit.DryRun, func(tx *transaction) error {
		rule, err := tx.Rule(id)
		if err != nil {
			return err
		}
		tx.deleteRule(rule, "it was deleted")
		return cmp.Or(tx.checkOwner("rule", id, rule.File), checkETag(edit, rule.ETag()))
	})
}

// SetPaused pauses or resumes a rule, whoever owns it.
func (c *Catalog) SetPaused(ctx context.Context, id string, paused bool, edit model.Edit) (model.Outcome, error) {
	return c.change(ctx, edit.DryRun, func(tx *transaction) error {
		old, err := tx.Rule(id)
		if err != nil {
			return err
		}
		rule := *old
		rule.Paused = paused
		readers := tx.readers()[id]
		switch {
		case paused == old.Paused:
			tx.report(old, Kept, "nothing changed", false)
		case paused && readers != nil:
			tx.replace(&rule, Reset, "a paused rule would miss events; until it is resumed it gives nothing to "+listIDs(readers))
		case paused:
			tx.replace(&rule, Reset, "a paused rule would miss the events that close its attempts")
		default:
			tx.replace(&rule, New, "it had no state while it was paused")
		}
		return checkETag(edit, old.ETag())
	})
}

// PutList adds or replaces a list or a lookup table. No rule loses its state.
func (c *Catalog) PutList(ctx context.Context, name string, data []byte, edit model.Edit) (model.Outcome, error) {
	values, parseErr := rules.ParseList(name, data, c.settings.Rules) // outside the lock, so that a long list delays no other change
	return c.upload(ctx, edit, func(tx *transaction) error {
		var file, etag string
		if old := tx.lists[name]; old != nil {
			file, etag = old.File, old.ETag
		}
		if err := cmp.Or(tx.checkOwner("list", name, file), checkETag(edit, etag)); err != nil {
			return err
		}
		if parseErr != nil {
			return invalid(parseErr)
		}
		tx.putList(values, "")
		return nil
	})
}

// DeleteList deletes a list that no rule uses.
func (c *Catalog) DeleteList(ctx context.Context, name string, edit model.Edit) (model.Outcome, error) {
	return c.change(ctx, edit.DryRun, func(tx *transaction) error {
		list, err := tx.List(name)
		if err != nil {
			return err
		}
		tx.deleteList(name)
		return cmp.Or(tx.checkOwner("list", name, list.File), checkETag(edit, list.ETag))
	})
}

// upload is change for an edit with a body, and records how it went. A failed ETag condition or a missing right does not count as a failed upload.
func (c *Catalog) upload(ctx context.Context, edit model.Edit, plan func(*transaction) error) (model.Outcome, error) {
	outcome, err := c.change(ctx, edit.DryRun, func(tx *transaction) error {
		before := tx.usage()
		if err := plan(tx); err != nil {
			return err
		}
		return tx.checkGrowth(before)
	})
	refusal, _ := errors.AsType[model.Refusal](err)
	if !edit.DryRun && ctx.Err() == nil && refusal.Status != http.StatusPreconditionFailed && refusal.Status != http.StatusForbidden {
		recordLoad(&c.lastUpload, err)
	}
	return outcome, err
}
