package rules

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// loader gathers the rules, lists and problems of several files.
type loader struct {
	options Options
	set     Set
	// readers has the reader of each rule of the set. Rules are validated last, since a rule may use a list of any file.
	readers []ruleReader
	// files includes the paths that were refused, so that all problems keep the order of the paths.
	files []*yamlfile.File
	// firstUse has the file:line of each rule's id and each list's name.
	firstUse map[claim]string
}

// claim is a rule's id or a list's name.
type claim struct{ owner, key, name string }

func newLoader(options Options) *loader {
	options.Limits = options.Limits.withDefaults()
	return &loader{options: options, set: Set{options: options}, firstUse: map[claim]string{}}
}

func (l *loader) result() (Set, error) {
	lists := l.set.lists()
	for i, r := range l.readers {
		if tests, given := r.values["tests"]; given {
			l.set.Rules[i].tests = readTests(tests, l.set.Rules[i].Rule, lists)
		}
	}
	assumed := l.assumeSources()
	l.inheritSources()
	l.set.all = l.set.withOutside(l.options.Rules)
	l.validate(lists)
	if problems := l.problems(); problems != nil { // a rule that could not be read would seem to be missing
		return Set{}, problems
	}
	warnings := l.reviewTogether()
	if problems := l.problems(); problems != nil {
		return Set{}, problems
	}
	for i, r := range l.readers {
		d := &l.set.Rules[i]
		d.Warnings = r.place(slices.Concat(d.inExpressions, review(d.Rule, l.set.Rules), warnings[d.Rule.ID], assumed[d.Rule.ID]))
	}
	return l.set, nil
}

func (l *loader) problems() (problems Problems) {
	for _, file := range l.files {
		problems = append(problems, file.Problems()...)
	}
	return problems
}

// source is a file that is ready to be read. One that has been refused has no allowance.
type source struct {
	name      string
	file      *yamlfile.File
	allowance *allowance
}

func (l *loader) open(name string, data []byte, allowance *allowance) source {
	if limit := l.options.Limits.FileBytes; len(data) > limit {
		message := fmt.Sprintf("the file is over the limit of %d bytes; split it, or raise limits.ruleFileBytes", limit)
		return source{name: name, file: yamlfile.Refused(name, message)}
	}
	return source{name, yamlfile.New(name, data, allowance.values), allowance}
}

func decodeAhead(sources []source) (stop func()) {
	files := make([]*yamlfile.File, len(sources))
	for i, s := range sources {
		files[i] = s.file
	}
	return yamlfile.DecodeAhead(files)
}

// parse reads a file, and reports whether it had anything in it, good or bad.
func (l *loader) parse(s source) (found bool) {
	name, file, allowance := s.name, s.file, s.allowance
	if allowance != nil && allowance.items > allowance.mostItems { // already reported for an earlier file
		return true
	}
	l.files = append(l.files, file)
	if allowance == nil {
		return true
	}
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
	d := Definition{File: file, Line: v.Line()}
	d.Rule, r.kind = r.read()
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

const (
	// bytesForItem sets the limit on rules and lists: one for so many bytes of the limit on a file's size.
	// Loading the smallest rule takes 200 times the size of its text.
	bytesForItem = 128
	// compiledForByte is how much memory a file's rules may compile to, for each byte of its size limit.
	compiledForByte = 48

	splitTheFile = "split the file, or raise limits.ruleFileBytes"
)

// allowance holds the limits other than size, and how much of them is used. It covers one file, or all files of one upload.
type allowance struct {
	values           *yamlfile.Budget
	items, mostItems int
	compiled         atomic.Int64
	mostCompiled     int64
	// advice ends the message about a limit that is exceeded.
	advice string
}

func newAllowance(limits Limits, advice string) *allowance {
	return &allowance{
		values: yamlfile.NewBudget(limits.FileBytes, advice), mostItems: max(limits.FileBytes, 1<<20) / bytesForItem,
		mostCompiled: int64(max(limits.FileBytes, DefaultLimits().FileBytes)) * compiledForByte, advice: advice,
	}
}

func (a *allowance) compilesTooLarge() bool { return a.compiled.Load() > a.mostCompiled }
