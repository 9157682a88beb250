package host

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/sink"
)

// sinkOpenTimeout bounds the setting up of all sinks in NATS.
const sinkOpenTimeout = 30 * time.Second

// sinks are the configured webhooks. A sink's failure never stops the service or makes it unready.
type sinks []*sink.Sink

// openSinks must come before the sources are claimed, so that a new sink also gets the records that recovery writes.
func openSinks(ctx context.Context, settings []config.Sink, records *output.Records, log *slog.Logger) (sinks, error) {
	ctx, cancel := context.WithTimeout(ctx, sinkOpenTimeout)
	defer cancel()
	var all sinks
	for _, one := range settings {
		opened, err := sink.Open(ctx, one, records, log)
		if err != nil {
			return nil, fmt.Errorf("sink %s: %w", one.Name, err)
		}
		all = append(all, opened)
	}
	return all, nil
}

// named returns nil for a sink that is not configured.
func (all sinks) named(name string) *sink.Sink {
	for _, s := range all {
		if s.Status().Name == name {
			return s
		}
	}
	return nil
}
