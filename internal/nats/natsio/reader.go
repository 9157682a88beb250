package natsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

const (
	// A pull, and a batch for the engine, end at these sizes.
	batchMessages = 4000
	batchBytes    = 8 << 20
	pullHeartbeat = 2 * time.Second
)

// ErrStreamGone means that a reader's stream was deleted, and perhaps created again.
var ErrStreamGone = errors.New("the stream was deleted")

var errDeliveryLost = errors.New("a delivery was lost on the way")

// Arrival is some messages, news of silence, or a loss.
type Arrival struct {
	Messages []engine.Message
	// Silence is how long the stream has been confirmed silent since its last message.
	Silence time.Duration
	// Passed comes with silence. It is what the cursor's has become.
	Passed uint64
	Loss   *Loss
}

// Reader delivers each message of an input once and in order, across outages. It reads no further ahead than a few pulls.
type Reader struct {
	conn     *Conn
	filters  []string
	part     *Part // nil unless it reads a partition
	fault    *Fault
	messages *queue[engine.Message]
	silences chan silence
	losses   chan *Loss
	// taken counts the messages that Next has returned, and known those and all that are waiting, here or in NATS.
	taken, known atomic.Uint64
	// nextBatch is the earliest time at which Next returns messages.
	nextBatch time.Time

	// mu keeps the handler of a stopped consumer apart from its successor.
	mu       sync.Mutex
	cursor   Cursor
	received atomic.Uint64
	clock    silenceClock
	// restarted is zero unless AwaitProducers was called.
	restarted time.Time
}

// NewReader returns a reader of the messages after from.
func (c *Conn) NewReader(in Input, from Cursor, log *slog.Logger) *Reader {
	filters := in.Filters
	if in.Part != nil {
		filters = in.Part.filters(filters)
	}
	return &Reader{
		conn: c, filters: filters, part: in.Part, cursor: from, fault: NewFault("reading events", log),
		messages: newQueue[engine.Message](batchMessages, batchBytes), silences: make(chan silence), losses: make(chan *Loss),
	}
}

// Run feeds Next until ctx ends, or fails with ErrStreamGone once Next has taken all that was read.
func (r *Reader) Run(ctx context.Context) error {
	for {
		err := r.consume(ctx)
		if errors.Is(err, ErrStreamGone) {
			return cmp.Or(r.messages.waitForEmpty(ctx), err)
		}
		if err := r.fault.Wait(ctx, err); err != nil {
			return err
		}
		r.clock.interrupt()
	}
}

// Next waits for messages or silence. It returns all the messages that are there. Only a partition waits for more.
func (r *Reader) Next(ctx context.Context) (Arrival, error) {
	for {
		select {
		case <-r.messages.filled:
			time.Sleep(time.Until(r.nextBatch))
			if messages := r.messages.take(); len(messages) > 0 {
				r.taken.Add(uint64(len(messages)))
				r.noteBatch(len(messages))
				return Arrival{Messages: messages}, nil
			}
		case s := <-r.silences:
			if s.after == r.taken.Load() { // or else a message has overtaken it
				return Arrival{Silence: s.total, Passed: s.passed}, nil
			}
		case loss := <-r.losses:
			return Arrival{Loss: loss}, nil
		case <-ctx.Done():
			return Arrival{}, ctx.Err()
		}
	}
}

// noteBatch lets a partition's messages add up here while the socket gets no rest, since NATS deals a backlog out in trickles.
func (r *Reader) noteBatch(messages int) {
	const worthwhile = 500
	if r.part != nil && messages < worthwhile && r.conn.gatherer.hurries() {
		r.nextBatch = time.Now().Add(gatherTime)
	}
}

// Known returns how many messages the reader has delivered or knows to be waiting.
func (r *Reader) Known() uint64 { return r.known.Load() }

// Err returns why the reader cannot read right now, or nil.
func (r *Reader) Err() error { return cmp.Or(r.fault.Err(), r.part.err()) }

// consume reads through one ordered consumer until anything goes wrong with it.
// It does not use jetstream.OrderedConsumer, which resets itself unseen and so carries its cursor into a recreated stream.
func (r *Reader) consume(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	requests := linkOf(r.conn.nc)
	stream, from, err := r.locate(ctx)
	if err != nil {
		return err
	}
	consumer, remove, err := temporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: r.filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from.Position + 1,
	})
	if err != nil {
		return err
	}
	defer remove()
	delivering, deliveries := consumer, requests
	if r.part != nil {
		if delivering, deliveries, err = r.conn.gatherer.adopt(ctx, consumer.CachedInfo()); err != nil {
			return err
		}
	}
	s := session{
		Reader: r, stream: stream, consumer: consumer, before: r.received.Load(), requests: requests, deliveries: deliveries,
		origin: from, quietSince: time.Now(),
	}
	r.known.Store(s.before + consumer.CachedInfo().NumPending)
	consuming, err := delivering.Consume(
		func(msg jetstream.Msg) {
			if err := s.receive(ctx, msg); err != nil {
				fail(err)
			}
		},
		jetstream.PullMaxMessagesWithBytesLimit(batchMessages, max(batchBytes, 2*r.conn.MaxPayload())),
		jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer consuming.Stop()
	r.fault.Clear()
	fail(s.watch(ctx))
	return context.Cause(ctx)
}

