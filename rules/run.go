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
	"github.com/cepd/cepd/internal/core/rule"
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
	// Records are all that the rule made, or for a feature {key, values} for each key that is expected.
	// There are none if the test could not run to its end, or a note says that they are left out.
	Records []json.RawMessage `json:"records"`
}

// Test runs the tests of the set's rules, in order, under the limits and lists that it was read with.
// A rule runs with the rules that it reads, so a test's events are always those of the source.
// Each test has an engine of its own, so no source's settings apply. The only error is that of ctx.
func (s Set) Test(ctx context.Context) ([]TestResult, error) {
	var results []TestResult
	lists, keptBytes := s.lists(), 0
	all := s.withOutside(s.all)
	for _, d := range s.Rules {
		if len(d.tests) == 0 {
			continue
		}
		running := underTest(d.Rule, all)
		for _, t := range d.tests {
			config := engine.DefaultConfig()
			config.Rules, config.Lists, config.Workers = running, overlay(lists, t.lists), 1
			config.Limits.Pattern = s.options.Limits.withDefaults().Pattern
			config.Time.Field = t.timeField(s.options.Times[d.Rule.Source], running)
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

// underTest returns a rule, and after it those that it reads. None is paused, and only the first reports.
func underTest(tested engine.Rule, all []engine.Rule) []engine.Rule {
	running := rule.WithInputs(tested, all)
	for i := range running {
		running[i].Paused, running[i].NoReport = false, i > 0 && running[i].Feature == nil
	}
	return running
}

// run tests the first of config's rules. It also returns the size of the result's records.
func (t testCase) run(ctx context.Context, config engine.Config) (result TestResult, bytes int) {
	result = TestResult{Records: []json.RawMessage{}}
	id := config.Rules[0].ID
	e, records, err := t.process(ctx, config)
	if err == nil && t.values != nil {
		err = result.compareKeys(e, id, t.values)
	}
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
	result.Differences = append(result.Differences, compareRecords(t.expect, got)...)
	result.Passed = len(result.Differences) == 0
	result.Notes = notesOfAll(e.Status().Rules, id, result.Passed)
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
func (t testCase) process(ctx context.Context, config engine.Config) (*engine.Engine, []engine.Record, error) {
	const idle = time.Nanosecond
	config.Time = engine.Time{Mode: engine.IngestionTime, Field: config.Time.Field, Idle: idle, MaxFuture: engine.Forever}
	p, err := pipeline.New(config)
	if err != nil {
		return nil, nil, err
	}
	e, made := (*engine.Engine)(p), &testRecords{rule: config.Rules[0].ID, expected: len(t.expect)}
	p.SetFlush(made.add)
	guard := pipeline.NewGuard(mostMemory, pace.FromContext(ctx).Rest)
	guard.Add(p)
	defer context.AfterFunc(ctx, guard.Interrupt)()
	for i := range t.messages {
		records, err := e.Process(t.messages[i : i+1])
		if err := cmp.Or(stopped(guard), err, ctx.Err(), made.add(records)); err != nil {
			return nil, nil, err
		}
	}
	var last []engine.Record
	if t.end.IsZero() {
		last = e.End()
	} else {
		last = e.Silence(idle + t.end.Sub(t.messages[len(t.messages)-1].Stamp))
	}
	if err := cmp.Or(stopped(guard), made.add(last)); err != nil {
		return nil, nil, err
	}
	return e, made.records, nil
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
	rule            string
	expected, bytes int
	records         []engine.Record
}

// add fails once there are too many.
func (m *testRecords) add(records []engine.Record) error {
	for _, r := range records {
		if r.Name == m.rule || r.Kind != engine.Overflow { // a note tells of an input's overflow
			m.records, m.bytes = append(m.records, r), m.bytes+len(r.JSON)
		}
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

// notesOfAll returns the notes on the tested rule, and then those on its inputs.
// An input that has had no events, or lacks fields, is worth a note only if it has made nothing.
func notesOfAll(statuses []engine.RuleStatus, tested string, passed bool) []string {
	var own, inputs []string
	for _, status := range statuses {
		if status.ID == tested {
			own = notes(status, passed)
			continue
		}
		for _, note := range notes(status, passed || status.Matches > 0 && status.Dropped+status.Suppressed == 0) {
			inputs = append(inputs, "in "+status.ID+", "+note)
		}
	}
	return append(own, inputs...)
}

// notes explains what may have kept events from counting. Errors, mixed types and missing keys are listed even if the test passed,
// since a test that expects no record may have passed because of them.
func notes(status engine.RuleStatus, passed bool) (notes []string) {
	if status.Errors > 0 {
		notes = append(notes, fmt.Sprintf("expressions had %s, the last at %s: %s",
			quantity.Count(status.Errors, "error", "errors"), cmp.Or(status.LastErrorEvent, "a result"), status.LastError))
	}
	if status.NilKeys > 0 {
		notes = append(notes, fmt.Sprintf("the rule passed over %s for lack of a key", quantity.Count(status.NilKeys, "event", "events")))
	}
	for _, advice := range status.MixedTypesAdvice {
		notes = append(notes, "mixed types: "+advice)
	}
	if passed {
		return notes
	}
	if len(status.SilentInputs) > 0 {
		notes = append(notes, "a shadow rule feeds only shadow rules, so nothing came from "+strings.Join(status.SilentInputs, ", "))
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
