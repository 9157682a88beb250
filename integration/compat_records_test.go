package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"
)

// releasedFiles returns a folder with the files of the release that match a pattern.
// They are kept among the golden files, so that the tree's own examples and benchmarks are free to change.
func releasedFiles(t *testing.T, archive string, patterns ...string) (dir string) {
	if recording() {
		dir = t.TempDir()
		shell(t, *releaseSource, `cp -R `+strings.Join(patterns, " ")+` "$TO"`, "TO="+dir)
		packGolden(t, archive, dir)
	}
	return unpackGolden(t, archive)
}

// addRun adds what a command prints, which must succeed, under the name of its arguments.
func (o *outputs) addRun(t *testing.T, dir string, args ...string) (stdout string) {
	t.Helper()
	name := strings.Join(args, " ")
	if args[0] == "explain" && !recording() { // the release lists every event
		args = append(slices.Clip(args), "--unfold")
	}
	got := runToEnd(t, dir, "", args...)
	if got.code != 0 {
		t.Fatalf("cepd %v: exit %d: %s", args, got.code, got.stderr)
	}
	o.add(name, got.stdout)
	return got.stdout
}

// addExplanations adds an explanation as text and as JSON.
func (o *outputs) addExplanations(t *testing.T, dir, rule string, key any, args ...string) {
	t.Helper()
	args = append([]string{"explain", "--rule", rule}, args...)
	parts, isList := key.([]any)
	if !isList && key != "" {
		parts = []any{key}
	}
	for _, part := range parts {
		args = append(args, "--key", fmt.Sprint(part))
	}
	o.addRun(t, dir, args...)
	o.addRun(t, dir, append(args, "--json")...)
}

// exampleRule is what these tests read of a rule file.
type exampleRule struct {
	ID    string
	Tests []struct {
		Events []map[string]any
		Expect []struct{ Key any }
	}
}

// lastRuleIn passes over the lists that come before a rule.
func lastRuleIn(t *testing.T, path string) (rule exampleRule) {
	text, err := os.ReadFile(path)
	must(t, err)
	documents := strings.Split(string(text), "\n---\n")
	must(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &rule))
	return rule
}

// asJSONLines gives the events of a rule's test a time in place of their offset.
func asJSONLines(t *testing.T, events []map[string]any) []byte {
	var lines []byte
	for _, event := range events {
		days, rest, found := strings.Cut(event["at"].(string), "d")
		if !found {
			days, rest = "0", days
		}
		hours, err := time.ParseDuration(days + "h")
		must(t, err)
		offset, err := time.ParseDuration("0s" + rest)
		must(t, err)
		event["ts"] = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC).Add(24*hours + offset)
		line, err := json.Marshal(event)
		must(t, err)
		lines = append(append(lines, line...), '\n')
	}
	return lines
}

func TestCompatExamples(t *testing.T) {
	t.Parallel()
	dir := releasedFiles(t, "examples.zip", "examples/rules", "examples/events.jsonl")
	paths, err := filepath.Glob(filepath.Join(dir, "rules", "*", "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatal("no example rules:", err)
	}
	var got outputs
	got.addRun(t, dir, "test", "--verbose", "rules")
	got.addRun(t, dir, "run", "--rules", "rules", "events.jsonl")
	for _, path := range paths {
		rule := lastRuleIn(t, path)
		for i, test := range rule.Tests {
			events := fmt.Sprint(rule.ID, "-", i+1, ".jsonl")
			must(t, os.WriteFile(filepath.Join(dir, events), asJSONLines(t, test.Events), 0o600))
			records := got.addRun(t, dir, "run", "--rules", "rules", events)
			if i == 0 && !strings.Contains(records, `"kind":"match","rule":"`+rule.ID+`"`) {
				t.Errorf("%s does not fire on the events of its first test", rule.ID)
			}
			got.addExplanations(t, dir, rule.ID, rule.Tests[0].Expect[0].Key, "--rules", "rules", events)
		}
	}
	got.wantAsReleased(t, "examples")
}

func TestCompatBenchmarks(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	dir := releasedFiles(t, "bench.zip", "bench/*.yaml", "bench/generate")
	size := "40000 1000" // few users, so that so few events still match
	if *thorough {
		size = "2000000"
	}
	shell(t, dir, "python3 generate "+size+" >events.jsonl; head -n 200000 events.jsonl >fewer.jsonl")
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatal("no workloads:", err)
	}
	var got outputs
	for _, path := range paths {
		rules, events := filepath.Base(path), "events.jsonl"
		if rules == "many.yaml" { // as in bench/compare
			events = "fewer.jsonl"
		}
		if got.addRun(t, dir, "run", "--rules", rules, "--time-field", "ts", "--out-of-orderness", "2s", events) == "" {
			t.Errorf("%s gives no record", rules)
		}
	}
	got.wantAsReleased(t, "bench")
}

func TestCompatEveryKindOfRecord(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"rules.yaml":   projectFile(t, "integration/testdata/compat/rules.yaml"),
		"cepd.yaml":    "rules: rules.yaml\nlimits: {attempts: 20}\nsources: [" + compatSource + "]",
		"events.jsonl": strings.Join(compatEvents(), "\n") + "\n{broken\n",
		// The budget for state is looked at only every 4,096 messages.
		"crowd.jsonl": crowdOfOrders(9000),
	})
	var got outputs
	records := got.addRun(t, dir, "run", "--config", "cepd.yaml", "events.jsonl")
	got.addRun(t, dir, "run", "--config", "cepd.yaml", "--workers", "3", "--end", "last-event", "events.jsonl")
	got.addRun(t, dir, "run", "--config", "cepd.yaml", "--out-of-orderness", "inf", "events.jsonl")
	evictions := got.addRun(t, dir, "run", "--config", "cepd.yaml", "--max-state-bytes", "1MiB", "--end", "last-event", "crowd.jsonl")
	for _, part := range []string{
		`"kind":"timeout"`, `"kind":"resolved"`, `"kind":"late"`, `"kind":"invalid"`, `"reason":"attempts"`, `"reason":"stateBytes"`,
		`"shadow":true`, `"firing":true`, `"suppressed":1`, `"update":1`, `[redacted]`,
	} {
		if !strings.Contains(records+evictions, part) {
			t.Errorf("no record has %s", part)
		}
	}

	var rules []struct{ ID string }
	must(t, yaml.Unmarshal([]byte(projectFile(t, "integration/testdata/compat/rules.yaml")), &rules))
	keys := map[string]any{}
	for line := range strings.Lines(records) {
		var record struct {
			Rule string
			Key  any
		}
		must(t, json.Unmarshal([]byte(line), &record))
		keys[record.Rule] = record.Key
	}
	keys["pair-by-secret"] = "4000-1" // records do not show it
	for _, rule := range rules[1:] {  // after the list
		key, fired := keys[rule.ID]
		if !fired {
			t.Fatalf("%s gives no record", rule.ID)
		}
		got.addExplanations(t, dir, rule.ID, key, "--config", "cepd.yaml", "events.jsonl")
	}
	got.wantAsReleased(t, "records")
}

// crowdOfOrders returns an order from each of many users, as JSON Lines.
func crowdOfOrders(users int) string {
	var lines strings.Builder
	for n := range users {
		fmt.Fprintln(&lines, userEvent(fmt.Sprint("crowd", n), "order", time.UnixMilli(1_700_000_000_000+int64(n))))
	}
	return lines.String()
}
