package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// keepAliveInterval is how long Follow stays quiet before it shows that it is alive.
const keepAliveInterval = 10 * time.Second

// End returns the sequence after which only new records come.
func (r *Records) End(ctx context.Context) (uint64, error) {
	end, err := r.EndCursor(ctx)
	return end.Position, err
}

// Follow sends each record after a sequence, until ctx ends or something fails. It sends a nil record at the start and
// while none comes. It pulls from a consumer of its own, so a slow send holds up nothing else.
func (r *Records) Follow(ctx context.Context, s Selection, after uint64, send func(sequence uint64, record []byte) error) error {
	stream, err := r.stream(ctx)
	if err != nil {
		return err
	}
	after = cursorIn(stream, after)
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{s.filter()}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		InactiveThreshold: 3 * keepAliveInterval, MaxResetAttempts: 1,
	})
	if err != nil {
		return fmt.Errorf("follow records: %w", err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(2 * r.conn.MaxPayload()))
	if err != nil {
		return fmt.Errorf("follow records: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	sendNext := func() error {
		msg, err := messages.Next(jetstream.NextMaxWait(keepAliveInterval))
		if errors.Is(err, nats.ErrTimeout) {
			if err := r.checkSame(ctx, stream.CachedInfo().Created); err != nil {
				return err
			}
			return send(after, nil)
		}
		if err != nil || !s.admits(msg.Subject()) {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		after = meta.Sequence.Stream
		return send(after, msg.Data())
	}
	err = send(after, nil)
	for err == nil {
		err = sendNext()
	}
	return cmp.Or(ctx.Err(), err)
}

// checkSame fails once the stream has been created again, since a consumer would then wait at its old sequence.
func (r *Records) checkSame(ctx context.Context, created time.Time) error {
	stream, err := r.stream(ctx)
	if err == nil && !stream.CachedInfo().Created.Equal(created) {
		return connection.ErrStreamGone
	}
	return err
}
