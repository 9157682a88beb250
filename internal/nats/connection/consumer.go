package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// inactiveThreshold is how long a consumer outlives a process that was killed, and counts against limits on consumers.
// A reader that pauses for longer makes a new one.
const inactiveThreshold = 10 * time.Second

// ErrDeliveryLost means that a consumer's deliveries have skipped a number, so the consumer must be replaced.
var ErrDeliveryLost = errors.New("a delivery was lost on the way")

// TemporaryConsumer creates a consumer that is kept in memory and takes no acknowledgements.
func TemporaryConsumer(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) (
	consumer jetstream.Consumer, remove func(), err error,
) {
	settings.Description, settings.AckPolicy = "cepd", jetstream.AckNonePolicy
	settings.MemoryStorage, settings.Replicas, settings.InactiveThreshold = true, 1, cmp.Or(settings.InactiveThreshold, inactiveThreshold)
	ofStream := stream.CachedInfo().Config
	if most := ofStream.ConsumerLimits.InactiveThreshold; most > 0 {
		settings.InactiveThreshold = min(settings.InactiveThreshold, most)
	}
	consumer, err = stream.CreateConsumer(ctx, settings)
	if refusedWith(err, errCodeNoTier, "") { // the account has no tier for one replica
		settings.Replicas = ofStream.Replicas
		consumer, err = stream.CreateConsumer(ctx, settings)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("create a consumer on %s: %w", ofStream.Name, Explain(err))
	}
	name := consumer.CachedInfo().Name
	return consumer, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, name) // if this fails, the server removes it for being inactive
	}, nil
}

// IsConsumerGone reports whether an error says that NATS no longer has a consumer, as when it was inactive for too long.
func IsConsumerGone(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrConsumerDeleted) || errors.Is(err, nats.ErrNoResponders)
}

// PullSize returns how many of the wanted messages one pull may ask a consumer for, under the server's max_request_batch.
func PullSize(consumer jetstream.Consumer, wanted int) int {
	if most := consumer.CachedInfo().Config.MaxRequestBatch; most > 0 {
		return min(wanted, most)
	}
	return wanted
}

// ReadAll visits the messages that a new consumer has waiting, of which it pulls some at a time.
// The client's own readers of buckets and objects have them pushed, which an account's import of JetStream does not carry.
func ReadAll(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig, some int, visit func(jetstream.Msg) error) error {
	consumer, remove, err := TemporaryConsumer(PerRequest(ctx), stream, settings)
	if err != nil {
		return err
	}
	defer remove()
	messages, err := consumer.Messages(jetstream.PullMaxMessages(PullSize(consumer, some)))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivered, pending := uint64(1), consumer.CachedInfo().NumPending; pending > 0; delivered++ {
		waiting, cancel := context.WithTimeout(ctx, RequestTimeout)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		cancel()
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return ErrDeliveryLost
		}
		if err := visit(msg); err != nil {
			return err
		}
		pending = meta.NumPending
	}
	return nil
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
