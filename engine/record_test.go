package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const unpaid = `
id: unpaid
key: user
pattern:
  - {begin: order, where: type == "order"}
  - {followedBy: payment, where: type == "payment" && amount >= order.amount}
within: 10s
labels: {team: risk, severity: high}
emit: {tip: payment.amount - order.amount, who: key}
`

func TestMatchAndTimeoutRecords(t *testing.T) {
	f := newFeeder(t, configOf(t, unpaid))
	f.send(0, `"type":"order","user":42,"amount":5`)
	f.send(time.Second, `"type":"order","user":"bo","amount":7`)
	records := append(f.send(1500*time.Millisecond, `"type": "payment","user":"42","amount":6`), f.End()...)
	const idLength = len(`{"id":"",`) + 32
	expect(t, string(records[0].JSON[idLength:]), `"kind":"match","rule":"unpaid","version":1,"key":"42",`+
		`"start":"2023-11-14T22:13:20Z","time":"2023-11-14T22:13:21.5Z",`+
		`"events":{"order":[{"ts":1700000000000,"type":"order","user":42,"amount":5}],`+
		`"payment":[{"ts":1700000001500,"type": "payment","user":"42","amount":6}]},`+
		`"data":{"tip":1,"who":"42"},"labels":{"severity":"high","team":"risk"}}`)
	expect(t, pick(t, records[1:], "kind", "key", "time", "waitingFor", "data"), `"timeout" "bo" "22:13:31Z" ["payment"]`)
}

// Ids are stored by readers that drop repeats, so they must not change between releases.
func TestIDsAreStableAndDistinct(t *testing.T) {
	id := func(change func(*engine.Config, *engine.Message)) string {
		config, m := configOf(t, `{id: a, pattern: [{begin: x}]}`), engine.Message{Data: eventAt(0, "")}
		change(&config, &m)
		return pick(t, newFeeder(t, config).message(m), "id")
	}
	ids := []string{
		id(func(*engine.Config, *engine.Message) {}),
		id(func(c *engine.Config, _ *engine.Message) { c.Source = "other" }),
		id(func(c *engine.Config, _ *engine.Message) { c.Created = clock(0) }),
		id(func(c *engine.Config, _ *engine.Message) { c.Rules[0].ID = "b" }),
		id(func(c *engine.Config, _ *engine.Message) { c.Rules[0].Key = []string{"ts"} }),
	}
	expect(t, ids[0], `"4f87bc1d89f876037e172529b307ab66"`)
	expect(t, len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))
}

func TestKeys(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: [x, y], pattern: [{begin: one}, {next: two}], emit: {k: key}}`))
	f.send(0, `"x":"a","y":"bc"`)
	expect(t, len(f.send(0, `"x":"ab","y":"c"`)), 0)
	expect(t, len(f.send(0, `"x":"a"`)), 0)
	expect(t, pick(t, f.send(0, `"x":"a","y":"bc"`), "key", "data"), `["a","bc"] {"k":["a","bc"]}`)
	expect(t, f.Status().Rules[0].NilKeys, 1)
}

func TestEventsStayValidOnOneLine(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, pattern: [{begin: x}]}`))
	records := f.message(engine.Message{Data: []byte("{\r\n \"ts\": 1700000000,\n \"s\": \"a \xff\"}\n")})
	expect(t, pick(t, records, "events"), "{\"x\":[{\"ts\":1700000000,\"s\":\"a ÿ\"}]}")
}

func TestWindows1252NamesAreReadAndStayApart(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: twice, key: u, pattern: [{begin: a}, {next: b, where: 'u == "René"'}]}`))
	expect(t, len(f.send(0, "\"u\":\"Ren\xe8\"")), 0)
	expect(t, len(f.send(time.Second, "\"u\":\"Ren\xe9\"")), 0)
	expect(t, pick(t, f.send(2*time.Second, `"u":"René"`), "key", "start"), `"René" "22:13:21Z"`)
	expect(t, pick(t, f.send(0, "\"u\":\"Ren\xe9\""), "kind", "event"), `"late" {"ts":1700000000000,"u":"René"}`)
}

func TestEnvelopeShowsWhereTheRuleReadsIt(t *testing.T) {
	config := configOf(t, `
