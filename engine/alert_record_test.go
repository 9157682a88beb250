package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

func TestRemindersRepeatAPatternsAlertWithItsLatestData(t *testing.T) {
	config := configOf(t, `{id: a, key: host, pattern: [{begin: x, where: v > 5}], resolve: v < 3, resolveAfter: 40s, remind: 10s,
  emit: {v: x.v}, message: 'at {{x.v}}', labels: {first: {from: x.v}}}`)
	f := newFeeder(t, config)
	records := append(f.playRestoring(config, readings(15*s, `6 7 8`)...), f.End()...)
	expect(t, pick(t, records, "kind", "time", "since", "data", "message", "labels"), `"match" "22:13:20Z" {"v":6} "at 6" {"first":"6"}
"reminder" "22:13:30Z" "22:13:20Z" {"v":6} "at 6" {"first":"6"}
"reminder" "22:13:40Z" "22:13:20Z" {"v":7} "at 7" {"first":"6"}
"reminder" "22:13:50Z" "22:13:20Z" {"v":7} "at 7" {"first":"6"}
"resolved" "22:14:00Z" {"first":"6"}`)
	ids := map[string]bool{}
	for i := range records[1:] {
		expect(t, pick(t, records[i+1:i+2], "match"), pick(t, records[:1], "id"))
		ids[pick(t, records[i+1:i+2], "id")] = true
	}
	expect(t, len(ids), 4)
}

func TestAReminderComesAfterTheTestOfItsTime(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: 10s}, aggregate: {v: last(v)}, having: v > 8, resolve: v < 3, remind: 20s}`))
	expect(t, brief(t, f.play(readings(10*s, `9 10 11 6 5 9 1 1`)...), "kind", "time", "data"),
		"match 22:13:30Z {v:9}, reminder 22:13:50Z {v:11}, reminder 22:14:10Z {v:5}, resolved 22:14:30Z")
	expect(t, f.Status().Rules[0].Reminders, 2)
}

func TestAnEditOfRemindSendsNoReminderOfThePast(t *testing.T) {
	with := func(remind string) engine.Config { return configOf(t, strings.Replace(loudHost, "1m", "1d"+remind, 1)) }
	f := newFeeder(t, with(""))
	f.play(moment{0, `"host":1,"v":9`}, moment{25 * s, ``})
	expect(t, len(f.update(with(", remind: 10s"))), 0)
	expect(t, brief(t, f.send(41*s, ``), "time"), "22:13:50Z, 22:14:00Z")
	expect(t, len(f.update(with(", remind: 1m"))), 0)
	expect(t, brief(t, f.send(61*s, ``), "time"), "22:14:20Z")
	f.update(with(""))
	expect(t, brief(t, f.End(), "kind"), "resolved")
}

func TestASuppressedAlertGetsNoReminder(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {count: 1}, aggregate: {v: last(v)}, having: v > 8, resolve: v < 3, remind: 2s, suppress: 1h}`))
	expect(t, brief(t, f.play(readings(s, `9 1 9 5 5 9 5 5 1`)...), "kind"), "match, resolved")
}

