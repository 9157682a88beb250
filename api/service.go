// Package api owns cepd's HTTP interface: its routes, the shapes of its replies, and who may call it.
package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cepd/cepd/checkpoint"
)

// Service is the running cepd behind the routes. Its methods are called from many goroutines.
// An error that is not a [Refusal] is answered with 503.
type Service interface {
	// Ready returns why events are not being matched, or nil.
	Ready() error
	Status() Status
	// Publish returns once every event is stored. An empty subject asks for the default one.
	Publish(ctx context.Context, subject string, events [][]byte) error
	// Records returns records, oldest first, and the value of After that continues the list.
	Records(ctx context.Context, query RecordQuery) (records []json.RawMessage, next uint64, err error)
	// Checkpoint takes one of each source, and returns once they are stored.
	Checkpoint(ctx context.Context) ([]Checkpoint, error)
	// Savepoint returns the whole state.
	Savepoint(ctx context.Context) (checkpoint.Savepoint, error)
}

// Refusal is an error that is the caller's to mend.
type Refusal struct {
	// Status is the HTTP status code.
	Status int
	Detail string
}

// Error returns the detail.
func (r Refusal) Error() string { return r.Detail }

// RecordQuery picks records.
type RecordQuery struct {
	// Kind and Rule hold only letters, digits, _ and -. Empty means any.
	Kind, Rule string
	After      uint64
	Limit      int
}

// Status is the reply of GET /v1/status. Its counters start with the process.
type Status struct {
	Ready bool `json:"ready"`
	// Error is why the service is not ready.
	Error   string         `json:"error,omitempty"`
	Started time.Time      `json:"started"`
	Sources []SourceStatus `json:"sources"`
	Rules   []RuleStatus   `json:"rules"`
	Sinks   []SinkStatus   `json:"sinks"`
	// Checkpoint is the oldest of the sources' last checkpoints, or nil if one has none.
	Checkpoint *Checkpoint `json:"checkpoint"`
}

// SourceStatus is how far one source has come.
type SourceStatus struct {
	Name   string `json:"name"`
	Stream string `json:"stream"`
	// Position is the stream sequence of the last message that is finished: read, with its records stored.
	Position uint64 `json:"position"`
	// Pending counts the messages after it.
	Pending uint64 `json:"pending"`
	// LagSeconds is how long ago the last finished message arrived, while others are pending.
	LagSeconds float64 `json:"lagSeconds"`
	// Watermark is nil before the first event.
	Watermark *time.Time `json:"watermark"`
	Messages  uint64     `json:"messages"`
	Late      uint64     `json:"late"`
	Invalid   uint64     `json:"invalid"`
	// Buffered counts the events that wait for the watermark.
	Buffered int `json:"buffered"`
	// Forced counts the times that a full buffer moved the watermark.
	Forced      uint64            `json:"forced"`
	Records     uint64            `json:"records"`
	Checkpoints CheckpointsStatus `json:"checkpoints"`
	// Recovery says what was amiss at the start.
	Recovery []string `json:"recovery,omitempty"`
	// Error is why the source is held up.
	Error string `json:"error,omitempty"`
}

// RuleStatus is one rule's figures.
type RuleStatus struct {
	ID       string `json:"id"`
	Source   string `json:"source"`
	Version  int    `json:"version"`
	Events   uint64 `json:"events"`
	Matches  uint64 `json:"matches"`
	Timeouts uint64 `json:"timeouts"`
	// Attempts counts the open ones, and Held the matches that wait for a skip strategy.
	Attempts int `json:"attempts"`
	Held     int `json:"held"`
	// Dropped counts the attempts lost to overflow.
	Dropped uint64 `json:"dropped"`
	NilKeys uint64 `json:"nilKeys"`
	// Errors counts the expressions that failed on an event.
	Errors         uint64 `json:"errors"`
	LastError      string `json:"lastError,omitempty"`
	LastErrorEvent string `json:"lastErrorEvent,omitempty"`
	// UnseenFields are those that the rule reads and no event has had.
	UnseenFields []string `json:"unseenFields,omitempty"`
}
