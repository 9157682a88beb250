package model

import (
	"encoding/json"
	"time"

	"github.com/cepd/cepd/engine"
)

// Backtest is the reply of POST /v1/backtest: what some drafts would have reported.
type Backtest struct {
	Sources []History      `json:"sources"`
	Rules   []RuleBacktest `json:"rules"`
	// Caveats are sentences to read first, such as that the stream holds less than a feature needs.
	Caveats []string `json:"caveats,omitempty"`
	// Notes are sentences for the reader about the history.
	Notes []string `json:"notes"`
}

// RuleBacktest is what one draft would have reported.
type RuleBacktest struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// Feature says that it is a feature, which reports nothing.
	Feature bool `json:"feature,omitempty"`
	// Reads is set if it is no draft but a live rule, and has the drafts that it reads.
	Reads []string `json:"reads,omitempty"`
	// Events is how many passed the filter.
	Events     uint64 `json:"events"`
	Matches    uint64 `json:"matches"`
	Timeouts   uint64 `json:"timeouts"`
	Suppressed uint64 `json:"suppressed"`
	Resolved   uint64 `json:"resolved"`
	Reminders  uint64 `json:"reminders,omitempty"`
	// Timeline has up to 60 buckets of BucketSeconds each, in event time and without holes.
	Timeline      []Bucket `json:"timeline"`
	BucketSeconds int64    `json:"bucketSeconds"`
	// TopKeys are the 10 with the most matches.
	TopKeys []KeyCount `json:"topKeys"`
	// Funnel is empty for a window rule.
	Funnel []engine.StepStatus `json:"funnel"`
	// Samples are the latest 10 matches and then the latest 3 timeouts, each oldest first.
	Samples []json.RawMessage `json:"samples"`
	// Live is nil if the source has no rule of this id.
	Live *Comparison `json:"live,omitempty"`
	// Notes are sentences for the reader: failed conditions, likely misspellings, limits that were met.
	Notes []string `json:"notes"`
}

// Bucket counts the records of one stretch of time.
type Bucket struct {
	Start    time.Time `json:"start"`
	Matches  uint64    `json:"matches"`
	Timeouts uint64    `json:"timeouts"`
	// Live counts the live rule's matches.
	Live uint64 `json:"live"`
}

// KeyCount is a key as records show it, a text or a list of texts, and its number of matches.
type KeyCount struct {
	Key     json.RawMessage `json:"key"`
	Matches uint64          `json:"matches"`
}

// Comparison compares a draft's matches with those of the live rule over the same history.
// Two matches are one alert if they have the same key, and the same events or window.
type Comparison struct {
	// Version and Matches are the live rule's.
	Version int    `json:"version"`
	Matches uint64 `json:"matches"`
	// Kept counts the alerts that both report, and Changed the kept alerts whose records differ, such as in data, labels or time.
	Kept    uint64 `json:"kept"`
	Changed uint64 `json:"changed"`
	// Gained counts the alerts that only the draft reports, and Lost those that only the live rule reports. Each has up to 10 samples.
	Gained        uint64            `json:"gained"`
	Lost          uint64            `json:"lost"`
	GainedSamples []json.RawMessage `json:"gainedSamples"`
	LostSamples   []json.RawMessage `json:"lostSamples"`
}

// BacktestLine is one line of a backtest that is answered as JSON Lines. It has one field set.
// The last line has a Result or an Error.
type BacktestLine struct {
	Progress *Progress       `json:"progress,omitempty"`
	Record   json.RawMessage `json:"record,omitempty"`
	Result   *Backtest       `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// Progress is how far a backtest has come.
type Progress struct {
	// Read counts messages, of Total.
	Read    uint64 `json:"read"`
	Total   uint64 `json:"total"`
	Matches uint64 `json:"matches"`
}
