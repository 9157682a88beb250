package model

import (
	"encoding/json"
	"time"
)

// RecordQuery picks records.
type RecordQuery struct {
	// Kind and Rule hold only letters, digits, _ and -. Empty means any. The kind "shadow" is all that shadow rules report.
	Kind, Rule string
	// After and Before are the cursors between which the records lie.
	After, Before uint64
	Limit         int
	// Newest asks for the last Limit of those records, instead of the first.
	Newest bool

	// The fields below narrow a page, but not a stream. A zero one means any.

	// Key has a text for each part of the key, as records show it. It is a pointer so that queries can be compared.
	Key *[]string
	// ID is a record's own id, and Match that of the match which it reminds of or ends.
	ID, Match string
	// Since and Until are inclusive bounds of the record's time, or of when it was stored if it has none.
	Since, Until time.Time
}

// RecordPage is the reply of GET /v1/records.
type RecordPage struct {
	// Records has the oldest first.
	Records []json.RawMessage `json:"records"`
	// Next is the cursor after the records, and Previous the cursor before them.
	Next     uint64 `json:"next,string"`
	Previous uint64 `json:"previous,string"`
}
