package source

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
)

// origin returns the stream that a cursor belongs to, or fails with connection.ErrStreamGone.
func (c *Client) origin(ctx context.Context, cursor journal.Cursor) (jetstream.Stream, error) {
	stream, err := c.Stream(ctx, cursor.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !stream.CachedInfo().Created.Equal(cursor.Created) {
		return nil, connection.ErrStreamGone
	}
	return stream, err
}

// findLoss returns what a cursor's stream has lost, or nil. NATS itself would jump ahead, or wait, without saying so.
func findLoss(ctx context.Context, stream jetstream.Stream, cursor journal.Cursor, first uint64) (*journal.Loss, error) {
	if loss := lostHead(cursor, first); loss != nil {
		return loss, nil
	}
	position, lost, err := intactUpTo(ctx, stream, cursor)
	if err != nil || !lost {
		return nil, err
	}
	return &journal.Loss{
		Gap:  journal.Gap{Reason: "the stream has lost messages that were already read", First: position + 1, Last: cursor.Position},
		Next: journal.Cursor{Stream: cursor.Stream, Created: cursor.Created, Position: position, Epoch: cursor.Epoch + 1},
	}, nil
}

// lostHead returns what was never read of a stream that now begins at first, or nil.
func lostHead(cursor journal.Cursor, first uint64) *journal.Loss {
	next := cursor.Next()
	// The first sequence of the CEP stream also moves when a commit replaces another, which is no loss. Its records
	// leave oldest first, so only a cursor that has read one can tell.
	if first <= next || cursor.Stream == output.RecordStream && cursor.Stamp.IsZero() {
		return nil
	}
	return &journal.Loss{
		Gap:  journal.Gap{Reason: "messages left the stream before they were read", First: next, Last: first - 1},
		Next: journal.Cursor{Stream: cursor.Stream, Created: cursor.Created, Position: first - 1, Epoch: cursor.Epoch},
	}
}

// intactUpTo returns the last position up to the cursor that is as it was read, and whether the stream has lost its tail.
func intactUpTo(ctx context.Context, stream jetstream.Stream, cursor journal.Cursor) (position uint64, lost bool, err error) {
	lost, err = connection.LostTail(ctx, stream, cursor.Position, cursor.Stamp)
	if err != nil || !lost {
		return cursor.Position, false, err
	}
	if cursor.Stamp.IsZero() {
		return stream.CachedInfo().State.LastSeq, true, nil
	}
	newer, err := connection.PreviewSince(ctx, stream, nil, cursor.Stamp.Add(time.Nanosecond))
	if err != nil {
		return 0, false, err
	}
	return min(newer.Delivered.Stream, cursor.Position), true, nil
}
