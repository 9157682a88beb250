package integration

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^( *)```([\\w ]*)\n(.*?)^ *```$")
	configKey   = regexp.MustCompile(`(?m)^(nats|http|data|rules|workers|cluster|checkpoint|records|limits|sources|sinks):`)
	wholeRule   = regexp.MustCompile(`(?m)^[ -]*(id|list):`)
	listName    = regexp.MustCompile(`(?:list|lookup)\("([\w-]+)"`)
)

// block is a fenced block of a page.
type block struct {
	place, language, text string
}

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text := projectFile(t, page)
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
		blocks = append(blocks, block{
			place:    fmt.Sprint(page, ":", strings.Count(text[:at[0]], "\n")+1),
			language: text[at[4]:at[5]],
			text:     strings.ReplaceAll("\n"+text[at[6]:at[7]], "\n"+text[at[2]:at[3]], "\n")[1:],
		})
	}
	return blocks
}

// A yaml block must load, and pass the tests that it has. An sql block must load as a query. A go block must be quoted
// from a test. Another product's language is marked with a second word, as in "yaml sigma".
func TestDocsExamplesLoad(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		var earlier []engine.Rule
		for _, b := range blocksOf(t, page) {
			if name := fileName.FindStringSubmatch(b.text); name != nil && showsVerdictOn(projectFile(t, page), name[1]) {
				continue
			}
			var err error
			switch b.language {
			case "yaml":
				err = loadExample(t, b.text, &earlier)
			case "sql":
				err = loadExampleRules(t, fmt.Sprintf("id: query\nsql: %q", b.text), &earlier)
			case "go":
				err = findInTests(t, b.text)
			}
			if err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
}

// showsVerdictOn reports whether a page shows what check or test says of a file, which may then have a mistake on purpose.
func showsVerdictOn(page, file string) bool {
	return regexp.MustCompile(`(?m)^\$ cepd (check|test) .*` + regexp.QuoteMeta(file)).MatchString(page)
}

// loadExample loads a configuration, a rule file, or lines of a rule.
func loadExample(t *testing.T, example string, earlier *[]engine.Rule) error {
	switch {
	case configKey.MatchString(example):
		_, err := config.Load(config.Inputs{
			Flags: map[string]string{"config": filepath.Join(folderWith(t, map[string]string{"cepd.yaml": example}), "cepd.yaml")},
			Serve: true,
			LookupEnv: func(name string) (string, bool) {
				if !strings.Contains(example, "${"+name) {
					return "", false
				}
				return "https://example.com/" + name, true
			},
		})
		return err
	case wholeRule.MatchString(example):
		return loadExampleRules(t, example, earlier)
	case strings.HasPrefix(example, "where:"): // each line stands alone
		for line := range strings.Lines(example) {
			if err := loadExampleRules(t, asWholeRule(line), earlier); err != nil {
				return err
			}
		}
		return nil
	}
	return loadExampleRules(t, asWholeRule(example), earlier)
}

// asWholeRule completes a fragment, which is some keys of a rule or the condition of its last step.
func asWholeRule(fragment string) string {
	const steps = "pattern:\n- {begin: fails, oneOrMore: true}\n- followedBy: last\n"
	switch {
	case strings.HasPrefix(fragment, "where:"):
		return "id: frame\n" + steps + "  " + fragment
	case regexp.MustCompile(`(?m)^(pattern|window):`).MatchString(fragment):
		return "id: frame\n" + fragment
	}
	return "id: frame\n" + steps + fragment
}

// loadExampleRules loads rules that may read the page's earlier ones, adds them to those, and runs their tests.
func loadExampleRules(t *testing.T, text string, earlier *[]engine.Rule) error {
	options := rules.Options{Rules: *earlier}
	for _, use := range listName.FindAllStringSubmatch(text, -1) {
		table, err := engine.NewList(use[1], []byte("{}"))
		if err != nil {
			return err
		}
		options.Lists = append(options.Lists, table)
	}
	set, err := rules.Parse("example", []byte(text), options)
	if err != nil {
		return err
	}
	for _, definition := range set.Rules {
		*earlier = slices.DeleteFunc(slices.Clone(*earlier), func(r engine.Rule) bool { return r.ID == definition.Rule.ID })
		*earlier = append(*earlier, definition.Rule)
	}
	results, err := set.Test(t.Context())
	for _, result := range results {
		if len(result.Differences) > 0 {
			t.Errorf("in\n%s\na test fails: %v", text, result.Differences)
		}
	}
	return err
}

// findInTests looks for Go code in the project's tests. Spaces may differ, and "// …" stands for any code.
func findInTests(t *testing.T, code string) error {
	withoutSpace := func(text string) string { return strings.Join(strings.Fields(text), "") }
	pieces := strings.Split(withoutSpace(code), "//…")
	for _, path := range projectFiles(t, `_test\.go$`) {
		rest, found := withoutSpace(projectFile(t, path)), true
		for i := 0; found && i < len(pieces); i++ {
			_, rest, found = strings.Cut(rest, pieces[i])
		}
		if found {
			return nil
		}
	}
	return fmt.Errorf("no test has this code:\n%s", code)
}
