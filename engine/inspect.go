package engine

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
)

// KeyState is what a rule keeps for one key.
type KeyState struct {
	// Open is how many attempts there are. Attempts lists the oldest 100.
	Open     int           `json:"open"`
	Attempts []OpenAttempt `json:"attempts"`
	// Held is how many matches wait for an older attempt to end.
	Held int `json:"held"`
	// Window is set if the key has a window.
	Window *OpenWindow `json:"window,omitempty"`
	// Firing is the id of the match whose alert has not ended.
	Firing string `json:"firing,omitempty"`
	// SuppressedUntil is known only where matches are suppressed by the key.
	SuppressedUntil time.Time `json:"suppressedUntil,omitzero"`
}

// OpenAttempt is an attempt and what it waits for.
type OpenAttempt struct {
	Start time.Time `json:"start"`
	// Events maps each step to its last 100 events, as records show them.
	Events     map[string][]json.RawMessage `json:"events"`
	WaitingFor []Wait                       `json:"waitingFor"`
}

// Wait is one way in which an attempt can go on.
type Wait struct {
	// Step is the step that may take an event. It is empty if the attempt waits to become a match.
	Step string `json:"step,omitempty"`
	// Until is the deadline, if there is one.
	Until time.Time `json:"until,omitzero"`
	// Unless names the negations that would close the way.
	Unless []string `json:"unless,omitempty"`
}

// OpenWindow is a key's window.
type OpenWindow struct {
	// Since is the time of its oldest content, and Next its next deadline.
	Since time.Time `json:"since"`
	Next  time.Time `json:"next"`
	// HoldsSince is when having began to hold, in a rule that fires once.
	HoldsSince time.Time `json:"holdsSince,omitzero"`
}

const mostInspected = 100

// Inspect returns what a rule keeps for a key, which has a text for each part of the rule's key.
func (e *Engine) Inspect(ruleID string, key []string) (KeyState, error) {
	r := e.ruleByID(ruleID)
	if r == nil {
		return KeyState{}, fmt.Errorf("there is no rule %q", ruleID)
	}
	joined, err := r.joinKey(key)
	if err != nil {
		return KeyState{}, err
	}
	s := KeyState{Attempts: []OpenAttempt{}}
	if n := r.firing.find(joined); n != nil {
		s.Firing = n.State.match
	}
	if n := r.suppressed.find(joined); n != nil && len(r.suppressBy) == 0 {
		if ends := nanos.Add(n.State.since, int64(r.Suppress.For)); ends > e.progress.frontier {
			s.SuppressedUntil = timeOf(ends)
		}
	}
	if r.Paused {
		return s, nil
	}
	if rn := r.runners[e.owners[groupOf(joined)].index]; rn.windows != nil {
		s.Window = inspectWindow(rn.windows.Find(joined, keyed.HashOf(joined)))
	} else if run := rn.runs.Find(joined, keyed.HashOf(joined)); run != nil {
		s.Open, s.Held, s.Attempts = run.State.Attempts(), run.State.Held(), e.inspectRun(r, run)
	}
	return s, nil
}

func inspectWindow(e *windowRun) *OpenWindow {
	if e == nil {
		return nil
	}
	w := &OpenWindow{Since: timeOf(e.State.Oldest()), Next: timeOf(e.State.Deadline())}
	if e.State.holds {
		w.HoldsSince = timeOf(e.State.since)
	}
	return w
}

func (e *Engine) inspectRun(r *rule, run *run) (attempts []OpenAttempt) {
	for a, waits := range run.State.Open(r.program) {
		open := OpenAttempt{Start: timeOf(a.First().Time), Events: map[string][]json.RawMessage{}}
		for at, step := range r.steps {
			events := a.AppendEvents(nil, at)
			for _, taken := range events[max(0, len(events)-mostInspected):] {
				w := writer{voice: &e.voice}
				w.event(r, taken)
				open.Events[step.Name] = append(open.Events[step.Name], w.json)
			}
		}
		for _, way := range waits {
			var wait Wait
			if way.Step >= 0 {
				wait.Step = r.steps[way.Step].Name
			}
			if way.Deadline != nanos.Never {
				wait.Until = timeOf(way.Deadline)
			}
			for _, negation := range way.Forbidden {
				wait.Unless = append(wait.Unless, r.steps[negation].Name)
			}
			open.WaitingFor = append(open.WaitingFor, wait)
		}
		if attempts = append(attempts, open); len(attempts) == mostInspected {
			break
		}
	}
	return attempts
}
