package engine_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

func showsNone(t *testing.T, records []engine.Record, secrets ...string) {
	t.Helper()
	if len(records) == 0 {
		t.Error("there are no records")
	}
	for _, record := range records {
		for _, secret := range secrets {
			if strings.Contains(string(record.JSON), secret) {
				t.Errorf("%s shows in %s", secret, record.JSON)
			}
		}
	}
}

func TestNumbersMadeFromSecretsAreMaskedUnlessTheyCount(t *testing.T) {
	config := configOf(t, `
- id: p
  key: pin
  pattern: [{begin: xs, times: 2}]
  emit:
    inside: xs[0].card.number
    parsed: int(xs[0].pin)
    most: max(map(xs, .card.number))
    key: int(key)
    cards: distinct(xs, .card.number)
    hits: count(xs, .card.number > 5)
    test: xs[0].card.number > 5
    total: sum(xs, .amount)
- {id: w, window: {count: 2}, aggregate: {top: max(card.number), whole: last(event)}, emit: {top: top * 1, whole: whole}}
- {id: k, key: toJSON(event), pattern: [{begin: x, times: 2}]}`)
	config.Redact = []string{"card", "pin"}
	const fields = `"card":{"number":4111222233334444},"pin":"918273645","amount":2`
	records := newFeeder(t, config).play(moment{0, fields}, moment{0, fields})
	showsNone(t, records, "4111222233334444", "918273645")
	expect(t, pick(t, records[1:2], "data"),
		`{"inside":"[redacted]","parsed":"[redacted]","most":"[redacted]","key":"[redacted]","cards":1,"hits":2,"test":true,"total":4}`)
}

func TestHeadersAndSubjectsCanBeSecret(t *testing.T) {
	m := engine.Message{Data: eventAt(0, ""), Subject: "events.SECRET", Headers: map[string][]string{"Authorization": {"SECRET"}, "Tenant": {"t"}}}
	config := configOf(t, `
- id: p
  key: _headers["Authorization"]
  pattern: [{begin: x, where: '_subject != ""'}]
  emit: {all: x._headers, tenant: 'x._headers["Tenant"]', subject: x._subject}
- {id: w, key: _subject, window: {count: 1}, aggregate: {token: 'last(_headers["Authorization"])'}}`)
	config.Redact = []string{"_headers.authorization", "_subject"}
	records := newFeeder(t, config).message(m)
	showsNone(t, records, "SECRET")
	expect(t, pick(t, records[:1], "data"), `{"all":{"Authorization":"[redacted]","Tenant":"t"},"tenant":"t","subject":"[redacted]"}`)

	for _, rule := range []string{
		`{id: a, filter: '_headers["Authorization"] == "x"', pattern: [{begin: x}]}`,
		`{id: a, pattern: [{begin: x, where: '_subject == "x"'}]}`,
		`{id: a, pattern: [{begin: x}], having: 'x._subject == "x"'}`,
	} {
		config.Rules = parseRules(t, rule)
		explainer, err := engine.NewExplainer(config, nil)
		must(t, err)
		showsNone(t, (&feeder{Engine: explainer, t: t}).message(m), "SECRET")
	}
}

func TestABadTimeInASecretFieldIsNotQuoted(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.Field, config.Redact = "patient.admitted", []string{"patient"}
	showsNone(t, newFeeder(t, config).send(0, `"patient":{"admitted":"SECRET"}`), "SECRET")
}

func TestANewSecretHoldsForTheAlertsThatItsUpdateEnds(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: user, pattern: [{begin: x}], resolve: done}`))
	f.send(0, `"user":"SECRET"`)
	config := configOf(t, `{id: b, pattern: [{begin: x}]}`)
	config.Redact = []string{"user"}
	showsNone(t, f.update(config), "SECRET")
}

func TestALateRecordIsJSONWhateverItsMessageHeld(t *testing.T) {
	for _, secrets := range [][]string{nil, {"pin"}} {
		for _, data := range []string{"", "\ufeff{}", " {}\n"} {
			config := configOf(t, everyEvent)
			config.Redact = secrets
			f := newFeeder(t, config)
			f.send(minute, "")
			headers := map[string][]string{"ce-specversion": {"1.0"}, "ce-time": {"2023-11-14T22:13:20Z"}}
			if record := f.message(engine.Message{Data: []byte(data), Headers: headers})[0]; !json.Valid(record.JSON) {
				t.Errorf("%q gave %s", data, record.JSON)
			}
		}
	}
}

func TestWhatAReaderHoldsStaysMaskedWhenItsInputChanges(t *testing.T) {
	const text = `
