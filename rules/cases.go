package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/internal/text/suggest"
)

// testCase is one of a rule's tests.
type testCase struct {
	name string
	line int
	// messages are in order of time, which is their Stamp.
	messages []engine.Message
	// end is when time stops. Zero lets every deadline pass.
	end   time.Time
	lists []*engine.List
	// expect has the records that a rule should make. A feature has values instead.
	expect []record
	values []keyValues
}

// testStart is a midnight in UTC at which epoch-aligned windows of a week begin too.
var testStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

var (
	testSchema = yamlfile.Schema{
		Example: "`- name: TEXT` with `events:` and `expect:` below it",
		Keys:    []string{"name", "events", "end", "lists", "expect"},
	}
	recordSchema = yamlfile.Schema{
		Example: "`- {kind: match, key: c1}`",
		Keys: []string{
			"kind", "key", "start", "time", "window", "update", "data", "firing", "suppressed", "waitingFor", "events", "labels",
			"id", "rule", "version", "shadow", "match", "dropped", "limit", "reason", "message", "since",
		},
	}
	recordKinds = []engine.Kind{engine.Match, engine.Timeout, engine.Resolved, engine.Reminder, engine.Overflow}
)

// readTests checks the tests' lists against the real ones, since a misspelt name would leave the real list in force.
func readTests(v yamlfile.Value, rule engine.Rule, lists []*engine.List) (tests []testCase) {
	if v.IsBlank() {
		return nil
	}
	for i, item := range v.Items() {
		t := readTest(item, rule, lists)
		t.name = cmp.Or(t.name, fmt.Sprintf("test %d", i+1))
		tests = append(tests, t)
	}
	return tests
}

func readTest(v yamlfile.Value, rule engine.Rule, known []*engine.List) testCase {
	t := testCase{line: v.Line()}
	fields, ok := v.Fields(testSchema)
	if name, given := yamlfile.Find(fields, "name"); given {
		t.name, _ = name.Text()
	}
	if events, given := yamlfile.Find(fields, "events"); given {
		t.messages = readEvents(events)
	} else if ok {
		v.Report("the test has no events; add `events:` and below it `- {at: 0s, FIELD: VALUE}`")
	}
	if end, given := yamlfile.Find(fields, "end"); given {
		t.end = readEnd(end, t.messages)
	}
	if lists, given := yamlfile.Find(fields, "lists"); given {
		t.lists = readTestLists(lists, known)
	}
	switch expect, given := yamlfile.Find(fields, "expect"); {
	case given && rule.Feature != nil:
		t.values = readExpectedValues(expect, rule)
	case given:
		t.expect = readExpect(expect)
	case ok && rule.Feature != nil:
		v.Report("the test expects nothing; add `expect: [{key: KEY, values: {NAME: VALUE}}]`")
	case ok:
		v.Report("the test expects nothing; add `expect: [{kind: match}]`, or `expect: []` for no record")
	}
	if n := len(t.messages); rule.Feature != nil && t.end.IsZero() && n > 0 { // after all deadlines it would hold nothing
		t.end = t.messages[n-1].Stamp
	}
	return t
}

func readEvents(v yamlfile.Value) (messages []engine.Message) {
	if v.IsBlank() || len(v.Items()) == 0 {
		v.Report("the test has no events; list some, as in `- {at: 0s, FIELD: VALUE}`")
		return nil
	}
	for i, item := range v.Items() {
		m := readEvent(item)
		m.Position = uint64(i + 1)
		messages = append(messages, m)
	}
	slices.SortStableFunc(messages, func(a, b engine.Message) int { return a.Stamp.Compare(b.Stamp) })
	return messages
}

