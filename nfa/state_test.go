package nfa_test

import (
	"testing"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// tick is an event that is its own time and arrival.
type tick int64

func (t tick) Order() (time int64, arrival uint64) { return int64(t), uint64(t) }

// openingHost offers events that meet only the first condition.
type openingHost struct {
	now      tick
	timeouts int
}

func (*openingHost) MayMeet(condition int) bool                     { return condition == 0 }
func (*openingHost) Meets(condition int, _ *nfa.Attempt[tick]) bool { return condition == 0 }
func (h *openingHost) Keep(int, *nfa.Attempt[tick]) tick            { return h.now }
func (*openingHost) Accepts(*nfa.Attempt[tick]) bool                { return true }
func (*openingHost) Match(*nfa.Attempt[tick], int64, int64)         {}
func (h *openingHost) Timeout(*nfa.Attempt[tick], int64, []int)     { h.timeouts++ }

func TestAnAttemptOfOneEventHasNoMemoryOfItsOwn(t *testing.T) {
	p, problems := nfa.Compile(pattern.Pattern{Within: time.Minute, Elements: []pattern.Element{
		{Link: pattern.LinkBegin, Name: "a", Where: "a"}, {Link: pattern.LinkFollowedBy, Name: "b", Where: "b"},
	}}, pattern.DefaultLimits())
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	host := &openingHost{now: 1}
	machine, s := nfa.NewMachine[tick](host), new(nfa.State[tick])
	if allocations := testing.AllocsPerRun(10, func() { *s = nfa.State[tick]{}; machine.Offer(p, s, true) }); allocations > 0 {
		t.Errorf("opening it takes %v allocations", allocations)
	}
	expect := func(when string, want tick) {
		t.Helper()
		if event, ok := s.Only(); event != want || ok != (want != 0) {
			t.Errorf("%s, Only gives %v and %v, want %v", when, event, ok, want)
		}
	}
	expect("when it is new", 1)
	host.now = 2
	machine.Offer(p, s, true)
	expect("beside another", 0)
	machine.Expire(p, s)
	expect("when the older one has ended", 2)

	var codec nfa.Codec[tick]
	restored, err := codec.Decode(p, codec.Append(nil, s, func(tick) {}), func(arrival uint64) (tick, bool) { return tick(arrival), true })
	if err != nil || restored != *s {
		t.Errorf("restored as %v, %v; want %v", restored, err, *s)
	}
	machine.Expire(p, s)
	if *s != (nfa.State[tick]{}) || host.timeouts != 2 {
		t.Errorf("it ends as %v after %d timeouts", *s, host.timeouts)
	}
}