- {id: up, key: card, pattern: [{begin: x, where: v == 1}], emit: {who: x.card}, resolve: v == 0, labels: {l: {from: x.card}}}
- {id: f, key: user, feature: {over: 1h}, aggregate: {who: last(card)}}
- {id: by-key, from: up, key: key, window: {tumbling: 1m}, aggregate: {who: last(data.who)}}
- {id: by-feature, key: 'feature("f").who', window: {tumbling: 1m}, aggregate: {n: count()}}
- {id: held, from: up, pattern: [{begin: r}, {followedBy: never, where: done}], within: 1m}
`
	const added = `
- {id: ends, from: up.resolved, pattern: [{begin: r}]}
- {id: later, from: [by-key, held.timeout], pattern: [{begin: r}]}`
	before, after := configOf(t, text), configOf(t, strings.NewReplacer("card", "user", "x.", "y.", ": x,", ": y,").Replace(text)+added)
	before.Redact, after.Redact = []string{"card"}, []string{"card"}
	for _, restored := range []bool{false, true} {
		f := newFeeder(t, before)
		f.send(0, `"card":"SECRET","user":"ann","v":1`)
		f.send(s, `"card":"SECRET","user":"ann"`)
		records := slices.Concat(f.update(after), f.update(after))
		if restored {
			var err error
			f.Engine, err = engine.Restore(after, f.Snapshot(true).Encode())
			must(t, err)
		}
		records = append(records, f.send(2*minute, "")...)
		expect(t, strings.Fields(pick(t, records, "rule"))[1], `"ends"`)
		expect(t, len(records), 7)
		showsNone(t, records, "SECRET")

		paused := after
		paused.Rules = slices.Clone(after.Rules)
		paused.Rules[slices.IndexFunc(paused.Rules, func(r engine.Rule) bool { return r.ID == "by-key" })].Paused = true
		f.update(paused)
		f.update(after)
		f.send(2*minute, `"card":"SECRET","user":"bob","v":1`)
		if got := pick(t, f.End(), "rule", "key", "data"); !strings.Contains(got, `"by-key" "bob" {"who":"bob"}`) {
			t.Errorf("a reader that has lost its state gave %s", got)
		}
	}
}

func TestTheEventOfAnErrorStaysMaskedWhenFromChanges(t *testing.T) {
	const text = `
- {id: one, key: card, pattern: [{begin: x}]}
- {id: two, key: user, pattern: [{begin: y}]}
- {id: a, from: one, pattern: [{begin: r, where: key > 1}]}`
	before, after := configOf(t, text), configOf(t, strings.Replace(text, "from: one", "from: two", 1))
	before.Redact, after.Redact = []string{"card"}, []string{"card"}
	f := newFeeder(t, before)
	f.send(0, `"card":"SECRET"`)
	f.update(after)
	if shown := f.status("a").LastErrorEvent; strings.Contains(shown, "SECRET") || !strings.Contains(shown, `"rule":"one"`) {
		t.Errorf("the status shows %s", shown)
	}
}

func TestOnlyTheSecretsOfAnEventInARecordAreMasked(t *testing.T) {
	config := configOf(t, `
- {id: up, pattern: [{begin: x}], report: false}
- {id: mid, from: up, pattern: [{begin: r}], report: false}
- id: a
  from: mid
  key: events.r[0].events.x[-1].ip
  window: {count: 1}
  aggregate:
    plain: last(events.r[0].events.x[0].items[0].sku)
    secret: last(events.r[0].events.x[0].items[0].pin)
    around: last(events.r[0].events.x[0].items[0])
    numbered: last(events.r[0].events.x[0].slots[0].code)
    any: last(events.r[0].events.x[0][events.r[0].events.x[0].name])`)
	config.Redact = []string{"card", "items.pin", "slots.0"}
	records := newFeeder(t, config).send(0, `"ip":"a","card":"SECRET","name":"card","items":[{"sku":7,"pin":"SECRET"}],"slots":{"0":{"code":"SECRET"}}`)
	expect(t, pick(t, records, "key", "data"), `"a" {"plain":7,"secret":"[redacted]","around":"[redacted]","numbered":"[redacted]","any":"[redacted]"}`)
}

func TestAFieldOfAnOpenAttemptStaysMaskedForANewReader(t *testing.T) {
	const text = `- {id: up, fields: {who: card, gone: card}, pattern: [{begin: x, where: v == 1}, {followedBy: y}], emit: {who: x.who}}`
	before := configOf(t, text)
	after := configOf(t, strings.Replace(text, "card, gone: card", "user", 1)+"\n- {id: a, from: up, pattern: [{begin: r}]}")
	before.Redact, after.Redact = []string{"card"}, []string{"card"}
	f := newFeeder(t, before)
	f.send(0, `"card":"SECRET","v":1`)
	f.update(after)
	f.update(after)
	records := f.send(s, `"user":"ann"`)
	expect(t, len(records), 2)
	showsNone(t, records, "SECRET")
}
