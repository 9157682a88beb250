// Package state has what all of an engine's state has in common: its logical size, and how it is written to an image
// and read back. It also has [Map], which keeps the state that is not an operator's.
//
// State lives in stores. A store is one rule's operator state or one Map, and has an id by which images name it.
package state

import (
	"cmp"
	"slices"
	"strings"
)

// Logical sizes, in bytes. They are near the real ones, but do not depend on the machine or on a restart,
// so that a replay evicts the same state.
const (
	EntryBytes   = 128 // a key of one store
	AttemptBytes = 32  // an open attempt or a held match
	LinkBytes    = 32  // an attempt's link to one of its events
	EventBytes   = 96  // an event, beside its text
)

// Piece is the smallest amount of state that can be evicted, such as an attempt or a key's windows.
type Piece struct {
	// Since is the time from which the piece dates.
	Since, Size int64
	Key         string
	// Map is the id of the Map that has the piece, or 0 if an operator has it.
	Map uint64
}

func comparePieces(a, b Piece) int {
	if a.Since != b.Since {
		return cmp.Compare(a.Since, b.Since)
	}
	return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Map, b.Map))
}

// Oldest returns, oldest first, the oldest of all pieces that together have at least a size, and their total size.
// It holds about twice as many pieces as it returns, however many there are.
func Oldest(all func(visit func(Piece)), size int64) (oldest []Piece, total int64) {
	const leastSorted = 1024
	// Once some pieces are enough, no piece after the last of them can be among the oldest.
	enough, sortAt := 0, leastSorted
	all(func(p Piece) {
		if enough > 0 && comparePieces(p, oldest[enough-1]) >= 0 {
			return
		}
		oldest, total = append(oldest, p), total+p.Size
		if total >= size && len(oldest) >= sortAt {
			oldest, total = keepOldest(oldest, size)
			enough, sortAt = len(oldest), max(2*len(oldest), leastSorted)
		}
	})
	return keepOldest(oldest, size)
}

func keepOldest(pieces []Piece, size int64) (oldest []Piece, total int64) {
	slices.SortFunc(pieces, comparePieces)
	for i, p := range pieces {
		total += p.Size
		if total >= size {
			return pieces[:i+1], total
		}
	}
	return pieces, total
}

// IDs hands out the ids of stores, from 1. Its value is the last one.
type IDs uint64

// Next returns an id that no store has had.
func (ids *IDs) Next() uint64 {
	*ids++
	return uint64(*ids)
}
