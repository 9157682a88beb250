package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

func TestEachOffersAnEventUnderEveryElement(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: [site, each(hosts)], pattern: [{begin: x}]}`))
	for hosts, want := range map[string]string{
		`["b","a",null,"b",1,"1"]`: `["s","1"] ["s","a"] ["s","b"]`, `"a"`: `["s","a"]`, `[]`: ``, `null`: ``,
		"[" + strings.Repeat("1,", 1000) + "1]": ``,
	} {
		expect(t, strings.ReplaceAll(pick(t, f.send(0, `"site":"s","hosts":`+hosts), "key"), "\n", " "), want)
	}
	status := f.status("a")
	expect(t, status.NilKeys, 2)
	expect(t, status.LastError, "hosts: has 1001 elements, and each takes 1000 at most")
}

func TestANegationAndAnUntilGoByTheirStepsKeys(t *testing.T) {
	const text = `
id: a
pattern:
  - {begin: inflow, key: to, oneOrMore: true, until: frozen}
  - {notFollowedBy: check, key: checked}
  - {followedBy: out, key: each(from)}
skip: skipPastLastEvent
emit: {n: len(inflow)}`
	for between, want := range map[string]string{
		`"checked":"m"`: ``, `"checked":"z"`: `"m" {"n":2}`, `"to":"m","frozen":true`: `"m" {"n":1}`, `"to":"z","frozen":true,"from":[]`: `"m" {"n":2}`,
	} {
		f := newFeeder(t, configOf(t, text))
		f.send(0, `"to":"m"`)
		f.send(0, between)
		if want != "" {
			f.send(0, `"to":"m"`)
		}
		expect(t, between+pick(t, f.send(0, `"from":["y","m"]`), "key", "data"), between+want)
	}
}

func TestAnExplanationSaysWhenAStepHasAnotherKey(t *testing.T) {
	e, err := engine.NewExplainer(configOf(t, `{id: a, pattern: [{begin: in, key: to}, {followedBy: out, key: from}]}`), []string{"m"})
	must(t, err)
	f := &feeder{Engine: e, t: t}
	expect(t, pick(t, f.send(0, `"from":"m","to":"z"`), "what", "why"), `"event"`+"\n"+`"passed" "the step's key is to, by which the event belongs to another key"`)
}

// The other rule tests the steps' keys in its conditions, and is sent each event once for each of its keys.
func TestStepKeysAgreeWithTestsOfTheKeyOnBusyKeys(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	shapes := []string{
		`[{begin: x, A v > 0'}, {followedBy: y, B v > 97'}]`,
		`[{begin: x, A v > 0'}, {followedBy: y, B v > x.v + 80'}, {followedBy: z, A v > 95'}]`,
		`[{begin: x, A v > 0'}, {notFollowedBy: n, B v > 98'}, {followedBy: z, A v < 2'}]`,
		`[{begin: x, A v > 0'}, {followedBy: y, B v > 60', oneOrMore: true, greedy: true, until: 'U v > 96'}, {followedBy: z, A v < 3'}]`,
		`[{begin: x, A v > 0'}, {followedBy: y, B (len(y) == 0 || v > y[-1].v)', times: 4}, {next: z, A v < 30'}]`,
	}
	for i, shape := range shapes {
		for _, skip := range []string{"noSkip", "skipToNext", "skipPastLastEvent"} {
			rule := `{id: a, within: 200s, skip: ` + skip + `, pattern: ` + shape
			keyed := newFeeder(t, configOf(t, strings.NewReplacer("A ", "key: a, where: '", "B ", "key: b, where: '", "U ", "").Replace(rule)+"}"))
			plain := newFeeder(t, configOf(t, strings.NewReplacer("A ", "where: 'k == a && ", "B ", "where: 'k == b && ", "U ", "k == b && ").Replace(rule)+", key: k}"))
			random := rand.New(rand.NewPCG(uint64(i), 0))
			var got, want []engine.Record
			for at := time.Duration(0); at < 500*s; at += s {
				a, b := random.IntN(5)/4, random.IntN(2)
				fields := fmt.Sprintf(`"a":%d,"b":%d,"v":%d`, a, b, random.IntN(100))
				got = append(got, keyed.send(at, fields)...)
				for _, k := range slices.Compact([]int{min(a, b), max(a, b)}) {
					want = append(want, plain.send(at, fmt.Sprintf(`%s,"k":%d`, fields, k))...)
				}
			}
			shown := func(records []engine.Record) string {
				all := strings.NewReplacer(`,"k":0`, "", `,"k":1`, "").Replace(pick(t, records, "kind", "key", "time", "events"))
				return strings.Join(slices.Sorted(strings.SplitSeq(all, "\n")), "\n")
			}
			if len(want) == 0 || shown(append(got, keyed.End()...)) != shown(append(want, plain.End()...)) {
				t.Errorf("%s with %s: %d records differ from %d", shape, skip, len(got), len(want))
			}
		}
	}
}
