package demo

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// Forty minutes outlast the past that the traffic begins with, and false alerts that build up slowly would show.
func TestEachRuleFiresInTurnAndNothingElseDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	c, set, err := configure(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	e, err := engine.New(c.Engine(c.Sources[0], set))
	if err != nil {
		t.Fatal(err)
	}
	const length = 40 * time.Minute
	begin := time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)
	records, err := e.Process(messages(t, begin, length))
	if err != nil {
		t.Fatal(err)
	}
	records = append(records, e.EndAtLastEvent()...)

	matches, resolved := map[string][]record{}, map[string]int{}
	for _, r := range records {
		var shown record
		if err := json.Unmarshal(r.JSON, &shown); err != nil {
			t.Fatal(err)
		}
		switch {
		case r.Kind == engine.Resolved:
			resolved[r.Name]++
		case r.Kind == engine.Match && severityStyles[shown.Labels["severity"]] != "" && pairs(shown.Data) != "":
			matches[r.Name] = append(matches[r.Name], shown)
		default:
			t.Fatalf("this is no match with a known severity and data: %s", r.JSON)
		}
	}
	isFeature := map[string]bool{}
	for _, d := range set.Rules {
		isFeature[d.Rule.ID] = d.Rule.Feature != nil
		if d.Rule.Feature != nil || d.Rule.NoReport {
			continue
		}
		id, fired := d.Rule.ID, matches[d.Rule.ID]
		checkTurns(t, d.Rule, fired, begin, length)
		// The visitors of a deserted shop never come back.
		if deserted := id == "traffic-drop"; d.Rule.Resolve != "" && !deserted && resolved[id] < len(fired)-1 {
			t.Errorf("%s fired %d times, and resolved %d times", id, len(fired), resolved[id])
		}
	}
	for _, rule := range e.Status().Rules {
		if rule.Matches == 0 && !isFeature[rule.ID] || rule.Events == 0 || rule.Errors > 0 || rule.NilKeys > 0 || len(rule.UnseenFields) > 0 {
			t.Errorf("the traffic does not suit a rule: %+v", rule)
		}
	}
}

// checkTurns holds a rule to one match a round, each for a new key. A window with every waits for its next end.
func checkTurns(t *testing.T, rule engine.Rule, fired []record, begin time.Time, length time.Duration) {
	t.Helper()
	round, slack := time.Duration(len(incidents))*incidentGap, time.Duration(0)
	if rule.Window != nil {
		slack = rule.Window.Every
	}
	if len(fired) < int(length/round) || fired[0].Time.Before(begin) || fired[0].Time.After(begin.Add(round+slack)) {
		t.Fatalf("%s fired %d times in %d rounds, or not first in the first", rule.ID, len(fired), length/round)
	}
	keys := map[string]bool{}
	for i, r := range fired {
		if off := r.Time.Sub(fired[0].Time) - time.Duration(i)*round; off.Abs() > slack || keys[string(r.Key)] {
			t.Fatalf("match %d of %s, for %s, is a repeat or %v out of turn", i, rule.ID, r.Key, off)
		}
		keys[string(r.Key)] = true
	}
}

func messages(t *testing.T, begin time.Time, length time.Duration) []engine.Message {
	t.Helper()
	var all []engine.Message
	source := newTraffic()
	for now := begin; now.Sub(begin) < length; now = now.Add(tick) {
		for _, e := range source.next(now) {
			data, err := json.Marshal(e)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, engine.Message{Data: data, Position: uint64(len(all) + 1), Stamp: now})
		}
	}
	return all
}
