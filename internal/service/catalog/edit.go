package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// checkETag tests an edit's conditions against the present ETag, which is empty for what does not exist.
func checkETag(e model.Edit, etag string) error {
	matches := func(wanted string) bool { return etag != "" && (wanted == "*" || wanted == etag) }
	switch {
	case len(e.IfMatch) > 0 && etag == "":
		return refuse(Stale, "there is nothing here that has the ETag in If-Match")
	case len(e.IfMatch) > 0 && !slices.ContainsFunc(e.IfMatch, matches):
		return refuse(Stale, "it has changed since it was read, and its ETag is now %s; read it again", etag)
	case slices.ContainsFunc(e.IfNoneMatch, matches):
		return refuse(Stale, "it exists already, with the ETag %s", etag)
	}
	return nil
}

// PutRule adds or replaces one rule. Its text may leave the id out.
func (c *Catalog) PutRule(ctx context.Context, id string, text []byte, edit model.Edit) (Outcome, error) {
	return c.upload(ctx, edit, func(d *draft) error {
		etag := ""
		if old := d.rules[id]; old != nil {
			if err := d.checkOwner("rule", id, old.File); err != nil {
				return err
			}
			etag = old.ETag()
		}
		if err := checkETag(edit, etag); err != nil {
			return err
		}
		options := d.settings.Rules
		options.DefaultID, options.Lists = id, d.listValues()
		set, err := rules.Parse("", text, options)
		if err != nil {
			return invalid(err)
		}
		if problem := notOneRule(set, id); problem != nil {
			return withProblems(Invalid, rules.Problems{*problem})
		}
		if utf8.Valid(text) { // all of it is the rule, also a comment above ---
			set.Rules[0].Text = string(text)
		}
		return d.putSet(set, false)
	})
}

func notOneRule(set rules.Set, id string) *rules.Problem {
	const advice = "; send one rule here, or the whole file to PUT /v1/rules"
	switch {
	case len(set.Lists) > 0:
		return &rules.Problem{Line: set.Lists[0].Line, Column: 1, Message: "this is a list" + advice}
	case len(set.Rules) == 0:
		return &rules.Problem{Line: 1, Column: 1, Message: "the body holds no rule"}
	case len(set.Rules) > 1:
		return &rules.Problem{Line: set.Rules[1].Line, Column: 1, Message: "this is a second rule" + advice}
	case set.Rules[0].Rule.ID != id:
		return &rules.Problem{
			Line: set.Rules[0].Line, Column: 1,
			Message: fmt.Sprintf("the rule's id is %q, but the path has %.64q; make them the same", set.Rules[0].Rule.ID, id),
		}
	}
	return nil
}

// PutFiles adds or replaces every rule and list in some files, or none.
func (c *Catalog) PutFiles(ctx context.Context, files []rules.File, edit model.Edit) (Outcome, error) {
	return c.upload(ctx, edit, func(d *draft) error {
		if err := checkETag(edit, ""); err != nil {
			return err
		}
		options := d.settings.Rules
		options.Lists = d.listValues()
		set, err := rules.ParseFiles(files, options)
		if err != nil {
			return invalid(err)
		}
		if len(set.Rules) == 0 && (edit.Prune || len(set.Lists) == 0) {
			return withProblems(Invalid, rules.Problems{{Line: 1, Column: 1, Message: "the body holds no rule"}})
		}
		if problems := d.ownedByFiles(set); problems != nil {
			return withProblems(Conflict, problems)
		}
		if err := d.putSet(set, false); err != nil || !edit.Prune {
			return err
		}
		d.deleteOthers(set, func(rule *Rule) bool { return !d.settings.ownedByFile(rule.File) }, "it was pruned")
		return nil
	})
}

func (d *draft) ownedByFiles(set rules.Set) (problems rules.Problems) {
	note := func(file string, line int, err error) {
		if err != nil {
			problems = append(problems, rules.Problem{File: file, Line: line, Column: 1, Message: err.Error()})
		}
	}
	for _, definition := range set.Rules {
		if old := d.rules[definition.Rule.ID]; old != nil {
			note(definition.File, definition.Line, d.checkOwner("rule", old.ID, old.File))
		}
	}
	for _, definition := range set.Lists {
		if old := d.lists[definition.List.Name()]; old != nil {
			note(definition.File, definition.Line, d.checkOwner("list", old.Values.Name(), old.File))
		}
	}
	return problems
}

func (d *draft) checkOwner(kind, name, file string) error {
	if d.settings.ownedByFile(file) {
		return refuse(Conflict, "%s %s belongs to the file %s; change it there", kind, name, file)
	}
	return nil
}

// DeleteRule deletes a rule with its history.
func (c *Catalog) DeleteRule(ctx context.Context, id string, edit model.Edit) (Outcome, error) {
	return c.change(ctx, edit.DryRun, func(d *draft) error {
		rule, err := d.Rule(id)
		if err != nil {
			return err
		}
		d.deleteRule(rule, "it was deleted")
		return cmp.Or(d.checkOwner("rule", id, rule.File), checkETag(edit, rule.ETag()))
	})
}

// SetPaused pauses or resumes a rule, whoever owns it.
func (c *Catalog) SetPaused(ctx context.Context, id string, paused bool, edit model.Edit) (Outcome, error) {
	return c.change(ctx, edit.DryRun, func(d *draft) error {
		old, err := d.Rule(id)
		if err != nil {
			return err
		}
		rule := *old
		switch rule.Paused = paused; {
		case paused == old.Paused:
			d.report(old, Kept, "nothing changed", false)
		case paused:
			d.replace(&rule, Reset, "a paused rule would miss the events that close its attempts")
		default:
			d.replace(&rule, New, "it had no state while it was paused")
		}
		return checkETag(edit, old.ETag())
	})
}

// PutList adds or replaces a list or a lookup table. No rule loses its state.
func (c *Catalog) PutList(ctx context.Context, name string, data []byte, edit model.Edit) (Outcome, error) {
	values, mistake := rules.ParseList(name, data, c.settings.Rules) // a long list must not hold other changes up
	return c.upload(ctx, edit, func(d *draft) error {
		etag := ""
		if old := d.lists[name]; old != nil {
			if err := d.checkOwner("list", name, old.File); err != nil {
				return err
			}
			etag = old.ETag
		}
		if err := checkETag(edit, etag); err != nil {
			return err
		}
		if mistake != nil {
			return invalid(mistake)
		}
		d.putList(values, "")
		return nil
	})
}

// DeleteList deletes a list that no rule uses.
func (c *Catalog) DeleteList(ctx context.Context, name string, edit model.Edit) (Outcome, error) {
	return c.change(ctx, edit.DryRun, func(d *draft) error {
		list, err := d.List(name)
		if err != nil {
			return err
		}
		d.deleteList(name)
		return cmp.Or(d.checkOwner("list", name, list.File), checkETag(edit, list.ETag))
	})
}

// upload makes a change that has a text, and notes how it went. Losing a race is no failure of the text.
func (c *Catalog) upload(ctx context.Context, edit model.Edit, plan func(*draft) error) (Outcome, error) {
	outcome, err := c.change(ctx, edit.DryRun, plan)
	if refusal, refused := errors.AsType[*Refusal](err); !edit.DryRun && ctx.Err() == nil && (!refused || refusal.Cause != Stale) {
		note(&c.lastUpload, err)
	}
	return outcome, err
}
