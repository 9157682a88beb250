package model

import "encoding/json"

// RecordQuery picks records.
type RecordQuery struct {
	// Kind and Rule hold only letters, digits, _ and -. Empty means any. The kind "shadow" is all that shadow rules report.
	Kind, Rule string
	// After and Before are the cursors between which the records lie.
	After, Before uint64
	Limit         int
	// Newest asks for the last of those records, in place of the first.
	Newest bool
}

// RecordPage is the reply of GET /v1/records.
type RecordPage struct {
	// Records has the oldest first.
	Records []json.RawMessage `json:"records"`
	// Next is the cursor behind them, and Previous the one before them.
	Next     uint64 `json:"next,string"`
	Previous uint64 `json:"previous,string"`
}
