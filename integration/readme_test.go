package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func projectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// quoted returns the first group of each match of the expression, and fails the test if nothing matches.
func quoted(t *testing.T, text, expression string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(expression).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s in:\n%s", expression, text)
	}
	return found
}

func codeBlock(t *testing.T, page, language string) string {
	t.Helper()
	return quoted(t, page, "(?s)```"+language+"\n(.*?)```")[0]
}

func decodeObject(t *testing.T, text string) map[string]any {
	t.Helper()
	var object map[string]any
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return object
}

func TestReadmeShowsTheExampleRule(t *testing.T) {
	rule, _, _ := strings.Cut(projectFile(t, "examples/rules/fraud/card-testing.yaml"), "tests:\n")
	if diff := cmp.Diff(rule, codeBlock(t, projectFile(t, "README.md"), "yaml")); diff != "" {
		t.Errorf("the rule (-file +README):\n%s", diff)
	}
}

func TestPatternManualExamples(t *testing.T) {
	manual := projectFile(t, "docs/patterns.md")
	for _, row := range quoted(t, manual, "(?m)^\\| (`\\{begin: .*) \\|$") {
		cells := strings.Split(row, " | ")
		dir := folderWith(t, map[string]string{"r.yaml": manualRule(t, cells[0])})
		var matches []string
		for _, r := range runToEnd(t, dir, manualEvents(cells[1]), "run", "--rules", "r.yaml").byKind(t)["match"] {
			matches = append(matches, manualNotation(t, r))
		}
		shown := regexp.MustCompile(`\[.*?\]`).FindAllString(cells[2], -1)
		slices.Sort(shown)
		slices.Sort(matches)
		if !slices.Equal(matches, shown) {
			t.Errorf("%s\ngives %v", row, matches)
		}
	}
}

// manualRule turns code spans, each an element or a key of the rule, into a rule file.
func manualRule(t *testing.T, cell string) string {
	t.Helper()
	var elements, keys []string
	for _, span := range quoted(t, cell, "`(.*?)`") {
		if strings.HasPrefix(span, "{") {
			elements = append(elements, span)
		} else {
			keys = append(keys, span)
		}
	}
	step := regexp.MustCompile(`\{\w+: ([a-z])\b`)
	list := step.ReplaceAllString(strings.Join(elements, ", "), `$0, where: name contains "$1"`)
	return "id: example\npattern: [" + list + "]\n" + strings.Join(keys, "\n")
}

// manualEvents turns names like ab3 into events. The manual's examples stay under ten seconds.
func manualEvents(cell string) string {
	var events strings.Builder
	for name := range strings.FieldsSeq(cell) {
		kind, second := name[:len(name)-1], name[len(name)-1:]
		fmt.Fprintf(&events, `{"ts":"2025-01-01T00:00:0%sZ","type":%q,"name":%q}`+"\n", second, kind, name)
	}
	return events.String()
}

func manualNotation(t *testing.T, match printedRecord) string {
	t.Helper()
	var names []string
	for _, events := range match.Events {
		for _, event := range events {
			names = append(names, fmt.Sprint(decodeObject(t, string(event))["name"]))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return int(a[len(a)-1]) - int(b[len(b)-1]) })
	return "[" + strings.Join(names, " ") + "]"
}
