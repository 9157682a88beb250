package cond

import (
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

func expectTrue(t *testing.T, data string, sources ...string) {
	t.Helper()
	for _, source := range sources {
		c := NewCompiler(event.NewSchema())
		x := mustCompile(t, c, source, Scope{})
		scanned, err := event.NewScanner(x.Fields(), 0).Scan([]byte(data))
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range []*event.Event{scanned, event.FromRaw(data)} {
			if holds, err := x.Test(&Env{Event: e}); !holds {
				t.Errorf("%s is false on %s: %v", source, data, err)
			}
		}
		if again := mustCompile(t, c, x.String(), Scope{}); again != x {
			t.Errorf("%s prints as %s, which is %s", source, x, again)
		}
	}
}

func TestFlatKeysBelowAnyValue(t *testing.T) {
	expectTrue(t, `{"http.status":500,"spans":[{"db.system":"pg"}],"text":"{\"a.b\":{\"c\":1}}","a":{"b.c":2}}`,
		`http.status == 500`, `event["http.status"] == 500`, `event.http.status == 500`, `http == nil`, `spans[0].db.system == "pg"`,
		`any(spans, .db.system == "pg")`, `fromJSON(text).a.b.c == 1`, `let x = a; x.b.c == 2`, `[event][0].http.status == 500`,
		`{a: {b: 1}}.a.b == 1`, `spans[0].db.other == nil`)
}

func TestAFieldNamedEvent(t *testing.T) {
	expectTrue(t, `{"event":"signup","n":1,"same":"signup"}`,
		`event == "signup"`, `"view" != event`, `event in ["signup"]`, `event not in ["view"]`, `event startsWith "sign"`, `event matches "up$"`,
		`upper(event) == "SIGNUP"`, `event == same`, `(event ?? "") == "signup"`, `event.event == "signup"`,
		`event.n == 1`, `"n" in event`, `len(event) == 3`, `event != nil`)
	expectTrue(t, `{"event":{"outcome":"failure","kind":"alert"},"event.code":4625,"kind":"own"}`,
		`event.outcome == "failure"`, `event["outcome"] == "failure"`, `event.code == 4625`, `outcome == nil`, `event.kind == "own"`, `event.event.kind == "alert"`)

	x := mustCompile(t, NewChecker(), `event.card`, Scope{})
	for _, secret := range []string{"card", "event.card"} {
		if !x.MayShow(func(name string) bool { return name == secret }) {
			t.Errorf("%s does not show the secret %s", x, secret)
		}
	}
}

func TestIntReadsPrefixes(t *testing.T) {
	expectTrue(t, `{"mask":"0x1410","all":"0XFFFFFFFFFFFFFFFF"}`,
		`int(mask) == 5136`, `int(all) == 18446744073709551615`, `int("-0x10") == -16`, `int("0b11") == 3`, `int("0o17") == 15`, `int("010") == 10`)
}

func TestTimeMethods(t *testing.T) {
	expectTrue(t, `{"due":"2026-03-28T12:40:00Z"}`,
		`date(due).Add(duration("24h")) == date("2026-03-29T12:40:00Z")`, `date(due).Sub(date("2026-03-28")).Minutes() == 760`,
		`date(due).After(_time) && !date(due).Before(_time) && !date(due).After(date(due))`, `date(due).Equal(date(due).In("Asia/Tokyo"))`,
		`date(due).Truncate(duration("1h")) == date("2026-03-28T12:00:00Z")`, `date(due).Round(duration("1h")).Hour() == 13`,
		`date(due).In("Asia/Tokyo").Truncate(duration("1h")).Hour() == 21`, `date(due).In("Asia/Tokyo").UTC().Hour() == 12`,
		`date(due).In("Europe/Paris").AddDate(0, 0, 1).Sub(date(due)) == duration("23h")`, `_time.Compare(date(due)) == -1`,
		`duration("90s").Truncate(duration("1m")) == duration("1m")`, `date(missing).Add(duration("1h")) == nil`, `!date(missing).Before(_time)`)
}
