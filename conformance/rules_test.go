package conformance_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// rulesCase is several rules, with some fields of each record that they make. A record's events are given by their n.
type rulesCase struct {
	Name    string
	Rules   json.RawMessage
	Events  []json.RawMessage
	Records []map[string]any
	// A query's case has these in place of Rules and Records.
	SQL  string
	Rows []map[string]any
}

func loadRulesCases(t *testing.T, path string, count int) (cases []rulesCase) {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	unpacked, err := gzip.NewReader(file)
	must(t, err)
	for decoder := json.NewDecoder(unpacked); decoder.More(); {
		var c rulesCase
		must(t, decoder.Decode(&c))
		cases = append(cases, c)
	}
	must(t, file.Close())
	if len(cases) != count {
		t.Fatalf("found %d cases, want %d", len(cases), count)
	}
	return cases
}

// rounded returns JSON with its numbers cut to nine digits, and its times in one spelling.
func rounded(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name := range v {
			v[name] = rounded(v[name])
		}
	case []any:
		for i := range v {
			v[i] = rounded(v[i])
		}
	case string:
		if at, err := time.Parse(time.RFC3339Nano, v); err == nil {
			return at
		}
	case float64:
		return json.Number(fmt.Sprintf("%.9g", v+0))
	}
	return value
}

// check compares records with the case's, in any order.
func (c rulesCase) check(t *testing.T, how string, records []engine.Record) {
	t.Helper()
	var got, want []string
	line := func(record map[string]any) string {
		data, err := json.Marshal(rounded(record))
		must(t, err)
		return string(data)
	}
	for _, record := range c.Records {
		want = append(want, line(record))
	}
	for _, record := range records {
		var fields map[string]any
		must(t, json.Unmarshal(record.JSON, &fields))
		fields["events"] = resultsOf(t, []engine.Record{record}, record.Kind)[0]
		for name := range fields {
			if len(c.Records) > 0 && c.Records[0][name] == nil {
				delete(fields, name)
			}
		}
		got = append(got, line(fields))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("%s, %s: %s\n%s", c.Name, how, c.Rules, cmp.Diff(want, got))
	}
}

func TestStoredAnswersForFeaturesStepKeysAndChains(t *testing.T) {
	t.Parallel()
	for i, c := range loadRulesCases(t, "rules/context.jsonl.gz", 900) {
		c.run(t, i, true)
	}
}

// run checks the case in one batch, and perhaps with a restore after each event. Its index varies how.
func (c rulesCase) run(t *testing.T, i int, restores bool) {
	t.Helper()
	set, err := rules.Parse(c.Name+".json", c.Rules, rules.Options{})
	must(t, err)
	config, messages := engine.DefaultConfig(), testCase{Events: c.Events}.messages()
	for _, definition := range set.Rules {
		config.Rules = append(config.Rules, definition.Rule)
	}
	config.Time.Field, config.Time.OutOfOrderness = "ts", disorderOf(t, messages)
	for _, config.Workers = range []int{1, 8} {
		config.FixedRules = config.Workers == 1
		c.check(t, fmt.Sprint(config.Workers, " workers"), run(t, config, messages))
	}
	if restores {
		config.Workers = 1 + 7*(i%2)
		c.check(t, "with a restore after each event", runWithRestores(t, config, messages, i))
	}
}
