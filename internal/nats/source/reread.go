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
	err := s.reread(ctx, from, to, visit)
	if errors.Is(err, connection.ErrStreamGone) {
		return nil
	}
	return err
}

func (s Source) reread(ctx context.Context, from, to journal.Cursor, visit func([]engine.Message) error) error {
	stream, err := s.conn.origin(ctx, to)
	if err != nil || stream.CachedInfo().State.FirstSeq > to.Position {
		return err
	}
	end, _, err := intactUpTo(ctx, stream, to)
	if err != nil {
		return err
	}
	return s.ReadUpTo(ctx, from, end, func(a journal.Arrival) error {
		switch {
		case a.Loss == nil:
			return visit(a.Messages)
		case a.Loss.Next.Epoch != from.Epoch:
			return connection.ErrStreamGone
		}
		return nil
	})
}

// ReadUpTo hands visit the messages and the losses after a cursor, up to and including the position end.
func (s Source) ReadUpTo(ctx context.Context, from journal.Cursor, end uint64, visit func(journal.Arrival) error) error {
	if end <= from.Position {
		return nil
	}
	r := s.newReader(from)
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
