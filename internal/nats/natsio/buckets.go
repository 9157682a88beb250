package natsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// keyValue returns a bucket that only its leader answers for, and creates it if it is missing.
func (c *Conn) keyValue(ctx context.Context, settings jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	ctx, settings.Replicas = perRequest(ctx), max(settings.Replicas, c.replicas)
	err := c.setUpBucket(ctx, "KV_"+settings.Bucket, func() error {
		_, err := c.js.CreateKeyValue(ctx, settings)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", settings.Bucket, err)
	}
	return c.js.KeyValue(ctx, settings.Bucket)
}

// setUpBucket turns direct reads off, since a replica that lags would answer them with an earlier value.
func (c *Conn) setUpBucket(ctx context.Context, name string, create func() error) error {
	stream, err := c.stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		creation := create() // it may lose a race, and that is as good
		if stream, err = c.stream(ctx, name); err != nil {
			return cmp.Or(creation, err)
		}
	}
	if err != nil {
		return err
	}
	settings := stream.CachedInfo().Config
	if settings.AllowDirect {
		settings.AllowDirect = false
		if _, err := c.js.UpdateStream(ctx, settings); err != nil {
			return err
		}
	}
	return c.raise(ctx, settings)
}
