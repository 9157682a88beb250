package rules

import (
	"fmt"
	"strings"
	"testing"
)

func testOf(rule, events, expect string) string {
	return rule + "\ntests:\n- events: [" + events + "]\n  expect: " + expect + "\n"
}

func TestATestStopsAtItsMemoryLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow, and has nothing for the race detector")
	}
	const rule = "id: r\nwithin: 1h\npattern: [{begin: a}, {followedBy: b, where: n >= a.n, oneOrMore: true}, {next: c, where: n < 0}]"
	result := runOne(t, testOf(rule, strings.Repeat("{at: 0s, n: 1},", 5000), "[]"))
	if result.Passed || !strings.Contains(result.Differences[0], "stopped: rule r needs more than the 128 MiB of memory") {
		t.Errorf("got %+v", result.Differences)
	}
}

// bulky has 20 keys, each with one padded event that 45 matches repeat.
func bulky(padding int) (rule, events string) {
	rule = "id: r\nkey: k\nwithin: 1h\ntimeouts: false\npattern: [{begin: a, where: n == 1, oneOrMore: true}, {followedByAny: b, where: n == 2}]"
	for key := range 20 {
		events += fmt.Sprintf("{at: 0s, k: %d, n: 1, p: %s},", key, strings.Repeat("x", padding))
		events += strings.Repeat(fmt.Sprintf("{at: 1s, k: %d, n: 2},", key), 45)
	}
	return rule, events
}

func TestATestsRecordsAreBounded(t *testing.T) {
	rule, events := bulky(40_000)
	result := runOne(t, testOf(rule, events, "[]"))
	if len(result.Records) > 0 || !strings.Contains(result.Differences[0], "more than the 32 MiB") {
		t.Errorf("got %d records and %q", len(result.Records), result.Differences)
	}
}

func TestTheRecordsOfAllTestsAreBounded(t *testing.T) {
	rule, events := bulky(20_000)
	expect := "[{events: {b: [{n: 2}], a: [{n: 1}]}}" + strings.Repeat(", {kind: match}", 899) + "]"
	text := testOf(rule, events, expect)
	_, again, _ := strings.Cut(text, "tests:\n")
	set, err := Parse("r.yaml", []byte(text+again), Options{})
	if err != nil {
		t.Fatal(err)
	}
	results, err := set.Test(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	first, second := results[0], results[1]
	if !first.Passed || !second.Passed || len(first.Records) != 900 || len(second.Records) != 0 || len(second.Notes) != 1 {
		t.Errorf("got %q with %d records, and %q with %d and %q", first.Differences, len(first.Records), second.Differences, len(second.Records), second.Notes)
	}
}
