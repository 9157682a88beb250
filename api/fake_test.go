package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// fake stands in for every part of a Service. It records its last call, and fails it with err if that is set.
type fake struct {
	err error
	// call names the method and its plain arguments. The queries are kept whole.
	call      string
	edit      Edit
	explained ExplainQuery
	tested    BacktestQuery
	follow    func(context.Context, RecordQuery, func(uint64, json.RawMessage) error) error
}

func (f *fake) service() Service {
	return Service{Monitor: f, Events: f, Records: f, Alerts: f, Silences: f, Rules: f, Lists: f, Entries: f, Checkpoints: f, Analysis: f, Queries: f, Audit: f}
}

// request sends "METHOD PATH" to a server for the fake. header holds pairs of a name and a value.
func (f *fake) request(route, body string, header ...string) *httptest.ResponseRecorder {
	return send(f.service(), Access{}, route, body, header...)
}

func (f *fake) called(words ...any) error {
	f.call = strings.TrimSpace(fmt.Sprintln(words...))
	return f.err
}

func (f *fake) changed(edit Edit, words ...any) (Outcome, error) {
	f.edit = edit
	return Outcome{
		Rules: []RuleChange{{ID: "a", Version: 2, State: "kept", Changed: true, ETag: `"r2"`}},
		Lists: []ListChange{{Name: "l", State: "new", Size: 1, ETag: `"l2"`}},
	}, f.called(words...)
}

func fileTexts(files []rules.File) (texts []string) {
	for _, file := range files {
		texts = append(texts, file.Name+"="+string(file.Data))
	}
	return texts
}

func (f *fake) Ready() error { return f.err }

func (f *fake) Status() Status {
	return Status{Ready: true, Rules: []RuleStatus{{ID: "a", Matches: 7}}}
}

func (f *fake) Publish(_ context.Context, subject string, _ map[string][]string, events [][]byte) error {
	return f.called("Publish", subject, len(events))
}

func (f *fake) Page(_ context.Context, q RecordQuery) (RecordPage, error) {
	return RecordPage{Records: []json.RawMessage{[]byte(`{"a":"<"}`)}, Next: 9, Previous: 8}, f.called("Page", q.After, q.Before, q.Limit, q.Newest)
}

func (f *fake) Follow(ctx context.Context, q RecordQuery, send func(uint64, json.RawMessage) error) error {
	if f.follow == nil {
		return f.called("Follow", q.Kind, q.Rule, q.After, q.Newest)
	}
	return f.follow(ctx, q, send)
}

func (f *fake) Rules() []Rule { return []Rule{{ID: "a"}, {ID: "stopped"}} }

func (f *fake) Rule(id string) (Rule, error) {
	text := map[string]string{"a": "id: a\n", "json": `{"id":"json"}`}[id]
	return Rule{ID: id, Text: text, ETag: `"r1"`}, f.called("Rule", id)
}

func (f *fake) Versions(id string) ([]RuleVersion, error) {
	return []RuleVersion{{Version: 2}}, f.called("Versions", id)
}

func (f *fake) PutRule(_ context.Context, id string, text []byte, edit Edit) (Outcome, error) {
	return f.changed(edit, "PutRule", id, string(text))
}

func (f *fake) DeleteRule(_ context.Context, id string, edit Edit) (Outcome, error) {
	return f.changed(edit, "DeleteRule", id)
}

func (f *fake) SetPaused(_ context.Context, id string, paused bool, edit Edit) (Outcome, error) {
	return f.changed(edit, "SetPaused", id, paused)
}

func (f *fake) PutFiles(_ context.Context, files []rules.File, edit Edit) (Outcome, error) {
	return f.changed(edit, "PutFiles", fileTexts(files))
}

func (f *fake) Reload(_ context.Context, edit Edit) (Outcome, error) {
	f.edit = edit
	return Outcome{}, f.called("Reload")
}

func (f *fake) Lists() []List { return nil }

func (f *fake) List(name string) (List, string, error) {
	return List{Name: name, ETag: `"l1"`}, "[1]", f.called("List", name)
}

func (f *fake) PutList(_ context.Context, name string, values []byte, edit Edit) (Outcome, error) {
	return f.changed(edit, "PutList", name, string(values))
}

func (f *fake) DeleteList(_ context.Context, name string, edit Edit) (Outcome, error) {
	return f.changed(edit, "DeleteList", name)
}

func (f *fake) Changes(_ context.Context, q AuditQuery) (AuditPage, error) {
	return AuditPage{}, f.called("Changes", q)
}

func (f *fake) Checkpoint(context.Context) ([]Checkpoint, error) {
	return []Checkpoint{{Source: "events"}}, f.called("Checkpoint")
}

func (f *fake) Savepoint(context.Context) (checkpoint.Savepoint, error) {
	return checkpoint.Savepoint{Catalog: []byte("the rules")}, f.called("Savepoint")
}

func (f *fake) Check(_ context.Context, draft Draft) (Check, error) {
	return Check{OK: true}, f.called("Check", draft.ID, fileTexts(draft.Files))
}

func (f *fake) Explain(_ context.Context, q ExplainQuery) (Explanation, error) {
	f.explained = q
	return Explanation{Rule: q.ID}, f.called("Explain", q.ID, q.Key, q.Limit)
}

func (f *fake) SQL(_ context.Context, q SQLQuery, write func(SQLLine) error) error {
	if err := f.called("SQL", q.Text, q.Source, q.EndAtLastEvent, q.Limit, q.PlanOnly); err != nil {
		return err
	}
	return write(SQLLine{Row: []byte(`{"a":"<"}`)})
}

func (f *fake) Backtest(_ context.Context, q BacktestQuery) (Backtest, error) {
	f.tested = q
	err := f.called("Backtest", q.ID, fileTexts(q.Files))
	if q.Progress != nil {
		err = errors.Join(q.Progress(Progress{Total: 1}), err)
	}
	if q.Record != nil {
		err = errors.Join(q.Record([]byte(`{"a":"<"}`)), err)
	}
	return Backtest{}, err
}

func (f *fake) Key(_ context.Context, id string, keyOf func(int) []string) (LiveKey, error) {
	return LiveKey{Summary: []string{"nothing"}}, f.called("Key", id, fmt.Sprintf("%q", keyOf(2)))
}

func (f *fake) Steps(_ context.Context, id string) (engine.Rule, []engine.StepStatus, error) {
	rule := engine.Rule{ID: id, Pattern: pattern.Pattern{Elements: []pattern.Element{{Name: "first"}}, Within: time.Hour}}
	if id == "window" {
		rule = engine.Rule{ID: id, Window: &engine.Window{Count: 5, EveryCount: 2, OnEvent: true}}
	}
	return rule, []engine.StepStatus{{Name: "first", Reached: 3, Open: 2}}, f.called("Steps", id)
}
