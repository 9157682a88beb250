package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// A pull, and a batch for the engine, end at these sizes.
	batchMessages = 4000
	batchBytes    = 8 << 20
	pullHeartbeat = 2 * time.Second
	// historyPull is smaller, since live messages wait behind a pull on their connection.
	historyPull = 1000
)

// errConsumerExpired means that the reader's messages were taken so slowly that NATS removed its consumer, which is no fault.
var errConsumerExpired = errors.New("the consumer was inactive for too long")

// errOtherSubject means that a consumer without filters has delivered a message that they do not match, which is no fault.
var errOtherSubject = errors.New("the stream holds other subjects")

// Reader is a [journal.Reader] that waits out any outage. It reads no further ahead than a few pulls.
type Reader struct {
	conn     *Client
	filters  []string
	part     *Part // nil unless it reads a partition
	pull     int
	reading  *retry.Job
	messages *queue.Queue[engine.Message]
	silences chan silence
	losses   chan *journal.Loss
	// taken counts the messages that Next has returned, and known adds all that are waiting, here or in NATS.
	taken, known atomic.Uint64
	// nextBatch is the earliest time at which Next returns messages.
	nextBatch time.Time

	// mu keeps the handler of a stopped consumer apart from its successor.
	mu       sync.Mutex
	cursor   journal.Cursor
	received atomic.Uint64
	clock    silenceClock
	trims    trimWatch
	// live is set unless the reader reads history, which has what holes it has.
	live   bool
	holes  holeWatch
	copies []copied
	// sawOthers says that the stream has had a message that the filters do not match, whatever its settings say now.
	sawOthers atomic.Bool
	// mergeStuck is nil until a merged stream has been checked.
	mergeStuck atomic.Pointer[error]
	// restarted is zero unless AwaitProducers was called.
	restarted time.Time
}

// NewReader returns a live reader of the messages after from.
func (s Source) NewReader(from journal.Cursor) *Reader {
	r := s.newReader(from)
	r.live = true
	if r.part == nil || r.part.index == 0 { // one partition watches a merge for all
		r.copies = slices.Clone(s.input.copies)
	}
	for i := range r.copies {
		r.copies[i].seen, r.copies[i].known = r.copies[i].before, from.Position == 0
	}
	return r
}

func (s Source) newReader(from journal.Cursor) *Reader {
	in := s.input
	filters := in.Filters
	if in.Part != nil {
		filters = in.Part.filters(filters)
	}
	return &Reader{
		conn: s.conn, filters: filters, part: in.Part, cursor: from, pull: cmp.Or(s.pull, batchMessages), reading: retry.New("reading events", s.log),
		messages: queue.New[engine.Message](batchMessages, batchBytes), silences: make(chan silence), losses: make(chan *journal.Loss),
	}
}

// Run feeds Next until ctx ends, or fails with connection.ErrStreamGone once Next has taken all that was read.
func (r *Reader) Run(ctx context.Context) error {
	for {
		err := r.consume(ctx)
		if errors.Is(err, errOtherSubject) {
			r.clock.behind()
			continue
		}
		if errors.Is(err, errConsumerExpired) {
			r.clock.interrupt()
			continue
		}
		if errors.Is(err, connection.ErrStreamGone) {
			return cmp.Or(r.messages.WaitForEmpty(ctx), err)
		}
		if err := r.reading.Wait(ctx, err); err != nil {
			return err
		}
		r.clock.interrupt()
	}
}

// start calls Run in the background until stop, which waits for it. The returned context ends with Run's error.
func (r *Reader) start(ctx context.Context) (running context.Context, stop func()) {
	running, cancel := context.WithCancelCause(ctx)
	var done sync.WaitGroup
	done.Go(func() { cancel(r.Run(running)) })
	return running, func() {
		cancel(nil)
		done.Wait()
	}
}

// Next waits for messages or silence. It returns all the messages that are there. Only a partition waits for more.
func (r *Reader) Next(ctx context.Context) (journal.Arrival, error) {
	for {
		select {
		case <-r.messages.Filled():
			time.Sleep(time.Until(r.nextBatch))
			if messages := r.messages.Take(); len(messages) > 0 {
				r.taken.Add(uint64(len(messages)))
				r.delayNextBatch(len(messages))
				return journal.Arrival{Messages: messages}, nil
			}
		case s := <-r.silences:
			if s.after == r.taken.Load() { // or else a message has overtaken it
				return journal.Arrival{Silence: s.total, Passed: s.passed}, nil
			}
		case loss := <-r.losses:
			return journal.Arrival{Loss: loss}, nil
		case <-ctx.Done():
			return journal.Arrival{}, ctx.Err()
		}
	}
}

// delayNextBatch lets a partition's messages add up here after a small batch. During a backlog the socket has no
// pauses that would do so, and NATS sends each partition only a few messages at a time.
func (r *Reader) delayNextBatch(messages int) {
	const worthwhile = 500
	if r.part != nil && messages < worthwhile && r.conn.Burst.HasBacklog() {
		r.nextBatch = time.Now().Add(connection.BurstInterval)
	}
}

