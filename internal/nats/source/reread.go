package source

import (
	"context"
	"errors"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// Reread hands visit, in batches, what a stream still has of the messages between two cursors in it.
func (s Source) Reread(ctx context.Context, from, to journal.Cursor, visit func([]engine.Message) error) error {
	if to.Position <= from.Position {
		return nil
	}
	end, err := s.conn.rereadableEnd(ctx, to)
	if err != nil || end <= from.Position {
		return err
	}
	err = s.ReadUpTo(ctx, from, end, func(a journal.Arrival) error {
		switch {
		case a.Loss == nil:
			return visit(a.Messages)
		case a.Loss.Next.Epoch != from.Epoch:
			return connection.ErrStreamGone
		}
		return nil
	})
	if errors.Is(err, connection.ErrStreamGone) {
		return nil
	}
	return err
}

// ReadUpTo hands visit the messages and the losses after a cursor, up to and including the position end.
func (s Source) ReadUpTo(ctx context.Context, from journal.Cursor, end uint64, visit func(journal.Arrival) error) error {
	if end <= from.Position {
		return nil
	}
	r := s.NewReader(from)
	ctx, stop := r.start(ctx)
	defer stop()
	for {
		arrival, err := r.Next(ctx)
		if err != nil {
			return context.Cause(ctx)
		}
		if arrival.Silence > 0 {
			return nil
		}
		read := len(arrival.Messages)
		ended := read > 0 && arrival.Messages[read-1].Position >= end
		arrival.Messages = slices.DeleteFunc(arrival.Messages, func(m engine.Message) bool { return m.Position > end })
		if len(arrival.Messages) > 0 || arrival.Loss != nil {
			err = visit(arrival)
		}
		if err != nil || ended {
			return err
		}
	}
}

// rereadableEnd returns the last position up to the cursor whose message may still be the one that was read.
func (c *Client) rereadableEnd(ctx context.Context, cursor journal.Cursor) (uint64, error) {
	stream, err := c.origin(ctx, cursor)
	if errors.Is(err, connection.ErrStreamGone) {
		return 0, nil
	}
	if err != nil || stream.CachedInfo().State.FirstSeq > cursor.Position {
		return 0, err
	}
	intact, err := intactUpTo(ctx, stream, cursor)
	if intact != nil {
		return *intact, nil
	}
	return cursor.Position, err
}
