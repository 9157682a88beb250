package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestFieldsHideTheEventsOwnAndShowInRecords(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- id: a
  fields: {user: lower(user), cents: round(amount * 100), both: '{user: user, at: _time}'}
  filter: user != "root"
  key: user
  pattern: [{begin: x, times: 2}]
  emit: {total: 'sum(x, .cents)', user: 'x[0].both.user', dynamic: 'get(x[1], "cents")'}
- {id: b, key: user, pattern: [{begin: x, where: amount > 5}]}`))
	f.send(0, `"user":"ROOT","amount":1`)
	f.send(0, `"user":"Ann","amount":0.29`)
	expect(t, pick(t, f.send(0, `"user":"ANN","amount":19.99`), "key", "events", "data"),
		`"ann" {"x":[{"ts":1700000000000,"user":"Ann","amount":0.29,"_fields":{"user":"ann","cents":29,"both":{"at":"22:13:20Z","user":"ann"}}},`+
			`{"ts":1700000000000,"user":"ANN","amount":19.99,"_fields":{"user":"ann","cents":1999,"both":{"at":"22:13:20Z","user":"ann"}}}]} `+
			`{"total":2028,"user":"ann","dynamic":1999}`+"\n"+`"ANN" {"x":[{"ts":1700000000000,"user":"ANN","amount":19.99}]}`)
	expect(t, len(f.status("a").UnseenFields), 0)
}

func TestAFieldThatFailsIsNilAndCountedOnce(t *testing.T) {
	for _, where := range []string{"v == nil", "true"} {
		f := newFeeder(t, configOf(t, `{id: a, filter: n != 0, fields: {v: lower(n)}, pattern: [{begin: x, where: `+where+`}], emit: {v: x.v}}`))
		f.send(0, `"n":0`)
		expect(t, pick(t, f.send(0, `"n":1`), "data"), `{"v":null}`)
		expect(t, f.status("a").Errors, 1)
	}
}

func TestWhichEditsOfContextKeepState(t *testing.T) {
	const text = spendFeature + `- {id: up, pattern: [{begin: x, where: up}]}
- {id: a, fields: {who: lower(user), k: who, limit: v * 2}, key: k, pattern: [{begin: x, where: v == 1}, {followedBy: y, where: v > x.limit}], emit: {l: x.limit}}`
	const fieldChanged = "a field that the filter, a key or an aggregate reads changed"
	for edit, reason := range map[[2]string]string{
		{"v * 2", "v * 300"}:                         "",
		{"limit: v * 2", "more: 1, limit: v * 2"}:    "",
		{"lower(user)", "lower( user )"}:             "",
		{"v > x.limit", `'feature("spend").n >= 0'`}: "",
		{"lower(user)", "upper(user)"}:               fieldChanged,
		{"{who:", "{user: name, who:"}:               fieldChanged,
		{"followedBy: y", "followedBy: y, key: v"}:   "the key changed",
		{"key: k", "key: each(k)"}:                   "the key changed",
		{"id: a", "id: a, from: up"}:                 "from changed",
	} {
		before, after := configOf(t, text), configOf(t, strings.Replace(text, edit[0], edit[1], 1))
		before.Workers = 3
		for i, r := range after.Rules {
			if r.ID == "a" {
				expect(t, edit[1]+": "+r.ResetReason(before.Rules[i]), edit[1]+": "+reason)
			}
		}
		f := newFeeder(t, before)
		f.send(0, `"user":"Ann","v":1`)
		image := f.Snapshot(true).Encode()
		f.update(after)
		var err error
		f.Engine, err = engine.Restore(after, image, f.Snapshot(false).Encode())
		must(t, err)
		want := map[bool]string{true: `{"l":2}`}[reason == ""] // the first event keeps the value that it had
		expect(t, edit[1]+pick(t, f.send(s, `"user":"ann","card":1,"v":5`), "data"), edit[1]+want)
	}
}

func TestFieldsKeepTheTimesAndSetsOfAFeature(t *testing.T) {
	config := configOf(t, `
- {id: f, feature: {over: 1h}, aggregate: {devices: set(device), seen: last(_time), took: 'last(duration("2s"))', note: last(note)}}
- id: a
  fields: {all: 'feature("f")', devices: 'feature("f").devices', known: '[device in devices, device in all.devices, 7 in devices]'}
  pattern: [{begin: x, where: all.seen != nil}, {next: y}]
  emit: {known: x.known, later: '"42" in x.all.devices', gap: x._time - x.all.seen + x.all.took, note: x.all.note + "!"}`)
	f := newFeeder(t, config)
	f.send(0, `"device":42,"note":"5s"`)
	f.send(s, `"device":"42"`)
	var err error
	f.Engine, err = engine.Restore(config, f.Snapshot(true).Encode())
	must(t, err)
	expect(t, pick(t, f.send(s, ""), "data"), `{"known":[true,true,false],"later":true,"gap":"3s","note":"5s!"}`)
}

func TestARulesFieldsReplaceAnEventsOwnInRecords(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, fields: {n: 1}, pattern: [{begin: x}]}`))
	shown := pick(t, f.send(0, `"_fields":{"old":2},"inner":{"_fields":3}`), "events")
	expect(t, shown, fmt.Sprintf(`{"x":[{"ts":%d,"inner":{"_fields":3},"_fields":{"n":1}}]}`, epoch))
}
