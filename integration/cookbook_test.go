package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A recipe's own tests give the fields that a parser would. This shows that the parser does give them.
func TestRecipesForLogsFindTheOneAlertInTheirSamples(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob("../examples/cookbook/*/*.log")
	if err != nil || len(samples) == 0 {
		t.Fatal("no samples:", err)
	}
	clean := regexp.MustCompile(`^\{.*"kind":"match".*\}\n\d+ events, 1 match, 0 timeouts, 0 late, 0 invalid.*\n$`)
	for _, sample := range samples {
		recipe, err := os.ReadFile(strings.TrimSuffix(sample, ".log") + ".yaml")
		must(t, err)
		command := regexp.MustCompile(`^#.*: (cepd run .*)`).FindSubmatch(recipe)
		if command == nil {
			t.Errorf("the recipe for %s has no command in its first line", sample)
		} else if output := shell(t, filepath.Dir(sample), string(command[1])+" 2>&1"); !clean.MatchString(output) {
			t.Errorf("%s\ngave %s", command[1], output)
		}
	}
}
