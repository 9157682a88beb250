package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

func TestARecordIsReadAsItWouldBePublished(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- {id: z, key: user, pattern: [{begin: x, where: v > 1}], emit: {v: x.v}, labels: {team: fraud}, suppress: 1m, resolve: v == 0}
- {id: a, from: [z, z.resolved], key: key, pattern: [{begin: r}], emit: {r: '[r.rule, r.kind, r.data.v, r.labels.team, r.events.x[0].user]'}}`))
	var records []engine.Record
	for _, v := range []int{2, 0, 3} {
		records = append(records, f.send(s, fmt.Sprintf(`"user":"u","v":%d`, v))...)
	}
	expect(t, pick(t, records, "rule", "data"), `"z" {"v":2}
"a" {"r":["z","match",2,"fraud","u"]}
"z"
"a" {"r":["z","resolved",null,"fraud",null]}`)
	if !strings.Contains(string(records[1].JSON), `"events":{"r":[`+string(records[0].JSON)+`]}`) {
		t.Errorf("%s does not hold %s", records[1].JSON, records[0].JSON)
	}
}

func TestWindowsThatEndTogetherFallIntoEachOther(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- {id: c, window: {tumbling: 1s}, aggregate: {n: count()}}
- {id: b, from: c, window: {tumbling: 2s}, aggregate: {n: sum(data.n)}}
- {id: a, from: b, window: {tumbling: 4s}, aggregate: {n: sum(data.n)}}`))
	f.send(0, "")
	f.send(3*s, "")
	expect(t, pick(t, f.send(4*s, ""), "rule", "time", "data"), `"c" "22:13:24Z" {"n":1}`+"\n"+`"b" "22:13:24Z" {"n":1}`+"\n"+`"a" "22:13:24Z" {"n":2}`)
}

func TestMatchesThatTheEndOfTheInputReleasesAreRead(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- {id: run, key: k, pattern: [{begin: xs, oneOrMore: true, greedy: true, until: done}], skip: skipPastLastEvent, report: false}
- {id: all, from: run, pattern: [{begin: rs, oneOrMore: true, greedy: true, until: done}], skip: skipPastLastEvent, emit: {keys: 'map(rs, .key)'}}
- {id: count, from: [run, all], window: {tumbling: 1h}, aggregate: {n: count()}}`))
	f.send(0, `"k":"b"`)
	f.send(s, `"k":"a"`)
	expect(t, pick(t, f.End(), "rule", "data"), `"count" {"n":2}`+"\n"+`"all" {"keys":["b","a"]}`+"\n"+`"count" {"n":1}`)
}

func TestTheLossesOfARuleThatDoesNotReportArePublished(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: x}, {followedBy: y, where: done}], report: false}`)
	config.Limits.Attempts = 1
	f := newFeeder(t, config)
	f.send(0, "")
	expect(t, pick(t, f.send(0, ""), "kind"), `"overflow"`)
}

func TestReadersSeeSecretsAndShowNone(t *testing.T) {
	config := configOf(t, `
- {id: seen, key: card, feature: {over: 1h}, aggregate: {n: count(), pin: last(pin), mean: avg(amount)}}
- id: up
  fields: {tail: 'card[-4:]', last: 'feature("seen").pin', usual: 'feature("seen", card).mean', short: len(card) < 9}
  key: card
  pattern: [{begin: x}]
  emit: {tail: x.tail, k: key, amount: x.amount, whole: x}
- {id: pins, from: up, key: key, feature: {over: 1h}, aggregate: {all: 'set(events.x[0].pin)'}}
- {id: twice, from: up, key: key, window: {sliding: 1h}, aggregate: {n: count(), tails: collect(data.tail), total: sum(data.amount)}, having: n == 2}
- id: top
  from: [up, twice]
  fields: {pins: 'feature("pins").all', loud: upper(key)}
  key: loud
  pattern: [{begin: a}, {followedBy: b, where: rule == "twice"}]
  emit: {a: a.data.tail + "!", b: 'b.data.tails[0]', pin: 'a.events.x[0]._fields.last', total: b.data.total}`)
	config.Redact = []string{"card", "pin"}
	f := newFeeder(t, config)
	var records []engine.Record
	for _, card := range []string{"ab-7777", "ab-8888", "ab-7777"} {
		records = append(records, f.send(s, `"card":"`+card+`","pin":"p9999","amount":5`)...)
	}
	showsNone(t, records, "-7777", "8888\"", `"7777`, "p9999")
	expect(t, pick(t, records, "rule"), strings.TrimSpace(strings.ReplaceAll(`"up" "up" "up" "twice" "top" "top" `, " ", "\n")))
	expect(t, pick(t, records[2:3], "events"), `{"x":[{"ts":1700000001000,"card":"[redacted]","pin":"[redacted]","amount":5,`+
		`"_fields":{"tail":"[redacted]","last":"[redacted]","usual":5,"short":true}}]}`)
	expect(t, pick(t, records[3:4], "key", "data"), `"[redacted]" {"n":2,"tails":"[redacted]","total":10}`)
	for id, key := range map[string]string{"seen": "ab-7777", "pins": "ab-7777", "top": "AB-8888"} {
		state, err := f.Inspect(id, []string{key})
		must(t, err)
		shown, err := json.Marshal(state)
		must(t, err)
		showsNone(t, []engine.Record{{JSON: shown}}, "-8888", `"8888`, "p9999")
		expect(t, strings.Contains(string(shown), "[redacted]"), true)
	}
}

