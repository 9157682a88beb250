package natsio

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Cursor is a place in a stream: just after one message. The zero value is no place.
type Cursor struct {
	Stream string `json:"stream"`
	// Created tells the stream from others that had its name.
	Created time.Time `json:"created"`
	// Position is the message's sequence.
	Position uint64 `json:"position"`
	// Stamp is when the message was stored. It is zero where the message was passed over.
	Stamp time.Time `json:"stamp,omitzero"`
}

// Resume returns where to read an input, given the last commit's cursor, which may be zero or of another stream.
func (c *Conn) Resume(ctx context.Context, in Input, committed Cursor, log *slog.Logger) (Cursor, error) {
	switch {
	case committed.Stream != in.Stream:
		return c.firstCursor(ctx, in, log)
	case !committed.Created.Equal(in.Created):
		log.Warn("the stream was created anew; reading it from its start", "stream", in.Stream)
		return Cursor{Stream: in.Stream, Created: in.Created}, nil
	default:
		log.Info("resuming after the last commit", "stream", in.Stream, "position", committed.Position)
		return committed, nil
	}
}

// firstCursor returns the place that in.Start names, and logs how many events lie before it.
func (c *Conn) firstCursor(ctx context.Context, in Input, log *slog.Logger) (Cursor, error) {
	stream, err := c.stream(ctx, in.Stream)
	if err != nil {
		return Cursor{}, err
	}
	state := stream.CachedInfo().State
	cursor := Cursor{Stream: in.Stream, Created: in.Created, Position: state.LastSeq}
	if in.Start.All {
		cursor.Position = max(state.FirstSeq, 1) - 1
		return cursor, nil
	}
	if state.Msgs == 0 {
		return cursor, nil
	}
	stored, err := survey(ctx, stream, jetstream.ConsumerConfig{FilterSubjects: in.Filters})
	if err != nil {
		return Cursor{}, err
	}
	passed := stored.NumPending
	if in.Start.Back > 0 {
		recent, err := surveySince(ctx, stream, in.Filters, time.Now().Add(-in.Start.Back))
		if err != nil {
			return Cursor{}, err
		}
		cursor.Position, passed = recent.Delivered.Stream, passed-min(passed, recent.NumPending)
	}
	if passed > 0 {
		log.Info("passing over stored events; --start all on a first start reads them", "stream", in.Stream, "events", passed)
	}
	return cursor, nil
}

// reconcile moves a cursor to where its stream can really be read from. NATS itself would jump ahead, or wait, in silence.
func reconcile(ctx context.Context, stream jetstream.Stream, cursor Cursor, log *slog.Logger) (Cursor, error) {
	state := stream.CachedInfo().State
	if state.FirstSeq > cursor.Position+1 {
		log.Warn("messages left the stream before they were read", "stream", cursor.Stream, "from", cursor.Position+1, "to", state.FirstSeq-1)
		cursor.Position, cursor.Stamp = state.FirstSeq-1, time.Time{}
		return cursor, nil
	}
	lost, err := lostTail(ctx, stream, cursor)
	if err != nil || !lost {
		return cursor, err
	}
	position := state.LastSeq
	if !cursor.Stamp.IsZero() {
		newer, err := surveySince(ctx, stream, nil, cursor.Stamp.Add(time.Nanosecond))
		if err != nil {
			return cursor, err
		}
		position = newer.Delivered.Stream
	}
	log.Warn("the stream has lost messages that were already read", "stream", cursor.Stream, "from", position+1, "to", cursor.Position)
	cursor.Position, cursor.Stamp = position, time.Time{}
	return cursor, nil
}

// lostTail reports whether the cursor's message is gone from the stream's end, as after a power cut.
// Newer messages may have taken its sequence since, so the stamps decide.
func lostTail(ctx context.Context, stream jetstream.Stream, cursor Cursor) (bool, error) {
	if beyond := cursor.Position > stream.CachedInfo().State.LastSeq; beyond || cursor.Stamp.IsZero() {
		return beyond, nil
	}
	msg, err := stream.GetMsg(ctx, cursor.Position)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read message %d of %s: %w", cursor.Position, cursor.Stream, err)
	}
	return !msg.Time.Equal(cursor.Stamp), nil
}

func surveySince(ctx context.Context, stream jetstream.Stream, filters []string, since time.Time) (*jetstream.ConsumerInfo, error) {
	return survey(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since,
	})
}

// survey returns where a consumer would start and how much it would get.
func survey(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	consumer, remove, err := temporaryConsumer(ctx, stream, settings)
	if err != nil {
		return nil, err
	}
	defer remove()
	return consumer.CachedInfo(), nil
}

// temporaryConsumer creates a consumer that is kept in memory and takes no acknowledgements.
func temporaryConsumer(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) (
	consumer jetstream.Consumer, remove func(), err error,
) {
	settings.Description, settings.AckPolicy = "cepd", jetstream.AckNonePolicy
	settings.MemoryStorage, settings.Replicas, settings.InactiveThreshold = true, 1, time.Minute
	if consumer, err = stream.CreateConsumer(ctx, settings); err != nil {
		return nil, nil, fmt.Errorf("create a consumer: %w", err)
	}
	name := consumer.CachedInfo().Name
	return consumer, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, name) // if this fails, the server removes it for being inactive
	}, nil
}
