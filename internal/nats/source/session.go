package source

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/text/cloudevent"
)

// session is the life of one consumer.
type session struct {
	*Reader
	stream   jetstream.Stream
	consumer jetstream.Consumer
	// expected has the reader's filters if the consumer lacks them.
	expected []string
	// before counts the messages that earlier consumers delivered.
	before uint64
	// requests and deliveries watch the connections from the session's start. They are the same except for a partition.
	requests, deliveries connection.Link
	// pending is how many messages were waiting behind the last one. checked is when checkJump last asked NATS.
	pending uint64
	checked time.Time
	// lacking says that waiting messages have vanished since then.
	lacking bool
	// endAsked is when the stream's last sequence was last asked for.
	endAsked, mergeChecked time.Time
	// origin is where the session began, and quietSince when it last saw that messages had come.
	origin     journal.Cursor
	quietSince time.Time
	// cleared is the last end of the origin up to which the reader had read everything.
	cleared originEnd
	working sync.Once
	// heldUp says that messages have waited for Next at some time.
	heldUp atomic.Bool
}

// noteWorking clears the reader's last failure. That a consumer exists does not show yet that it can be read.
func (s *session) noteWorking() { s.working.Do(s.reading.Succeeded) }

func (s *session) receive(ctx context.Context, msg jetstream.Msg) error {
	meta, err := deliveryOf(msg)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.noteWorking()
	if s.before+meta.count != s.received.Load()+1 {
		return connection.ErrDeliveryLost
	}
	if len(s.expected) > 0 && !slices.ContainsFunc(s.expected, func(filter string) bool { return subject.Matches(filter, msg.Subject()) }) {
		s.sawOthers.Store(true)
		return errOtherSubject
	}
	if err := s.checkJump(ctx, meta); err != nil {
		return err
	}
	if err := s.checkTrimmed(ctx, meta.position); err != nil {
		return err
	}
	message := engine.Message{
		Data: msg.Data(), Position: meta.position, Stamp: meta.stamp, Subject: msg.Subject(), File: s.cursor.Epoch,
		Headers: cloudevent.FromNATS(msg.Headers()),
	}
	if len(s.copies) > 0 {
		if err := s.checkCopied(ctx, message.Headers, message.Position); err != nil {
			return err
		}
	}
	if err := s.reportHoles(ctx); err != nil {
		return err
	}
	if s.part != nil {
		_, message.Subject, _ = strings.Cut(message.Subject, ".")
		s.conn.Burst.ReportPending(meta.pending)
	}
	if err := s.messages.Put(ctx, message, messageBytes(message)); err != nil {
		return err
	}
	s.cursor.Position, s.cursor.Stamp = message.Position, message.Stamp.UTC()
	s.known.Store(s.received.Add(1) + meta.pending)
	return nil
}

// checkJump finds out whether the sequences that a consumer has skipped were evicted. Filters skip some all the time,
// so it asks only when waiting messages have vanished, and otherwise once in each checkInterval.
func (s *session) checkJump(ctx context.Context, meta delivery) error {
	vanished := meta.pending+1 < s.pending
	s.pending = meta.pending
	position := meta.position
	s.lacking = s.lacking || vanished
	if position <= s.cursor.Next() {
		return nil
	}
	unlisted := len(s.holes.ahead) == 0 && position > s.holes.countedTo
	if vanished || s.lacking && unlisted || time.Since(s.checked) >= s.checkInterval() {
		if err := s.checkHead(ctx, position); err != nil {
			return err
		}
		if unlisted && (s.lacking || s.pending >= behindMessages && time.Since(s.holes.listedAt) >= listInterval) {
			if err := s.listHoles(ctx, s.lacking); err != nil {
				return err
			}
			s.lacking = false
		}
		s.checked = time.Now()
		if err := s.checkNotSkipped(ctx, position); err != nil {
			return err
		}
	}
	return s.passHoles(ctx, position-1)
}

// checkHead reports what the stream has lost at its start, of the messages from the cursor up to a position.
func (s *session) checkHead(ctx context.Context, position uint64) error {
	_, first, err := s.head(ctx)
	if err != nil {
		return err
	}
	if loss := lostHead(s.cursor, min(first, position)); loss != nil {
		return s.report(ctx, loss)
	}
	return nil
}

// checkInterval is longer for a partition, which skips sequences at nearly every message and is one of many.
func (r *Reader) checkInterval() time.Duration {
	if r.part != nil {
		return time.Second
	}
	return probeInterval
}

func messageBytes(m engine.Message) int {
	bytes := len(m.Data) + len(m.Subject)
	for name, values := range m.Headers {
		for _, value := range values {
			bytes += len(name) + len(value)
		}
	}
	return bytes
}
