package output

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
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
	// Missed has some of the records since the last entry that were trimmed before the tail got them, oldest first:
	// the newest of each subject. It is filled only after [Tail.ReportMissed].
	Missed []Trimmed
}

// Tail reads the records of some kinds in order. It belongs to one goroutine.
type Tail struct {
	records *Records
	filters []string
	cursor  journal.Cursor

	stream jetstream.Stream
	puller *puller // nil until the next record is asked for
	// stuckAt is the position from which a record was last found waiting although a pull had ended without it.
	stuckAt uint64

	reportsMissed bool
	// trimmed are the records after the cursor that are known to be trimmed. They were looked up after the puller's
	// first messages had arrived, as many as checked says.
	trimmed []Trimmed
	checked uint64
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

// ReportMissed makes the tail fill [TailEntry.Missed].
func (t *Tail) ReportMissed() { t.reportsMissed = true }

// Close removes the tail's consumer, and forgets what it has read ahead. Next may be called again.
func (t *Tail) Close() {
	if t.puller != nil {
		t.puller.close()
	}
	t.puller, t.checked = nil, 0
}

// Next returns the next record. While there is none, it returns an entry without one about once a second.
func (t *Tail) Next(ctx context.Context) (TailEntry, error) {
	for {
		fresh := t.puller == nil
		if fresh {
			if err := t.open(ctx); err != nil {
				return TailEntry{}, err
			}
		}
		d, err := t.puller.next(ctx)
		switch {
		case err == nil:
			at := t.cursor
			at.Position, at.Stamp = d.Sequence.Stream, d.Timestamp
			return t.moveTo(ctx, TailEntry{Cursor: at, Record: d.Data, CaughtUp: d.NumPending == 0})
		case errors.Is(err, errQuiet):
			end, caughtUp, err := t.checkQuiet(ctx)
			if err != nil {
				return TailEntry{}, err
			}
			if caughtUp {
				return t.moveTo(ctx, TailEntry{Cursor: end, CaughtUp: true})
			}
		default:
			t.Close()
			if fresh || ctx.Err() != nil { // another consumer may do no better, so the caller should pause
				return TailEntry{}, err
			}
		}
	}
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
	t.stream = stream
	t.puller, err = t.records.openPuller(ctx, stream, t.filters, t.cursor.Position)
	return err
}

// moveTo moves the cursor to an entry, and adds what was missed on the way.
func (t *Tail) moveTo(ctx context.Context, entry TailEntry) (TailEntry, error) {
	passed := entry.Cursor.Position
	if entry.Record != nil {
		passed--
	}
	if t.reportsMissed && passed > t.cursor.Position && (entry.Record == nil || t.puller.received > t.checked) {
		t.checked = t.puller.arrived()
		trims, err := ReadTrims(ctx, t.stream)
		if err != nil {
			t.Close()
			return TailEntry{}, err
		}
		t.trimmed = trims.After(t.filters, t.cursor.Position)
	}
	for len(t.trimmed) > 0 && t.trimmed[0].Position <= entry.Cursor.Position {
		if t.trimmed[0].Position <= passed {
			entry.Missed = append(entry.Missed, t.trimmed[0])
		}
		t.trimmed = t.trimmed[1:]
	}
	t.cursor = entry.Cursor
	return entry, nil
}

// checkQuiet finds out why a pull has ended without a record. If none is waiting, it returns the stream's end.
func (t *Tail) checkQuiet(ctx context.Context) (end journal.Cursor, caughtUp bool, err error) {
	stream, err := t.records.stream(ctx)
	if err != nil {
		return end, false, err
	}
	end = endOf(stream.CachedInfo())
	if !end.Created.Equal(t.cursor.Created) || end.Position < t.cursor.Position {
		t.Close()
		return end, false, nil
	}
	// The stream is asked, since a consumer's count of pending messages trails it.
	waiting, err := connection.HoldsAny(ctx, stream, t.filters, t.cursor.Position+1, end.Position)
	if err != nil || !waiting {
		return end, err == nil, err
	}
	// A record may just have come. If it is still waiting after another pull, the consumer has lost it.
	if t.stuckAt == t.cursor.Position+1 {
		t.Close()
	}
	t.stuckAt = t.cursor.Position + 1
	return end, false, nil
}

// Oldest returns the position of the first record of each of the tail's kinds after a position, or 0 for none.
// Records of a kind leave oldest first, so these change when any record after that position leaves.
func (t *Tail) Oldest(ctx context.Context, after uint64) (positions []uint64, err error) {
	stream, err := t.records.stream(ctx)
	for i := 0; err == nil && i < len(t.filters); i++ {
		var position uint64
		position, err = firstPosition(ctx, stream, t.filters[i], after+1)
		positions = append(positions, position)
	}
	return positions, err
}
