package conformance_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/explain"
)

func TestExplanationsHaveExactlyTheRecordsOfARun(t *testing.T) {
	t.Parallel()
	for cases := range slices.Chunk(loadCases(t), storedCases/4+1) {
		t.Run("from "+cases[0].Name, func(t *testing.T) {
			t.Parallel()
			compareExplanations(t, cases)
		})
	}
}

func compareExplanations(t *testing.T, cases []testCase) {
	compared := 0
	for _, c := range cases {
		config := c.config(t)
		config.FixedRules = true
		want := map[string][]string{}
		for _, r := range run(t, config, c.messages()) {
			var record struct{ Key string }
			must(t, json.Unmarshal(r.JSON, &record))
			want[record.Key] = append(want[record.Key], string(r.JSON))
		}
		for key, events := range c.keys(t, config.Rules[0]) {
			got, told := explainedRecords(t, config, key, c.messages())
			if !slices.Equal(got, want[key]) || told != events {
				t.Fatalf("%s, key %q: told of %d events of %d\nrule %s\nwant %s\ngot  %s", c.Name, key, told, events, c.Rule, want[key], got)
			}
			compared += len(got)
			delete(want, key)
		}
		if len(want) > 0 {
			t.Fatalf("%s: no explanation had %v", c.Name, want)
		}
	}
	if compared < len(cases) {
		t.Errorf("compared only %d records", compared)
	}
}

// keys counts a case's events by key. The cases' keys are plain fields.
func (c testCase) keys(t *testing.T, rule engine.Rule) map[string]int {
	t.Helper()
	if len(rule.Key) == 0 {
		return map[string]int{"": len(c.Events)}
	}
	keys := map[string]int{}
	for _, event := range c.Events {
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal(event, &fields))
		keys[strings.Trim(string(fields[rule.Key[0]]), `"`)]++
	}
	return keys
}

// explainedRecords returns the records in an explanation's moments, and how many of those were events.
func explainedRecords(t *testing.T, config engine.Config, key string, messages []engine.Message) (lines []string, events int) {
	t.Helper()
	x, err := explain.New(config, config.Rules[0], []string{key}, explain.Options{})
	must(t, err)
	_, err = x.Engine.Process(messages)
	must(t, err)
	x.Engine.End()
	for _, moment := range x.Finish().Moments {
		if moment.Event != nil {
			events++
		}
		for _, record := range moment.Records {
			lines = append(lines, string(record))
		}
	}
	return lines, events
}
