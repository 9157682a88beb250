package operator

import (
	"encoding/json"
	"time"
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
	// Values are a feature's aggregates, or those of the key's window.
	Values map[string]json.RawMessage `json:"values,omitempty"`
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

// StepStatus is the figures of one step that takes events.
type StepStatus struct {
	Name string `json:"name"`
	// Reached is how often an attempt has begun at it or come to it from an earlier step, since the rule's state began.
	Reached uint64 `json:"reached"`
	// Open is how many open attempts have their last event in it.
	Open int `json:"open"`
}
