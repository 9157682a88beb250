// Package conformance_test holds the engine to stored answers for the whole pattern language.
// The script beside it, check, runs the same cases through a built binary, and says where the answers come from.
package conformance_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

type testCase struct {
	Name              string
	Rule              json.RawMessage
	Events            []json.RawMessage
	Matches, Timeouts []result
}

// result maps each step to the n of its events.
type result map[string][]int

const storedCases = 5338

func loadCases(t *testing.T) (cases []testCase) {
	t.Helper()
	paths, err := filepath.Glob("*.jsonl.gz")
	must(t, err)
	for _, path := range paths {
		file, err := os.Open(path)
		must(t, err)
		unpacked, err := gzip.NewReader(file)
		must(t, err)
		for decoder := json.NewDecoder(unpacked); decoder.More(); {
			var c testCase
			must(t, decoder.Decode(&c))
			cases = append(cases, c)
		}
		must(t, file.Close())
	}
	if len(cases) != storedCases {
		t.Fatalf("found %d cases, want %d", len(cases), storedCases)
	}
	return cases
}

func (c testCase) config(t *testing.T) engine.Config {
	t.Helper()
	set, err := rules.Parse(c.Name+".json", c.Rule, rules.Options{})
	must(t, err)
	config := engine.DefaultConfig()
	config.Rules, config.Workers, config.Time.Field = []engine.Rule{set.Rules[0].Rule}, 1, "ts"
	return config
}

func (c testCase) messages() []engine.Message {
	messages := make([]engine.Message, len(c.Events))
	for i, event := range c.Events {
		messages[i] = engine.Message{Data: event, Position: uint64(i + 1)}
	}
	return messages
}

func run(t *testing.T, config engine.Config, messages []engine.Message) []engine.Record {
	t.Helper()
	e, err := engine.New(config)
	must(t, err)
	records, err := e.Process(messages)
	must(t, err)
	return append(records, e.End()...)
}

// resultsOf returns the records of one kind.
func resultsOf(t *testing.T, records []engine.Record, kind engine.Kind) (results []result) {
	t.Helper()
	for _, record := range records {
		if record.Kind != kind {
			continue
		}
		var decoded struct{ Events map[string][]struct{ N int } }
		must(t, json.Unmarshal(record.JSON, &decoded))
		r := result{}
		for step, events := range decoded.Events {
			for _, event := range events {
				r[step] = append(r[step], event.N)
			}
		}
		results = append(results, r)
	}
	return results
}

func canonical(t *testing.T, results []result) (lines []string) {
	t.Helper()
	for _, r := range results {
		line, err := json.Marshal(r)
		must(t, err)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func linesOf(records []engine.Record) (lines []string) {
	for _, record := range records {
		lines = append(lines, string(record.JSON))
	}
	return lines
}

// disorderOf returns the least bound under which no message is late.
func disorderOf(t *testing.T, messages []engine.Message) time.Duration {
	t.Helper()
	var newest, disorder int64
	for _, m := range messages {
		var event struct{ TS int64 }
		must(t, json.Unmarshal(m.Data, &event))
		newest, disorder = max(newest, event.TS), max(disorder, newest-event.TS)
	}
	return time.Duration(disorder) * time.Millisecond
}