// Known returns how many messages the reader has delivered or knows to be waiting.
// In a stream that has lost or gained a subject, it counts that subject too until the reader first meets it.
func (r *Reader) Known() uint64 { return r.known.Load() }

// Err returns why the reader cannot read right now, or nil.
func (r *Reader) Err() error { return cmp.Or(r.reading.Err(), r.part.err(), r.mergeErr()) }

// consume reads through one ordered consumer until anything goes wrong with it.
// It does not use jetstream.OrderedConsumer, which resets itself without notice and so carries its cursor into a recreated stream.
func (r *Reader) consume(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	requests := connection.LinkOf(r.conn.Core)
	stream, from, err := r.locate(ctx)
	if err != nil {
		return err
	}
	inNATS, here := r.splitFilters(stream.CachedInfo().Config)
	consumer, remove, err := connection.TemporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: inNATS, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from.Position + 1,
	})
	if err != nil {
		return err
	}
	defer remove()
	delivering, deliveries := consumer, requests
	if r.part != nil {
		delivering, deliveries, err = r.conn.Burst.Consumer(ctx, consumer.CachedInfo())
		if err != nil {
			return err
		}
	}
	s := session{
		Reader: r, stream: stream, consumer: consumer, before: r.received.Load(), requests: requests, deliveries: deliveries,
		origin: from, quietSince: time.Now(), expected: here,
	}
	if err := s.watchHoles(ctx); err != nil {
		return err
	}
	r.known.Store(s.before + consumer.CachedInfo().NumPending)
	consuming, err := delivering.Consume(
		func(msg jetstream.Msg) {
			if err := s.receive(ctx, msg); err != nil {
				fail(err)
			}
		},
		jetstream.PullMaxMessagesWithBytesLimit(connection.PullSize(consumer, r.pull), max(batchBytes, 2*r.conn.MaxPayload())),
		jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer consuming.Stop()
	fail(s.watch(ctx))
	switch err := context.Cause(ctx); {
	case errors.Is(err, errOtherSubject) && requests.Broken(): // the outage needs its grace
		return connection.ErrDisconnected
	case connection.IsConsumerGone(err) && s.heldUp.Load() && !requests.Broken():
		return errConsumerExpired
	default:
		return err
	}
}

// splitFilters decides who applies the filters. NATS spends about a tenth of its time on one, even if all messages match.
// So where the stream's settings say that they do, the reader checks that itself.
func (r *Reader) splitFilters(settings jetstream.StreamConfig) (inNATS, here []string) {
	if r.part == nil && !r.sawOthers.Load() && coversAll(r.filters, settings) {
		return nil, r.filters
	}
	return r.filters, nil
}

// locate checks that the stream is still the same one, and returns the stream to read and the cursor to read on from.
func (r *Reader) locate(ctx context.Context) (jetstream.Stream, journal.Cursor, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var mirror jetstream.Stream
	if r.part != nil {
		var err error
		mirror, err = r.part.mirror.open(ctx, r.cursor)
		if err != nil {
			return nil, journal.Cursor{}, err
		}
	}
	stream, first, err := r.head(ctx)
	if err != nil {
		return nil, journal.Cursor{}, err
	}
	loss, err := findLoss(ctx, stream, r.cursor, first)
	if err == nil && loss != nil {
		err = r.report(ctx, loss)
		if err == nil && r.part != nil {
			mirror, err = r.part.mirror.open(ctx, r.cursor) // the cursor may have gone back
		}
	}
	return cmp.Or(mirror, stream), r.cursor, err
}

// head returns the cursor's stream, and the first sequence that can still be read.
func (r *Reader) head(ctx context.Context) (stream jetstream.Stream, first uint64, err error) {
	stream, err = r.conn.origin(ctx, r.cursor)
	if err != nil {
		return nil, 0, err
	}
	first = stream.CachedInfo().State.FirstSeq
	if r.part != nil {
		first, err = r.part.mirror.firstReadable(ctx, stream, r.cursor.Next())
	}
	if err == nil {
		first, err = r.withoutTrimming(ctx, stream, first)
	}
	return stream, first, err
}

// report hands a loss to Next, after the messages that came before it, and moves the cursor past it.
func (r *Reader) report(ctx context.Context, loss *journal.Loss) error {
	if err := r.messages.WaitForEmpty(ctx); err != nil {
		return err
	}
	select {
	case r.losses <- loss:
		if loss.Next.Epoch != r.cursor.Epoch { // positions are used again
			r.holes.ahead, r.holes.countedTo = nil, 0
		}
		r.cursor = loss.Next
		for i := range r.copies { // what a merged stream has lost is not also missing from its origins
			r.copies[i].known = false
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
