package engine_test

import (
	"strings"
	"testing"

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