func TestRemindersOfALongSilenceComeInPieces(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: host, pattern: [{begin: x}], resolve: false, resolveAfter: 20000s, remind: 1s}`))
	var messages []engine.Message
	for host := range 10 {
		messages = append(messages, engine.Message{Data: eventAt(0, fmt.Sprint(`"host":`, host)), Position: uint64(host + 1)})
	}
	_, err := f.Process(messages)
	must(t, err)
	(*pipeline.Pipeline)(f.Engine).SetFlush(func([]engine.Record) error { return errors.New("no room") })
	f.End()
	if made := f.Status().Rules[0].Reminders; made == 0 || made > 50_000 {
		t.Errorf("%d of 200,000 reminders were made before the first piece was handed on", made)
	}
}

func TestSuppressionAllowsSomeMatches(t *testing.T) {
	const rule = `{id: a, pattern: [{begin: x}], suppress: {for: 10s, allow: 3}}`
	config := configOf(t, rule)
	f := newFeeder(t, config)
	records := f.playRestoring(config, readings(2*s, `0 2 4 6 8 10 12`)...)
	expect(t, brief(t, records, "time", "suppressed"), "22:13:20Z 0, 22:13:22Z 0, 22:13:24Z 0, 22:13:30Z 2, 22:13:32Z 0")
	state, err := f.Inspect("a", nil)
	must(t, err)
	expect(t, state.SuppressedUntil.IsZero(), true)

	f.update(configOf(t, strings.Replace(rule, "3", "2", 1)))
	expect(t, len(f.send(13*s, ``)), 0)
	f.update(configOf(t, strings.Replace(rule, "3", "4", 1)))
	expect(t, brief(t, f.play(moment{14 * s, ``}, moment{15 * s, ``}, moment{16 * s, ``}), "time", "suppressed"), "22:13:34Z 1, 22:13:35Z 0")
}

const overdue = `{id: a, key: order, alertOn: timeout, within: 10s, having: placed.v > 5, resolve: type == "paid", resolveAfter: 1m,
  pattern: [{begin: placed, where: type == "placed"}, {followedBy: notes, where: type == "note", times: 2}, {followedBy: paid, where: type == "paid"}],
  emit: {v: placed.v, notes: len(notes), paid: paid}, message: 'Order {{key}} waits{{paid.v}}'}`

func TestTimeoutsCanBeTheMatches(t *testing.T) {
	f := newFeeder(t, configOf(t, overdue))
	records := f.play(moment{0, `"order":1,"type":"placed","v":9`}, moment{0, `"order":2,"type":"placed","v":1`}, moment{0, `"order":3,"type":"placed","v":9`},
		moment{s, `"order":3,"type":"note"`}, moment{s, `"order":3,"type":"note"`}, moment{s, `"order":3,"type":"paid"`}, moment{20 * s, `"order":1,"type":"paid"`})
	expect(t, pick(t, append(records, f.End()...), "kind", "key", "time", "waitingFor", "data", "message", "reason"),
		`"match" "1" "22:13:30Z" ["notes"] {"v":9,"notes":0,"paid":null} "Order 1 waits"`+"\n"+`"resolved" "1" "22:13:40Z" "recovered"`)
	status := f.Status().Rules[0]
	expect(t, fmt.Sprint(status.Matches, status.Timeouts, status.Errors), "1 0 0")
}

func TestSwitchingAlertOnKeepsAttemptsAndEndsAlerts(t *testing.T) {
	f := newFeeder(t, configOf(t, strings.Replace(overdue, "alertOn: timeout", "alertOn: match", 1)))
	f.play(moment{0, `"order":1,"type":"placed","v":9`}, moment{0, `"order":2,"type":"placed","v":9`},
		moment{s, `"order":2,"type":"note"`}, moment{s, `"order":2,"type":"note"`}, moment{s, `"order":2,"type":"paid"`})
	expect(t, brief(t, f.update(configOf(t, overdue)), "key", "reason"), "2 edited")
	expect(t, brief(t, f.send(10*s, ``), "kind", "key"), "match 1")
}

func messageOf(t *testing.T, template, fields string) (message string, failures uint64) {
	t.Helper()
	config := configOf(t, `{id: a, key: [host, '"api"'], pattern: [{begin: x}]}`)
	config.Rules[0].Message = template
	f := newFeeder(t, config)
	var record struct{ Message string }
	must(t, json.Unmarshal(f.send(0, `"host":"web-1",`+fields)[0].JSON, &record))
	return record.Message, f.Status().Rules[0].Errors
}

func TestMessages(t *testing.T) {
	for template, want := range map[string]string{
		`no braces } }} "here"`:                  `no braces } }} "here"`,
		`{{key}}: {{ key[0] }}{{x.n}}`:           `web-1, api: web-11.5`,
		`{{x.text}}`:                             "a \"b\"\n{{x.n}} <é>",
		`[{{x.missing}}] {{x.n > 1}} {{x.list}}`: `[] true 1, b, [2], {"c":3}`,
		`{{"{{"}}{{'}}'}} {{ {a: {b: 1}}.a }}}`:  `{{}} {"b":1}}`,
		`{{x._time}} {{duration("90s")}}`:        `2023-11-14T22:13:20Z 1m30s`,
	} {
		got, failures := messageOf(t, template, `"n":1.5,"text":"a \"b\"\n{{x.n}} <\u00e9>","list":[1,"b",[2],{"c":3}]`)
		expect(t, fmt.Sprint(got, failures), fmt.Sprint(want, 0))
	}
	got, failures := messageOf(t, `<{{x.n * 2}}> {{x.n}}`, `"n":"x"`)
	expect(t, fmt.Sprint(got, failures), "<> x1")
	got, _ = messageOf(t, `{{x.n}}{{x.n}}`, `"n":"`+strings.Repeat("é", 3000)+`"`)
	expect(t, got, strings.Repeat("é", 2046)+"…")
}

func TestLabelsFromTheMatch(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, pattern: [{begin: x, where: v == 1}, {followedBy: y, where: v == 2}], within: 1s,
  labels: {team: {from: x.team}, a: fixed, rate: {from: 1 + y.rate}, z: {from: y.team}}}`))
	records := f.play(moment{0, `"v":1,"team":7`}, moment{0, `"v":2,"team":"b\"","rate":1`}, moment{s, `"v":1`}, moment{s, `"v":2,"rate":"x"`},
		moment{2 * s, `"v":1,"team":"c"`}, moment{time.Hour, ``})
	expect(t, pick(t, records, "kind", "labels"), `"match" {"a":"fixed","rate":"2","team":"7","z":"b\""}
"match" {"a":"fixed"}
"timeout" {"a":"fixed","team":"c"}`)
	expect(t, f.Status().Rules[0].Errors, 1)

	f = newFeeder(t, configOf(t, `{id: a, pattern: [{begin: x}], labels: {team: {from: x.team}}}`))
	expect(t, pick(t, f.send(0, ``), "kind", "labels"), `"match"`)
}

