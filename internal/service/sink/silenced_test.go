package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/service/model"
)

// silence begins a silence, given as JSON without its braces, and returns a function that ends it.
func (f *fixture) silence(fields string) (end func()) {
	f.t.Helper()
	request := model.SilenceRequest{For: "1h"}
	must(f.t, json.Unmarshal([]byte("{"+fields+"}"), &request))
	added, err := f.service.Silences.AddSilence(f.t.Context(), request)
	must(f.t, err)
	return func() {
		_, err := f.service.Silences.EndSilence(f.t.Context(), added.ID)
		must(f.t, err)
	}
}

// fire stores the match of an alert of the rule r, whose key and id are the same.
func (f *fixture) fire(id string) model.Alert {
	f.store("match", id, fmt.Sprintf(`"rule":"r","key":%q,"firing":true,"events":{}`, id))
	return firingFor(id)
}

func firingFor(id string) model.Alert {
	return model.Alert{Rule: "r", Key: model.KeyJSON([]string{id}, false), Match: id}
}

func (f *fixture) end(id, reason string) {
	f.store("resolved", id+"-end", fmt.Sprintf(`"rule":"r","key":%q,"match":%[1]q,"reason":%q`, id, reason))
}

// wantSent waits until the receiver has had as many records as are wanted.
func (f *fixture) wantSent(ids ...string) {
	f.t.Helper()
	natstest.WaitFor(f.t, fmt.Sprint(ids), func() bool { return len(f.ids()) >= len(ids) })
	wantEqual(f.t, f.ids(), ids)
}

// awaitFinished waits until a sink is done with so many silences, and returns the matches that it still holds.
func (f *fixture) awaitFinished(s *Sink, silences int) (held map[string]string) {
	f.t.Helper()
	natstest.WaitFor(f.t, "the end of a silence", func() bool {
		state, err := s.Silenced(f.t.Context())
		held = state.Held
		return err == nil && len(state.Finished) == silences
	})
	return held
}

func TestASilencePassesOverOnlyWhatItFits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{Kinds: []string{"match", "timeout", "stalled"}})
	f.run(s)
	f.silence(`"rule":"r","key":["a","b"]`)
	f.silence(`"labels":{"team":"x","tier":"1"}`)
	f.store("match", "no1", `"rule":"r","key":["a","b"]`)
	f.store("match", "other-key", `"rule":"r","key":"a"`)
	f.store("match", "other-rule", `"rule":"q","key":["a","b"]`)
	f.store("timeout", "no2", `"rule":"q","labels":{"team":"x","tier":"1","more":"y"}`)
	f.store("reminder", "no3", `"rule":"r","key":["a","b"],"match":"earlier"`)
	f.store("reminder", "one-label", `"rule":"q","labels":{"team":"x"},"match":"earlier"`)
	f.store("stalled", "of-source", `"source":"r","labels":{"team":"x","tier":"1"}`)
	f.wantSent("other-key", "other-rule", "one-label", "of-source")
	wantEqual(t, f.await(s, figures{delivered: 4}).Silenced, 3)
}

func TestAlertsAcrossASilenceAndARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	stop := f.run(s)
	f.fire("ends-within")
	told := f.fire("outlasts")
	f.wantSent("ends-within", "outlasts")
	end := f.silence(`"rule":"r"`)
	f.fire("wholly-within")
	untold := f.fire("begins-within")
	natstest.WaitFor(t, "two to be passed over", func() bool { return s.Status().Silenced == 2 })
	stop()

	f.run(f.open(config.Sink{}))
	f.store("reminder", "reminder", `"rule":"r","key":"begins-within","match":"begins-within"`)
	f.end("wholly-within", "recovered")
	f.end("ends-within", "recovered")
	f.wantSent("ends-within", "outlasts", "ends-within-end")
	f.rules.set(nil, firingFor("after"), untold, told)
	end()
	f.fire("after")
	wantEqual(t, f.awaitFinished(s, 1), nil)
	f.end("begins-within", "recovered")
	f.wantSent("ends-within", "outlasts", "ends-within-end", "after", "outlasts", "begins-within", "begins-within-end")
	if body := f.received()[5].body; !strings.Contains(body, `"events"`) {
		t.Errorf("not the stored record: %s", body)
	}
}

