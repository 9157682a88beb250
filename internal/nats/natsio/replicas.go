package natsio

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// raise gives a stream of cepd's own at least the configured replicas. More, which an operator gave it, stay.
func (c *Conn) raise(ctx context.Context, settings jetstream.StreamConfig) error {
	if settings.Replicas >= c.replicas {
		return nil
	}
	settings.Replicas = c.replicas
	if _, err := c.js.UpdateStream(ctx, settings); err != nil {
		return fmt.Errorf("give stream %s %d replicas: %w", settings.Name, c.replicas, err)
	}
	c.log.Info("raised a stream's replicas", "stream", settings.Name, "replicas", c.replicas)
	return nil
}