// locate checks that the stream is still the same one, and returns the stream to read and the place to read on from.
func (r *Reader) locate(ctx context.Context) (jetstream.Stream, Cursor, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var mirror jetstream.Stream
	if r.part != nil {
		var err error
		if mirror, err = r.part.mirror.open(ctx, r.cursor); err != nil {
			return nil, Cursor{}, err
		}
	}
	stream, first, err := r.head(ctx)
	if err != nil {
		return nil, Cursor{}, err
	}
	loss, err := reconcile(ctx, stream, r.cursor, first)
	if err == nil && loss != nil {
		if err = r.report(ctx, loss); err == nil && r.part != nil {
			mirror, err = r.part.mirror.open(ctx, r.cursor) // the cursor may have gone back
		}
	}
	return cmp.Or(mirror, stream), r.cursor, err
}

// head returns the cursor's stream, and the first sequence that can still be read.
func (r *Reader) head(ctx context.Context) (stream jetstream.Stream, first uint64, err error) {
	if stream, err = r.conn.origin(ctx, r.cursor); err != nil {
		return nil, 0, err
	}
	if r.part == nil {
		return stream, stream.CachedInfo().State.FirstSeq, nil
	}
	first, err = r.part.mirror.firstReadable(ctx, stream, r.cursor.Next())
	return stream, first, err
}

// report hands a loss to Next, after the messages that came before it, and moves the cursor past it.
func (r *Reader) report(ctx context.Context, loss *Loss) error {
	if err := r.messages.waitForEmpty(ctx); err != nil {
		return err
	}
	select {
	case r.losses <- loss:
		r.cursor = loss.Next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// session is the life of one consumer.
type session struct {
	*Reader
	stream   jetstream.Stream
	consumer jetstream.Consumer
	// before counts the messages that earlier consumers delivered.
	before uint64
	// requests and deliveries date from the session's start. They differ only for a partition.
	requests, deliveries link
	// pending is how many messages were to follow the last, and checked when the stream's start was last looked at.
	pending uint64
	checked time.Time
	// surveyed is when the stream's end was last looked at.
	surveyed time.Time
	// origin is where the session began, and quietSince when it last saw that messages had come.
	origin     Cursor
	quietSince time.Time
	// cleared is the last end of the origin up to which the reader had read everything.
	cleared originEnd
}

func (s *session) receive(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.before+meta.Sequence.Consumer != s.received.Load()+1 {
		return errDeliveryLost
	}
	if err := s.checkJump(ctx, meta); err != nil {
		return err
	}
	message := engine.Message{
		Data: msg.Data(), Position: meta.Sequence.Stream, Stamp: meta.Timestamp, Subject: msg.Subject(), Headers: msg.Headers(),
		File: s.cursor.Epoch,
	}
	if s.part != nil {
		_, message.Subject, _ = strings.Cut(message.Subject, ".")
		s.conn.gatherer.notePending(meta.NumPending)
	}
	if err := s.messages.put(ctx, message, messageBytes(message)); err != nil {
		return err
	}
	s.cursor.Position, s.cursor.Stamp = message.Position, message.Stamp.UTC()
	s.known.Store(s.received.Add(1) + meta.NumPending)
	return nil
}

// checkJump finds out whether the sequences that a consumer has skipped were evicted. Filters skip some all the time,
// so it asks only when waiting messages have vanished, and else now and then.
func (s *session) checkJump(ctx context.Context, meta *jetstream.MsgMetadata) error {
	vanished := meta.NumPending+1 < s.pending
	s.pending = meta.NumPending
	if meta.Sequence.Stream <= s.cursor.Next() || !vanished && time.Since(s.checked) < s.checkInterval() {
		return nil
	}
	_, first, err := s.head(ctx)
	if err != nil {
		return err
	}
	if loss := lostHead(s.cursor, min(first, meta.Sequence.Stream)); loss != nil {
		return s.report(ctx, loss)
	}
	s.checked = time.Now()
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
