// Package index finds positions in a log by term, time and tag. Rows are added in the order of their positions and
// dropped oldest first, so an [Index] is a queue of segments: files that never change, and a last one in memory.
// It is only a cache of the log. Whatever of it cannot be read is dropped, and its owner adds those rows again.
package index

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Mark is how far a log has been indexed, with what tells that log from another of the same name.
type Mark struct {
	Created  time.Time
	Position uint64
	Stamp    time.Time
}

// Row is one entry of the log.
type Row struct {
	Position uint64
	Time     int64
	// Tags are hashes of what a query narrows by, but which too many rows share to be worth a term. None is 0.
	Tags [2]uint32
}

// Query picks rows. Its bounds are inclusive, and a zero Term or tag stands for any.
type Query struct {
	// Term is a hash. Only its upper 48 bits count, so the caller must check what is found.
	Term         uint64
	Tags         [2]uint32
	First, Last  uint64
	Since, Until int64
	// Newest asks for the last Limit rows, newest first, instead of the first.
	Newest bool
	Limit  int
}

func (q Query) admits(r Row) bool {
	return q.First <= r.Position && r.Position <= q.Last && q.Since <= r.Time && r.Time <= q.Until &&
		(q.Tags[0] == 0 || q.Tags[0] == r.Tags[0]) && (q.Tags[1] == 0 || q.Tags[1] == r.Tags[1])
}

// Index belongs to one goroutine at a time.
type Index struct {
	folder   string
	segments []*segment
	open     openSegment
}

// Open returns the index in a folder, up to the first segment that is missing or damaged. It removes the rest.
func Open(folder string) *Index {
	x := &Index{folder: folder}
	files, _ := os.ReadDir(folder) // without a folder, the index is empty
	for _, file := range files {
		path := filepath.Join(folder, file.Name())
		s, err := readSegment(path)
		if err != nil || len(x.segments) > 0 && s.After != x.open.End.Position {
			_ = os.Remove(path) // one that stays is passed over again at the next start
			continue
		}
		x.segments, x.open = append(x.segments, s), openAfter(s.End)
	}
	return x
}

// Start returns the position after which the index has every row.
func (x *Index) Start() uint64 {
	if len(x.segments) > 0 {
		return x.segments[0].After
	}
	return x.open.After
}

// End returns how far the log has been indexed.
func (x *Index) End() Mark { return x.open.End }

// Advance says that there is no further row up to a mark.
func (x *Index) Advance(to Mark) { x.open.End = to }

// Add adds the row of an entry of so many bytes. After an error the index is whole, but holds a segment more in memory.
func (x *Index) Add(at Mark, row Row, bytes int, terms ...uint64) error {
	x.open.add(at, row, bytes, terms)
	if !x.open.full() {
		return nil
	}
	s, err := x.open.seal(filepath.Join(x.folder, fmt.Sprintf("%020d", at.Position)))
	x.segments, x.open = append(x.segments, s), openAfter(at)
	return err
}

// DropBefore removes the segments that have no row from a position on.
func (x *Index) DropBefore(position uint64) {
	for len(x.segments) > 0 && x.segments[0].End.Position < position {
		x.segments[0].remove()
		x.segments = slices.Delete(x.segments, 0, 1)
	}
	if rows := x.open.rows; len(rows) > 0 && rows[len(rows)-1].Position < position && len(x.segments) == 0 {
		x.open = openAfter(x.open.End)
	}
}

// Reset empties the index, to go on after a mark.
func (x *Index) Reset(at Mark) {
	x.DropBefore(math.MaxUint64)
	x.open = openAfter(at)
}

// ErrDamaged means that a file of the index has changed since it was opened.
var ErrDamaged = errors.New("the index cannot be read")

// Find returns the positions of the rows that a query picks. It can fail with ErrDamaged.
func (x *Index) Find(q Query) (positions []uint64, err error) {
	for i := range ordered(len(x.segments)+1, q.Newest) {
		switch {
		case len(positions) == q.Limit:
			return positions, nil
		case i == len(x.segments):
			positions = x.open.find(q, positions)
		case x.segments[i].mayHold(q):
			positions, err = x.segments[i].find(q, positions)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return positions, nil
}

// ordered counts from 0 to below n, or back.
func ordered(n int, backward bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if backward {
				i = n - 1 - i
			}
			if !yield(i) {
				return
			}
		}
	}
}
