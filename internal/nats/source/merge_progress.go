package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// A merged stream has sequences of its own, so it has no holes where NATS has left an event out, and its lag is zero while NATS
// cannot copy the last one. Each message has its origin's sequence in a header, which shows both.

// mergeInterval is how often a quiet reader compares a merged stream with its origins. A busy one does so once in stuckAfter.
const mergeInterval = time.Second

// copied is one filter of one stream in a merge, and how far a reader has seen it.
type copied struct {
	stream, filter string
	// whole says that it is all of its stream.
	whole bool
	// before is the origin's sequence before the first that is copied, and seen that of the last that was read, if known is set.
	before, seen uint64
	known        bool
	// Since a time, the origin has had the sequence awaited, and the merged stream has stood at reached.
	awaited, reached uint64
	since            time.Time
}

// originOf returns the stream and the sequence that a message was copied from.
func originOf(headers nats.Header) (stream string, sequence uint64) {
	stream, rest, _ := strings.Cut(headers.Get(server.JSStreamSource), " ")
	number, _, _ := strings.Cut(rest, " ")
	sequence, _ = strconv.ParseUint(number, 10, 64) // 0 for a message that is no copy
	return stream, sequence
}

func notCopiedReason(stream string) string {
	return "events of the stream " + stream + " were not merged: they were removed first, or NATS before 2.15 took their Nats-Msg-Id for a repeat"
}

// checkCopied notes the events that are missing before a message of a merged stream.
func (s *session) checkCopied(ctx context.Context, headers nats.Header, position uint64) error {
	stream, sequence := originOf(headers)
	if sequence == 0 || s.part != nil {
		return nil
	}
	for i := range s.copies {
		c := &s.copies[i]
		if c.stream != stream || !c.whole {
			continue
		}
		if c.known && sequence > c.seen+1 && s.holes.passed.Reason == "" { // or else a gap is due anyway
			missing, err := s.conn.isOwnEvent(ctx, c, c.seen+1)
			if err != nil {
				return err
			}
			c.whole = missing
			if missing {
				s.holes.add(notCopiedReason(stream), position, position)
			}
		}
		c.seen, c.known = sequence, true
	}
	return nil
}

// isOwnEvent is false if the origin has a message of another subject at a sequence, as when it has gained subjects.
func (c *Client) isOwnEvent(ctx context.Context, of *copied, sequence uint64) (bool, error) {
	stream, err := c.Stream(ctx, of.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	msg, err := connection.GetMsg(ctx, stream, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return true, nil
	}
	return err == nil && connection.Overlaps([]string{of.filter}, msg.Subject), err
}

// checkMerge finds the events that an origin has had for a while, and that the merged stream lacks at its end.
// It holds no lock while it asks, so that messages go on coming.
func (s *session) checkMerge(ctx context.Context, busy bool) error {
	interval := mergeInterval
	if busy && s.mergeErr() == nil {
		interval = stuckAfter
	}
	if len(s.copies) == 0 || time.Since(s.mergeChecked) < interval {
		return nil
	}
	merged, err := s.conn.origin(ctx, s.origin)
	if err != nil {
		return err
	}
	var stuck error
	for i := range s.copies {
		c := &s.copies[i]
		newest, err := s.conn.uncopied(ctx, merged, c)
		switch {
		case err != nil:
			return err
		case newest == nil || time.Since(c.since) < stuckAfter:
		case s.conn.IsBefore215() && newest.Header.Get(jetstream.MsgIDHeader) != "" && copyIsCurrent(merged.CachedInfo()):
			s.noteDropped(c, merged.CachedInfo().State.LastSeq)
		default:
			stuck = fmt.Errorf("the stream %s has stopped copying events from %s", s.origin.Stream, c.stream)
		}
	}
	s.mergeStuck.Store(&stuck)
	s.mergeChecked = time.Now()
	return nil
}

// noteDropped gives up on the awaited event, once the reader has had all that is before the merged stream's end.
func (s *session) noteDropped(c *copied, end uint64) {
	if s.taken.Load() < s.known.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holes.add(notCopiedReason(c.stream), end, end)
	c.before, c.seen = c.awaited, max(c.seen, c.awaited)
}

// uncopied returns the origin's newest event if the merged stream lacks it, or nil. It keeps c.awaited up to date.
func (c *Client) uncopied(ctx context.Context, merged jetstream.Stream, of *copied) (*jetstream.RawStreamMsg, error) {
	origin, err := c.Stream(ctx, of.stream)
	var newest, last *jetstream.RawStreamMsg
	if err == nil {
		newest, err = connection.LastMsg(ctx, origin, of.filter)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	reached := of.before
	last, err = connection.LastMsg(ctx, merged, of.filter)
	state := merged.CachedInfo().State
	switch {
	case err == nil:
		_, sequence := originOf(last.Header)
		reached = max(reached, sequence)
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, err
	case state.FirstSeq > 1 || state.NumDeleted > 0: // the copies may have left
		return nil, nil
	}
	if reached >= newest.Sequence {
		of.awaited = 0
		return nil, nil
	}
	if reached >= of.awaited || reached != of.reached {
		of.awaited, of.reached, of.since = newest.Sequence, reached, time.Now()
	}
	return newest, nil
}

// mergeErr returns why a merged stream gets no events, or nil.
func (r *Reader) mergeErr() error {
	if stuck := r.mergeStuck.Load(); stuck != nil {
		return *stuck
	}
	return nil
}
