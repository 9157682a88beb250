package nfa_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// busyScenario has long bursts of one kind of event, under time limits that let many attempts pile up.
func busyScenario(seed uint64) scenario {
	s, random := randomScenario(seed), rand.New(rand.NewPCG(seed, 1))
	s.pattern.Within *= time.Duration(1 + random.IntN(8))
	if first := &s.pattern.Elements[0]; seed%4 == 0 && first.Name != "" && first.Count().Repeats() {
		first.Where = "ab rising " + first.Name
	}
	s.events = nil
	for now := int64(0); len(s.events) < 150; {
		kind := eventKinds[random.IntN(3)]
		for range 1 + random.IntN([]int{2, 10, 90}[random.IntN(3)]) {
			now += int64(random.IntN(3) / 2)
			s.events = append(s.events, event{kind: kind, value: len(s.events)/2 + random.IntN(4), time: now, arrival: uint64(len(s.events) + 1)})
		}
	}
	return s
}

// story is all that a machine shows of a scenario, in order.
type story struct {
	results           []result
	lines             []string // notes and open attempts
	stored            []string // the state after each event
	followers, blocks int
}

func tell(t *testing.T, s scenario, shareFrom int, observe, reload bool) (told story) {
	defer nfa.ShareFrom(shareFrom)()
	h := newHost(t, s)
	expiring := false
	if observe {
		h.machine.Observe(func(n nfa.Note[event]) {
			// At a deadline, whether an older attempt that is just ending holds a match back depends on the state's layout.
			if n.Kind != nfa.Held || !expiring {
				told.lines = append(told.lines, fmt.Sprint(n.Kind, n.Step, n.Condition, fingerprint(h, n.Attempt)))
			}
		})
	}
	var codec nfa.Codec[event]
	for i, e := range s.events {
		expiring = true
		h.passDeadlines(e.time)
		expiring = false
		h.offer(e, true)
		h.machine.Trim(h.program, &h.state, 30)
		told.followers += h.state.Followers()
		if h.state.Interleaved() {
			told.blocks++
		}
		for a, waits := range h.state.Open(h.program) {
			if i%16 == 0 {
				told.lines = append(told.lines, fmt.Sprint(fingerprint(h, a), waits, h.state.Deadline(), h.state.Held()))
			}
		}
		if h.state.Attempts() == 0 {
			continue
		}
		stored := codec.Append(nil, &h.state, func(event) {})
		told.stored = append(told.stored, string(stored))
		if reload {
			var err error
			h.state, err = codec.Decode(h.program, stored, func(arrival uint64) (event, bool) { return s.events[arrival-1], true })
			if err != nil {
				t.Fatalf("%v\nthe state after %v does not load: %v", s, e, err)
			}
		}
	}
	expiring = true
	h.end()
	told.results = h.results
	return told
}

// fingerprint reads an attempt in each of the ways that a host can.
func fingerprint(h *host, a *nfa.Attempt[event]) (sum uint64) {
	if a == nil {
		return 0
	}
	sum = a.First().arrival*31 + a.Last().arrival
	for step := range h.steps {
		for i, e := range a.AppendEvents(nil, step) {
			if i%5 == 0 {
				e = a.At(step, i)
			}
			sum = sum*31 + e.arrival + uint64(a.Len(step))
		}
	}
	return sum + uint64(a.Prefix().Len(a.LastStep()))
}

func TestCohortsChangeNothingThatAHostSees(t *testing.T) {
	followers, blocks := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*scenarios/16; seed++ {
		s, observe := busyScenario(seed), seed%2 == 0
		want, shared, reloaded := tell(t, s, math.MaxInt, observe, false), tell(t, s, 2, observe, false), tell(t, s, 2, observe, true)
		for _, got := range []story{shared, reloaded} {
			if !slices.EqualFunc(got.results, want.results, sameResult) || !slices.Equal(got.lines, want.lines) {
				t.Fatalf("seed %d: cohorts change the results, the notes or the open attempts of\n%v", seed, s)
			}
		}
		if !slices.Equal(shared.stored, reloaded.stored) {
			t.Fatalf("seed %d: a restore changes the later states of\n%v", seed, s)
		}
		followers, blocks = followers+shared.followers, blocks+shared.blocks
	}
	if followers < 10_000 || blocks < 200 {
		t.Errorf("only %d attempts followed a leader, and %d states had a block", followers, blocks)
	}
}

// countingHost counts the work that the machine asks of it.
type countingHost struct {
	*host
	calls int
}

func (h *countingHost) Meets(condition int, a *nfa.Attempt[event]) bool {
	h.calls++
	return h.host.Meets(condition, a)
}

func TestABusyKeyCostsTheSameForEachEvent(t *testing.T) {
	for name, b := range map[string]pattern.Builder{
		"a greedy loop":               pattern.Begin("a").Where("a").TimesOrMore(3).Greedy().FollowedBy("b").Where("b"),
		"a fixed count":               pattern.Begin("a").Where("a").Times(3).FollowedBy("b").Where("b"),
		"a strict loop":               pattern.Begin("a").Where("a").OneOrMore().Consecutive().Next("b").Where("b"),
		"a loop that reads its last":  pattern.Begin("a").Where("a rising a").OneOrMore().Greedy().FollowedBy("b").Where("b"),
		"a loop that has forked":      pattern.Begin("a").Where("a").OneOrMore().Greedy().FollowedBy("c").Where("c").FollowedBy("b").Where("b"),
		"a later step that reads all": pattern.Begin("a").Where("a").OneOrMore().Greedy().FollowedBy("b").Where("b even a"),
	} {
		const events, within = 3000, 500
		h := &countingHost{host: newHost(t, scenario{pattern: b.Within(within).Pattern()})}
		h.machine = nfa.NewMachine[event](h)
		for i := range events {
			e := event{kind: 'a', value: i, time: int64(i), arrival: uint64(i + 1)}
			if i%1000 == 800 && name == "a loop that has forked" {
				e.kind = 'c'
			}
			h.offer(e, true)
			h.results = nil
		}
		links := 0
		new(nfa.Codec[event]).Events(&h.state, func(event) { links++ })
		if h.state.Attempts() < within-1 || h.calls > 10*events || links > 15*within {
			t.Errorf("%s: %d attempts have %d links, after %d tests", name, h.state.Attempts(), links, h.calls)
		}
	}
}

// Stores have checksums, but whatever the bytes, a state is either refused or safe to run.
func FuzzDecodeCohorts(f *testing.F) {
	b := pattern.Begin("a").Where("a").TimesOrMore(2).Greedy().FollowedBy("c").Where("c").FollowedBy("b").Where("b").Within(30).Skip(pattern.Skip{Strategy: pattern.SkipToNext})
	h := newHost(f, scenario{pattern: b.Pattern()})
	at := func(i uint64) event { return event{kind: "aaaaaaaaaaaaaaaaaaac"[i%20], time: int64(i), arrival: i} }
	var codec nfa.Codec[event]
	for i := range uint64(50) {
		h.offer(at(i), true)
		if i%12 == 1 {
			f.Add(codec.Append(nil, &h.state, func(event) {}))
		}
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		state, err := codec.Decode(h.program, data, func(arrival uint64) (event, bool) { return at(arrival), arrival < 50 })
		if err != nil {
			return
		}
		h.state, h.results = state, nil
		for a := range h.state.All() {
			fingerprint(h, a)
		}
		h.offer(at(50), true)
		codec.Append(nil, &h.state, func(event) {})
		h.offer(event{kind: 'b', time: 55, arrival: 51}, true)
		h.end()
	})
}
