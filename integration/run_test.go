package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// outcome is what a command that has ended left behind.
type outcome struct {
	stdout, stderr string
	code           int
}

// runToEnd runs cepd in dir, with stdin as its input.
func runToEnd(t *testing.T, dir, stdin string, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(stdin), &stdout, &stderr
	if err := cmp.Or(listSources(), cmd.Run()); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("cepd %v: %v\n%s", args, err, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// printedRecord has the fields that these tests read from standard output.
type printedRecord struct {
	Kind, Start, Time string
	Events            map[string][]json.RawMessage
}

// byKind returns the records of a run that succeeded.
func (o outcome) byKind(t *testing.T) map[string][]printedRecord {
	t.Helper()
	if o.code != 0 {
		t.Fatalf("exit %d: %s", o.code, o.stderr)
	}
	records := map[string][]printedRecord{}
	for line := range strings.Lines(o.stdout) {
		var r printedRecord
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		records[r.Kind] = append(records[r.Kind], r)
	}
	return records
}

// folderWith returns a temporary folder that holds the files, given by name.
func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestRunExitCodes(t *testing.T) {
	const (
		a     = `{"ts":"2026-03-14T09:00:00Z","type":"a"}` + "\n"
		b     = `{"ts":"2026-03-14T09:00:10Z","type":"b"}` + "\n"
		early = `{"ts":"2026-03-14T08:00:00Z","type":"a"}` + "\n"
	)
	dir := folderWith(t, map[string]string{
		"ab.yaml":  "id: ab\npattern:\n  - {begin: a, where: type == 'a'}\n  - {followedBy: b, where: type == 'b'}\n",
		"bad.yaml": "id: bad\npattern:\n  - begin: a\nwithn: 1m\n",
		"ab.jsonl": a + b,
	})
	for name, c := range map[string]struct {
		args, stdin string
		code        int
		kinds       map[string]int
		says        string
	}{
		"a file":               {args: "--rules ab.yaml ab.jsonl", kinds: map[string]int{"match": 1}},
		"standard input":       {args: "--rules ab.yaml", stdin: a + b, kinds: map[string]int{"match": 1}},
		"no match":             {args: "--rules ab.yaml", stdin: b},
		"no events":            {args: "--rules ab.yaml"},
		"late and invalid":     {args: "--rules ab.yaml", stdin: a + "oops\n" + early + b, kinds: map[string]int{"match": 1, "late": 1, "invalid": 1}},
		"only invalid events":  {args: "--rules ab.yaml", stdin: "{}\n{\"type\":\"a\"}\n", code: 1, kinds: map[string]int{"invalid": 2}, says: "invalid"},
		"a missing event file": {args: "--rules ab.yaml ab.jsonl absent.jsonl", code: 1, says: "absent.jsonl"},
		"a missing rule file":  {args: "--rules absent.yaml ab.jsonl", code: 1, says: "absent.yaml"},
		"a bad rule":           {args: "--rules bad.yaml ab.jsonl", code: 1, says: "bad.yaml:4:1:"},
		"no rules":             {args: "ab.jsonl", code: 2, says: "--rules"},
		"an unknown flag":      {args: "--rules ab.yaml --fast", code: 2, says: "--fast"},
		"a bad duration":       {args: "--rules ab.yaml --out-of-orderness 5", code: 2, says: "--out-of-orderness"},
		"a bad end":            {args: "--rules ab.yaml --end never", code: 2, says: "--end"},
	} {
		t.Run(name, func(t *testing.T) {
			got := runToEnd(t, dir, c.stdin, strings.Fields("run "+c.args)...)
			if got.code != c.code || !strings.Contains(got.stderr, c.says) {
				t.Errorf("got exit %d, want %d and a message with %q:\n%s", got.code, c.code, c.says, got.stderr)
			}
			total := 0
			for kind, want := range c.kinds {
				total += want
				if n := strings.Count(got.stdout, `"kind":"`+kind+`"`); n != want {
					t.Errorf("got %d %s records, want %d", n, kind, want)
				}
			}
			if strings.Count(got.stdout, "\n") != total {
				t.Errorf("want %d lines on standard output, got:\n%s", total, got.stdout)
			}
		})
	}
}

// sensorFolder is read before TestMain clears the CEPD_ variables.
var sensorFolder = os.Getenv("CEPD_TEST_DATA")

// The readings are from the Numenta Anomaly Benchmark (numenta/NAB, data/realKnownCause).
// Their clock steps back once, by 55 minutes.
func TestRunOnRealSensorReadings(t *testing.T) {
	const name = "machine_temperature_system_failure.csv"
	folder := sensorFolder
	if folder == "" {
		folder = filepath.Join("..", "..", "shared", "data")
		if _, err := os.Stat(filepath.Join(folder, name)); err != nil {
			t.Skipf("set CEPD_TEST_DATA to a folder that holds %s, from numenta/NAB", name)
		}
	}
	rule := filepath.Join(folderWith(t, map[string]string{"cold.yaml": `
id: stays-cold
pattern:
  - {begin: normal, where: value >= 60}
  - {next: cold, where: value < 60, times: 6, consecutive: true}
within: 1h
skip: skipPastLastEvent
timeouts: false
`}), "cold.yaml")

	strict := runToEnd(t, folder, "", "run", "--rules", rule, name).byKind(t)
	if len(strict["match"]) != 14 || len(strict["late"]) != 11 || len(strict) != 2 {
		t.Fatalf("got %d matches and %d late in %d kinds, want 14 and 11 in 2", len(strict["match"]), len(strict["late"]), len(strict))
	}
	if first := strict["match"][0]; first.Start != "2013-12-05T17:25:00Z" || first.Time != "2013-12-05T17:55:00Z" {
		t.Errorf("the first match runs from %s to %s", first.Start, first.Time)
	}
	patient := runToEnd(t, folder, "", "run", "--rules", rule, "--out-of-orderness", "1h", name).byKind(t)
	if !reflect.DeepEqual(patient["match"], strict["match"]) || len(patient) != 1 {
		t.Errorf("with an hour's wait: got %d matches and %d late, want the same 14 and none", len(patient["match"]), len(patient["late"]))
	}
}
