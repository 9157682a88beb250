package journal

import (
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestATimelineKeepsARulesLatestChanges(t *testing.T) {
	timeline, g := new(Timeline), new(Generation)
	for version := 1; version <= mostChanges+1; version++ {
		next := &Generation{Settings: engine.Config{Rules: []engine.Rule{{ID: "edited", Version: version}, {ID: "steady"}}}}
		timeline, g = timeline.next(Point{After: uint64(version)}, g, next, Added), next
	}
	edited, steady := timeline.Rules["edited"], timeline.Rules["steady"]
	if want := (Change{Point: Point{After: 2}, Version: 2, Origin: Unknown}); len(edited) != mostChanges || edited[0] != want {
		t.Errorf("it has %d changes from %+v on, want them from %+v on", len(edited), edited[0], want)
	}
	if want := (Change{Point: Point{After: 1}, Version: 1, Origin: Added}); len(steady) != 1 || steady[0] != want {
		t.Errorf("a rule that never changed has %+v", steady)
	}
}
