package source

import (
	"context"
	"errors"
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
	// listInterval is how often a reader that is behind lists the holes ahead.
	listInterval = time.Second
	// mostListed bounds the holes or the subjects in an answer of the server's. More holes are only counted.
	mostListed = 5000
	// behindMessages is how many must wait for a reader to count as behind.
	behindMessages = 1000
)

// holeWatch is what a live reader knows of holes. The reader's lock guards it.
type holeWatch struct {
	// whole says that the reader gets every message of its stream.
	whole bool
	// listed is the stream whose holes are listed, if it is not whole and they mean anything.
	listed   string
	listedAt time.Time
	// own has the reader's filters in that stream, or nil if any hole there is the source's.
	own []string
	// ahead has the holes that the reader has not reached, in order. Those up to countedTo were counted and have been noted.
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
	// A mirror on an older server loses what its origin does, also after another partition has read it.
	obeysHeaders := read.AllowRollup && (origin.AllowRollup || origin.AllowMsgTTL)
	w.whole, w.listed, w.own = false, "", nil
	switch {
	case origin.Mirror != nil: // it may have holes for the subjects that it does not copy
	case s.part == nil:
		w.whole, w.listed, w.own = coversAll(s.filters, origin), read.Name, s.filters
	case coversAll(s.part.mirror.copied, origin):
		w.listed = read.Name
		if obeysHeaders {
			w.own = s.filters
		}
	case obeysHeaders:
		w.listed, w.own = origin.Name, s.part.mirror.copied
	}
	return s.listHoles(ctx, false)
}

// listHoles looks for the holes ahead of a reader that does not get every message. Unless the reader is known to be
// lacking messages, it leaves out holes that other subjects explain.
func (s *session) listHoles(ctx context.Context, lacking bool) error {
	w := &s.holes
	if w.whole || w.listed == "" {
		return nil
	}
	w.listedAt = time.Now()
	stream, err := s.conn.Stream(ctx, w.listed)
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	next := max(s.cursor.Next(), state.FirstSeq, w.countedTo+1)
	if state.NumDeleted == 0 || state.LastSeq < next {
		return nil
	}
	holes, found, err := holesFrom(ctx, stream, next)
	if err != nil || !found {
		return err
	}
	if !lacking && w.own != nil {
		if others, err := othersExplainHoles(ctx, stream, w.own, next); others || err != nil {
			return err
		}
	}
	w.ahead = holes
	if holes == nil {
		w.add(maybeRemovedReason, next, state.LastSeq)
		w.countedTo = state.LastSeq
	}
	return nil
}

// holesFrom reports whether a stream has holes from a position on, and lists them unless it has too many.
func holesFrom(ctx context.Context, stream jetstream.Stream, next uint64) (holes []uint64, found bool, err error) {
	if state := stream.CachedInfo().State; state.NumDeleted > mostListed {
		left, err := countFrom(ctx, stream, nil, next)
		return nil, left <= state.LastSeq-next, err
	}
	info, err := stream.Info(connection.PerRequest(ctx), jetstream.WithDeletedDetails(true))
	if err != nil {
		return nil, false, err
	}
	holes = slices.DeleteFunc(info.State.Deleted, func(position uint64) bool { return position < next })
	return holes, len(holes) > 0, nil
}

func countFrom(ctx context.Context, stream jetstream.Stream, filters []string, next uint64) (uint64, error) {
	info, err := connection.Preview(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next,
	})
	if err != nil {
		return 0, err
	}
	return info.NumPending, nil
}

// othersExplainHoles reports whether a stream holds other subjects and removes messages by itself, while nothing shows
// that it does so under the filters. Such a stream has new holes all the time.
func othersExplainHoles(ctx context.Context, stream jetstream.Stream, filters []string, next uint64) (bool, error) {
	settings := stream.CachedInfo().Config
	limit, byHeader := uint64(max(settings.MaxMsgsPerSubject, 0)), settings.AllowMsgTTL || settings.AllowRollup
	if limit == 0 && !byHeader {
		return false, nil
	}
	hasOthers, atLimit, err := surveySubjects(ctx, stream, filters, limit)
	if err != nil || !hasOthers {
		return false, err
	}
	if limit > 0 && atLimit { // a subject that has lost an unread message holds only later ones
		if unread, err := countFrom(ctx, stream, filters, next); err != nil || unread >= limit {
			return false, err
		}
	}
	for i := 0; byHeader && i < len(filters); i++ {
		msg, err := connection.LastMsg(ctx, stream, filters[i])
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil || msg.Header.Get(jetstream.MsgTTLHeader) != "" || msg.Sequence > next && msg.Header.Get(jetstream.MsgRollup) != "" {
			return false, err
		}
	}
	return true, nil
}

// surveySubjects reports whether a stream holds subjects outside the filters, and whether one under them has as many messages as a limit.
// It assumes both where there are too many subjects to ask for.
func surveySubjects(ctx context.Context, stream jetstream.Stream, filters []string, limit uint64) (hasOthers, atLimit bool, err error) {
	if stream.CachedInfo().State.NumSubjects > mostListed {
		return true, true, nil
	}
	info, err := stream.Info(connection.PerRequest(ctx), jetstream.WithSubjectFilter(">"))
	if err != nil {
		return false, false, err
	}
	for subject, messages := range info.State.Subjects {
		own := connection.Overlaps(filters, subject)
		hasOthers, atLimit = hasOthers || !own, atLimit || own && messages >= limit
	}
	return hasOthers, atLimit, nil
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
		if err := s.listHoles(ctx, false); err != nil {
			return err
		}
	}
	from, _ := slices.BinarySearch(w.ahead, first)
	to, _ := slices.BinarySearch(w.ahead, last+1)
	switch {
	case w.whole:
		w.add(removedReason, first, last)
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

// checkHolesUpTo is for a reader that was caught up after the received messages, and is about to pass all positions up to end, which may be 0.
func (s *session) checkHolesUpTo(ctx context.Context, received, end uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.holes
	if w.listed != "" && s.pending > 0 && s.received.Load() == received { // messages that were waiting have never come
		if err := s.checkHead(ctx, math.MaxUint64); err != nil {
			return err
		}
		if err := s.listHoles(ctx, true); err != nil {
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
