package journal

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

func TestProgressStaysSmallAndKeepsItsGeneration(t *testing.T) {
	var p Progress
	decide := func(d Decision) {
		d.Serial = p.Decided + 1
		p.advance(Entry{Decision: &d, Reached: Mark{Decided: d.Serial}}, 8000)
	}
	decide(Decision{Generation: "first"})
	for total := range time.Duration(50) {
		decide(Decision{Silence: total + 1})
	}
	if want := []Decision{{Serial: 1, Generation: "first"}, {Serial: 50, Silence: 49}, {Serial: 51, Silence: 50}}; !slices.Equal(p.Decisions, want) {
		t.Errorf("one silence left %+v", p.Decisions)
	}
	for position := range uint64(1000) {
		decide(Decision{After: position + 1, Silence: time.Hour})
	}
	encoded, _ := json.Marshal(p.Decisions)
	if len(encoded) > 8000 || p.Generation != "first" || p.Since+1 != p.Decisions[0].Serial {
		t.Errorf("%d bytes since %d under %q", len(encoded), p.Since, p.Generation)
	}
}
