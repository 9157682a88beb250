package sink

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestAlertLabels(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]map[string]string{
		`"kind":"match","rule":"r","key":""`:                          {"alertname": "r"},
		`"kind":"resolved","rule":"r","key":["a","b"]`:                {"alertname": "r", "key": `["a","b"]`},
		`"kind":"timeout","rule":"r","key":"k"`:                       {"alertname": "r", "key": "k", "kind": "timeout"},
		`"kind":"stalled","source":"s"`:                               {"alertname": "cepd-stalled", "source": "s", "kind": "stalled"},
		`"kind":"match","rule":"r","key":"[redacted]"`:                {"alertname": "r", "key": "[redacted]", "match": "1"},
		`"kind":"resolved","rule":"r","key":"[redacted]","match":"0"`: {"alertname": "r", "key": "[redacted]", "match": "0"},
		`"kind":"match","rule":"r","key":"k","labels":{"a-b":"1","a_b":"2","9é":"3","key":"4","empty":""}`: {
			"alertname": "r", "key": "k", "a_b": "2", "exported_a_b": "1", "_9_": "3", "exported_key": "4",
		},
	} {
		wantEqual(t, labelsOf(recordFrom(t, `{"id":"1",`+fields+`}`)), want)
	}
	long := `{"id":"1","kind":"match","rule":"r","key":"` + strings.Repeat("é", labelBytes)
	if a, b := labelsOf(recordFrom(t, long+`a"}`))["key"], labelsOf(recordFrom(t, long+`b"}`))["key"]; a == b || len(a) > labelBytes {
		t.Fatalf("long keys: %s and %s", a, b)
	}
}

func TestAlertAnnotations(t *testing.T) {
	t.Parallel()
	r := recordFrom(t, `{"id":"1","kind":"match","rule":"r","key":"k","time":"T","data":{"p-99":2.5,"time":"mine"}}`)
	wantEqual(t, annotationsOf(r), map[string]string{
		"record": "1", "time": "T", "p_99": "2.5", "exported_time": "mine", "summary": "r: match for k", "description": "time: T\np-99: 2.5\ntime: mine",
	})
	r = recordFrom(t, `{"id":"1","kind":"match","rule":"r","data":{"summary":"mine"}}`)
	wantEqual(t, annotationsOf(r)["summary"], "mine")
}

func alertsIn(t *testing.T, r request) (alerts []alert) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &alerts); err != nil || r.URL.Path != alertsPath {
		t.Fatalf("%s: %v", r.URL, err)
	}
	return alerts
}

