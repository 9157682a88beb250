package demo

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// Twenty minutes of traffic outlast the example rules' usual bounds, so false alerts that build up slowly would show.
func TestEachRuleFiresInTurnAndNothingElseDoes(t *testing.T) {
	c := settings(t.TempDir())
	set, err := loadRules(c)
	if err != nil {
		t.Fatal(err)
	}
	e, err := engine.New(c.Engine(c.Sources[0], set))
	if err != nil {
		t.Fatal(err)
	}
	const length = 20 * time.Minute
	begin := time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)
	records, err := e.Process(messages(t, begin, length))
	if err != nil {
		t.Fatal(err)
	}
	records = append(records, e.EndAtLastEvent()...)
	if want := int(length / turn); len(records) != want {
		t.Fatalf("got %d records, want %d", len(records), want)
	}

	for i, r := range records {
		var shown record
		if err := json.Unmarshal(r.JSON, &shown); err != nil {
			t.Fatal(err)
		}
		delay := shown.Time.Sub(begin.Add(time.Duration(i) * turn))
		if r.Kind != engine.Match || r.Name != records[i%len(set.Rules)].Name || delay < 0 || delay > time.Second {
			t.Fatalf("record %d is out of turn: %s", i, r.JSON)
		}
		if severityStyles[shown.Labels["severity"]] == "" || pairs(shown.Data) == "" {
			t.Fatalf("record %d lacks a known severity or data: %s", i, r.JSON)
		}
	}
	for _, rule := range e.Status().Rules {
		if rule.Matches == 0 || rule.Errors > 0 || rule.NilKeys > 0 || len(rule.UnseenFields) > 0 {
			t.Errorf("the traffic does not suit a rule: %+v", rule)
		}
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
