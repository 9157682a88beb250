package natsio

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

const (
	tailPull = 32
	// tailWait is how long a pull waits for records, and so how often a quiet tail says that it has caught up.
	tailWait = time.Second
)

// ErrRewound means that the stream no longer leads on from a tail's place. [Records.Locate] finds the new one.
var ErrRewound = errors.New("the stream " + RecordStream + " was created anew, or has lost its newest records")

// EndCursor returns the place after the newest record.
func (r *Records) EndCursor(ctx context.Context) (Cursor, error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return Cursor{}, err
	}
	return endOf(stream.CachedInfo()), nil
}

func endOf(info *jetstream.StreamInfo) Cursor {
	return Cursor{Stream: info.Config.Name, Created: info.Created, Position: info.State.LastSeq, Stamp: info.State.LastTime}
}

// Locate returns the place from which all records newer than a cursor can be read.
// That is the cursor itself, unless the stream has been rewound to before it.
func (r *Records) Locate(ctx context.Context, cursor Cursor) (place Cursor, rewound bool, err error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return cursor, false, err
	}
	place = Cursor{Stream: RecordStream, Created: stream.CachedInfo().Created}
	if !place.Created.Equal(cursor.Created) {
		return place, true, nil
	}
	if lost, err := lostTail(ctx, stream, cursor); err != nil || !lost {
		return cursor, false, err
	}
	newer, err := surveySince(ctx, stream, nil, cursor.Stamp.Add(time.Nanosecond))
	if err != nil {
		return cursor, false, err
	}
	place.Position = newer.Delivered.Stream
	return place, true, nil
}

// TailEntry is a record of the stream, or word that there is none up to a place.
type TailEntry struct {
	Cursor Cursor
	// Record is nil where the entry only moves the cursor.
	Record []byte
	// CaughtUp says that no further record was waiting.
	CaughtUp bool
}

// Tail reads the records of some kinds in order. It belongs to one goroutine.
type Tail struct {
	records *Records
	filters []string
	cursor  Cursor

	consumer jetstream.Consumer // nil until the next record is asked for
	remove   func()
	pull     jetstream.MessageBatch
	received uint64
	// pullEnds is the value of received at which the pull is full.
	pullEnds uint64
}

// Tail returns a reader of the records after a place.
func (r *Records) Tail(kinds []string, after Cursor) *Tail {
	t := &Tail{records: r, cursor: after}
	for _, kind := range kinds {
		t.filters = append(t.filters, RecordSubject(engine.Kind(kind), "*"))
	}
	t.filters = withoutCovered(t.filters)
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
		if t.pull, err = t.consumer.Fetch(tailPull, jetstream.FetchMaxWait(tailWait)); err != nil {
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
	stream, err := t.records.conn.stream(ctx, RecordStream)
	if err != nil {
		return err
	}
	t.received = 0
	t.consumer, t.remove, err = temporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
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
	if t.pull = nil; failure == nil && t.received == t.pullEnds {
		return false, nil
	}
	if failure != nil && t.received == 0 { // another consumer may do no better, so the caller should pause
		return false, fmt.Errorf("pull records: %w", failure)
	}
	stream, err := t.records.conn.stream(ctx, RecordStream)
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
	return holdsAny(ctx, stream, t.filters, t.cursor.Position+1, math.MaxUint64)
}
