package source

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
)

// trimWatch is what a reader of the stream CEP knows of its trimming. That removes some kinds of record from the middle,
// so the stream's first position neither shows every loss, nor means one when it moves. The reader's lock guards it.
type trimWatch struct {
	// ahead has the positions of trimmed records of the reader's subjects that it had not reached when it heard of them.
	// It may still get them, if they were already on their way.
	ahead []uint64
	// suspectFrom is the first position that may be lost.
	suspectFrom uint64
	// checked is the reader's next position at the last look, or 0 before the first.
	checked uint64
	// earlier has the records that were trimmed before a source first read anything, which it has not lost.
	earlier []uint64
}

// withoutTrimming returns the stream's first position, or the reader's next if only trimming has moved the first past that.
// It also learns what has been trimmed of the reader's subjects.
func (r *Reader) withoutTrimming(ctx context.Context, origin jetstream.Stream, first uint64) (uint64, error) {
	if r.cursor.Stream != output.RecordStream {
		return first, nil
	}
	trims, err := output.ReadTrims(ctx, origin)
	if err != nil {
		return 0, err
	}
	w, next := &r.trims, r.cursor.Next()
	filters, from := r.recordFilters(), next
	if r.part != nil && w.checked > 0 { // a partition looks seldom, and its mirror shows afterwards what it has lacked
		from = min(w.checked, next)
	}
	if len(w.ahead) == 0 {
		w.suspectFrom = from
	}
	for _, record := range trims.After(filters, from-1) {
		if w.checked == 0 && r.cursor.Stamp.IsZero() && r.cursor.Passed == 0 {
			w.earlier = append(w.earlier, record.Position)
		} else if !slices.Contains(w.earlier, record.Position) {
			w.ahead = append(w.ahead, record.Position)
		}
	}
	slices.Sort(w.ahead)
	w.ahead, w.checked = slices.Compact(w.ahead), next
	if trims.MovedHead(next, first) {
		return min(first, next), nil
	}
	return first, nil
}

// recordFilters returns the reader's subjects as they are in CEP.
func (r *Reader) recordFilters() []string {
	if r.part != nil {
		return r.part.mirror.copied
	}
	if len(r.filters) == 0 {
		return []string{output.RecordSubjects}
	}
	return r.filters
}

// checkTrimmed reports a loss if the reader would pass a trimmed record of its own on the way to a position.
func (s *session) checkTrimmed(ctx context.Context, position uint64) error {
	w := &s.trims
	var last uint64
	reached, _ := slices.BinarySearch(w.ahead, position+1)
	for _, trimmed := range w.ahead[:reached] {
		if trimmed == position {
			continue
		}
		// A partition's mirror may have copied it in time.
		stamp, err := connection.StampAt(ctx, s.stream, trimmed)
		if err != nil {
			return err
		}
		if stamp.IsZero() {
			last = trimmed
		}
	}
	if last > 0 {
		next := s.cursor
		next.Passed = max(next.Passed, last)
		gap := journal.Gap{Reason: "records were removed from the full stream before they were read", First: w.suspectFrom, Last: last}
		if err := s.report(ctx, &journal.Loss{Gap: gap, Next: next}); err != nil {
			return err
		}
		w.suspectFrom = last + 1
	}
	if reached > 0 {
		w.ahead, w.checked = w.ahead[reached:], max(w.checked, position)
	}
	return nil
}

// checkNotSkipped fails if the consumer has passed a record that is still there, on the way to a position. Older servers
// move a consumer past the records of all its filters when a purge covers one of them.
func (s *session) checkNotSkipped(ctx context.Context, position uint64) error {
	if s.cursor.Stream != output.RecordStream || s.part != nil || len(s.filters) < 2 {
		return nil
	}
	skipped, err := connection.HoldsAny(ctx, s.stream, s.filters, s.cursor.Next(), position-1)
	if skipped {
		return connection.ErrDeliveryLost
	}
	return err
}

// checkTrimmedUpTo is for a reader that is caught up, and is about to pass all positions up to end.
func (s *session) checkTrimmedUpTo(ctx context.Context, end uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cursor.Stream != output.RecordStream || end < s.cursor.Next() {
		return nil
	}
	if _, _, err := s.head(ctx); err != nil {
		return err
	}
	if err := s.checkNotSkipped(ctx, end+1); err != nil {
		return err
	}
	return s.checkTrimmed(ctx, end+1)
}