- {id: a, pattern: [{begin: x, where: '_subject == "e.a"'}]}
- {id: b, pattern: [{begin: x, where: '_headers["ce-type"] == "t"'}]}
- {id: c, pattern: [{begin: x}]}`)
	config.Time.Mode = engine.IngestionTime
	records := newFeeder(t, config).message(engine.Message{
		Data: []byte(`{ }`), Stamp: clock(0), Subject: "e.a", Headers: map[string][]string{"ce-type": {"t"}},
	})
	expect(t, pick(t, records, "events"), `{"x":[{"_subject":"e.a"}]}
{"x":[{"_headers":{"ce-type":"t"}}]}
{"x":[{ }]}`)
}

func TestBadEventsBecomeRecordsAndTheRestGoOn(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: x}]}`)
	config.Limits.EventBytes, config.Limits.EventDepth = 60, 2
	f := newFeeder(t, config)
	for data, reason := range map[string]string{
		`{"ts":`:                            "not JSON",
		`[1]`:                               "not a JSON object",
		`{"a":1}`:                           "--time-field",
		`{"ts":5}`:                          "--time-unit",
		`{"ts":"soon"}`:                     "bad time",
		`{"ts":1700000000,"a":[[1]]}`:       "deeper than 2",
		`{"ts":1700003601}`:                 "--max-future",
		`"` + strings.Repeat("x", 60) + `"`: "too large",
	} {
		records := f.message(engine.Message{Data: []byte(data), Stamp: clock(0)})
		if got := pick(t, records, "kind", "reason"); !strings.HasPrefix(got, `"invalid"`) || !strings.Contains(got, reason) {
			t.Errorf("%s gave %s, want the reason %q", data, got, reason)
		}
	}
	expect(t, pick(t, f.message(engine.Message{Data: []byte("\x1b[2J")}), "source", "position", "raw"), `"events" 9 "\u001b[2J"`)
	expect(t, pick(t, f.send(0, ""), "kind"), `"match"`)
}

func TestOverflowDropsTheOldestAndReportsOnceAMinute(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: x, where: n != nil}, {followedBy: y, where: done}], emit: {n: x.n}}`)
	config.Limits.Attempts = 2
	f := newFeeder(t, config)
	var records []engine.Record
	for i, n := range []string{"1", "2", "3", "4", "5"} {
		records = append(records, f.send(time.Duration(i)*time.Second, `"n":`+n)...)
	}
	records = append(records, f.send(10*time.Minute, `"done":true`)...)
	expect(t, pick(t, records, "kind", "time", "dropped", "limit", "data"), `"overflow" "22:13:22Z" 1 2
"overflow" "22:14:22Z" 2 2
"match" "22:23:20Z" {"n":4}
"match" "22:23:20Z" {"n":5}`)
	expect(t, f.Status().Rules[0].Dropped, 3)
}

func TestStatusShowsErrorsAndUnseenFields(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, filter: amout == nil, pattern: [{begin: x, where: amount > 1}, {next: y}]}`))
	f.send(0, `"amount":"5"`)
	f.send(0, `"amount":5`)
	s := f.Status().Rules[0]
	expect(t, [3]uint64{s.Events, s.Errors, uint64(s.Attempts)}, [3]uint64{2, 1, 1})
	expect(t, s.LastErrorEvent, `{"ts":1700000000000,"amount":"5"}`)
	expect(t, strings.Join(s.UnseenFields, " "), "amout")
}

func TestHavingComesBeforeTheSkipStrategy(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, pattern: [{begin: x}, {next: y}], skip: skipPastLastEvent, having: x.n == 2, emit: {n: y.n}}`))
	f.send(0, `"n":1`)
	expect(t, len(f.send(0, `"n":2`)), 0)
	expect(t, pick(t, f.send(0, `"n":3`), "data"), `{"n":3}`)
}

func TestAMessageOfAnUnknownFileIsInvalid(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Files = []string{"a"}
	for _, file := range []int{-1, 1, 5} {
		expect(t, pick(t, newFeeder(t, config).message(engine.Message{Data: eventAt(0, ""), File: file}), "kind"), `"invalid"`)
	}
}
