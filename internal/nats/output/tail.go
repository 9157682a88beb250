package output

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	tailPull = 32
	// tailWait is how long a pull waits for records, and so how often a quiet tail says that it has caught up.
	tailWait = time.Second
)

// ErrRewound means that the stream no longer continues from a tail's cursor. [Records.Locate] finds where to go on.
var ErrRewound = errors.New("the stream " + RecordStream + " was created anew, or has lost its newest records")

// EndCursor returns the cursor after the newest record.
func (r *Records) EndCursor(ctx context.Context) (journal.Cursor, error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return journal.Cursor{}, err
	}
	return endOf(stream.CachedInfo()), nil
}

func endOf(info *jetstream.StreamInfo) journal.Cursor {
	return journal.Cursor{Stream: info.Config.Name, Created: info.Created, Position: info.State.LastSeq, Stamp: info.State.LastTime}
}

// Locate returns from where all records newer than a cursor can be read.
// That is the cursor itself, unless the stream has been rewound to before it.
func (r *Records) Locate(ctx context.Context, cursor journal.Cursor) (found journal.Cursor, rewound bool, err error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return cursor, false, err
	}
	found = journal.Cursor{Stream: RecordStream, Created: stream.CachedInfo().Created}
	if !found.Created.Equal(cursor.Created) {
		return found, true, nil
	}
	if lost, err := connection.LostTail(ctx, stream, cursor.Position, cursor.Stamp); err != nil || !lost {
		return cursor, false, err
	}
	newer, err := connection.PreviewSince(ctx, stream, nil, cursor.Stamp.Add(time.Nanosecond))
	if err != nil {
		return cursor, false, err
	}
	found.Position = newer.Delivered.Stream
	return found, true, nil
}

// TailEntry is a record of the stream, or says that there is none up to its cursor.
type TailEntry struct {
	Cursor journal.Cursor
	// Record is nil where the entry only moves the cursor.
	Record []byte
	// CaughtUp says that no further record was waiting.
	CaughtUp bool
}

// Tail reads the records of some kinds in order. It belongs to one goroutine.
type Tail struct {
	records *Records
	filters []string
	cursor  journal.Cursor

	consumer jetstream.Consumer // nil until the next record is asked for
	remove   func()
	pull     jetstream.MessageBatch
	received uint64
	// pullEnds is the value of received at which the pull is full.
	pullEnds uint64
}

// Tail returns a reader of the records after a cursor.
func (r *Records) Tail(kinds []string, after journal.Cursor) *Tail {
	t := &Tail{records: r, cursor: after}
	for _, kind := range kinds {
		t.filters = append(t.filters, RecordSubject(engine.Kind(kind), "*"))
	}
	t.filters = connection.WithoutCovered(t.filters)
	return t
}

// Close removes the tail's consumer.
func (t *Tail) Close() {
	if t.consumer != nil && t.records.conn.Err() == nil {
		t.remove()
	}
	t.consumer, t.pull = nil, nil
}

// Next returns the next record. While there is none, it returns an entry without one about once a second.
func (t *Tail) Next(ctx context.Context) (TailEntry, error) {
	for {
		if err := t.keepPulling(ctx); err != nil {
			return TailEntry{}, err
		}
		select {
		case <-ctx.Done():
			return TailEntry{}, ctx.Err()
		case msg, open := <-t.pull.Messages():
			if open {
				if entry, ok := t.accept(msg); ok {
					return entry, nil
				}
			} else if caughtUp, err := t.endPull(ctx); err != nil || caughtUp {
				return TailEntry{Cursor: t.cursor, CaughtUp: true}, err
			}
		}
	}
}

func (t *Tail) keepPulling(ctx context.Context) (err error) {
	if t.consumer == nil {
		if err := t.open(ctx); err != nil {
			return err
		}
	}
	if t.pull == nil {
		t.pull, err = t.consumer.Fetch(tailPull, jetstream.FetchMaxWait(tailWait))
		if err != nil {
			return fmt.Errorf("pull records: %w", err)
		}
		t.pullEnds = t.received + tailPull
	}
	return nil
}

func (t *Tail) open(ctx context.Context) error {
	_, rewound, err := t.records.Locate(ctx, t.cursor)
	if err != nil {
		return err
	}
	if rewound {
		return ErrRewound
	}
	stream, err := t.records.stream(ctx)
	if err != nil {
		return err
	}
	t.received = 0
	t.consumer, t.remove, err = connection.TemporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: t.filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: t.cursor.Position + 1,
	})
	return err
}

// accept starts over at the cursor if a message went missing on the way.
func (t *Tail) accept(msg jetstream.Msg) (TailEntry, bool) {
	meta, err := msg.Metadata()
	if err != nil || meta.Sequence.Consumer != t.received+1 {
		t.Close()
		return TailEntry{}, false
	}
	t.received++
	t.cursor.Position, t.cursor.Stamp = meta.Sequence.Stream, meta.Timestamp
	return TailEntry{Cursor: t.cursor, Record: msg.Data(), CaughtUp: meta.NumPending == 0}, true
}

// endPull finds out why a pull has ended. If no record is waiting, it moves the cursor to the stream's end.
func (t *Tail) endPull(ctx context.Context) (caughtUp bool, err error) {
	failure := t.pull.Error()
	t.pull = nil
	if failure == nil && t.received == t.pullEnds {
		return false, nil
	}
	if failure != nil && t.received == 0 { // another consumer may do no better, so the caller should pause
		return false, fmt.Errorf("pull records: %w", failure)
	}
	stream, err := t.records.stream(ctx)
	if err != nil {
		return false, err
	}
	end := endOf(stream.CachedInfo())
	if failure != nil || !end.Created.Equal(t.cursor.Created) || end.Position < t.cursor.Position {
		t.Close()
		return false, nil
	}
	waiting, err := t.isRecordWaiting(ctx, stream)
	if err != nil {
		return false, err
	}
	if !waiting {
		t.cursor = end
		return true, nil
	}
	if info, err := t.consumer.Info(ctx); err != nil || info.Delivered.Consumer != t.received {
		t.Close()
	}
	return false, nil
}

// isRecordWaiting asks the stream, since a consumer's count of pending messages trails it.
func (t *Tail) isRecordWaiting(ctx context.Context, stream jetstream.Stream) (bool, error) {
	if stream.CachedInfo().State.LastSeq == t.cursor.Position {
		return false, nil
	}
	return connection.HoldsAny(ctx, stream, t.filters, t.cursor.Position+1, math.MaxUint64)
}
