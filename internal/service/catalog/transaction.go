package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// A rule's history has at most this many versions, this many texts of them, and this many bytes of earlier texts.
const (
	maxVersions     = 20
	maxTexts        = 100
	maxHistoryBytes = 256 << 10
)

// transaction is the next state while a change builds it. It stores nothing.
type transaction struct {
	*State
	settings Settings
	now      time.Time
	outcome  model.Outcome
	changed  bool
	// caller makes the change, in the way that via says. recorded is what the audit trail gains.
	caller   access.Caller
	via      string
	recorded []model.Change
	// automatic marks a reload that no request asked for.
	automatic bool
	// narrowed names the lists that were deleted or stopped being lookup tables. Rules may still need them.
	narrowed []string
}

// putSet adds or replaces rules and lists. With ofFiles, each is owned by the file that defines it.
func (tx *transaction) putSet(set rules.Set, ofFiles bool) error {
	owner := func(file string) string {
		if ofFiles {
			return file
		}
		return ""
	}
	for _, list := range set.Lists {
		tx.putList(list.List, owner(list.File))
	}
	lists := tx.ListValues()
	for _, definition := range set.Rules {
		if err := tx.putRule(definition, owner(definition.File), lists); err != nil {
			return err
		}
		tx.outcome.Warnings = append(tx.outcome.Warnings, definition.Warnings...)
	}
	return nil
}

func (tx *transaction) putRule(definition rules.Definition, file string, lists []*engine.List) error {
	old := tx.rules[definition.Rule.ID]
	if old != nil && old.means(definition.Rule) && old.Text() == definition.Text && old.File == file {
		tx.report(old, Kept, "nothing changed", false)
		return nil
	}
	rule := &Rule{ID: definition.Rule.ID, Source: definition.Rule.Source, File: file, Versions: []Version{{Time: tx.now, By: cmp.Or(file, tx.caller.Name), Text: definition.Text}}}
	// The rule is parsed from the text that will be stored, so that every process and every restart runs the same.
	tx.settings.parse(rule, lists)
	if rule.Problems != nil {
		return withProblems(http.StatusBadRequest, rule.Problems)
	}
	if old != nil && old.means(rule.parsed) {
		rule.Versions[0].Number = old.Version()
		rule.Paused, rule.Versions = old.Paused, recent(append(rule.Versions, old.Versions...))
		if old.Text() == definition.Text {
			rule.Versions = old.Versions
		}
		tx.replace(rule, Kept, "only its comments, layout, tests or owner changed")
		return nil
	}
	tx.lastVersions[rule.ID]++
	rule.Versions[0].Number = tx.lastVersions[rule.ID]
	if old != nil {
		rule.Paused, rule.Versions = old.Paused, recent(append(rule.Versions, old.Versions...))
	}
	state, reason := effectOnState(old, rule)
	tx.replace(rule, state, reason)
	return nil
}

// means reports whether the rule differs from other at most in comments, layout and tests.
func (r *Rule) means(other engine.Rule) bool {
	return r.Problems == nil && reflect.DeepEqual(&r.parsed, &other)
}

// effectOnState says whether replacing old by rule keeps its open attempts, and why.
func effectOnState(old, rule *Rule) (state, reason string) {
	if old == nil {
		return New, "there was no rule with this id"
	}
	if old.Problems != nil {
		return New, "the stored rule was not running"
	}
	if reason := rule.parsed.ResetReason(old.parsed); reason != "" {
		return Reset, reason
	}
	if rule.parsed.Feature != nil {
		return Kept, "its source, filter, key, spans and aggregates are the same"
	}
	return Kept, "its source, filter, key and shape are the same"
}

// recent returns the texts to keep of a history that has gained one. They are at least two.
func recent(versions []Version) []Version {
	numbers, bytes := 1, 0
	for i := 1; i < len(versions); i++ {
		bytes += len(versions[i].Text)
		if versions[i].Number != versions[i-1].Number {
			numbers++
		}
		if numbers > maxVersions || i == maxTexts || i > 1 && bytes > maxHistoryBytes {
			return slices.Clone(versions[:i])
		}
	}
	return versions
}

func (tx *transaction) replace(rule *Rule, state, reason string) {
	tx.rules[rule.ID] = rule
	tx.report(rule, state, reason, true)
}

func (tx *transaction) deleteRule(rule *Rule, reason string) {
	delete(tx.rules, rule.ID)
	tx.report(rule, Deleted, reason, true)
}

func (tx *transaction) report(rule *Rule, state, reason string, changed bool) {
	change := model.RuleChange{ID: rule.ID, Version: rule.Version(), State: state, Reason: reason, Changed: changed, Paused: rule.Paused}
	if state != Deleted {
		change.ETag = rule.ETag()
	}
	tx.outcome.Rules = append(tx.outcome.Rules, change)
	tx.changed = tx.changed || changed
}

