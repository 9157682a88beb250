package rules

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cepd/cepd/examples"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// schemaCheck returns a function that gives the schema's first objection to a file's documents.
func schemaCheck(t *testing.T) func(text string) error {
	t.Helper()
	decode := func(data []byte) any {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", decode(Schema())); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("schema.json")
	return func(text string) error {
		file := yamlfile.New("r.yaml", []byte(text), yamlfile.NewBudget(1<<20, ""))
		for root := range file.Documents() {
			if err := compiled.Validate(decode(root.AppendJSON(nil))); err != nil {
				return err
			}
		}
		if file.Failed() {
			t.Fatal(file.Problems())
		}
		return nil
	}
}

func TestSchemaAcceptsTheExamples(t *testing.T) {
	check := schemaCheck(t)
	names, err := fs.Glob(examples.Rules(), "rules/*/*.yaml")
	if err != nil || len(names) == 0 {
		t.Fatalf("got %v, %v", names, err)
	}
	for _, name := range names {
		text, err := fs.ReadFile(examples.Rules(), name)
		if err == nil {
			err = check(string(text))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, text := range []string{everyKey, pair + hit + "expect: []", "[{list: l, values: {a: 1}}, {id: a, pattern: [{begin: s}]}]"} {
		if err := check(text); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}

func TestSchemaRefusesMistakes(t *testing.T) {
	check := schemaCheck(t)
	for _, text := range []string{
		"id: a", goodRule + "withn: 5m", goodRule + "within: 5", openStep + "next: t", "list: l",
		counting + "window: {sliding: 5m, count: 3}", tested + "{events: [{x: 1}], expect: []}]", "- id: a",
	} {
		if check(text) == nil {
			t.Errorf("it accepts:\n%s", text)
		}
	}
}

func TestSchemaDescribesTheKeysOfTheLoader(t *testing.T) {
	var parsed struct {
		Definitions map[string]struct {
			Properties map[string]struct{ Description string }
		}
	}
	if err := json.Unmarshal(Schema(), &parsed); err != nil {
		t.Fatal(err)
	}
	for name, loader := range map[string]yamlfile.Schema{
		"rule": ruleSchema, "element": elementSchema, "skip": skipSchema, "window": windowSchema,
		"feature": featureSchema, "aggregate": aggregateSchema, "suppress": suppressSchema, "list": listSchema, "test": testSchema, "record": recordSchema, "keyValues": valuesSchema,
	} {
		properties := parsed.Definitions[name].Properties
		if diff := cmp.Diff(slices.Sorted(slices.Values(loader.Keys)), slices.Sorted(maps.Keys(properties))); diff != "" {
			t.Errorf("%s (-loader +schema):\n%s", name, diff)
		}
		for key, property := range properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no description", name, key)
			}
		}
	}
}
