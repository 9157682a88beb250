package engine_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const spendFeature = `
- id: spend
  filter: amount > 0
  key: card
  feature: {over: 10s}
  aggregate: {n: count(), mean: avg(amount), devices: set(device), seen: last(_time)}
`

// reads returns a rule that emits an expression's value for each event.
func reads(expression string) string {
	return fmt.Sprintf("- {id: r, fields: {v: '%s'}, pattern: [{begin: a}], emit: {v: a.v}}\n", expression)
}

func (f *feeder) status(id string) engine.RuleStatus {
	for _, r := range f.Status().Rules {
		if r.ID == id {
			return r
		}
	}
	f.t.Fatalf("there is no rule %s", id)
	return engine.RuleStatus{}
}

func TestWhatAFeatureGives(t *testing.T) {
	for expression, want := range map[string]string{
		`feature("spend").n`:                                                      `0 1 2 0 null 1`,
		`feature("spend").mean`:                                                   `null 10 20 null null 30`,
		`feature("spend", other).n`:                                               `null null null 2 2 null`,
		`feature("spend", [card]).n`:                                              `0 1 2 0 null 1`,
		`device in feature("spend").devices`:                                      `false true false false false false`,
		`device not in feature("spend").devices`:                                  `true false true false false false`,
		`len(feature("spend").devices)`:                                           `0 1 1 0 null 1`,
		`feature("spend").devices`:                                                `[] [7] [7] [] null ["7"]`,
		`_time - feature("spend").seen`:                                           `null "2s" "2s" null null "8s"`,
		`let f = feature("spend"); f.n * f.mean`:                                  `null 10 40 null null 30`,
		`device not in (feature("spend").devices ?? [])`:                          `true false true false false false`,
		`other in (feature("spend").devices ?? [1])`:                              `false false false false true false`,
		`len(feature("spend").devices ?? "ab")`:                                   `0 1 1 0 2 1`,
		`let a = 1; let f = feature("spend"); let b = 10; let n = f.n; a + b * n`: `1 11 21 1 null 11`,
		`let c = other; let f = feature("spend", c); let c = 0; f.n + c`:          `null null null 2 2 null`,
		`let f = feature("spend", other); let other = 2; f.n`:                     `null null null 2 2 null`,
		`map([card, other], feature("spend", #).n)`:                               `[0,null] [1,null] [2,null] [0,2] [null,2] [1,null]`,
	} {
		f := newFeeder(t, configOf(t, spendFeature+reads(expression)))
		var got []string
		for i, fields := range []string{`"card":1,"amount":10,"device":7`, `"card":1,"amount":30,"device":"7"`, `"card":1,"device":8`, `"card":2,"other":1`, `"other":1`, `"card":1`} {
			data := pick(t, f.send(time.Duration(2*i)*s, fields), "data")
			got = append(got, strings.TrimSuffix(strings.TrimPrefix(data, `{"v":`), "}"))
		}
		expect(t, expression+": "+strings.ReplaceAll(strings.Join(got, " "), `"7"`, "7"), expression+": "+strings.ReplaceAll(want, `"7"`, "7"))
	}
}

