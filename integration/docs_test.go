package integration

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	configKey   = regexp.MustCompile(`(?m)^(nats|http|data|rules|workers|cluster|checkpoint|records|limits|sources|sinks):`)
	wholeRule   = regexp.MustCompile(`(?m)^[ -]*(id|list):`)
	listName    = regexp.MustCompile(`(?:list|lookup)\("([\w-]+)"`)
)

// manualPages returns the paths of the pages, from the project's root.
func manualPages(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatal("no pages in docs:", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, "../")
	}
	return append(paths, "README.md")
}

func TestDocsYAMLExamplesLoad(t *testing.T) {
	for _, page := range manualPages(t) {
		text := projectFile(t, page)
		for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
			if text[at[2]:at[3]] != "yaml" {
				continue
			}
			t.Run(fmt.Sprint(filepath.Base(page), ":", strings.Count(text[:at[0]], "\n")+1), func(t *testing.T) {
				if err := loadExample(t, text[at[4]:at[5]]); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// loadExample loads a configuration, a rule file, or lines of a rule.
func loadExample(t *testing.T, example string) error {
	switch {
	case configKey.MatchString(example):
		path := filepath.Join(folderWith(t, map[string]string{"cepd.yaml": example}), "cepd.yaml")
		_, err := config.Load(config.Inputs{
			Flags: map[string]string{"config": path}, Serve: true,
			LookupEnv: func(name string) (string, bool) {
				if !strings.Contains(example, "${"+name) {
					return "", false
				}
				return "https://example.com/" + name, true
			},
		})
		return err
	case wholeRule.MatchString(example):
		return loadExampleRules(example)
	case strings.HasPrefix(example, "where:"): // each line stands alone
		for line := range strings.Lines(example) {
			if err := loadExampleRules(asWholeRule(line)); err != nil {
				return err
			}
		}
		return nil
	}
	return loadExampleRules(asWholeRule(example))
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

func loadExampleRules(text string) error {
	var options rules.Options
	for _, use := range listName.FindAllStringSubmatch(text, -1) {
		table, err := engine.NewList(use[1], []byte("{}"))
		if err != nil {
			return err
		}
		options.Lists = append(options.Lists, table)
	}
	_, err := rules.Parse("example", []byte(text), options)
	return err
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^#):]*)(?:#([^)]*))?\)`)
	linked := map[string]bool{"README.md": true}
	for _, page := range manualPages(t) {
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(fencedBlock.ReplaceAllString(projectFile(t, page), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(found[1], filepath.Base(page))), found[2]
			linked[target] = linked[target] || target != page
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.Contains(anchors(projectFile(t, target)), anchor) {
				t.Errorf("%s links to %s#%s, but that has no such heading", page, target, anchor)
			}
		}
	}
	for _, page := range manualPages(t) {
		if !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}

// anchors returns the names by which links reach a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestDocsGettingStartedGivesTheOutputShown(t *testing.T) {
	t.Parallel()
	followPage(t, "docs/getting-started.md")
}

func TestDocsSQLGivesTheOutputShown(t *testing.T) {
	t.Parallel()
	followPage(t, "docs/sql.md")
}

// followPage does what a page shows. An sh block starts the service. In a console block, a line that starts with $ is a
// command, and those below it are its output, with … for any text.
func followPage(t *testing.T, page string) {
	if !hasCurl() {
		t.Skip("curl is not installed")
	}
	var s *service
	dir := t.TempDir()
	events := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(projectFile(t, page), -1) {
		if flags, found := strings.CutPrefix(block[2], "cepd serve "); found {
			s = startServe(t, dir, strings.Fields(flags)...)
		} else if block[1] != "console" {
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			if s != nil {
				exchange = strings.ReplaceAll(exchange, "localhost:8080", s.httpURL)
			}
			if stored := regexp.MustCompile(`{"stored":(\d+)}`).FindStringSubmatch(followCommand(t, dir, exchange)); stored != nil {
				n, _ := strconv.Atoi(stored[1])
				events += n
				s.awaitPosition(events)
			}
		}
	}
	if events == 0 {
		t.Error("the page sent no event")
	}
}

func followCommand(t *testing.T, dir, exchange string) (output string) {
	t.Helper()
	command, shown, _ := strings.Cut(exchange, "\n")
	if strings.HasSuffix(command, "<<'END'") {
		command, shown, _ = strings.Cut(exchange, "\nEND")
		command += "\nEND"
	}
	output = shell(t, dir, "exec 2>&1\n"+command, "no_proxy=*")
	want := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*") + "\n?$"
	if !regexp.MustCompile(want).MatchString(output) {
		t.Fatalf("%s\ngave %s\nand the page shows %s", command, output, shown)
	}
	return output
}
