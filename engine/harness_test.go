package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// epoch is 2023-11-14T22:13:20Z, in milliseconds.
const epoch = 1_700_000_000_000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseRules(t testing.TB, text string) (parsed []engine.Rule) {
	t.Helper()
	set, err := rules.Parse("test.yaml", []byte(text), rules.Options{})
	must(t, err)
	for _, definition := range set.Rules {
		parsed = append(parsed, definition.Rule)
	}
	return parsed
}

// configOf returns settings under which events are matched as they come.
func configOf(t testing.TB, ruleText string) engine.Config {
	t.Helper()
	config := engine.DefaultConfig()
	config.Rules, config.Time.OutOfOrderness = parseRules(t, ruleText), 0
	return config
}

// feeder sends an engine messages with rising positions.
type feeder struct {
	*engine.Engine
	t        testing.TB
	position uint64
}

func newFeeder(t testing.TB, config engine.Config) *feeder {
	t.Helper()
	e, err := engine.New(config)
	must(t, err)
	return &feeder{Engine: e, t: t}
}

func (f *feeder) message(m engine.Message) []engine.Record {
	f.t.Helper()
	f.position++
	m.Position = f.position
	records, err := f.Process([]engine.Message{m})
	must(f.t, err)
	return records
}

// send takes an event's offset from epoch and its other fields.
func (f *feeder) send(at time.Duration, fields string) []engine.Record {
	f.t.Helper()
	return f.message(engine.Message{Data: eventAt(at, fields)})
}

func eventAt(at time.Duration, fields string) []byte {
	if fields != "" {
		fields = "," + fields
	}
	return fmt.Appendf(nil, `{"ts":%d%s}`, epoch+at.Milliseconds(), fields)
}

func clock(at time.Duration) time.Time { return time.UnixMilli(epoch).Add(at) }

// pick returns a line for each record, with the given fields as JSON. Times of epoch's day lose their date.
func pick(t testing.TB, records []engine.Record, fields ...string) string {
	t.Helper()
	var lines []string
	for _, record := range records {
		var all map[string]json.RawMessage
		if err := json.Unmarshal(record.JSON, &all); err != nil {
			t.Fatalf("%v in %s", err, record.JSON)
		}
		var values []string
		for _, field := range fields {
			if value, has := all[field]; has {
				values = append(values, strings.ReplaceAll(string(value), "2023-11-14T", ""))
			}
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return strings.Join(lines, "\n")
}

func expect[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}

// seeds returns how many seeds a property test takes. The race detector is slow, so its run has -short and fewer.
func seeds(all uint64) uint64 {
	if testing.Short() {
		return max(1, all/5)
	}
	return all
}
