package natsio

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/cepd/cepd/engine"
)

// Reread hands visit, in batches, what a stream still has of the messages between two cursors in it.
func (c *Conn) Reread(ctx context.Context, in Input, from, to Cursor, log *slog.Logger, visit func([]engine.Message) error) error {
	if to.Position <= from.Position {
		return nil
	}
	end, err := c.rereadableEnd(ctx, to)
	if err != nil || end <= from.Position {
		return err
	}
	err = c.ReadUpTo(ctx, in, from, end, log, func(a Arrival) error {
		switch {
		case a.Loss == nil:
			return visit(a.Messages)
		case a.Loss.Next.Epoch != from.Epoch:
			return ErrStreamGone
		}
		return nil
	})
	if errors.Is(err, ErrStreamGone) {
		return nil
	}
	return err
}

// ReadUpTo hands visit the messages and the losses after a cursor, up to and with the position end.
func (c *Conn) ReadUpTo(ctx context.Context, in Input, from Cursor, end uint64, log *slog.Logger, visit func(Arrival) error) error {
	if end <= from.Position {
		return nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := c.NewReader(in, from, log)
	running.Go(func() { stop(r.Run(ctx)) })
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
func (c *Conn) rereadableEnd(ctx context.Context, cursor Cursor) (uint64, error) {
	stream, err := c.origin(ctx, cursor)
	if errors.Is(err, ErrStreamGone) {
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
