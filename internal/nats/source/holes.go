package source

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
)

// A hole is a message that has left the middle of its stream: by max_msgs_per_subject, a TTL, a rollup or a deletion.
// A reader of all of a stream's subjects sees each as a jump. A reader of some jumps all the time, and NATS does not keep
// a hole's subject. So that reader lists the holes ahead of it, but only when it has been away or behind.

const (
	removedReason      = "messages were removed from the stream before they were read"
	maybeRemovedReason = removedReason + "; they may have been of other subjects"
	// holeInterval is how long holes add up after a gap, since a stream may lose every other message.
	holeInterval = 5 * time.Second
	// mostListedHoles bounds the size of the server's answer. More are only counted.
	mostListedHoles = 5000
	// behindMessages is how many must wait for a reader to count as behind.
	behindMessages = 1000
)

// holeWatch is what a live reader knows of holes. The reader's lock guards it.
type holeWatch struct {
	// whole says that the reader gets every message of its stream.
	whole bool
	// listed is the stream whose holes are listed, if it is not whole and they mean anything.
	listed string
	// ahead has the holes that the reader has not reached, in order. Any position up to countedTo may be one too.
	ahead     []uint64
	countedTo uint64
	// passed covers the holes that have been passed and not reported.
	passed   journal.Gap
	reported time.Time
}

func (w *holeWatch) add(reason string, first, last uint64) {
	if w.passed.Reason == "" {
		w.passed = journal.Gap{Reason: reason, First: first}
	}
	w.passed.Last = max(w.passed.Last, last)
}

// coversAll reports whether the filters match every subject that a stream stores.
func coversAll(filters []string, settings jetstream.StreamConfig) bool {
	if len(filters) == 0 || slices.Contains(filters, ">") || strings.HasPrefix(settings.Name, mergedPrefix) {
		return true
	}
	both := connection.Intersect(filters, settings.Subjects)
	return settings.Mirror == nil && len(settings.Sources) == 0 && settings.SubjectTransform == nil &&
		!slices.ContainsFunc(settings.Subjects, func(subject string) bool { return !slices.Contains(both, subject) })
}

// watchHoles chooses how a new consumer finds holes, and lists those that came about while there was none.
func (s *session) watchHoles(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.live || s.cursor.Stream == output.RecordStream { // its trimming is told apart by other means
		return nil
	}
	w, read := &s.holes, s.stream.CachedInfo().Config
	origin := read
	if s.part != nil {
		stream, err := s.conn.origin(ctx, s.cursor)
		if err != nil {
			return err
		}
		origin = stream.CachedInfo().Config
	}
	w.whole, w.listed = false, ""
	switch {
	case origin.Mirror != nil: // it may have holes for the subjects that it does not copy
	case s.part == nil:
		w.whole, w.listed = coversAll(s.filters, origin), read.Name
	case coversAll(s.part.mirror.copied, origin):
		w.listed = read.Name
	case read.AllowRollup && (origin.AllowRollup || origin.AllowMsgTTL): // then the mirror loses what its origin does
		w.listed = origin.Name
	}
	return s.listHoles(ctx)
}

// listHoles looks for the holes ahead of a reader that does not get every message.
func (s *session) listHoles(ctx context.Context) error {
	w, next := &s.holes, s.cursor.Next()
	if w.whole || w.listed == "" {
		return nil
	}
	stream, err := s.conn.Stream(ctx, w.listed)
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	next = max(next, state.FirstSeq)
	if state.NumDeleted == 0 || state.LastSeq < next {
		return nil
	}
	if state.NumDeleted > mostListedHoles {
		left, err := connection.Preview(ctx, stream, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next})
		if err == nil && left.NumPending <= state.LastSeq-next {
			w.countedTo = state.LastSeq
		}
		return err
	}
	info, err := stream.Info(connection.PerRequest(ctx), jetstream.WithDeletedDetails(true))
	if err == nil {
		w.ahead = slices.DeleteFunc(info.State.Deleted, func(position uint64) bool { return position < next })
	}
	return err
}

// passHoles notes the holes among the positions from the cursor up to last, of which the reader has got none.
func (s *session) passHoles(ctx context.Context, last uint64) error {
	w, first := &s.holes, s.cursor.Next()
	if last < first {
		return nil
	}
	if w.whole && w.passed.Reason == "" { // the stream may have had other subjects, or have gained some
		others, err := connection.HoldsAny(ctx, s.stream, []string{">"}, first, last)
		if err != nil {
			return err
		}
		w.whole = !others
		if err := s.listHoles(ctx); err != nil {
			return err
		}
	}
	from, _ := slices.BinarySearch(w.ahead, first)
	to, _ := slices.BinarySearch(w.ahead, last+1)
	switch {
	case w.whole:
		w.add(removedReason, first, last)
	case first <= w.countedTo:
		w.add(maybeRemovedReason, first, w.countedTo)
		w.countedTo = 0
	case from < to:
		w.add(maybeRemovedReason, w.ahead[from], w.ahead[to-1])
	}
	w.ahead = w.ahead[to:]
	if w.passed.Reason != "" { // the gap's cursor then lies after them, so that a restart does not report them again
		s.cursor.Passed = max(s.cursor.Passed, last)
	}
	return nil
}

// reportHoles reports the holes that have been passed, unless some have just been.
func (s *session) reportHoles(ctx context.Context) error {
	w := &s.holes
	if w.passed.Reason == "" || time.Since(w.reported) < holeInterval {
		return nil
	}
	if err := s.report(ctx, &journal.Loss{Gap: w.passed, Next: s.cursor}); err != nil {
		return err
	}
	w.passed, w.reported = journal.Gap{}, time.Now()
	return nil
}

// checkHolesUpTo is for a reader that is caught up, and is about to pass all positions up to end, which may be 0.
func (s *session) checkHolesUpTo(ctx context.Context, end uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.holes
	if w.listed != "" && s.pending > 0 { // messages that were waiting have never come
		if err := s.checkHead(ctx, math.MaxUint64); err != nil {
			return err
		}
		if err := s.listHoles(ctx); err != nil {
			return err
		}
		s.pending = 0
	}
	if w.whole && end >= s.cursor.Next() { // a consumer's count of pending messages trails its stream
		if coming, err := connection.HoldsAny(ctx, s.stream, []string{">"}, s.cursor.Next(), end); coming || err != nil {
			return err
		}
	}
	if err := s.passHoles(ctx, end); err != nil {
		return err
	}
	return s.reportHoles(ctx)
}
