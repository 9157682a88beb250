package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// historyTimeout is how long a history waits for a NATS that says nothing.
const historyTimeout = 15 * time.Second

// History is the messages that an input held at one moment, from some time on.
type History struct {
	// Total is how many messages it had when it was opened.
	Total uint64
	// Oldest is when the stream's first message was stored. It is zero for an empty stream.
	Oldest time.Time

	source Source
	from   journal.Cursor
	last   uint64
}

// OpenHistory fixes the present end of the input, with all its partitions.
// It begins with the messages stored at since; the zero time means the stream's start.
func (c *Client) OpenHistory(ctx context.Context, in Input, since time.Time) (*History, error) {
	return c.openHistory(ctx, in, func(settings *jetstream.ConsumerConfig, state jetstream.StreamState) {
		if since.After(state.FirstTime) {
			settings.DeliverPolicy, settings.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
		}
	})
}

// openHistory lets begin choose where the history starts.
func (c *Client) openHistory(ctx context.Context, in Input, begin func(*jetstream.ConsumerConfig, jetstream.StreamState)) (*History, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	stream, err := c.Stream(ctx, in.Stream) // a mirror need not reach as far back
	if err != nil {
		return nil, err
	}
	settings := jetstream.ConsumerConfig{FilterSubjects: in.Filters}
	begin(&settings, stream.CachedInfo().State)
	waiting, err := connection.Preview(ctx, stream, settings)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx) // after the preview, so that all it counted lies before the end
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", in.Stream, err)
	}
	h := &History{
		Total: waiting.NumPending, source: c.historySource(in), last: info.State.LastSeq,
		from: journal.Cursor{Stream: in.Stream, Created: info.Created, Position: waiting.Delivered.Stream},
	}
	if info.State.Msgs > 0 {
		h.Oldest = info.State.FirstTime.UTC()
	}
	return h, nil
}

func (c *Client) historySource(in Input) Source {
	in.Part = nil
	return Source{conn: c, input: in, log: slog.New(slog.DiscardHandler), pull: historyPull}
}

// Read hands the messages to take, in order, until they end or take returns an error. If that is io.EOF, Read returns nil.
// It also ends at a newer message or a silence, since some of the messages may have left the stream meanwhile.
func (h *History) Read(ctx context.Context, take func([]engine.Message) error) error {
	if h.Total == 0 {
		return nil
	}
	reader := h.source.newReader(h.from)
	ctx, stop := reader.start(ctx)
	defer stop()
	for left := h.Total; left > 0; {
		waiting, cancel := context.WithTimeout(ctx, historyTimeout)
		arrival, err := reader.Next(waiting)
		cancel()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return errors.Join(fmt.Errorf("NATS has sent nothing for %v", historyTimeout), reader.Err())
		case arrival.Silence > 0:
			return nil
		}
		messages := arrival.Messages[:min(uint64(len(arrival.Messages)), left)]
		left -= uint64(len(messages))
		if newer := slices.IndexFunc(messages, func(m engine.Message) bool { return m.Position > h.last }); newer >= 0 {
			messages, left = messages[:newer], 0
		}
		if err := take(messages); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
