package model

import "encoding/json"

// RecordQuery picks records.
type RecordQuery struct {
	// Kind and Rule hold only letters, digits, _ and -. Empty means any. The kind "shadow" is all that shadow rules report.
	Kind, Rule string
	// After and Before are the cursors between which the records lie.
	After, Before uint64
	Limit         int
	// Newest asks for the last Limit of those records, instead of the first.
	Newest bool
}

// RecordPage is the reply of GET /v1/records.
type RecordPage struct {
	// Records has the oldest first.
	Records []json.RawMessage `json:"records"`
	// Next is the cursor after the records, and Previous the cursor before them.
	Next     uint64 `json:"next,string"`
	Previous uint64 `json:"previous,string"`
}
