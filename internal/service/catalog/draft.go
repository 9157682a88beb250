package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// A rule's history has at most this many versions, and this many bytes of earlier texts.
const (
	maxVersions     = 20
	maxHistoryBytes = 256 << 10
)

// draft is the next state while a change is worked out. It does no I/O.
type draft struct {
	*State
	settings Settings
	now      time.Time
	outcome  Outcome
	changed  bool
	// narrowed names the lists that have gone or are no longer tables, which rules may still need.
	narrowed []string
}

// putSet adds or replaces rules and lists. Those of files keep their file's name as their owner.
func (d *draft) putSet(set rules.Set, ofFiles bool) error {
	owner := func(file string) string {
		if ofFiles {
			return file
		}
		return ""
	}
	for _, list := range set.Lists {
		d.putList(list.List, owner(list.File))
	}
	lists := d.listValues()
	for _, definition := range set.Rules {
		if err := d.putRule(definition, owner(definition.File), lists); err != nil {
			return err
		}
		d.outcome.Warnings = append(d.outcome.Warnings, definition.Warnings...)
	}
	return nil
}

func (d *draft) putRule(definition rules.Definition, file string, lists []*engine.List) error {
	old := d.rules[definition.Rule.ID]
	if old != nil && old.means(definition.Rule) && old.Text() == definition.Text && old.File == file {
		d.report(old, Kept, "nothing changed", false)
		return nil
	}
	rule := &Rule{ID: definition.Rule.ID, Source: definition.Rule.Source, File: file, Versions: []Version{{Time: d.now, Text: definition.Text}}}
	// What runs is read from what is stored, so that every process and every restart runs the same.
	if d.settings.read(rule, lists); rule.Problems != nil {
		return withProblems(Invalid, rule.Problems)
	}
	if old != nil && old.means(rule.meaning) {
		rule.Paused, rule.Versions = old.Paused, slices.Clone(old.Versions)
		rule.Versions[0].Text = definition.Text
		d.replace(rule, Kept, "only its comments, layout, tests or owner changed")
		return nil
	}
	d.lastVersions[rule.ID]++
	rule.Versions[0].Number = d.lastVersions[rule.ID]
	if old != nil {
		rule.Paused, rule.Versions = old.Paused, append(rule.Versions, recent(old.Versions)...)
	}
	state, reason := fateOfState(old, rule)
	d.replace(rule, state, reason)
	return nil
}

func (r *Rule) means(meaning engine.Rule) bool {
	return r.Problems == nil && reflect.DeepEqual(&r.meaning, &meaning)
}

func fateOfState(old, rule *Rule) (state, reason string) {
	if old == nil {
		return New, "there was no rule with this id"
	}
	if old.Problems != nil {
		return New, "the stored rule was not running"
	}
	if reason := rule.meaning.ResetReason(old.meaning); reason != "" {
		return Reset, reason
	}
	return Kept, "its source, filter, key and shape are the same"
}

// recent returns the versions that stay in the history behind a new one.
func recent(versions []Version) []Version {
	bytes := 0
	for i, version := range versions {
		if bytes += len(version.Text); i == maxVersions-1 || i > 0 && bytes > maxHistoryBytes {
			return versions[:i]
		}
	}
	return versions
}

func (d *draft) replace(rule *Rule, state, reason string) {
	d.rules[rule.ID] = rule
	d.report(rule, state, reason, true)
}

func (d *draft) deleteRule(rule *Rule, reason string) {
	delete(d.rules, rule.ID)
	d.report(rule, Deleted, reason, true)
}

func (d *draft) report(rule *Rule, state, reason string, changed bool) {
	change := model.RuleChange{ID: rule.ID, Version: rule.Version(), State: state, Reason: reason, Changed: changed, Paused: rule.Paused}
	if state != Deleted {
		change.ETag = rule.ETag()
	}
	d.changed, d.outcome.Rules = d.changed || changed, append(d.outcome.Rules, change)
}

