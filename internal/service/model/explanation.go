package model

import (
	"encoding/json"
	"time"

	"github.com/cepd/cepd/engine"
)

// Explanation is the reply of POST /v1/explain: what one rule did with the events of one key.
type Explanation struct {
	Rule string `json:"rule"`
	// WhatIf says that this is what a rule would have done with a stream's events, and not what the live rule did.
	WhatIf bool `json:"whatIf,omitempty"`
	// Caveats are sentences to read first: what the explanation is of, and what it cannot know.
	Caveats []string `json:"caveats,omitempty"`
	// Keys are those that the draft gives the events of a lost alert. The explanation is of the first.
	Keys [][]string `json:"keys,omitempty"`
	// History is nil where the events came from files.
	History *History `json:"history,omitempty"`
	// Events, Matches and Timeouts count all of the key's, including those of omitted moments.
	Events   int `json:"events"`
	Matches  int `json:"matches"`
	Timeouts int `json:"timeouts"`
	// Omitted is how many moments came before the first of Moments, and Earlier is the id of the last of those.
	Omitted int      `json:"omitted"`
	Earlier string   `json:"earlier,omitempty"`
	Moments []Moment `json:"moments"`
	// Truncated says that moments, or parts of one, are left out.
	Truncated bool `json:"truncated"`
	// Open is what the key was left waiting for. It is nil if there is nothing, or the query's until came first.
	Open *engine.KeyState `json:"open,omitempty"`
	// Notes are sentences for the reader: an unknown key, a short history, a cut, a likely misspelling.
	Notes []string `json:"notes"`
}

// History is the part of a source's stream that was read.
type History struct {
	Source string `json:"source"`
	// From and To are when its first and last message were stored. They are zero if it has none.
	From     time.Time `json:"from,omitzero"`
	To       time.Time `json:"to,omitzero"`
	Messages uint64    `json:"messages"`
	// Late, Invalid and Duplicates are among the Messages.
	Late       uint64 `json:"late"`
	Invalid    uint64 `json:"invalid"`
	Duplicates uint64 `json:"duplicates"`
	// Earlier counts the messages from before since that were read too, only to fill the rules' state.
	Earlier uint64 `json:"earlier,omitempty"`
}

// Moment is an event or a deadline, what it did, and the records that came of it.
type Moment struct {
	// ID is the same in every explanation that has the moment.
	ID string `json:"id"`
	// What is one of
	//   - for an event: event, or why it was not offered: filtered, late, duplicate, waiting, paused, absent
	//   - deadline, or end for the end of the input, which has no Time
	//   - change, where the live rule changed, and recorded, for a published record that the replay does not make
	//   - folded, for several moments
	What string    `json:"what"`
	Time time.Time `json:"time,omitzero"`
	// Position is the event's line or stream sequence. File is set where there are several.
	Position uint64          `json:"position,omitempty"`
	File     string          `json:"file,omitempty"`
	Event    json.RawMessage `json:"event,omitempty"`
	// IsRecord says that the event is another rule's record. Position then numbers those.
	IsRecord bool `json:"isRecord,omitempty"`
	// IsRow says the same of a row that an earlier stage of a query has made.
	IsRow bool `json:"isRow,omitempty"`
	// Features has what the rule's expressions read of features on the event, by their text.
	Features map[string]json.RawMessage `json:"features,omitempty"`
	// Effects begins, for an event that the rule was not offered, with an effect whose What is the moment's.
	Effects []Effect          `json:"effects"`
	Records []json.RawMessage `json:"records"`
	// Truncated says that further effects or records are left out.
	Truncated bool `json:"truncated,omitempty"`
	// Fold is set if the moment stands for several. Each of its effects then tells of the first, and counts those like it.
	Fold *Fold `json:"fold,omitempty"`
}

// Fold is a run of moments.
type Fold struct {
	// Count is how many there are, and Records how many records they made.
	Count   int `json:"count"`
	Records int `json:"records,omitempty"`
	// Last and To are the id and the time of the last.
	Last string    `json:"last"`
	To   time.Time `json:"to,omitzero"`
}

// Effect is one thing that a moment did, to one attempt or equally to several.
type Effect struct {
	// What is one of
	//   - for an event: filtered, late, duplicate, waiting, paused, absent, warming
	//   - for the live rule and its records: change, recorded, unpublished, unconfirmed
	//   - for an attempt: taken, passed, broken, negated, until, yielded, expired, ended, timeout, held, skipped, tentative, covered, forgotten
	//   - for a match or a window: refused, holds, pending, firing, suppressed, uncovered
	//   - for a feature: updated
	What string `json:"what"`
	// Text says all of it in a plain sentence.
	Text string `json:"text"`
	// Count is how often it happened. Attempts lists the first few that it happened to.
	Count    int       `json:"count"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Step     string    `json:"step,omitempty"`
	// Why is the condition that decided, with the values that it read.
	Why string `json:"why,omitempty"`
	// Start, End and Values are a tested window's bounds and aggregates.
	Start  time.Time                  `json:"start,omitzero"`
	End    time.Time                  `json:"end,omitzero"`
	Values map[string]json.RawMessage `json:"values,omitempty"`
}

// Attempt is the steps that have taken events, in the pattern's order.
type Attempt []Taken

// Taken is the events that one step of an attempt has.
type Taken struct {
	Step  string `json:"step"`
	Count int    `json:"count"`
	// Positions are the positions of the last few events.
	Positions []uint64 `json:"positions"`
}
