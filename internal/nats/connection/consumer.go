package connection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrDeliveryLost means that a consumer's deliveries have skipped a number, so the consumer must be replaced.
var ErrDeliveryLost = errors.New("a delivery was lost on the way")

// TemporaryConsumer creates a consumer that is kept in memory and takes no acknowledgements.
func TemporaryConsumer(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) (
	consumer jetstream.Consumer, remove func(), err error,
) {
	settings.Description, settings.AckPolicy = "cepd", jetstream.AckNonePolicy
	settings.MemoryStorage, settings.Replicas, settings.InactiveThreshold = true, 1, time.Minute
	consumer, err = stream.CreateConsumer(ctx, settings)
	if err != nil {
		return nil, nil, fmt.Errorf("create a consumer: %w", err)
	}
	name := consumer.CachedInfo().Name
	return consumer, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, name) // if this fails, the server removes it for being inactive
	}, nil
}

// Preview returns where a consumer would start and how many messages it would get.
func Preview(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	consumer, remove, err := TemporaryConsumer(ctx, stream, settings)
	if err != nil {
		return nil, err
	}
	defer remove()
	return consumer.CachedInfo(), nil
}

// PreviewSince is Preview for the messages that were stored from a time on.
func PreviewSince(ctx context.Context, stream jetstream.Stream, filters []string, since time.Time) (*jetstream.ConsumerInfo, error) {
	return Preview(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since,
	})
}
