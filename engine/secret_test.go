package engine_test

import (
	"encoding/json"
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
