package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
)

// Entry is the records of one message or decision, or a piece of them. It also stands for the messages before it that
// caused none.
type Entry struct {
	Records []engine.Record
	Reached Mark
	// Decision is nil for a message, and for each piece but the first.
	Decision *Decision
	// More says that another piece may follow, with the same mark.
	More bool

	request *commitRequest // set instead of the other fields
}

// isMereSilence reports whether nothing depends on the entry until a record or a message follows it.
func (e Entry) isMereSilence() bool {
	return len(e.Records) == 0 && e.Decision != nil && e.Decision.Silence > 0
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
	// Left is 1 while the last entry is open, which means that it may have records that are not stored yet.
	// Commits of format 1 have the number of those records here.
	Left int `json:"left,omitempty"`
}

func (m Mark) isOpen() bool { return m.Left > 0 }

// compareEntries orders marks by their last entries. Decisions count first, since a decision can move the cursor back.
func compareEntries(a, b Mark) int {
	return cmp.Or(cmp.Compare(a.Decided, b.Decided), cmp.Compare(a.Position, b.Position), cmp.Compare(a.Messages, b.Messages))
}

// Before reports whether m comes earlier than other.
func (m Mark) Before(other Mark) bool {
	order := compareEntries(m, other)
	return order < 0 || order == 0 && m.isOpen() && !other.isOpen()
}

// Decision is what cepd has put between two messages: a silence, a generation, entries of lists, or a move, a gap or both.
type Decision struct {
	// Serial counts the unit's decisions from 1.
	Serial uint64 `json:"n"`
	// After is the position of the message before the decision.
	After      uint64        `json:"after"`
	Silence    time.Duration `json:"silence,omitempty"`
	Generation string        `json:"generation,omitempty"`
	// MovedRules has the ids, with spaces between, of the rules that the generation lacks because they now read another source.
	MovedRules string `json:"movedRules,omitempty"`
	// Warmed names the object with the state of the generation's warmed rules.
	Warmed string `json:"warmed,omitempty"`
	Move   *Move  `json:"move,omitempty"`
	Gap    *Gap   `json:"gap,omitempty"`

	Entries *ListEntries `json:"entries,omitempty"`
}

// bytes is an upper bound on the size as JSON.
func (d *Decision) bytes() int {
	switch {
	case d.Move != nil || d.Gap != nil:
		return 1536
	case d.Entries != nil:
		return 80 + d.Entries.bytes()
	}
	return 80 + len(d.Generation) + 2*len(d.Warmed)
}

// movedRules returns the MovedRules of a decision that replaces a generation with other settings.
func movedRules(old *Generation, next engine.Config) string {
	var ids []string
	for _, r := range old.Settings.Rules {
		if slices.Contains(next.RulesElsewhere, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return strings.Join(ids, " ")
}

func (d Decision) cursorAfter(m Mark) Cursor {
	if d.Move != nil {
		return d.Move.To
	}
	return m.Cursor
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
