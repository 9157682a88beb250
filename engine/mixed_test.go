package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// mixedOf returns the status of the first rule after three events with the same fields.
func mixedOf(t *testing.T, config engine.Config, fields string) engine.RuleStatus {
	t.Helper()
	f := newFeeder(t, config)
	for i := range 3 {
		f.send(time.Duration(i)*time.Second, fields)
	}
	return f.Status().Rules[0]
}

func TestMixedTypes(t *testing.T) {
	const fields = `"type":"web","status":"200","n":5,"ok":"true","tags":["prod"],"user":{"id":1},"items":[{"qty":"0"}],"path":"C:\\x"`
	where := func(condition string) string { return fmt.Sprintf("pattern: [{begin: x, where: %q}]", condition) }
	for _, c := range []struct {
		rule   string
		count  uint64
		advice string
	}{
		{where(`status == 200`), 3, `status == 200 compares a text with a number; write int(status), or "200" in quotes`},
		{where(`type == "web" && 200 == status`), 3, "int(status)"},
		{where(`status in [200, 201] || status == 404`), 3, "int(status)"},
		{where(`status != 200 && status != 201`), 3, "int(status)"},
		{where(`status >= 500`), 3, "float(status)"},
		{where(`path == 1`), 3, "int(path)"},
		{where(`n == "5"`), 3, "write 5 without quotes"},
		{where(`ok == true`), 3, `lower(ok) == "true"`},
		{where(`tags == "prod"`), 3, `write "prod" in tags`},
		{where(`tags in ["prod", "test"]`), 3, `any(tags, # in ["prod", "test"])`},
		{where(`tags contains "prod"`), 3, `write "prod" in tags`},
		{where(`user == "ann"`), 3, "user.FIELD"},
		{where(`_time.Weekday() == "Monday"`), 3, "write 1 for Monday"},
		{where(`n == status`), 3, "int(status)"},
		{where(`n in tags`), 3, "string(n)"},
		{where(`any(items, .qty == 0)`), 3, "int(#.qty)"},
		{where(`items[0].qty in [0, 1]`), 3, "int(items[0].qty)"},
		{"filter: status == 200, " + where("true"), 3, "int(status)"},
		{"filter: n == status, " + where("true"), 3, "int(status)"},
		{"fields: {code: status}, " + where("code == 200"), 3, "int(code)"},
		{"fields: {fine: status == 200}, filter: fine, " + where("true"), 3, "int(status)"},
		{"fields: {kind: upper(type)}, filter: kind == 'WEB', " + where("status == 200"), 3, "int(status)"},
		{"pattern: [{begin: x}, {followedBy: y, where: status == x.n}], within: 1m", 2, "int(status)"},
		{"window: {sliding: 1m}, aggregate: {c: count(status == 200)}, having: c > 0", 3, "int(status)"},
		{"window: {sliding: 1m}, aggregate: {s: last(status)}, having: s == 200", 3, "int(s)"},
		{"key: tags, " + where("true"), 3, "write each(tags)"},
		{"key: [type, tags], " + where("true"), 3, "write each(tags)"},
		{`sql: "SELECT n FROM events WHERE status = 200"`, 3, "CAST(status AS DOUBLE)"},
		{`sql: "SELECT n FROM events WHERE n = '2'"`, 3, "2 without quotes"},
		{`sql: "SELECT n FROM events WHERE n = status"`, 3, "CAST(status AS DOUBLE)"},
		{`sql: "SELECT n FROM events WHERE tags = 'prod'"`, 3, "ARRAY_CONTAINS(tags, 'prod')"},
		{`sql: "SELECT * FROM events MATCH_RECOGNIZE (ORDER BY ts MEASURES A.n AS m PATTERN (A) DEFINE A AS status = 200)"`, 3, "CAST("},

		{rule: where(`type == "db" && status == 200`)},
		{rule: where(`type == "web" || status == 200`)},
		{rule: where(`status == 200 || status == "200"`)},
		{rule: where(`status in [200, "-"] && n == 5.5 && missing == 1`)},
		{rule: where(`type(status) == "int" && status == 200`)},
		{rule: "filter: type == 'db', " + where("status == 200")},
		{rule: "fields: {kind: upper(type)}, filter: kind == 'DB', " + where("status == 200")},
		{rule: "key: each(tags), " + where("true")},
		{rule: "window: {sliding: 1m}, aggregate: {c: distinct(tags)}, having: c > 0"},
	} {
		// Beside other rules, an index rules the event out.
		for _, others := range []int{0, 20} {
			text := "{id: a, " + c.rule + "}"
			for i := range others {
				text += fmt.Sprintf("\n---\n{id: b%d, pattern: [{begin: x, where: status == %[1]d}]}", i)
				text += fmt.Sprintf("\n---\n{id: c%d, filter: status == %[1]d, pattern: [{begin: x}]}", i)
			}
			config := configOf(t, text)
			config.FixedRules = others == 0
			got := mixedOf(t, config, fields)
			if advice := strings.Join(got.MixedTypesAdvice, "\n"); got.MixedTypes != c.count || !strings.Contains(advice, c.advice) {
				t.Errorf("%s, beside %d: counted %d, with %q", c.rule, others, got.MixedTypes, advice)
			}
		}
	}
}

func TestMixedTypesAreCountedForTheirRuleAndVersion(t *testing.T) {
	const rules = "{id: a, pattern: [{begin: x, where: %s}]}\n---\n{id: b, pattern: [{begin: x, where: n == 1}]}"
	for _, condition := range []string{"status == 200", "status == n"} {
		f := newFeeder(t, configOf(t, fmt.Sprintf(rules, condition)))
		f.send(0, `"status":"200","n":1`)
		mended := configOf(t, fmt.Sprintf(rules, "int(status) == 200"))
		mended.Rules[0].Version = 2
		f.update(mended)
		f.send(time.Second, `"status":"200","n":1`)
		a, b := f.Status().Rules[0], f.Status().Rules[1]
		expect(t, fmt.Sprint(a.MixedTypes, a.EarlierMixedTypes, a.MixedTypesAdvice, b.MixedTypes), "1 1 [] 0")
	}
}

func TestFieldsOfSettingsThatNoEventHas(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: x, where: event.kind == "a" || event.code == 1}]}`)
	config.Dedupe = engine.Dedupe{By: "idd", For: time.Minute}
	config.Redact = []string{"pasword", "user", "cards.number", "cards.user", "http.cookie", "_headers.Token", "_headers.Tokn", "_subject"}
	f := newFeeder(t, config)
	expect(t, len(f.Status().UnseenFields), 0)
	f.message(engine.Message{
		Subject: "s", Headers: map[string][]string{"token": {"t"}},
		Data: eventAt(0, `"id":1,"password":1,"user.name":1,"cards":[{"number":1}],"http.cookie":null,"kind":"b","event":{"kind":"a","code":1}`),
	})
	expect(t, fmt.Sprint(f.Status().UnseenFields), "map[dedupe.by:[idd] redact:[pasword cards.user _headers.Tokn]]")
	expect(t, fmt.Sprint(f.Status().Rules[0].AmbiguousFields, f.Status().Rules[0].UnseenFields), "[kind] []")

	config = configOf(t, `{id: a, key: event.acount, pattern: [{begin: x}]}`)
	config.Partition = engine.Partition{By: "acount", Token: 2}
	f = newFeeder(t, config)
	f.message(engine.Message{Subject: "s.1", Data: eventAt(0, `"account":1`)})
	expect(t, fmt.Sprint(f.Status().UnseenFields), "map[partitions.by:[acount]]")
}
