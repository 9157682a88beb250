package yamlfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// flatten reads all of a value, as a user of the package would.
func flatten(v Value) string {
	var parts []string
	switch {
	case v.IsMap():
		entries, _ := v.Entries("")
		for _, e := range entries {
			parts = append(parts, fmt.Sprintf("%q:%s", e.Name(), flatten(e)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case v.IsList():
		for _, item := range v.Items() {
			parts = append(parts, flatten(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case v.IsBlank():
		return "blank"
	}
	text, _ := v.Text()
	return fmt.Sprintf("%q", text)
}

func FuzzSourcesReadBack(f *testing.F) {
	for _, seed := range []string{
		"# head\n- a: 1 # one\n  b: [x, {y: 'z'}]\n# next\n-\n   c: |\n    text\n    # no comment\n\n- d: >+\n    kept\n\n",
		"- &m {a: &s \"x\\n\", b: &l [1, ~]}\n- <<: *m # merged\n  c: *l\n  *s : two\n    lines\n- *m\n",
		"[{a: 'it''s', # why\n  b: -x}, {? c: !!str null, d: [[], {}]}]",
		"  - a: \"x\n  - y\"\n  - b: 'x\n# y'\n",
		"[\n\t{\"a\": \"\\/\\ud83d\\ude00\",\n\t \"b\": null}\n]",
		"--- {a: 1}\n...\n---\na:\n- b\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file := New("f", []byte(text), NewBudget(1<<16, ""))
		for root := range file.Documents() {
			flatten(root)
			if file.Failed() {
				return
			}
			items := root.Items()
			if slices.ContainsFunc(items, func(v Value) bool { return !v.IsMap() || flatten(v) == "{}" }) {
				continue
			}
			for i, source := range root.Sources() {
				again := New("source", []byte(source), NewBudget(1<<20, ""))
				var got []string
				for v := range again.Documents() {
					got = append(got, flatten(v))
				}
				if want := flatten(items[i]); again.Failed() || !slices.Equal(got, []string{want}) {
					t.Errorf("%q\nhas the source %q\nwhich reads as %s, %v\nnot %s", text, source, got, again.Problems(), want)
				}
			}
		}
	})
}