const secretAlerts = `
- {id: a, key: card, pattern: [{begin: x, where: v > 5}], resolve: v < 3, remind: 1s, emit: {card: x.card},
   message: '{{key}} {{x.card[2:]}} {{x.v}} {{x}} {{x.card != ""}}', labels: {card: {from: lower(x.card)}, v: {from: x.v}}}
- {id: b, from: [a, a.resolved], key: labels.card, pattern: [{begin: m, where: message contains "SECRET"}, {followedBy: r, where: reason == "recovered"}],
   message: '{{m.message}} {{r.labels.card}} {{r.labels.v}}', labels: {card: {from: key}, all: {from: m.labels}}}
- {id: w, window: {count: 1}, aggregate: {card: last(card)}, resolve: false, message: '{{card}}', labels: {card: {from: card}}}`

func TestSecretsStayOutOfMessagesAndLabels(t *testing.T) {
	config := configOf(t, secretAlerts)
	config.Redact = []string{"card"}
	records := newFeeder(t, config).playRestoring(config, moment{0, `"card":"SECRET","v":9`}, moment{s, `"card":"SECRET","v":1`})
	if shown := strings.ToLower(strings.Join(appendLines(nil, 0, records), "\n")); strings.Contains(shown, "cret") {
		t.Errorf("the records show\n%s", shown)
	}
	const message, labels = `[redacted] [redacted] 9 {\ts\:1700000000000,\card\:\[redacted]\,\v\:9} true`, `{card:[redacted],v:9}`
	expect(t, brief(t, records, "rule", "kind", "message", "labels"), strings.Join([]string{
		"a match " + message + " " + labels, "w match [redacted] {card:[redacted]}", "a reminder " + message + " " + labels, "a resolved " + labels,
		"w match [redacted] {card:[redacted]}", `b match [redacted] [redacted] 9 {all:{\card\:\[redacted]\,\v\:\9\},card:[redacted]}`,
	}, ", "))
}

func TestANewSecretLeavesTheRemindersOfOldAlerts(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: x, where: card != nil}], resolve: false, remind: 1s, emit: {card: x.card}, message: '{{x.card}}'}`)
	f := newFeeder(t, config)
	f.send(0, `"card":"SECRET"`)
	config.Redact = []string{"card"}
	f.update(config)
	expect(t, brief(t, f.play(moment{s, `"card":"SECRET"`}, moment{2 * s, ``}), "kind", "data", "message"), "reminder, reminder {card:[redacted]} [redacted]")
}

func TestANewSecretLeavesTheLabelsOfOldAlerts(t *testing.T) {
	for _, rule := range []string{
		`pattern: [{begin: x, where: v > 5}], resolve: v < 3, labels: {card: {from: x.card}, key: {from: key}, team: {from: x.team}, tier: a}`,
		`window: {count: 1}, aggregate: {v: last(v), c: last(card), t: last(team)}, having: v > 5, resolve: true,
  labels: {card: {from: c}, key: {from: key}, team: {from: t}, tier: a}`,
	} {
		config := configOf(t, `{id: a, key: card, remind: 1s, `+rule+`}`)
		f := newFeeder(t, config)
		f.send(0, `"card":"SECRET","team":"\u00e9","v":9`)
		config.Redact = []string{"card"}
		f.update(config)
		const labels = " {card:[redacted],key:[redacted],team:é,tier:a}"
		records := f.playRestoring(config, moment{1500 * time.Millisecond, `"card":"SECRET","v":1`})
		expect(t, brief(t, records, "kind", "labels"), "reminder"+labels+", resolved"+labels)
	}
}