// nextResend returns the keys of the alerts in a resend that is yet to come.
func (f *fixture) nextResend() (keys []string) {
	f.t.Helper()
	seen := len(f.received())
	natstest.WaitFor(f.t, "a resend", func() bool { got := f.received(); return len(got) > seen && got[len(got)-1].id == "" })
	got := f.received()
	for _, a := range alertsIn(f.t, got[len(got)-1]) {
		keys = append(keys, a.Labels["key"])
		if time.Until(a.EndsAt) < alertLife-time.Minute {
			f.t.Fatalf("resent to end at %v", a.EndsAt)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestFiringAlertsAreResentUntilResolved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	settings := config.Sink{Format: "alertmanager", Kinds: []string{"match"}, Labels: map[string]string{"severity": "page"}}
	s := f.open(settings)
	stop := f.run(s)
	f.store("match", "a", `"rule":"r","key":"a","labels":{"severity":"page"},"firing":true`)
	f.store("match", "b", `"rule":"r","key":"b","labels":{"severity":"page"},"firing":true`)
	f.store("match", "once", `"rule":"r","key":"once","labels":{"severity":"page"}`)
	f.await(s, figures{delivered: 3})
	stop()

	stop = f.run(f.open(settings))
	wantEqual(t, f.nextResend(), []string{"a", "b"})
	// The sink's filter picks neither this kind nor these labels, as after an edit of the rule.
	f.store("resolved", "end", `"rule":"r","key":"a","labels":{"severity":"low"},"match":"a"`)
	f.store("resolved", "foreign", `"rule":"other","key":"b","match":"x"`)
	natstest.WaitFor(t, "the end", func() bool { return slices.Contains(f.ids(), "end") })
	got := f.received()
	raised, ended := alertsIn(t, got[0])[0], alertsIn(t, got[slices.IndexFunc(got, func(r request) bool { return r.id == "end" })])[0]
	wantEqual(t, ended.Labels, raised.Labels)
	if ended.EndsAt.After(time.Now()) || ended.EndsAt.Before(ended.StartsAt) {
		t.Fatalf("ended as %+v", ended)
	}
	stop()

	f.run(f.open(settings))
	wantEqual(t, f.nextResend(), []string{"b"})
	wantEqual(t, f.ids(), []string{"a", "b", "once", "end"})
}

func TestAlertIsGivenUpIfItsEndMayBeLost(t *testing.T) {
	t.Parallel()
	f, settings := newFixture(t), config.Sink{Format: "alertmanager"}
	s := f.open(settings)
	stop := f.run(s)
	f.store("match", "a", `"rule":"r","key":"a","firing":true`)
	f.await(s, figures{delivered: 1})
	f.answerStatus(http.StatusBadGateway)
	f.store("resolved", "end", `"rule":"r","key":"a","match":"a"`)
	f.await(s, figures{delivered: 1, pending: 1})
	stop()
	f.purge()
	f.answerWith(nil)
	f.store("match", "b", `"rule":"r","key":"b","firing":true`)
	stop = f.run(s)
	f.await(s, figures{delivered: 2, lost: 1})
	stop()

	firing, err := s.loadFiringAlerts(t.Context())
	must(t, err)
	beforeLoss, _ := firing.ofMatch("a")
	afterLoss, _ := firing.ofMatch("b")
	if time.Until(beforeLoss.GiveUp) < lifeAfterLoss-time.Minute || !afterLoss.GiveUp.IsZero() {
		t.Fatalf("%+v", firing.byName)
	}
	beforeLoss.GiveUp = time.Now()
	must(t, firing.put(t.Context(), beforeLoss))
	f.run(s)
	wantEqual(t, f.nextResend(), []string{"b"})
}

func TestAlertsDoNotComeBackAfterATimeInAnotherFormat(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i, format := range []string{"alertmanager", "slack", "alertmanager"} {
		s := f.open(config.Sink{Format: format})
		stop := f.run(s)
		f.store("match", fmt.Sprint(i), fmt.Sprintf(`"rule":"r","key":"%d","firing":true`, i))
		f.await(s, figures{delivered: uint64(i + 1)})
		stop()
	}
	f.run(f.open(config.Sink{Format: "alertmanager"}))
	wantEqual(t, f.nextResend(), []string{"2"})
}

func TestAlertIsGivenUpIfAReplayLeftItsRuleOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{Format: "alertmanager"})
	stop := f.run(s)
	f.store("match", "a", `"rule":"slow","key":"a","firing":true`)
	f.store("match", "b", `"rule":"other","key":"b","firing":true`)
	f.store("gap", "gap", `"reason":"the replay was slow, so it left out the rules that are now paused or deleted, `+
		`whose last records may be missing: gone, slow"`)
	f.store("match", "c", `"rule":"slow","key":"c","firing":true`)
	f.await(s, figures{delivered: 3})
	stop()

	firing, err := s.loadFiringAlerts(t.Context())
	must(t, err)
	for match, want := range map[string]bool{"a": true, "b": false, "c": false} {
		if alert, _ := firing.ofMatch(match); alert.GiveUp.IsZero() == want {
			t.Errorf("alert %s is given up at %v", match, alert.GiveUp)
		}
	}
}

func TestAlertmanagerLeadsWithTheMessageAndKeepsAnEmittedSummary(t *testing.T) {
	t.Parallel()
	r := recordFrom(t, `{"id":"1","kind":"match","rule":"r","message":"db is down","data":{"summary":"mine"}}`)
	r.description = "No heartbeat."
	wantEqual(t, annotationsOf(r), map[string]string{"record": "1", "summary": "db is down", "exported_summary": "mine", "description": "No heartbeat."})
}

func TestAnEndIsInThePastOnAlertmanagersClock(t *testing.T) {
	t.Parallel()
	for _, ahead := range []time.Duration{-time.Hour, -time.Second, time.Hour} {
		f := newFixture(t)
		f.answerWith(func(w http.ResponseWriter, _ request) {
			w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		})
		s := f.open(config.Sink{Format: "alertmanager"})
		f.run(s)
		last := func(id string) (a alert, now time.Time) {
			for _, r := range f.received() {
				if r.id == id {
					a, now = alertsIn(t, r)[0], r.at.Add(ahead)
				}
			}
			return a, now
		}
		f.fire("a")
		f.end("a", "recovered")
		f.await(s, figures{delivered: 2})
		if a, now := last("a"); a.EndsAt.Sub(now) < alertLife-time.Minute || a.EndsAt.Sub(now) > alertLife+time.Minute {
			t.Errorf("at %v, raised as %+v", now, a)
		}
		if a, now := last("a-end"); a.EndsAt.After(now) || a.EndsAt.Before(a.StartsAt) {
			t.Errorf("at %v, ended as %+v", now, a)
		}
	}
}
