package integration

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/rules"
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
	return append(paths, "README.md", "examples/deploy/README.md")
}

// projectFiles returns the paths, from the project's root, of the files whose names match an expression.
func projectFiles(t *testing.T, name string) (paths []string) {
	t.Helper()
	wanted := regexp.MustCompile(name)
	must(t, fs.WalkDir(os.DirFS(".."), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "dist", "cepd-data"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && wanted.MatchString(path):
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// A manual that only grows is no longer read. To add to it, find something that it can do without.
func TestDocsStayShort(t *testing.T) {
	const mostWords = 30_000
	words := 0
	for _, page := range manualPages(t) {
		words += len(strings.Fields(projectFile(t, page)))
	}
	if words > mostWords {
		t.Errorf("the manual has %d words, and may have %d", words, mostWords)
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^#):]*)(?:#([^)]*))?\)`)
	codeSpan := regexp.MustCompile("`[^`\n]*`")
	linked := map[string]bool{"README.md": true}
	for _, page := range manualPages(t) {
		prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(projectFile(t, page), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(found[1], filepath.Base(page)))
			linked[target] = linked[target] || target != page
			wantTarget(t, page, target, found[2])
		}
	}
	for _, page := range manualPages(t) {
		if !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}

func TestDocsNamedInCodeExist(t *testing.T) {
	reference := regexp.MustCompile(`(?:^|[^\w/]|\.\./)(docs/[\w-]+\.md)(?:#([\w-]+))?`)
	for _, path := range projectFiles(t, `\.(go|js|html|ya?ml|json|conf|service|py)$|^(scripts|bench|\.ci)/[\w-]+$`) {
		text := projectFile(t, path)
		if !strings.Contains(text, "docs/") {
			continue
		}
		for _, found := range reference.FindAllStringSubmatch(text, -1) {
			wantTarget(t, path, found[1], found[2])
		}
	}
}

func TestDocsNameEveryRoute(t *testing.T) {
	page := projectFile(t, "docs/http.md")
	for _, route := range quoted(t, projectFile(t, "api/openapi.yaml"), `(?m)^  (/\S+):$`) {
		// A route may also take its last part as a parameter.
		if !regexp.MustCompile("[` ]" + regexp.QuoteMeta(route) + `(/\{\w+\})?` + "`").MatchString(page) {
			t.Errorf("docs/http.md lacks %s", route)
		}
	}
}

// The keys that have no flag are known only to the code that reads the file.
func TestDocsNameEveryKeyOfTheConfiguration(t *testing.T) {
	pages := projectFile(t, "docs/configuration.md") + projectFile(t, "docs/limits.md") + projectFile(t, "docs/teams.md")
	var source strings.Builder
	for _, path := range projectFiles(t, `^internal/config/\w+\.go$`) {
		source.WriteString(projectFile(t, path))
	}
	for _, key := range quoted(t, source.String(), `"(\w+)": +(?:r\.|func\(\w* ?yamlfile)`) {
		if !regexp.MustCompile("[`.]" + key + "[`.:]").MatchString(pages) {
			t.Errorf("the manual lacks the key %s", key)
		}
	}
}

func TestDocsNameEveryKeyOfARuleFile(t *testing.T) {
	var schema struct {
		Definitions map[string]struct{ Properties map[string]any }
	}
	must(t, json.Unmarshal(rules.Schema(), &schema))
	if len(schema.Definitions["rule"].Properties) == 0 {
		t.Fatal("the schema has no keys of a rule")
	}
	var pages strings.Builder
	for _, page := range manualPages(t) {
		pages.WriteString(projectFile(t, page))
	}
	for name, definition := range schema.Definitions {
		for key := range definition.Properties {
			if !regexp.MustCompile("`" + key + "`|\\b" + key + ":").MatchString(pages.String()) {
				t.Errorf("the manual lacks the key %s of a %s", key, name)
			}
		}
	}
}

func wantTarget(t *testing.T, from, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join("..", target)); err != nil {
		t.Errorf("%s names %s, which does not exist", from, target)
	} else if anchor != "" && !slices.Contains(anchors(projectFile(t, target)), anchor) {
		t.Errorf("%s names %s#%s, but that has no such heading", from, target, anchor)
	}
}

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names by which links reach a page's headings.
func anchors(page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}
