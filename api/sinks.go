package api

import "time"

// SinkStatus is how far one sink has come. Its counters are kept across restarts.
type SinkStatus struct {
	Name   string `json:"name"`
	Format string `json:"format"`
	// Node is the one that sends, in a cluster.
	Node      string `json:"node,omitempty"`
	Delivered uint64 `json:"delivered"`
	// Refused counts the records that the receiver will never take, and Lost those that left the stream unsent.
	Refused uint64 `json:"refused"`
	Lost    uint64 `json:"lost"`
	Pending uint64 `json:"pending"`
	// Error is why the sink is held up.
	Error string `json:"error,omitempty"`
	// LastError is the last failed or refused request, however long ago.
	LastError     string    `json:"lastError,omitempty"`
	LastErrorTime time.Time `json:"lastErrorTime,omitzero"`
}
