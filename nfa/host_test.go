package nfa_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

type event struct {
	kind    byte
	value   int
	time    int64
	arrival uint64
}

func (e event) Order() (int64, uint64) { return e.time, e.arrival }

func (e event) String() string { return fmt.Sprintf("%c%d", e.kind, e.arrival) }

type taken = nfa.Taken[event]

// holds evaluates the tests' conditions. Each begins with the kinds of event that it accepts:
//
//	ab           an a or a b
//	ab above S   one whose value is above that of step S's last event
//	ab rising S  the same, or any if S has no event
//	ab even S    one that comes when step S has an even number of events
func holds(source string, e event, eventsOf func(step string) []event) bool {
	if !kindFits(source, e) {
		return false
	}
	_, test, _ := strings.Cut(source, " ")
	if test == "" {
		return true
	}
	word, step, _ := strings.Cut(test, " ")
	earlier := eventsOf(step)
	if word == "even" {
		return len(earlier)%2 == 0
	}
	if len(earlier) == 0 {
		return word == "rising"
	}
	return e.value > earlier[len(earlier)-1].value
}

func kindFits(source string, e event) bool {
	kinds, _, _ := strings.Cut(source, " ")
	return strings.IndexByte(kinds, e.kind) >= 0
}

// scenario is a pattern and one key's events, in order.
type scenario struct {
	pattern pattern.Pattern
	having  string // a condition on a match's last event; empty accepts every match
	events  []event
}

func (s scenario) skips() bool {
	return s.pattern.Skip.Strategy != "" && s.pattern.Skip.Strategy != pattern.NoSkip
}

// result is a match or a timeout.
type result struct {
	timeout    bool
	events     []taken
	time       int64
	waitingFor []int
}

func (r result) describe(steps []nfa.Step) string {
	var events, waitingFor []string
	for _, took := range r.events {
		events = append(events, steps[took.Step].Name+":"+took.Event.String())
	}
	if !r.timeout {
		return fmt.Sprintf("match %v at %v", events, time.Duration(r.time))
	}
	for _, step := range r.waitingFor {
		waitingFor = append(waitingFor, steps[step].Name)
	}
	return fmt.Sprintf("timeout %v at %v, waiting for %v", events, time.Duration(r.time), waitingFor)
}

// host runs one state through a program, and collects the results.
type host struct {
	program *nfa.Program
	steps   []nfa.Step
	machine *nfa.Machine[event]
	state   nfa.State[event]
	having  string
	event   event
	results []result
}

func newHost(tb testing.TB, s scenario) *host {
	tb.Helper()
	program, problems := nfa.Compile(s.pattern, pattern.DefaultLimits())
	if len(problems) > 0 {
		tb.Fatalf("the pattern does not compile: %v", problems)
	}
	h := &host{program: program, steps: program.Steps(), having: s.having}
	h.machine = nfa.NewMachine[event](h)
	return h
}

func (h *host) eventsOf(a *nfa.Attempt[event]) func(step string) []event {
	return func(step string) []event {
		return a.AppendEvents(nil, slices.IndexFunc(h.steps, func(s nfa.Step) bool { return s.Name == step }))
	}
}

func (h *host) MayMeet(condition int) bool {
	return kindFits(h.program.Conditions()[condition].Source, h.event)
}

func (h *host) Meets(condition int, a *nfa.Attempt[event]) bool {
	return holds(h.program.Conditions()[condition].Source, h.event, h.eventsOf(a))
}

func (h *host) ReadsHistory(condition int) bool {
	return h.MayMeet(condition) && strings.Contains(h.program.Conditions()[condition].Source, " ")
}

func (h *host) ReadsOnlyLast(condition, step int) bool {
	source := h.program.Conditions()[condition].Source
	return strings.HasSuffix(source, " "+h.steps[step].Name) && !strings.Contains(source, " even ")
}

func (h *host) Keep(int, *nfa.Attempt[event]) event { return h.event }

func (h *host) Accepts(match *nfa.Attempt[event]) bool {
	return h.having == "" || holds(h.having, match.Last(), h.eventsOf(match))
}

func (h *host) Match(match *nfa.Attempt[event], time, _ int64) {
	h.results = append(h.results, result{events: match.AppendTaken(nil), time: time})
}

func (h *host) Timeout(a *nfa.Attempt[event], deadline int64, waitingFor []int) {
	h.results = append(h.results, result{timeout: true, events: a.AppendTaken(nil), time: deadline, waitingFor: slices.Clone(waitingFor)})
}

func (h *host) passDeadlines(upTo int64) {
	for h.state.Deadline() <= upTo {
		h.machine.Expire(h.program, &h.state)
	}
}

func (h *host) offer(e event, mayStart bool) (changed bool) {
	h.passDeadlines(e.time)
	h.event = e
	return h.machine.Offer(h.program, &h.state, mayStart)
}

func (h *host) end() {
	h.passDeadlines(nfa.Never - 1)
	h.machine.End(h.program, &h.state)
}
