package sink

import (
	"time"

	"github.com/cepd/cepd/internal/nats/natsio"
)

const (
	ledgerVersion = 1
	// spanShare keeps each span within this fraction of the backlog, and so their number to its logarithm.
	spanShare = 8
)

// ledger is a sink's durable place in the stream, with its figures. Being one value, they change together, and a
// write that expects the last revision fences off a second sender. A JetStream consumer's own place could do neither.
type ledger struct {
	Version int    `json:"version"`
	Sender  string `json:"sender,omitempty"`
	// Done is after the last record that needs no more sending.
	Done natsio.Cursor `json:"done"`

	// Owed counts the records between Done and Counted that Filter picks.
	Owed    []span        `json:"owed,omitempty"`
	Counted natsio.Cursor `json:"counted"`
	Filter  string        `json:"filter"`

	Delivered uint64 `json:"delivered"`
	Refused   uint64 `json:"refused"`
	Lost      uint64 `json:"lost"`
	// Unsure says that records have been lost of which the firing alerts have not been told.
	Unsure        bool      `json:"unsure,omitempty"`
	LastError     string    `json:"lastError,omitempty"`
	LastErrorTime time.Time `json:"lastErrorTime,omitzero"`
}

// span is a number of records that lie after the span before it, the last of them at Through.
type span struct {
	Through uint64 `json:"through"`
	Records uint64 `json:"records"`
}

func (l *ledger) pending() (records uint64) {
	for _, s := range l.Owed {
		records += s.Records
	}
	return records
}

func (l *ledger) countedOrDone() natsio.Cursor {
	if l.Counted.Position > l.Done.Position {
		return l.Counted
	}
	return l.Done
}

// count notes how far the tally has read, and whether it found a record to send there.
func (l *ledger) count(at natsio.Cursor, owed bool) {
	l.Counted = at
	if !owed || at.Position <= l.Done.Position {
		return
	}
	if n := len(l.Owed); n == 0 || l.Owed[n-1].Records >= l.pending()/spanShare {
		l.Owed = append(l.Owed, span{})
	}
	last := &l.Owed[len(l.Owed)-1]
	last.Through, last.Records = at.Position, last.Records+1
}

// finish notes how far the sending has come, and whether it dealt with an owed record there.
func (l *ledger) finish(at natsio.Cursor, owed bool) {
	l.Done = at
	if owed && len(l.Owed) > 0 && at.Position <= l.Counted.Position {
		l.Owed[0].Records -= min(1, l.Owed[0].Records)
	}
}

// writeOff returns how many records up to a position are still owed. The sending has passed there and not met them.
func (l *ledger) writeOff(through uint64) (lost uint64) {
	for ; len(l.Owed) > 0 && l.Owed[0].Through <= through; l.Owed = l.Owed[1:] {
		lost += l.Owed[0].Records
	}
	l.Lost, l.Unsure = l.Lost+lost, l.Unsure || lost > 0
	return lost
}

// recount has the tally start over.
func (l *ledger) recount() { l.Owed, l.Counted = nil, l.Done }

func (l *ledger) noteError(err error) { l.LastError, l.LastErrorTime = err.Error(), time.Now().UTC() }