// deleteOthers deletes the rules that are picked and are not in the set.
func (d *draft) deleteOthers(set rules.Set, picked func(*Rule) bool, reason string) {
	stays := make(map[string]bool, len(set.Rules))
	for _, definition := range set.Rules {
		stays[definition.Rule.ID] = true
	}
	for _, rule := range d.Rules() {
		if !stays[rule.ID] && picked(rule) {
			d.deleteRule(rule, reason)
		}
	}
}

func (d *draft) putList(values *engine.List, file string) {
	list, state := d.lists[values.Name()], Changed
	switch {
	case list == nil:
		list, state = newList(values, file), New
	case list.Values.JSON() != values.JSON():
		if list.Values.IsTable() && !values.IsTable() {
			d.narrowed = append(d.narrowed, values.Name())
		}
		list = newList(values, file)
	case list.File != file:
		list = &List{Values: list.Values, File: file, ETag: list.ETag}
	default:
		state = Unchanged
	}
	d.lists[values.Name()], d.changed = list, d.changed || state != Unchanged
	d.outcome.Lists = append(d.outcome.Lists, model.ListChange{Name: values.Name(), State: state, Size: values.Len(), ETag: list.ETag})
}

func (d *draft) deleteList(name string) {
	delete(d.lists, name)
	d.changed, d.narrowed = true, append(d.narrowed, name)
	d.outcome.Lists = append(d.outcome.Lists, model.ListChange{Name: name, State: Deleted})
}

// finish checks that the next state holds together.
func (d *draft) finish() error {
	if !d.changed {
		return nil
	}
	if problems := d.listsInUse(); problems != nil {
		return withProblems(Conflict, problems)
	}
	if len(d.outcome.Lists) > 0 {
		d.retryStopped()
	}
	d.checked = new(d.Set())
	if err := d.settings.Check(*d.checked); err != nil {
		return refuse(Conflict, "%v", err)
	}
	return nil
}

// listsInUse returns a problem for each rule that needs a narrowed list as it was.
func (d *draft) listsInUse() (problems rules.Problems) {
	if len(d.narrowed) == 0 {
		return nil
	}
	lists := d.listValues()
	for _, rule := range d.Rules() {
		if rule.Problems != nil {
			continue
		}
		if len(rule.meaning.Validate(d.settings.Rules.Limits.Pattern, lists...)) == 0 {
			continue
		}
		message := fmt.Sprintf("rule %s needs the list %s in its present form; change that rule first", rule.ID, strings.Join(d.narrowed, " or "))
		problems = append(problems, rules.Problem{File: rule.File, Message: message})
	}
	return problems
}

// retryStopped starts the stored rules that lacked only a list.
func (d *draft) retryStopped() {
	for id, stopped := range d.rules {
		if stopped.Problems != nil {
			rule := *stopped
			if d.settings.read(&rule, d.listValues()); rule.Problems == nil {
				d.rules[id] = &rule
			}
		}
	}
}

// read sets a rule's meaning and warnings, or else its problems, from its present text.
func (s Settings) read(rule *Rule, lists []*engine.List) {
	options := s.Rules
	options.DefaultID, options.Lists = rule.ID, lists
	if !slices.Contains(options.Sources, rule.Source) {
		rule.Problems = rules.Problems{{File: rule.ID, Message: fmt.Sprintf("its source %q is not configured", rule.Source)}}
		return
	}
	options.Sources = []string{rule.Source} // a rule that names no source stays with the one that it got
	set, err := rules.Parse(rule.ID, []byte(rule.Text()), options)
	rule.Problems = problemsOf(err)
	switch {
	case err != nil:
	case len(set.Rules) != 1 || set.Rules[0].Rule.ID != rule.ID:
		rule.Problems = rules.Problems{{File: rule.ID, Message: "the stored text is not this one rule"}}
	default:
		rule.meaning, rule.Warnings = set.Rules[0].Rule, set.Rules[0].Warnings
	}
}