func TestAnAlertWaitsForTheLastOfItsSilences(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	f.run(s)
	first, second, third := f.silence(`"rule":"r"`), f.silence(`"key":"a"`), f.silence(`"rule":"r","key":"a"`)
	f.rules.set(nil, f.fire("a"))
	first()
	wantEqual(t, len(f.awaitFinished(s, 1)), 1)
	wantEqual(t, f.ids(), nil)
	second()
	third()
	f.awaitFinished(s, 3)
	wantEqual(t, f.ids(), []string{"a"})
}

func TestASinkThatWasDownThroughASilenceSendsWhatItWouldHave(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	f.matches("before")
	end := f.silence(`"rule":"r"`)
	f.matches("within")
	f.fire("outlasted")
	f.rules.set(errors.New("the unit is down"), f.fire("firing"))
	end()
	f.end("outlasted", "recovered")
	f.run(s)
	f.wantSent("before", "outlasted", "outlasted-end")
	f.rules.set(nil, firingFor("firing"))
	f.wantSent("before", "outlasted", "outlasted-end", "firing")

	late := f.open(config.Sink{Name: "late"})
	f.awaitFinished(late, 1)
}

func TestASilenceStopsABacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	f.matches(numbered(5)...)
	f.silence(`"key":"k"`)
	f.fire("other")
	f.run(s)
	f.wantSent("other")
}

func TestAnAlertWhoseRecordIsGoneIsMadeFromTheRulesState(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(f.open(config.Sink{}))
	moved := firingFor("a")
	moved.Message, moved.Data = "a is down", json.RawMessage(`{"n":1}`)
	f.rules.set(nil, moved)
	f.silence(`"rule":"r"`)()
	f.wantSent("a")
	wantEqual(t, f.received()[0].body,
		`{"id":"a","kind":"match","rule":"r","key":"a","time":"0001-01-01T00:00:00Z","message":"a is down","data":{"n":1},"truncated":true,"firing":true}`)
}

func TestAlertmanagerGetsTheFiringAlertsThatItLacksButNoneThatASilenceHolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.silence(`"key":"silenced"`)
	f.silence(`"key":"moved-sent"`)
	elsewhere := firingFor("other-rule")
	elsewhere.Rule = "q"
	f.rules.set(nil, f.fire("older"), f.fire("silenced"), firingFor("moved-sent"), firingFor("moved-held"), elsewhere)
	f.silence(`"key":"moved-held"`)
	s := f.open(config.Sink{Format: "alertmanager", Rules: []string{"r"}})
	must(t, s.RestoreSilenced(t.Context(), Silenced{Held: map[string]string{"moved-held": "x"}}))
	stop := f.run(s)
	f.wantSent("moved-sent", "older")
	stop()
	f.run(s)
	f.store("reminder", "reminder", `"rule":"r","key":"older","match":"older"`)
	f.matches("last")
	f.wantSent("moved-sent", "older", "last")
	wantEqual(t, f.nextResend(), []string{"moved-sent", "older"})
}

func TestAnAlertIsNotHeldByASilenceThatTheStoreHasForgotten(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.rules.set(nil, f.fire("held"), f.fire("sent"))
	s := f.open(config.Sink{})
	must(t, s.RestoreSilenced(t.Context(), Silenced{Held: map[string]string{"held": "x", "ended": "x"}}))
	f.run(s)
	natstest.WaitFor(t, "the holds to go", func() bool { return len(f.awaitFinished(s, 0)) == 0 })
	wantEqual(t, f.ids(), []string{"held"})
}

func TestWhatSilencesDidInFormat1StillOpens(t *testing.T) {
	wantEqual(t, golden.Opens[Silenced](t, "silenced-v1.json").Version, silencedVersion)
}