// ruleOf returns a rule that matches each event.
func ruleOf(t *testing.T, id string, change func(*engine.Rule)) engine.Rule {
	r := parseRules(t, `{id: `+id+`, key: user, pattern: [{begin: x}]}`)[0]
	change(&r)
	return r
}

func TestRulesThatCannotReadEachOtherAreRefused(t *testing.T) {
	from := func(ids ...string) func(*engine.Rule) { return func(r *engine.Rule) { r.From = ids } }
	filter := func(text string) func(*engine.Rule) { return func(r *engine.Rule) { r.Filter = text } }
	feature := engine.Rule{ID: "spend", Key: []string{"shop", "user"}, Feature: &engine.Span{Over: time.Hour}, Aggregates: []engine.Output{{Name: "total", Expression: "sum(n)"}}}
	for want, change := range map[string]func(*engine.Rule){
		`no rule "uq" (did you mean up?)`:           from("uq"),
		"a → a;":                                    from("a"),
		"down → a → down":                           from("down"),
		"ID.timeout or ID.resolved":                 from("up.match"),
		"named twice":                               from("up", "up"),
		"up has no resolve":                         from("up.resolved"),
		"is a feature, which makes no records":      from("spend"),
		`no feature "spent" (did you mean spend?)`:  filter(`feature("spent").total > 1`),
		`no aggregate "totl" (did you mean total?)`: filter(`feature("spend").totl > 1`),
		`no aggregate "totals" (did you mean total?)`: func(r *engine.Rule) {
			r.Fields, r.Having = []engine.Output{{Name: "all", Expression: `feature("spend")`}}, "x.all.total > x.all.totals"
		},
		"up is no feature":                            filter(`feature("up").n > 1`),
		`as in feature("spend", [shop, user])`:        filter(`feature("spend", user).total > 1`),
		"differs in length":                           filter(`feature("spend", [a, b, c]).total > 1`),
		"needs a name in quotes":                      filter(`feature(name).total > 1`),
		"each can only be a whole part of a key":      filter(`each(hosts) == 1`),
		"put it in fields":                            func(r *engine.Rule) { r.Having = `feature("spend").total > 1` },
		"the keys [user] and [a, b] differ in length": func(r *engine.Rule) { r.Key, r.Pattern.Elements[0].Key = []string{"a", "b"}, []string{"user"} },
		"only one part of a key can be each()":        func(r *engine.Rule) { r.Key = []string{"each(a)", "each(b)"} },
		`"x" is also the name of a step`:              func(r *engine.Rule) { r.Fields = []engine.Output{{Name: "x", Expression: "1"}} },
		`could not read a field named "_time"`:        func(r *engine.Rule) { r.Fields = []engine.Output{{Name: "_time", Expression: "1"}} },
		"a rule and its inputs belong to one source":  func(r *engine.Rule) { r.From, r.Source = []string{"up"}, "other" },
		"a rule is a feature, a window or a pattern":  func(r *engine.Rule) { r.Feature = feature.Feature },
	} {
		config := engine.DefaultConfig()
		config.Rules = []engine.Rule{feature, ruleOf(t, "up", func(r *engine.Rule) { r.Source = "events" }), ruleOf(t, "a", change), ruleOf(t, "down", from("a"))}
		if _, err := engine.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestChainsMustKeepAPartitionTogether(t *testing.T) {
	const inputs = `
- {id: f, key: [shop, user], feature: {over: 1h}, aggregate: {n: count()}}
- {id: one, key: user, pattern: [{begin: x}]}
- {id: two, key: [shop, user], pattern: [{begin: x}]}
`
	for keys, fine := range map[string]bool{
		`key: user, filter: 'feature("f").n > 0'`: true, `key: user, filter: 'feature("f", [1, user]).n > 0'`: true,
		`key: user, filter: 'feature("f", [shop, to]).n > 0'`: false, `key: user, fields: {user: lower(user)}`: false,
		`key: who, fields: {who: user}`: true, `key: each(user)`: false, `from: one, key: key`: true, `from: one, key: user`: false,
		`from: two, key: 'key[1]'`: true, `from: two, key: 'key[0]'`: false, `from: [one, two], key: key`: false,
		`from: one, key: key, filter: 'feature("f").n > 0'`: false, `from: one, key: key, filter: 'feature("f", [1, key]).n > 0'`: true,
	} {
		config := configOf(t, inputs+`- {id: a, pattern: [{begin: x}], `+keys+`}`)
		config.Partition = byUser
		if _, err := engine.New(config); (err == nil) != fine {
			t.Errorf("%s gave %v", keys, err)
		}
	}
	config := configOf(t, `{id: a, key: user, pattern: [{begin: x}, {next: y, key: to}]}`)
	config.Partition = byUser
	if _, err := engine.New(config); err == nil || !strings.Contains(err.Error(), "Every step's key") {
		t.Errorf("a step with another key gave %v", err)
	}
}
