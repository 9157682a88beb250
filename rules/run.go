package rules

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/text/quantity"
)

// TestResult is the outcome of one of a rule's tests. Its texts may hold control characters of the file's.
type TestResult struct {
	Rule   string `json:"rule"`
	Name   string `json:"name"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Passed bool   `json:"passed"`
	// Differences say, one a line, how the records differ from those expected, or why the test could not run.
	Differences []string `json:"differences,omitempty"`
	// Notes say what may have kept events from counting, such as a condition that failed.
	Notes []string `json:"notes,omitempty"`
	// Records are all that the rule made, or none if the test could not run to its end.
	Records []json.RawMessage `json:"records"`
}

// Test runs the tests of the set's rules, in order, under the limits and lists that it was read with.
// Each test has an engine of its own, so no source's settings apply. The only error is that of ctx.
func (s Set) Test(ctx context.Context) ([]TestResult, error) {
	var results []TestResult
	lists := s.lists()
	for _, d := range s.Rules {
		for _, t := range d.tests {
			config := engine.DefaultConfig()
			config.Rules, config.Lists, config.Workers = []engine.Rule{d.Rule}, overlay(lists, t.lists), 1
			config.Limits.Pattern = s.options.Limits.withDefaults().Pattern
			result := t.run(ctx, config)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			result.Rule, result.Name, result.File, result.Line = d.Rule.ID, t.name, d.File, t.line
			results = append(results, result)
		}
	}
	return results, nil
}

func (t testCase) run(ctx context.Context, config engine.Config) TestResult {
	result := TestResult{Records: []json.RawMessage{}}
	records, status, err := t.process(ctx, config)
	if err != nil {
		result.Differences = strings.Split(err.Error(), "\n")
		return result
	}
	got := make([]record, len(records))
	for i, r := range records {
		result.Records = append(result.Records, r.JSON)
		got[i] = withOffsets(decodeRecord(r.JSON))
	}
	result.Differences = compareRecords(t.expect, got)
	result.Passed = len(result.Differences) == 0
	result.Notes = notes(status, result.Passed)
	return result
}

// mostSurplus is how many records beyond the expected ones stop a test. A few dozen events can make millions.
const mostSurplus = 1000

// process runs the test's events through an engine. It uses ingestion time, so that an event needs no field for its time.
func (t testCase) process(ctx context.Context, config engine.Config) ([]engine.Record, engine.RuleStatus, error) {
	const idle = time.Nanosecond
	config.Time = engine.Time{Mode: engine.IngestionTime, Idle: idle, MaxFuture: engine.Forever}
	e, err := engine.New(config)
	if err != nil {
		return nil, engine.RuleStatus{}, err
	}
	var records []engine.Record
	tooMany := func() bool { return len(records) > len(t.expect)+mostSurplus }
	for i := 0; i < len(t.messages) && !tooMany(); i++ {
		made, err := e.Process(t.messages[i : i+1])
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, engine.RuleStatus{}, err
		}
		records = append(records, made...)
	}
	switch {
	case tooMany():
	case t.end.IsZero():
		records = append(records, e.End()...)
	default:
		records = append(records, e.Silence(idle+t.end.Sub(t.messages[len(t.messages)-1].Stamp))...)
	}
	if tooMany() {
		return nil, engine.RuleStatus{}, fmt.Errorf("expected %s, and stopped after more than %d; the first is %s",
			quantity.Count(len(t.expect), "record", "records"), len(t.expect)+mostSurplus, summary(withOffsets(decodeRecord(records[0].JSON))))
	}
	return records, e.Status().Rules[0], nil
}

// notes explains what may have kept events from counting. Errors and missing keys are listed even if the test passed,
// since a test that expects no record may have passed because of them.
func notes(status engine.RuleStatus, passed bool) (notes []string) {
	if status.Errors > 0 {
		notes = append(notes, fmt.Sprintf("expressions had %s, the last at %s: %s",
			quantity.Count(status.Errors, "error", "errors"), cmp.Or(status.LastErrorEvent, "a result"), status.LastError))
	}
	if status.NilKeys > 0 {
		notes = append(notes, fmt.Sprintf("the rule passed over %s for lack of a key", quantity.Count(status.NilKeys, "event", "events")))
	}
	if passed {
		return notes
	}
	if status.Events == 0 {
		notes = append(notes, "no event passed the filter")
	}
	if len(status.UnseenFields) > 0 {
		notes = append(notes, "the rule reads fields that no event has: "+strings.Join(status.UnseenFields, ", "))
	}
	if status.Suppressed > 0 {
		notes = append(notes, fmt.Sprintf("suppress held back %s", quantity.Count(status.Suppressed, "record", "records")))
	}
	return notes
}
