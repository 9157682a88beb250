package journal

import (
	"cmp"
	"time"

	"github.com/cepd/cepd/engine"
)

// Entry is the records of one message or decision. It also stands for the messages before it that caused none.
type Entry struct {
	Records []engine.Record
	Reached Mark
	// Decision is nil for a message.
	Decision *Decision

	request *commitRequest // set instead of the other fields
}

// Cursor is a point in a stream, just after one message. The zero value is in no stream.
type Cursor struct {
	Stream string `json:"stream"`
	// Created tells the stream from others that had its name.
	Created time.Time `json:"created"`
	// Position is the message's sequence.
	Position uint64 `json:"position"`
	// Stamp is when the message was stored. It is zero if the message was skipped.
	Stamp time.Time `json:"stamp,omitzero"`
	// Passed, if it is above Position, says that the messages between the two belong to other sources.
	Passed uint64 `json:"passed,omitempty"`
	// Epoch counts the times that positions have started over. It keeps the ids of records apart.
	Epoch int `json:"epoch,omitempty"`
}

// Next returns the first sequence that may hold a message which has not been read.
func (c Cursor) Next() uint64 { return max(c.Position, c.Passed) + 1 }

// Mark is a point in a unit's journal.
type Mark struct {
	// Cursor is after the last message.
	Cursor
	// Messages and Decided count the messages and the decisions so far.
	Messages uint64 `json:"messages"`
	Decided  uint64 `json:"decided"`
	// Silence is the longest silence that was decided on since the last message.
	Silence time.Duration `json:"silence,omitempty"`
	// Left is how many records at the end of the last entry are not stored yet.
	Left int `json:"left,omitempty"`
}

// Before reports whether m comes earlier than other. Decisions count first, since a decision can move the cursor back.
func (m Mark) Before(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Decided, other.Decided), cmp.Compare(m.Position, other.Position), cmp.Compare(other.Left, m.Left)) < 0
}

// Decision is what cepd has put between two messages: a silence, a generation, or a move, a gap or both.
type Decision struct {
	// Serial counts the unit's decisions from 1.
	Serial uint64 `json:"n"`
	// After is the position of the message before the decision.
	After      uint64        `json:"after"`
	Silence    time.Duration `json:"silence,omitempty"`
	Generation string        `json:"generation,omitempty"`
	Move       *Move         `json:"move,omitempty"`
	Gap        *Gap          `json:"gap,omitempty"`
}

// Move is a jump of the cursor, within its stream or to another.
type Move struct {
	From Cursor `json:"from"`
	To   Cursor `json:"to"`
}

// Gap is a loss that concerns the positions from First to Last.
type Gap struct {
	Reason string `json:"reason"`
	First  uint64 `json:"first"`
	Last   uint64 `json:"last"`
}

// gapBetween returns a gap for the positions after one cursor, up to another.
func gapBetween(reason string, from, to Cursor) *Gap {
	return &Gap{Reason: reason, First: min(from.Position+1, to.Position), Last: to.Position}
}