func TestReadingALargeSetDoesNotListIt(t *testing.T) {
	for _, where := range []string{`let f = feature("f"); f.n < 0 || d in f.all`, `let all = feature("f").all; len(all) < 0`, `d in (feature("f").all ?? [])`} {
		f := newFeeder(t, configOf(t, `
- {id: f, feature: {over: 1h}, aggregate: {n: count(), all: set(d)}}
- {id: r, pattern: [{begin: x, where: 'read && (`+where+`)'}]}`))
		for i := range 1000 {
			f.send(0, fmt.Sprintf(`"d":"%01000d"`, i))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.send(0, `"read":true,"d":"new"`)
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 500_000 || f.status("r").Errors > 0 {
			t.Errorf("%s took %d bytes: %s", where, bytes, f.status("r").LastError)
		}
	}
}

func TestAFeatureIsLookedUpByAnEarlierStep(t *testing.T) {
	f := newFeeder(t, configOf(t, spendFeature+`
- {id: r, pattern: [{begin: a, where: watch != nil}, {followedBy: b, where: 'feature("spend", a.watch).n == 2'}], emit: {card: a.watch, at: b.n}}`))
	var records []engine.Record
	for i, fields := range []string{`"watch":1`, `"watch":2`, `"card":2,"amount":1`, `"card":2,"amount":1`, `"card":1,"amount":1`, `"card":1,"amount":1`, `"x":0`} {
		records = append(records, f.send(0, fmt.Sprintf(`"n":%d,%s`, i, fields))...)
	}
	expect(t, pick(t, records, "data"), `{"card":2,"at":4}`+"\n"+`{"card":1,"at":6}`)
}

func TestALateEventEntersNoFeature(t *testing.T) {
	f := newFeeder(t, configOf(t, spendFeature+reads(`feature("spend").n`)))
	f.send(2*s, `"card":1,"amount":1`)
	expect(t, pick(t, f.send(s, `"card":1,"amount":1`), "kind"), `"late"`)
	expect(t, pick(t, f.send(3*s, `"card":1`), "data"), `{"v":1}`)
}

func TestInspectingAFeatureShowsItsPresentValuesAndChangesNothing(t *testing.T) {
	f := newFeeder(t, configOf(t, spendFeature))
	f.send(0, `"card":1,"amount":10,"device":"a"`)
	f.send(5*s, `"card":1,"amount":30,"device":"b"`)
	f.send(12*s, `"card":2`)
	f.Snapshot(true).Encode()
	for key, want := range map[string]string{"1": `1 30 ["b"]`, "9": `0 null []`} {
		state, err := f.Inspect("spend", []string{key})
		must(t, err)
		expect(t, fmt.Sprintf("%s %s %s", state.Values["n"], state.Values["mean"], state.Values["devices"]), want)
	}
	for _, part := range f.Snapshot(false).Encode().Parts {
		expect(t, len(part), 0)
	}
}

func TestTheBudgetEvictsTheLongestSilentKeysOfAFeature(t *testing.T) {
	config := configOf(t, `{id: f, key: card, feature: {over: 90s, every: 1s}, aggregate: {n: count()}}`)
	config.Limits.StateBytes = 600_000
	f := newFeeder(t, config)
	var records []engine.Record
	for i := range 4096 {
		card := i
		if i%100 == 0 {
			card = 0
		}
		records = append(records, f.send(time.Duration(i)*20*time.Millisecond, fmt.Sprintf(`"card":%d`, card))...)
	}
	lost := pick(t, records, "kind", "rule", "key", "reason")
	if !strings.Contains(lost, `"overflow" "f" "1" "stateBytes"`) || strings.Contains(lost, `"f" "0"`) {
		t.Errorf("the losses are %.300s", lost)
	}
	expect(t, f.status("f").Dropped, uint64(len(records)))
}

func TestPausedAndShadowInputsGiveNothing(t *testing.T) {
	const text = spendFeature + `
- {id: big, pattern: [{begin: a, where: amount > 5}], report: false}
- {id: r, fields: {v: 'feature("spend", card).n'}, pattern: [{begin: a}], emit: {v: a.v}}
- {id: then, from: big, pattern: [{begin: a}]}`
	for name, c := range map[string]struct {
		change func(r *engine.Rule, isInput bool)
		want   string
		silent int
	}{
		"live":          {func(*engine.Rule, bool) {}, `"r" {"v":0}` + "\n" + `"then"`, 0},
		"paused":        {func(r *engine.Rule, isInput bool) { r.Paused = isInput }, `"r" {"v":null}`, 1},
		"shadow inputs": {func(r *engine.Rule, isInput bool) { r.Shadow = isInput }, `"r" {"v":null}`, 1},
		"all shadows":   {func(r *engine.Rule, _ bool) { r.Shadow = true }, `"r" {"v":0}` + "\n" + `"then"`, 0},
	} {
		config := configOf(t, text)
		for i := range config.Rules {
			c.change(&config.Rules[i], config.Rules[i].ID == "spend" || config.Rules[i].ID == "big")
		}
		f := newFeeder(t, config)
		expect(t, name+pick(t, f.send(0, `"card":1,"amount":9`), "rule", "data"), name+c.want)
		expect(t, len(f.status("r").SilentInputs), c.silent)
		expect(t, len(f.status("then").SilentInputs), c.silent)
	}
}

func TestAnExplanationShowsWhatWasReadOfFeatures(t *testing.T) {
	config := configOf(t, `
- id: r
  key: card
  fields: {usual: 'feature("spend").mean'}
  filter: feature("spend").n > 0
  pattern: [{begin: a, where: amount > 10 * usual}]`+spendFeature)
	if config.Rules[0].ID != "r" {
		config.Rules[0], config.Rules[1] = config.Rules[1], config.Rules[0]
	}
	e, err := engine.NewExplainer(config, []string{"1"})
	must(t, err)
	f := &feeder{Engine: e, t: t}
	expect(t, pick(t, f.send(0, `"card":1,"amount":10`), "what", "why"), `"filtered" "feature(\"spend\").n \u003e 0: feature(\"spend\").n is 0"`)
	expect(t, pick(t, f.send(0, `"card":1,"amount":30`), "event", "values", "why"),
		`{"ts":1700000000000,"card":1,"amount":30,"_fields":{"usual":10}} {"feature(\"spend\").mean":10,"feature(\"spend\").n":1}`+"\n"+
			`"amount \u003e 10 * usual: amount is 30, usual is 10"`)
}

// Rules whose conditions differ only in a number are ruled out together.
func TestRulesThatReadOneFeatureDoNotAffectEachOther(t *testing.T) {
	const usual = "- {id: usual, key: user, feature: {over: 300ms}, aggregate: {n: count(), mean: avg(n - 4)}}\n"
	messages, _ := traffic(rand.New(rand.NewPCG(9, 9)), 400)
	for _, where := range []string{
		`n > %d * feature("usual").mean`, `%d.5 - feature("usual").mean * n >= shop && feature("usual").n > 1`,
		`feature("usual").n < 2 + n * %d`, `feature("usual").n == %d`, `n * n > feature("usual").mean * (shop - %d) && type == "a"`,
	} {
		all, alone := usual, []string(nil)
		for number := -3; number <= 4; number++ {
			reader := fmt.Sprintf("- {id: r%d, key: user, pattern: [{begin: a, where: '"+where+"'}]}\n", number, number)
			all, alone = all+reader, append(alone, transcript(t, configOf(t, usual+reader), messages, oneByOne)...)
		}
		together := transcript(t, configOf(t, all), messages, oneByOne)
		slices.Sort(together)
		slices.Sort(alone)
		sameLines(t, where, together, alone)
		expect(t, len(alone) > 0, true)
	}
}
