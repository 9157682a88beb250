// Package source finds the stream that holds a source's events, and reads it in order. Start with [Client.FindInput].
// A [Source] and its [Reader] are what a journal needs of that stream. A partition is read through a mirror.
package source

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// Client finds and reads the streams of sources. A process needs only one, since its partitions share their mirrors.
type Client struct {
	*connection.Conn
	// mirrors has a *mirror for each name.
	mirrors sync.Map
}

// NewClient returns a client that uses the connection.
func NewClient(c *connection.Conn) *Client { return &Client{Conn: c} }

// Source is an input as a [journal.Source] and a [journal.HandoverSource].
type Source struct {
	conn  *Client
	input Input
	log   *slog.Logger
	// pull is how many messages a reader asks for at a time, or 0 for batchMessages.
	pull int
}

// Source returns the source that reads an input.
func (c *Client) Source(in Input, log *slog.Logger) Source {
	return Source{conn: c, input: in, log: log}
}

// Contains reports whether the cursor belongs to the input's stream.
func (s Source) Contains(c journal.Cursor) bool {
	return c.Stream == s.input.Stream && c.Created.Equal(s.input.Created)
}

// Start returns the cursor that the input's Start names, and logs how many events lie before it.
func (s Source) Start(ctx context.Context) (journal.Cursor, error) {
	stream, err := s.conn.Stream(ctx, s.input.Stream)
	if err != nil {
		return journal.Cursor{}, err
	}
	state := stream.CachedInfo().State
	// This also has a first start fail if the stream takes no further consumer.
	stored, err := connection.Preview(ctx, stream, jetstream.ConsumerConfig{FilterSubjects: s.input.Filters})
	if err != nil {
		return journal.Cursor{}, err
	}
	if s.input.Start.All {
		return s.beforeFirst(stream), nil
	}
	cursor := s.cursor(state.LastSeq)
	if state.Msgs == 0 {
		return cursor, nil
	}
	passed := stored.NumPending
	if s.input.Start.Back > 0 {
		recent, err := connection.PreviewSince(ctx, stream, s.input.Filters, time.Now().Add(-s.input.Start.Back))
		if err != nil {
			return journal.Cursor{}, err
		}
		cursor.Position = recent.Delivered.Stream
		passed -= min(passed, recent.NumPending)
	}
	if passed > 0 {
		s.log.Info("passing over stored events; --start all on a first start reads them", "stream", s.input.Stream, "events", passed)
	}
	return cursor, nil
}

// End returns the cursor after the stream's last message.
func (s Source) End(ctx context.Context) (journal.Cursor, error) {
	stream, err := s.conn.origin(ctx, s.cursor(0))
	if err != nil {
		return journal.Cursor{}, err
	}
	end := s.cursor(stream.CachedInfo().State.LastSeq)
	if end.Position > 0 {
		end.Stamp, err = connection.StampAt(ctx, stream, end.Position)
	}
	return end, err
}

// Follow implements [journal.Source]. A copy is a stream that has the old cursor's message at the same position.
func (s Source) Follow(ctx context.Context, old journal.Cursor) (journal.Cursor, error) {
	stream, err := s.conn.Stream(ctx, s.input.Stream)
	if err != nil {
		return journal.Cursor{}, err
	}
	if !old.Stamp.IsZero() {
		stamp, err := connection.StampAt(ctx, stream, old.Position)
		if err != nil || stamp.Equal(old.Stamp) {
			old.Stream, old.Created = s.input.Stream, s.input.Created
			return old, err
		}
	}
	next := s.beforeFirst(stream)
	next.Epoch = old.Epoch + 1
	return next, nil
}

func (s Source) cursor(position uint64) journal.Cursor {
	return journal.Cursor{Stream: s.input.Stream, Created: s.input.Created, Position: position}
}

func (s Source) beforeFirst(stream jetstream.Stream) journal.Cursor {
	return s.cursor(max(stream.CachedInfo().State.FirstSeq, 1) - 1)
}
