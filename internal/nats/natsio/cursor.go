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
	// Passed, if it is larger, is a sequence up to which the stream held only other sources' messages after this one.
	Passed uint64 `json:"passed,omitempty"`
	// Epoch counts the times that positions have started over. It keeps the ids of records apart.
	Epoch int `json:"epoch,omitempty"`
}

// IsIn reports whether the cursor is a place in the input's stream.
func (c Cursor) IsIn(in Input) bool { return c.Stream == in.Stream && c.Created.Equal(in.Created) }

// Next returns the first sequence that may hold a message which has not been read.
func (c Cursor) Next() uint64 { return max(c.Position, c.Passed) + 1 }

// Follow returns where to read an input that has taken the place of the cursor's stream. A copy of that stream, with
// the cursor's message at its position, is read on from there in the same epoch. Any other is read from its start.
func (c *Conn) Follow(ctx context.Context, in Input, old Cursor) (Cursor, error) {
	stream, err := c.stream(ctx, in.Stream)
	if err != nil {
		return Cursor{}, err
	}
	if !old.Stamp.IsZero() {
		msg, err := stream.GetMsg(ctx, old.Position)
		if err == nil && msg.Time.Equal(old.Stamp) {
			old.Stream, old.Created = in.Stream, in.Created
			return old, nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return Cursor{}, fmt.Errorf("read message %d of %s: %w", old.Position, in.Stream, err)
		}
	}
	return Cursor{Stream: in.Stream, Created: in.Created, Position: max(stream.CachedInfo().State.FirstSeq, 1) - 1, Epoch: old.Epoch + 1}, nil
}

// FirstCursor returns the place that in.Start names, and logs how many events lie before it.
func (c *Conn) FirstCursor(ctx context.Context, in Input, log *slog.Logger) (Cursor, error) {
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

// EndCursor returns the place after the last message of an input's stream.
func (c *Conn) EndCursor(ctx context.Context, in Input) (Cursor, error) {
	cursor := Cursor{Stream: in.Stream, Created: in.Created}
	stream, err := c.origin(ctx, cursor)
	if err != nil {
		return cursor, err
	}
	if cursor.Position = stream.CachedInfo().State.LastSeq; cursor.Position == 0 {
		return cursor, nil
	}
	msg, err := stream.GetMsg(ctx, cursor.Position)
	if err == nil {
		cursor.Stamp = msg.Time.UTC()
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return cursor, fmt.Errorf("read the end of %s: %w", in.Stream, err)
	}
	return cursor, nil
}

// origin returns the stream that a cursor is a place in, or fails with ErrStreamGone.
func (c *Conn) origin(ctx context.Context, cursor Cursor) (jetstream.Stream, error) {
	stream, err := c.stream(ctx, cursor.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !stream.CachedInfo().Created.Equal(cursor.Created) {
		return nil, ErrStreamGone
	}
	return stream, err
}

// Loss is input that is gone, and where reading goes on.
type Loss struct {
	Gap
	Next Cursor
}

// reconcile returns what a cursor's stream has lost, or nil. NATS itself would jump ahead, or wait, in silence.
func reconcile(ctx context.Context, stream jetstream.Stream, cursor Cursor, first uint64) (*Loss, error) {
	if loss := lostHead(cursor, first); loss != nil {
		return loss, nil
	}
	position, err := intactUpTo(ctx, stream, cursor)
	if err != nil || position == nil {
		return nil, err
	}
	return &Loss{
		Gap:  Gap{Reason: "the stream has lost messages that were already read", First: *position + 1, Last: cursor.Position},
		Next: Cursor{Stream: cursor.Stream, Created: cursor.Created, Position: *position, Epoch: cursor.Epoch + 1},
	}, nil
}

// lostHead returns what was never read of a stream that now begins at first, or nil.
func lostHead(cursor Cursor, first uint64) *Loss {
	next := cursor.Next()
	// The start of the CEP stream also moves when a commit replaces another. Its records leave oldest first.
	if first <= next || cursor.Stream == RecordStream && cursor.Stamp.IsZero() {
		return nil
	}
	return &Loss{
		Gap:  Gap{Reason: "messages left the stream before they were read", First: next, Last: first - 1},
		Next: Cursor{Stream: cursor.Stream, Created: cursor.Created, Position: first - 1, Epoch: cursor.Epoch},
	}
}

// intactUpTo returns the last position that is as it was read, or nil if the cursor's own is.
func intactUpTo(ctx context.Context, stream jetstream.Stream, cursor Cursor) (*uint64, error) {
	lost, err := lostTail(ctx, stream, cursor)
	if err != nil || !lost {
		return nil, err
	}
	if cursor.Stamp.IsZero() {
		return new(stream.CachedInfo().State.LastSeq), nil
	}
	newer, err := surveySince(ctx, stream, nil, cursor.Stamp.Add(time.Nanosecond))
	if err != nil {
		return nil, err
	}
	return new(min(newer.Delivered.Stream, cursor.Position)), nil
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

// holdsAny reports whether a stream has a message under the filters with a sequence from low to high.
func holdsAny(ctx context.Context, stream jetstream.Stream, filters []string, low, high uint64) (bool, error) {
	// Only the leader will do. A direct get may be answered by a replica that lags, or by a mirror of the stream.
	settings := &stream.CachedInfo().Config
	settings.AllowDirect = false
	for i := 0; low <= high && i < len(filters); i++ {
		msg, err := stream.GetMsg(ctx, low, jetstream.WithGetMsgSubject(filters[i]))
		if err == nil && msg.Sequence <= high {
			return true, nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, fmt.Errorf("look for messages in %s: %w", settings.Name, err)
		}
	}
	return false, nil
}
