package model

import (
	"encoding/json"
	"time"
)

// ListDetails is an item of GET /v1/lists with what a service that has entries adds.
type ListDetails struct {
	List
	// Members is its size with its Entries laid over its own values.
	Members int `json:"members"`
	Entries int `json:"entries"`
	// Readers are the ids of the rules that read it.
	Readers []string `json:"readers"`
}

// Entry is one value of a list, and any entry that lies over it.
type Entry struct {
	List  string `json:"list"`
	Value string `json:"value"`
	// State is "added" or "hidden" where there is an entry, and otherwise "own" or "absent".
	State string `json:"state"`
	// Own says that the list has the value without any entry.
	Own bool `json:"own"`
	// Data is what a lookup table gives for the value.
	Data json.RawMessage `json:"data,omitempty"`
	// By and Time say who made the entry and when. Expires is zero if it stays.
	By      string    `json:"by,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// EntryEdit names the entry to make.
type EntryEdit struct {
	List, Value string
	// For is how long it lasts. Zero means until it is changed.
	For time.Duration
}

// EntryQuery picks values of a list.
type EntryQuery struct {
	List string
	// Search is a part of the value, in any case.
	Search string
	// OnlyEntries leaves out the values that have no entry.
	OnlyEntries bool
	// After is the Next of an earlier page.
	After string
	Limit int
}

// EntryPage is the reply of GET /v1/lists/{name}/entries.
type EntryPage struct {
	// Entries are sorted by value.
	Entries []Entry `json:"entries"`
	// Total counts those of all pages.
	Total int `json:"total"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// EntryImport is the reply of POST /v1/lists/{name}/entries.
type EntryImport struct {
	List    string    `json:"list"`
	Added   int       `json:"added"`
	Expires time.Time `json:"expires,omitzero"`
}
