package nfa_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random scenario")
	scenarios = flag.Uint64("scenarios", 4000, "how many random scenarios to run")
)

// attemptLimit cuts off the scenarios whose attempts double with each event.
const attemptLimit = 40

func TestMachineAgreesWithTwin(t *testing.T) {
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+*scenarios && failures < 3; seed++ {
		s := randomScenario(seed)
		if difference(t, s) != "" {
			failures++
			s = shrink(t, s)
			t.Errorf("seed %d\n%v\n%s", seed, s, difference(t, s))
		}
	}
}

// difference returns how the machine's results differ from the twin's, or nothing.
func difference(t *testing.T, s scenario) string {
	twin := newTwin(s)
	s.events = s.events[:twin.run(attemptLimit)]
	for _, mode := range []struct {
		name  string
		offer func(*host, event) string
	}{
		{"offered every event", offerAlways},
		{"offered only the events that it asks for", offerIfWanted},
		{"stored and loaded after every event", offerAndReload},
	} {
		h := newHost(t, s)
		for _, e := range s.events {
			if fault := mode.offer(h, e); fault != "" {
				return fault
			}
		}
		h.end()
		if h.state.Attempts() != 0 || h.state.Held() != 0 || h.state.Deadline() != nfa.Never {
			return "the state is not empty after End"
		}
		got, want := canonical(s, h.results), canonical(s, twin.results)
		if !slices.EqualFunc(got, want, sameResult) {
			return fmt.Sprintf("%v%s, the machine gave:\n%sand the twin:\n%s", h.program, mode.name, h.describe(got), h.describe(want))
		}
	}
	return ""
}

func offerAlways(h *host, e event) (fault string) {
	h.passDeadlines(e.time)
	summary := func() [4]int64 {
		return [...]int64{int64(h.state.Attempts()), int64(h.state.Held()), h.state.Deadline(), int64(len(h.results))}
	}
	before := summary()
	if changed := h.offer(e, true); !changed && summary() != before {
		return fmt.Sprintf("%v changed the state, but Offer reported no change", e)
	}
	if h.state.Attempts() == 0 && h.state.Held() > 0 {
		return fmt.Sprintf("after %v a match is held behind no attempt", e)
	}
	return ""
}

// offerIfWanted leaves out what an index over the conditions would.
func offerIfWanted(h *host, e event) (fault string) {
	starts, advances := h.program.StartsOnAnyEvent(), h.program.AdvancesOnAnyEvent()
	for _, c := range h.program.Conditions() {
		if kindFits(c.Source, e) {
			starts, advances = starts || c.Starts, advances || c.Advances
		}
	}
	if starts || advances {
		h.offer(e, starts)
	}
	return ""
}

func offerAndReload(h *host, e event) (fault string) {
	h.offer(e, true)
	if h.state.Attempts() == 0 {
		return ""
	}
	var codec nfa.Codec[event]
	kept := map[uint64]event{}
	stored := codec.Append(nil, &h.state, func(e event) { kept[e.arrival] = e })
	loaded, err := codec.Decode(h.program, stored, func(arrival uint64) (event, bool) {
		e, found := kept[arrival]
		return e, found
	})
	if err != nil {
		return fmt.Sprintf("the state after %v does not load: %v", e, err)
	}
	h.state = loaded
	return ""
}

// canonical sorts the results whose order is open: all but the matches under a skip strategy.
func canonical(s scenario, results []result) []result {
	var matches, timeouts []result
	for _, r := range results {
		if r.timeout {
			timeouts = append(timeouts, r)
		} else {
			matches = append(matches, r)
		}
	}
	if !s.skips() {
		slices.SortFunc(matches, byPreference)
	}
	slices.SortFunc(timeouts, byPreference)
	return append(matches, timeouts...)
}

func sameResult(a, b result) bool {
	return a.timeout == b.timeout && a.time == b.time && slices.Equal(a.events, b.events) && slices.Equal(a.waitingFor, b.waitingFor)
}

func (h *host) describe(results []result) string {
	var text strings.Builder
	for _, r := range results {
		fmt.Fprintf(&text, "    %s\n", r.describe(h.steps))
	}
	return text.String()
}

// shrink drops events for as long as the results still differ.
func shrink(t *testing.T, s scenario) scenario {
	for i := len(s.events) - 1; i >= 0; i-- {
		shorter := s
		shorter.events = slices.Delete(slices.Clone(s.events), i, i+1)
		if difference(t, shorter) != "" {
			s = shorter
		}
	}
	return s
}

func (s scenario) String() string {
	var text strings.Builder
	writeElements(&text, s.pattern.Elements, "")
	fmt.Fprintf(&text, "within %d, skip %v, having %q, events", s.pattern.Within, s.pattern.Skip, s.having)
	for _, e := range s.events {
		fmt.Fprintf(&text, " %v=%d@%d", e, e.value, e.time)
	}
	return text.String()
}

func writeElements(text *strings.Builder, elements []pattern.Element, indent string) {
	for _, e := range elements {
		fmt.Fprintf(text, "%s%s %s %q %v", indent, e.Link, e.Name, e.Where, e.Count())
		for _, setting := range []struct {
			set  bool
			text string
		}{
			{e.Optional, "optional"}, {e.Greedy, "greedy"}, {e.Consecutive, "consecutive"}, {e.AllowCombinations, "allowCombinations"},
			{e.Until != "", "until " + e.Until}, {e.Within > 0, "within " + e.Within.String()}, {e.Gap > 0, "gap " + e.Gap.String()},
		} {
			if setting.set {
				text.WriteString(", " + setting.text)
			}
		}
		text.WriteString("\n")
		writeElements(text, e.Group, indent+"  ")
	}
}
