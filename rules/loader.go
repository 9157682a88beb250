package rules

import (
	"fmt"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// loader gathers the rules, lists and problems of several files.
type loader struct {
	options Options
	set     Set
	// readers has the reader of each rule of the set. Rules are validated last, since a rule may use a list of any file.
	readers  []ruleReader
	inputs   []input
	firstUse map[claim]string // as file:line
}

// input is a file that was parsed, or else the problem that kept a path from being parsed.
type input struct {
	file    *yamlfile.File
	problem Problem
}

// claim is a rule's id or a list's name.
type claim struct{ owner, key, name string }

func newLoader(options Options) *loader {
	options.Limits = options.Limits.withDefaults()
	return &loader{options: options, set: Set{options: options}, firstUse: map[claim]string{}}
}

func (l *loader) refuse(p Problem) { l.inputs = append(l.inputs, input{problem: p}) }

func (l *loader) result() (Set, error) {
	lists := l.set.lists()
	for i, r := range l.readers {
		if tests, given := r.values["tests"]; given {
			l.set.Rules[i].tests = readTests(tests, lists)
		}
	}
	l.validate(lists)
	var problems Problems
	for _, in := range l.inputs {
		if in.file != nil {
			problems = append(problems, in.file.Problems()...)
		} else {
			problems = append(problems, in.problem)
		}
	}
	if len(problems) > 0 {
		return Set{}, problems
	}
	for i, r := range l.readers {
		l.set.Rules[i].Warnings = r.warnings(l.set.Rules[i].Rule)
	}
	return l.set, nil
}

// parse reads a file, and reports whether it had anything in it, good or bad.
func (l *loader) parse(name string, data []byte, allowance *allowance) (found bool) {
	if allowance.items > allowance.mostItems { // already reported for an earlier file
		return true
	}
	limit := l.options.Limits.FileBytes
	if len(data) > limit {
		l.refuse(Problem{
			File: name, Message: fmt.Sprintf("the file is over the limit of %d bytes; split it, or raise limits.ruleFileBytes", limit),
		})
		return true
	}
	file := yamlfile.New(name, data, allowance.values)
	l.inputs = append(l.inputs, input{file: file})
	before := allowance.items
	for root := range file.Documents() {
		allowance.items += len(root.Items())
		if allowance.items > allowance.mostItems {
			root.Report("there are over %d rules and lists; %s", allowance.mostItems, allowance.advice)
			break
		}
		l.document(name, file, root, allowance)
	}
	return allowance.items > before || file.Failed()
}

func (l *loader) document(name string, file *yamlfile.File, root yamlfile.Value, allowance *allowance) {
	ruleOf := map[int]int{} // from the index of an item to that of its rule
	for i, v := range root.Items() {
		switch entries, ok := v.Entries(ruleSchema.Example); {
		case file.Full():
			return
		case !ok:
		case isListDocument(entries):
			l.list(name, v, entries)
		case len(entries) == 1 && entries[0].Name() == "rules":
			entries[0].ReportKey("a rule file is the list of rules itself; remove the key `rules:`")
		default:
			ruleOf[i] = len(l.set.Rules)
			l.rule(name, v, allowance)
		}
	}
	if file.Failed() || len(ruleOf) == 0 {
		return
	}
	texts := root.Sources()
	for item, rule := range ruleOf {
		l.set.Rules[rule].Text = texts[item]
	}
}

func (l *loader) rule(file string, v yamlfile.Value, allowance *allowance) {
	r := ruleReader{options: l.options, allowance: allowance, whole: v, values: map[string]yamlfile.Value{}}
	d := Definition{Rule: r.read(), File: file, Line: v.Line()}
	if d.Rule.ID != "" {
		id, _ := r.valueAt([]string{"id"})
		l.claim(claim{"rule", "id", d.Rule.ID}, file, v, id)
	}
	l.set.Rules = append(l.set.Rules, d)
	l.readers = append(l.readers, r)
}

func (l *loader) list(file string, v yamlfile.Value, entries []yamlfile.Value) {
	list := readListDocument("", v)
	if list == nil {
		return
	}
	if name, found := yamlfile.Find(entries, "list"); found {
		l.claim(claim{"list", "name", list.Name()}, file, v, name)
	}
	l.set.Lists = append(l.set.Lists, ListDefinition{List: list, File: file, Line: v.Line()})
}

// claim records an id or a name, and reports it if it is already taken.
func (l *loader) claim(c claim, file string, whole, at yamlfile.Value) {
	if at.Line() < whole.Line() { // merged in from elsewhere
		at = whole
	}
	if first, taken := l.firstUse[c]; taken {
		at.Report("duplicate %s %s %.64q, first used at %s; give each %[1]s its own %[2]s", c.owner, c.key, c.name, first)
		return
	}
	l.firstUse[c] = fmt.Sprintf("%s:%d", file, at.Line())
}
