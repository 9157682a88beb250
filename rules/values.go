package rules

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// This file has the tests of features, which expect the values of some keys in place of records.

var valuesSchema = yamlfile.Schema{
	Example: "`- {key: c1, values: {n: 3}}`",
	Keys:    []string{"key", "values"},
	Refused: map[string]string{
		"kind": "a feature makes no records; expect its values for a key, as in `- {key: c1, values: {n: 3}}`",
		"data": "a feature makes no records; write values in place of data",
	},
}

// keyValues is what a test expects a feature to hold for a key.
type keyValues struct {
	key    []string
	values record
}

func readExpectedValues(v yamlfile.Value, feature engine.Rule) (expected []keyValues) {
	if v.IsBlank() || len(v.Items()) == 0 {
		v.Report("a feature makes no records, so this would test nothing; expect its values for a key, as in `expect: [{key: c1, values: {n: 3}}]`")
		return nil
	}
	for _, item := range v.Items() {
		fields, ok := item.Fields(valuesSchema)
		var want keyValues
		if key, given := yamlfile.Find(fields, "key"); given {
			for _, part := range key.Items() {
				want.key = append(want.key, textOrBlank(part))
			}
		}
		if parts := rule.KeyParts(feature); ok && len(want.key) != parts {
			item.Report("the feature's key is [%s]; write key with a value for each of those", strings.Join(feature.Key, ", "))
		}
		if values, given := yamlfile.Find(fields, "values"); given {
			want.values = readAggregateValues(values, feature)
		} else if ok && !item.Faulty() {
			item.Report("there is nothing to compare; add `values: {NAME: VALUE}`")
		}
		expected = append(expected, want)
	}
	return expected
}

// readAggregateValues checks the names, since a misspelt one would pass for null.
func readAggregateValues(v yamlfile.Value, feature engine.Rule) record {
	var names []string
	for _, a := range feature.Aggregates {
		names = append(names, a.Name)
	}
	entries, _ := v.Fields(yamlfile.Schema{Example: "`values: {n: 3}`", Keys: names})
	return decodeRecord(yamlfile.AppendObject(nil, entries))
}

// compareKeys looks up each expected key, and adds what it finds and how that differs.
func (r *TestResult) compareKeys(e *engine.Engine, id string, expected []keyValues) error {
	for _, want := range expected {
		state, err := e.Inspect(id, want.key)
		if err != nil {
			return err
		}
		var key any = want.key
		if len(want.key) == 1 {
			key = want.key[0]
		}
		text, err := json.Marshal(record{"key": key, "values": state.Values})
		if err != nil {
			return err
		}
		r.Records = append(r.Records, text)
		for _, difference := range compareValues("values", want.values, decodeRecord(text)["values"]) {
			r.Differences = append(r.Differences, fmt.Sprintf("key %s: %s", show(key), difference))
		}
	}
	return nil
}
