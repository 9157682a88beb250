package model

import (
	"encoding/json"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// Draft is the rules that a request asks about.
type Draft struct {
	// Files is empty to mean the live rule with the ID.
	Files []rules.File
	// ID, if set, picks one of the files' rules, and is the default id for a rule that has none.
	ID string
	// Without has the ids of live rules to take as deleted.
	Without []string
}

// ExplainQuery asks what a rule did with one key.
type ExplainQuery struct {
	Draft
	// Key has a text for each part of the rule's key.
	Key []string
	// Since is compared with the time when a message was stored, and Until with event time. Zero means no bound.
	Since, Until time.Time
	// Limit is how many moments are kept: the latest.
	Limit int
	// Through is the id of the moment after which nothing is told. Unfolded lists every moment by itself.
	Through  string
	Unfolded bool
	// Record is the id of a record, which is told with all of its attempt and nothing after it.
	Record string
	// Lost is the id of a record that the live rule makes for Key in a backtest. The draft is explained for its events.
	Lost string
	// Reader is the id of a live rule that is explained in place of the drafts, as it would run with them.
	Reader string
	// WhatIf explains the live rule as a draft.
	WhatIf bool
}

// BacktestQuery asks what some rules would have reported.
type BacktestQuery struct {
	Draft
	// Since is compared with the time when a message was stored. Zero means the stream's start.
	Since time.Time
	// Progress and Record may be nil. If either returns an error, that ends the backtest.
	Progress func(Progress) error
	Record   func(json.RawMessage) error
}

// LiveKey is the reply of GET /v1/rules/{id}/keys/{key}.
type LiveKey struct {
	engine.KeyState
	// Watermark is the event time up to which this is known.
	Watermark time.Time `json:"watermark,omitzero"`
	// Summary puts the state in words, or says that the rule holds nothing for the key.
	Summary []string `json:"summary"`
}

// Check is the reply of POST /v1/check. Its status is 200 whatever is wrong with the text.
type Check struct {
	// OK says that there are no problems, and that every test passed.
	OK       bool            `json:"ok"`
	Problems []rules.Problem `json:"problems"`
	Warnings []rules.Problem `json:"warnings"`
	// Rules and Tests are empty while there are problems.
	Rules []CheckedRule      `json:"rules"`
	Tests []rules.TestResult `json:"tests"`
	// Lists says what saving would do to the lists in the text.
	Lists []ListChange `json:"lists,omitempty"`
	// Fields are those that the rule's events are known to have, with dots between their keys.
	Fields []string `json:"fields,omitempty"`
}

// CheckedRule is what saving a draft would do to the live rule of its id.
type CheckedRule struct {
	ID string `json:"id"`
	// State is new, kept or reset. Reason says why it is reset.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}
