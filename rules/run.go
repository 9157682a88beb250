package rules

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/pace"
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
	// Records are all that the rule made. There are none if the test could not run to its end, or a note says that they are left out.
	Records []json.RawMessage `json:"records"`
}

// Test runs the tests of the set's rules, in order, under the limits and lists that it was read with.
// Each test has an engine of its own, so no source's settings apply. The only error is that of ctx.
func (s Set) Test(ctx context.Context) ([]TestResult, error) {
	var results []TestResult
	lists, keptBytes := s.lists(), 0
	for _, d := range s.Rules {
		for _, t := range d.tests {
			config := engine.DefaultConfig()
			config.Rules, config.Lists, config.Workers = []engine.Rule{d.Rule}, overlay(lists, t.lists), 1
			config.Limits.Pattern = s.options.Limits.withDefaults().Pattern
			result, bytes := t.run(ctx, config)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if keptBytes+bytes > mostRecordBytes {
				result.Records = []json.RawMessage{}
				result.Notes = append(result.Notes, fmt.Sprintf("the records are left out, since those of all tests take over %d MiB", mostRecordBytes>>20))
			} else {
				keptBytes += bytes
			}
			result.Rule, result.Name, result.File, result.Line = d.Rule.ID, t.name, d.File, t.line
			results = append(results, result)
		}
	}
	return results, nil
}

// run also returns the size of the result's records.
func (t testCase) run(ctx context.Context, config engine.Config) (result TestResult, bytes int) {
	result = TestResult{Records: []json.RawMessage{}}
	records, status, err := t.process(ctx, config)
	if err != nil {
		result.Differences = strings.Split(err.Error(), "\n")
		return result, 0
	}
	got := make([]record, len(records))
	for i, r := range records {
		result.Records = append(result.Records, r.JSON)
		got[i] = decodeMade(r.JSON)
		bytes += len(r.JSON)
		pace.FromContext(ctx).Rest()
	}
	result.Differences = compareRecords(t.expect, got)
	result.Passed = len(result.Differences) == 0
	result.Notes = notes(status, result.Passed)
	return result, bytes
}

const (
	// mostSurplus is how many records beyond the expected ones stop a test. A few dozen events can make millions.
	mostSurplus = 1000
	// mostRecordBytes bounds the records of one test, and those that the results of all tests keep.
	mostRecordBytes = 32 << 20
	// mostMemory bounds what a test's engine holds.
	mostMemory = 128 << 20
)

// process runs the test's events through an engine. It uses ingestion time, so that an event needs no field for its time.
func (t testCase) process(ctx context.Context, config engine.Config) ([]engine.Record, engine.RuleStatus, error) {
	const idle = time.Nanosecond
	config.Time = engine.Time{Mode: engine.IngestionTime, Idle: idle, MaxFuture: engine.Forever}
	p, err := pipeline.New(config)
	if err != nil {
		return nil, engine.RuleStatus{}, err
	}
	e, made := (*engine.Engine)(p), &testRecords{expected: len(t.expect)}
	p.SetFlush(made.add)
	guard := pipeline.NewGuard(mostMemory, pace.FromContext(ctx).Rest)
	guard.Add(p)
	defer context.AfterFunc(ctx, guard.Interrupt)()
	for i := range t.messages {
		records, err := e.Process(t.messages[i : i+1])
		if err := cmp.Or(stopped(guard), err, ctx.Err(), made.add(records)); err != nil {
			return nil, engine.RuleStatus{}, err
		}
	}
	var last []engine.Record
	if t.end.IsZero() {
		last = e.End()
	} else {
		last = e.Silence(idle + t.end.Sub(t.messages[len(t.messages)-1].Stamp))
	}
	if err := cmp.Or(stopped(guard), made.add(last)); err != nil {
		return nil, engine.RuleStatus{}, err
	}
	return made.records, e.Status().Rules[0], nil
}

// stopped returns why a test's engine was stopped, or nil.
func stopped(guard *pipeline.Guard) error {
	if full, ok := errors.AsType[*pipeline.MemoryError](guard.Err()); ok {
		return fmt.Errorf("stopped: %w", full)
	}
	return guard.Err()
}

// testRecords collects the records of one test.
type testRecords struct {
	expected, bytes int
	records         []engine.Record
}

// add fails once there are too many.
func (m *testRecords) add(records []engine.Record) error {
	m.records = append(m.records, records...)
	for _, r := range records {
		m.bytes += len(r.JSON)
	}
	var after string
	switch {
	case len(m.records) > m.expected+mostSurplus:
		after = fmt.Sprint("more than ", m.expected+mostSurplus)
	case m.bytes > mostRecordBytes:
		after = fmt.Sprintf("%d, which take more than the %d MiB of memory that a test's records may", len(m.records), mostRecordBytes>>20)
	default:
		return nil
	}
	return fmt.Errorf("expected %s, and stopped after %s; the first is %s",
		quantity.Count(m.expected, "record", "records"), after, summary(decodeMade(m.records[0].JSON)))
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
	if status.Dropped > 0 {
		notes = append(notes, "limits dropped "+quantity.Count(status.Dropped, "attempt, window or record", "attempts, windows or records"))
	}
	if status.Suppressed > 0 {
		notes = append(notes, fmt.Sprintf("suppress held back %s", quantity.Count(status.Suppressed, "record", "records")))
	}
	return notes
}
