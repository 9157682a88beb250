package model

import (
	"encoding/json"
	"time"

	"github.com/cepd/cepd/rules"
)

// SQLQuery asks for the rows of a query over a source's history.
type SQLQuery struct {
	// Source may be empty if the query names it, or there is only one.
	Text, Source string
	// Since is compared with the time when a message was stored. Zero means the stream's start.
	Since time.Time
	// EndAtLastEvent leaves out the rows of what is still open at the newest event.
	EndAtLastEvent bool
	// Limit, unless it is 0, is the most rows to give.
	Limit uint64
	// PlanOnly asks for nothing but the first line.
	PlanOnly bool
}

// SQLLine is one line of the reply of POST /v1/sql. It has one field set. The first has Query, and the last a Result or an Error.
type SQLLine struct {
	Query *SQLPlan `json:"query,omitempty"`
	// Progress counts rows as its Matches.
	Progress *Progress       `json:"progress,omitempty"`
	Row      json.RawMessage `json:"row,omitempty"`
	Result   *SQLResult      `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// SQLPlan is what is known of a query before it runs.
type SQLPlan struct {
	Source string `json:"source"`
	// Columns has * for the fields of each row's event.
	Columns []string `json:"columns"`
	// Plan has the stages, as lines of text.
	Plan     string          `json:"plan"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
}

// SQLResult sums up a query that has run.
type SQLResult struct {
	History History `json:"history"`
	Rows    uint64  `json:"rows"`
	// Open is how many of the last rows are of windows and matches that were still open at the newest event.
	Open uint64 `json:"open"`
	// Incomplete says that a limit has kept rows back, or events from them.
	Incomplete bool `json:"incomplete"`
	// Notes are sentences for the reader: errors, late events, limits that were met.
	Notes []string `json:"notes"`
}