// deleteOthers deletes the rules that are picked and are not in the set.
func (tx *transaction) deleteOthers(set rules.Set, picked func(*Rule) bool, reason string) {
	inSet := make(map[string]bool, len(set.Rules))
	for _, definition := range set.Rules {
		inSet[definition.Rule.ID] = true
	}
	for _, rule := range tx.Rules() {
		if !inSet[rule.ID] && picked(rule) {
			tx.deleteRule(rule, reason)
		}
	}
}

func (tx *transaction) putList(values *engine.List, file string) {
	list, state := tx.lists[values.Name()], Changed
	switch {
	case list == nil:
		list, state = newList(values, file), New
	case list.Values.JSON() != values.JSON():
		if list.Values.IsTable() && !values.IsTable() {
			tx.narrowed = append(tx.narrowed, values.Name())
		}
		list = newList(values, file)
	case list.File != file:
		list = &List{Values: list.Values, File: file, ETag: list.ETag}
	default:
		state = Unchanged
	}
	tx.lists[values.Name()] = list
	tx.changed = tx.changed || state != Unchanged
	tx.outcome.Lists = append(tx.outcome.Lists, model.ListChange{Name: values.Name(), State: state, Size: values.Len(), ETag: list.ETag})
}

func (tx *transaction) deleteList(name string) {
	delete(tx.lists, name)
	tx.changed = true
	tx.narrowed = append(tx.narrowed, name)
	tx.outcome.Lists = append(tx.outcome.Lists, model.ListChange{Name: name, State: Deleted})
}

// finish checks the next state as a whole.
func (tx *transaction) finish() error {
	if !tx.changed {
		return nil
	}
	if problems := tx.listsInUse(); problems != nil {
		return withProblems(http.StatusConflict, problems)
	}
	if problems := tx.stillRead(); problems != nil {
		return model.Refusal{Status: http.StatusConflict, Detail: problems[0].Message, Problems: problems}
	}
	if len(tx.outcome.Lists) > 0 {
		tx.retryStopped()
	}
	tx.review(tx.settings)
	tx.checked = new(tx.Set())
	if err := tx.settings.Check(*tx.checked); err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	return nil
}

// listsInUse returns a problem for each rule that needs a narrowed list as it was.
func (tx *transaction) listsInUse() (problems rules.Problems) {
	if len(tx.narrowed) == 0 {
		return nil
	}
	lists := tx.ListValues()
	for _, rule := range tx.Rules() {
		if !rule.loadsAlone() || len(rule.parsed.Validate(tx.settings.Rules.Limits.Pattern, lists...)) == 0 {
			continue
		}
		message := fmt.Sprintf("rule %s needs the list %s in its present form; change that rule first", rule.ID, strings.Join(tx.narrowed, " or "))
		problems = append(problems, rules.Problem{File: rule.File, Message: message})
	}
	return problems
}

// retryStopped starts the stored rules that lacked only a list.
func (tx *transaction) retryStopped() {
	for id, stopped := range tx.rules {
		if !stopped.loadsAlone() {
			rule := *stopped
			tx.settings.parse(&rule, tx.ListValues())
			if rule.Problems == nil {
				tx.rules[id] = &rule
			}
		}
	}
}

// parse reads a rule's current text alone, and sets its parsed form and warnings, or else its problems. It adds what has been found.
func (s Settings) parse(rule *Rule, lists []*engine.List) {
	options := s.Rules
	options.DefaultID, options.Lists = rule.ID, lists
	options.Review = func([]engine.Rule) (problems, warnings map[string][]pattern.Problem) {
		return map[string][]pattern.Problem{rule.ID: rule.found.problems}, map[string][]pattern.Problem{rule.ID: rule.found.warnings}
	}
	rule.Warnings = nil
	if !slices.Contains(options.Sources, rule.Source) {
		rule.Problems = rules.Problems{{File: rule.ID, Message: fmt.Sprintf("its source %q is not configured", rule.Source)}}
		return
	}
	options.Sources = []string{rule.Source} // a rule that names no source keeps the source that it was stored with
	set, err := rules.Parse(rule.ID, []byte(rule.Text()), options)
	rule.Problems, _ = errors.AsType[rules.Problems](err)
	switch {
	case err != nil:
	case len(set.Rules) != 1 || set.Rules[0].Rule.ID != rule.ID:
		rule.Problems = rules.Problems{{File: rule.ID, Message: "the stored text is not this one rule"}}
	default:
		rule.parsed, rule.Warnings = set.Rules[0].Rule, set.Rules[0].Warnings
		rule.inputs, rule.lists = inputsOf(rule.parsed), listsOf(rule.parsed)
		rule.compiledBytes, _ = rule.parsed.Measure(cmp.Or(options.Limits.Pattern, pattern.DefaultLimits()), lists...)
		runtime.KeepAlive(set) // which spares Measure the parsing of expressions
	}
}
