package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cepd/cepd/rules"
)

// ErrPutOff is the error of a reload that its caller did not accept.
var ErrPutOff = errors.New("the reload was put off")

// Reload makes the rules and lists of files what the files now say, or changes nothing.
// If accept is given, it has the last word once the files have been read.
func (c *Catalog) Reload(ctx context.Context, dryRun bool, accept func(Outcome) bool) (Outcome, error) {
	if len(c.settings.Paths) == 0 {
		return Outcome{}, refuse(Conflict, "there are no rule files to read; start cepd with --rules")
	}
	outcome, err := c.change(ctx, dryRun, func(d *draft) error {
		err := d.readFiles()
		if err == nil && !dryRun && c.settings.Peers != nil {
			err = c.settings.Peers.ShowFiles(ctx, d.outcome.Files)
		}
		if err == nil && accept != nil && !accept(d.outcome) {
			return ErrPutOff
		}
		return err
	})
	if !dryRun && ctx.Err() == nil && !errors.Is(err, ErrPutOff) {
		note(&c.lastReload, err)
	}
	return outcome, err
}

func (d *draft) readFiles() error {
	options := d.settings.Rules
	for _, list := range d.Lists() {
		if list.File == "" {
			options.Lists = append(options.Lists, list.Values)
		}
	}
	set, err := rules.Load(d.settings.Paths, options)
	if err != nil {
		return invalid(err)
	}
	if problems := d.emptiedFiles(); problems != nil {
		return withProblems(Invalid, problems)
	}
	if problems := d.ownedByAPI(set); problems != nil {
		return withProblems(Conflict, problems)
	}
	if err := d.putSet(set, true); err != nil {
		return err
	}
	d.deleteOthers(set, func(rule *Rule) bool { return rule.File != "" }, "it is no longer in the rule files")
	for _, list := range d.Lists() {
		name := list.Values.Name()
		if list.File != "" && !slices.ContainsFunc(set.Lists, func(l rules.ListDefinition) bool { return l.List.Name() == name }) {
			d.deleteList(name)
		}
	}
	if d.settings.Peers != nil {
		d.noteFiles(set)
	}
	return nil
}

// emptiedFiles finds the files that had rules or lists and now have no bytes, as one has while it is being written.
func (d *draft) emptiedFiles() (problems rules.Problems) {
	var files []string
	for _, rule := range d.rules {
		files = append(files, rule.File)
	}
	for _, list := range d.lists {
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

// ownedByAPI finds what files would overwrite. A file may take over a rule or list that it repeats.
func (d *draft) ownedByAPI(set rules.Set) (problems rules.Problems) {
	const format = "%s %s belongs to the API, and differs there; delete it there, or make the two the same so that the file takes it over"
	for _, definition := range set.Rules {
		if old := d.rules[definition.Rule.ID]; old != nil && old.File == "" && !old.means(definition.Rule) {
			problems = append(problems, rules.Problem{
				File: definition.File, Line: definition.Line, Column: 1, Message: fmt.Sprintf(format, "rule", old.ID),
			})
		}
	}
	for _, definition := range set.Lists {
		if old := d.lists[definition.List.Name()]; old != nil && old.File == "" && old.Values.JSON() != definition.List.JSON() {
			problems = append(problems, rules.Problem{
				File: definition.File, Line: definition.Line, Column: 1, Message: fmt.Sprintf(format, "list", old.Values.Name()),
			})
		}
	}
	return problems
}
