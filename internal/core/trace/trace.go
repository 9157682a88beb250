// Package trace has the types in which an engine says what it does to the key that is being explained.
// They are also the JSON of its trace records.
package trace

import (
	"encoding/json"
	"time"
)

// What is the kind of an Effect.
type What string

// These begin a moment. The effects and records up to the next one belong to it.
const (
	Event     What = "event"     // an event is offered to the rule
	Filtered  What = "filtered"  // an event fails the rule's filter
	Late      What = "late"      // an event is behind the watermark
	Duplicate What = "duplicate" // an event is a retry
	Waiting   What = "waiting"   // an event waits for the watermark
	Deadline  What = "deadline"  // time passes
	End       What = "end"       // the input ends
)

// These happen to an attempt.
const (
	Taken   What = "taken"   // Step takes the event; Attempt is the longer one that this makes
	Passed  What = "passed"  // Step passes over the event; without an Attempt, the event starts none
	Broken  What = "broken"  // Step wanted the very next event, and cannot have this one
	Negated What = "negated" // the event meets the negation Step
	Until   What = "until"   // the event meets an until
	Yielded What = "yielded" // the way to Step closes, because a greedy step takes the event
	Expired What = "expired" // the way to Step closes at its deadline
	Ended   What = "ended"   // the attempt has no way left, and has not grown
	Timeout What = "timeout" // it ends at a deadline, whether or not the rule reports that
	Held    What = "held"    // it is a match, and waits for an older attempt
	Skipped What = "skipped" // the skip strategy drops it
	// Completed is a whole pattern in a rule that alerts only on timeouts.
	Completed What = "completed"

	// Only MATCH_RECOGNIZE has these.
	Tentative What = "tentative" // it is a match, unless a way that the pattern prefers makes another
	Covered   What = "covered"   // an older attempt has all its ways; without an Attempt, the event starts none for that reason
	Forgotten What = "forgotten" // its key has been silent for the rule's ttl
)

// These happen to a match or a window.
const (
	Refused    What = "refused"    // having fails
	Holds      What = "holds"      // a window passes having
	Updated    What = "updated"    // a feature has taken the event; Values are its new ones
	Pending    What = "pending"    // it has not done so for long enough
	Undecided  What = "undecided"  // an error leaves the key's alert, or its wait, as it was
	Firing     What = "firing"     // the key is firing already
	Suppressed What = "suppressed" // the match is held back
	Uncovered  What = "uncovered"  // the rule has not covered its warmup yet
	More       What = "more"       // the moment has further effects, which are left out
)

// Effect is one thing that happened.
type Effect struct {
	What What      `json:"what"`
	Time time.Time `json:"time,omitzero"`
	// Position, File and Event are set where an event begins a moment.
	Position uint64          `json:"position,omitempty"`
	File     string          `json:"file,omitempty"`
	Event    json.RawMessage `json:"event,omitempty"`

	Attempt []Part `json:"attempt,omitempty"`
	Step    string `json:"step,omitempty"`
	Why     string `json:"why,omitempty"`

	// Values are a window's or a feature's aggregates. Where an event begins a moment, they are what the rule reads of features.
	Window *Window                    `json:"window,omitempty"`
	Values map[string]json.RawMessage `json:"values,omitempty"`
}

// Part is the events that one step of an attempt has taken.
type Part struct {
	Step  string `json:"step"`
	Count int    `json:"count"`
	// Positions are those of the last few.
	Positions []uint64 `json:"positions"`
}

// Window is a window's bounds.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}