func readEvent(v yamlfile.Value) (m engine.Message) {
	entries, ok := v.Entries("`- {at: 0s, type: payment}`; for a line of a log, give the fields that it becomes")
	var fields []yamlfile.Value
	for _, e := range entries {
		switch e.Name() {
		case "at":
			m.Stamp = testTime(e)
		case "_subject":
			m.Subject, _ = e.Text()
		case "_headers":
			m.Headers = readHeaders(e)
		case "_time":
			e.ReportKey("_time comes from at; remove it")
		default:
			fields = append(fields, e)
		}
	}
	if ok && m.Stamp.IsZero() {
		v.Report("the event has no time; add its offset from the test's start, as in `at: 30s`")
	}
	m.Data = yamlfile.AppendObject(nil, fields)
	return m
}

func readHeaders(v yamlfile.Value) map[string][]string {
	entries, _ := v.Entries("`_headers: {ce-type: payment}`")
	headers := make(map[string][]string, len(entries))
	for _, e := range entries {
		for _, item := range e.Items() {
			headers[e.Name()] = append(headers[e.Name()], textOrBlank(item))
		}
	}
	return headers
}

// testTime reads an offset from the test's start.
func testTime(v yamlfile.Value) time.Time {
	text, ok := v.Text()
	d, err := quantity.Duration(text)
	if ok && err != nil && text != "0" {
		v.Report("%s is an offset from the test's start: %v", v.Name(), err)
	}
	return testStart.Add(d)
}

func readEnd(v yamlfile.Value, messages []engine.Message) time.Time {
	end := testTime(v)
	if n := len(messages); n > 0 && !v.Faulty() && end.Before(messages[n-1].Stamp) {
		v.Report("end comes before the last event; it counts from the test's start, so write at least %s", offsetText(messages[n-1].Stamp))
	}
	return end
}

func readTestLists(v yamlfile.Value, known []*engine.List) (lists []*engine.List) {
	entries, _ := v.Entries("`lists: {trusted: [a, b]}`")
	names := listNames(known)
	for _, e := range entries {
		meant := suggest.Nearest(e.Name(), names)
		switch err := checkListName(e.Name()); {
		case err != nil:
			e.ReportKey("%v", err)
		case meant != "" && !slices.Contains(names, e.Name()):
			e.ReportKey("there is no list %q to replace; did you mean %s?", e.Name(), meant)
		default:
			lists = append(lists, readValues(e.Name(), e))
		}
	}
	return lists
}

func readExpect(v yamlfile.Value) (records []record) {
	if !v.IsList() && !v.IsMap() {
		v.Report("expect is a list of records; write `expect: [{kind: match}]`, or `expect: []` for none")
		return nil
	}
	for _, item := range v.Items() {
		fields, _ := item.Fields(recordSchema)
		want := decodeRecord(yamlfile.AppendObject(nil, fields))
		for _, field := range fields {
			normalize(want, field)
		}
		records = append(records, want)
	}
	return records
}

// normalize checks a field of an expected record, and rewrites it in the form that withOffsets gives a real record.
func normalize(want record, v yamlfile.Value) {
	switch name := v.Name(); name {
	case "kind":
		if kind, ok := v.Text(); ok && !slices.Contains(recordKinds, engine.Kind(kind)) {
			v.Report("a rule makes no record of the kind %.64q; write match, timeout, resolved, reminder or overflow", kind)
		}
	case "key", "labels", "rule", "message":
		want[name] = asTexts(want[name])
	case "start", "time", "since":
		want[name] = expectedTime(v)
	case "window":
		bounds := record{}
		fields, _ := v.Fields(yamlfile.Schema{Example: "`window: {start: 0s, end: 1m}`", Keys: []string{"start", "end"}})
		for _, field := range fields {
			bounds[field.Name()] = expectedTime(field)
		}
		want[name] = bounds
	}
}

func expectedTime(v yamlfile.Value) string {
	text, _ := v.Text()
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return offsetText(t)
	}
	return offsetText(testTime(v))
}

// asTexts turns numbers and booleans into texts, as keys and labels are.
func asTexts(value any) any {
	switch v := value.(type) {
	case json.Number, bool:
		return fmt.Sprint(v)
	case []any:
		for i := range v {
			v[i] = asTexts(v[i])
		}
	case record:
		for name := range v {
			v[name] = asTexts(v[name])
		}
	}
	return value
}
