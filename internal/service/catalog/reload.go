package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// ErrDeclined is the error of a reload that its caller did not accept.
var ErrDeclined = errors.New("the reload was put off")

// Preview is what a reload is about to do.
type Preview struct {
	// LosesState says that a rule would be reset or deleted, or a list deleted with any entries, which undoing the reload would not make good.
	LosesState bool
	// Fingerprint identifies the files, in a cluster. Replaced says that they were in force once, and other files have replaced them.
	Fingerprint string
	Replaced    bool
}

// Reload reads the rule files, and updates the rules and lists that files own. It changes all of them or none.
func (c *Catalog) Reload(ctx context.Context, edit model.Edit) (model.Outcome, error) {
	return c.reload(ctx, edit.DryRun, nil)
}

// ReloadIf is Reload for files that have changed by themselves. It asks accept once the files have been read, and returns ErrDeclined if it says no.
func (c *Catalog) ReloadIf(ctx context.Context, accept func(Preview) bool) error {
	_, err := c.reload(ctx, false, accept)
	return err
}

func (c *Catalog) reload(ctx context.Context, dryRun bool, accept func(Preview) bool) (model.Outcome, error) {
	if len(c.settings.Paths) == 0 {
		return model.Outcome{}, refuse(http.StatusConflict, "there are no rule files to read; start cepd with --rules")
	}
	outcome, err := c.change(ctx, dryRun, func(tx *transaction) error {
		tx.automatic, tx.via = accept != nil, viaFile
		preview, err := tx.readFiles()
		if err == nil && !dryRun && c.settings.Peers != nil {
			err = c.settings.Peers.AnnounceFiles(ctx, preview.Fingerprint)
		}
		if err == nil && accept != nil && !accept(preview) {
			return ErrDeclined
		}
		return err
	})
	if !dryRun && ctx.Err() == nil && !errors.Is(err, ErrDeclined) {
		recordLoad(&c.lastReload, err)
	}
	return outcome, err
}

func (tx *transaction) readFiles() (preview Preview, err error) {
	options := tx.settings.Rules
	options.Rules = tx.running(func(rule *Rule) bool { return rule.File == "" })
	for _, list := range tx.Lists() {
		if list.File == "" {
			options.Lists = append(options.Lists, list.Values)
		}
	}
	set, err := rules.Load(tx.settings.Paths, options)
	if err != nil {
		return preview, invalid(err)
	}
	if problems := tx.emptiedFiles(); problems != nil {
		return preview, withProblems(http.StatusBadRequest, problems)
	}
	if problems := tx.ownedByAPI(set); problems != nil {
		return preview, withProblems(http.StatusConflict, problems)
	}
	if err := tx.putSet(set, true); err != nil {
		return preview, err
	}
	tx.deleteOthers(set, func(rule *Rule) bool { return rule.File != "" }, "it is no longer in the rule files")
	for _, list := range tx.Lists() {
		name := list.Values.Name()
		if list.File != "" && !slices.ContainsFunc(set.Lists, func(l rules.ListDefinition) bool { return l.List.Name() == name }) {
			tx.deleteList(name)
		}
	}
	preview.LosesState = slices.ContainsFunc(tx.outcome.Rules, func(c model.RuleChange) bool { return c.State == Reset || c.State == Deleted }) ||
		slices.ContainsFunc(tx.outcome.Lists, func(c model.ListChange) bool { return c.State == Deleted })
	if tx.settings.Peers != nil {
		preview.Fingerprint = fingerprint(set)
		preview.Replaced = tx.recordFiles(preview.Fingerprint)
	}
	return preview, nil
}

// emptiedFiles finds the files that had rules or lists and are empty. Such a file is probably being written.
func (tx *transaction) emptiedFiles() (problems rules.Problems) {
	var files []string
	for _, rule := range tx.rules {
		files = append(files, rule.File)
	}
	for _, list := range tx.lists {
		files = append(files, list.File)
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if info, err := os.Stat(file); err == nil && info.Size() == 0 {
			problems = append(problems, rules.Problem{File: file, Message: "the file is empty; to delete what it held, delete the file"})
		}
	}
	return problems
}

// ownedByAPI finds the API's rules and lists that the files would overwrite. A file may take over one that it defines identically.
func (tx *transaction) ownedByAPI(set rules.Set) (problems rules.Problems) {
	const format = "%s %s belongs to the API, and differs there; delete it there, or make the two the same so that the file takes it over"
	add := func(file string, line int, kind, name string) {
		problems = append(problems, rules.Problem{File: file, Line: line, Column: 1, Message: fmt.Sprintf(format, kind, name)})
	}
	for _, definition := range set.Rules {
		if old := tx.rules[definition.Rule.ID]; old != nil && old.File == "" && !old.means(definition.Rule) {
			add(definition.File, definition.Line, "rule", old.ID)
		}
	}
	for _, definition := range set.Lists {
		if old := tx.lists[definition.List.Name()]; old != nil && old.File == "" && old.Values.JSON() != definition.List.JSON() {
			add(definition.File, definition.Line, "list", old.Values.Name())
		}
	}
	return problems
}
