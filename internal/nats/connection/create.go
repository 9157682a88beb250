package connection

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// leastUnlimitedBytes is how far a size is lowered for a server that cannot reserve it all, in an account without limits.
const leastUnlimitedBytes = 16 << 20

// CreateStream is how cepd creates any stream, also that of a bucket or an object store. It gives the stream the configured
// replicas, and keeps its size within its share of the account, and then within what the server can reserve.
// A stream without a MaxBytes gets one if it holds events or if the account requires that.
func (c *Conn) CreateStream(ctx context.Context, settings jetstream.StreamConfig, share Share) (jetstream.Stream, error) {
	if len(settings.Sources) > 0 && c.account.lacksR1 {
		return nil, errCannotCopy
	}
	settings.Replicas = max(settings.Replicas, c.Replicas)
	if settings.MaxBytes > 0 || share == EventShare || c.RequiresSizes() {
		settings.MaxBytes = c.Size(share, settings.MaxBytes)
	}
	least := int64(leastUnlimitedBytes)
	if c.IsLimited() {
		least, settings.Storage = leastStreamBytes, jetstream.FileStorage // the shares are of that storage
	}
	for {
		stream, err := c.JetStream.CreateStream(PerRequest(ctx), settings)
		if err == nil {
			return stream, nil
		}
		if !LacksStorage(err) || settings.MaxBytes <= least {
			return nil, fmt.Errorf("create stream %s: %w", settings.Name, Explain(err))
		}
		if c.RequiresSizes() { // the streams that follow must fit too
			c.account.room.Store(min(c.account.room.Load(), settings.MaxBytes))
		}
		settings.MaxBytes /= 4
	}
}

// UpdateStream stores the settings of one of cepd's streams, with at least the configured replicas. It keeps the size that
// they have, which may be an operator's. An account that has come to require sizes takes no change without one.
func (c *Conn) UpdateStream(ctx context.Context, settings jetstream.StreamConfig, share Share) (jetstream.Stream, error) {
	settings.Replicas = max(settings.Replicas, c.Replicas)
	if settings.MaxBytes <= 0 && c.RequiresSizes() {
		stream, err := c.Stream(ctx, settings.Name)
		if err != nil {
			return nil, err
		}
		held := int64(stream.CachedInfo().State.Bytes) // NATS would drop what is over the size
		settings.MaxBytes = max(c.Size(share, 0), held+held/4)
	}
	stream, err := c.JetStream.UpdateStream(PerRequest(ctx), settings)
	if err != nil {
		return nil, fmt.Errorf("update stream %s: %w", settings.Name, Explain(err))
	}
	return stream, nil
}

// RaiseReplicas gives a stream of cepd's at least the configured replicas. It never lowers their number.
func (c *Conn) RaiseReplicas(ctx context.Context, settings jetstream.StreamConfig, share Share) error {
	if settings.Replicas >= c.Replicas {
		return nil
	}
	if _, err := c.UpdateStream(ctx, settings, share); err != nil {
		return fmt.Errorf("nats.replicas is %d: %w", c.Replicas, err)
	}
	c.Log.Info("raised a stream's replicas", "stream", settings.Name, "replicas", c.Replicas)
	return nil
}
