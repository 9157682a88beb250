package natsio

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

// Reread hands visit, in batches, what a stream still has of the messages between two cursors in it.
func (c *Conn) Reread(ctx context.Context, filters []string, from, to Cursor, log *slog.Logger, visit func([]engine.Message) error) error {
	if to.Position <= from.Position {
		return nil
	}
	end, err := c.rereadableEnd(ctx, to)
	if err != nil || end <= from.Position {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := c.NewReader(Input{Filters: filters}, from, log)
	running.Go(func() { stop(r.Run(ctx)) })
	for {
		arrival, err := r.Next(ctx)
		if err != nil && !errors.Is(context.Cause(ctx), ErrStreamGone) {
			return err
		}
		if err != nil || arrival.Silence > 0 || arrival.Loss != nil && arrival.Loss.Next.Epoch != from.Epoch {
			return nil
		}
		read := len(arrival.Messages)
		wanted := slices.DeleteFunc(arrival.Messages, func(m engine.Message) bool { return m.Position > end })
		if len(wanted) > 0 {
			if err := visit(wanted); err != nil || wanted[len(wanted)-1].Position == end {
				return err
			}
		}
		if len(wanted) < read {
			return nil
		}
	}
}

// rereadableEnd returns the last position up to the cursor whose message may still be the one that was read.
func (c *Conn) rereadableEnd(ctx context.Context, cursor Cursor) (uint64, error) {
	stream, err := c.stream(ctx, cursor.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !stream.CachedInfo().Created.Equal(cursor.Created) {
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
