package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/service/sink"
)

// sinkOpenTimeout bounds the setting up of all sinks in NATS.
const sinkOpenTimeout = 30 * time.Second

// sinks are the configured webhooks. Nothing that happens to one of them stops the service or makes it unready.
type sinks []*sink.Sink

// openSinks must come before the sources are claimed, so that a new sink gets the records of the start itself.
func openSinks(ctx context.Context, settings []config.Sink, records *natsio.Records, log *slog.Logger) (sinks, error) {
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

// run returns once every sink has stopped.
func (all sinks) run(ctx context.Context, log *slog.Logger) {
	var running sync.WaitGroup
	for _, s := range all {
		running.Go(func() {
			if err := s.Run(ctx); err != nil {
				log.Warn("a sink has stopped", "sink", s.Status().Name, "error", err)
			}
		})
	}
	running.Wait()
}

func (all sinks) status() []api.SinkStatus {
	statuses := make([]api.SinkStatus, len(all))
	for i, s := range all {
		figures := s.Status()
		statuses[i] = api.SinkStatus{
			Name: figures.Name, Format: figures.Format,
			Delivered: figures.Delivered, Refused: figures.Refused, Lost: figures.Lost, Pending: figures.Pending,
			LastError: figures.LastError, LastErrorTime: figures.LastErrorTime,
		}
		if figures.Failure != nil {
			statuses[i].Error = figures.Failure.Error()
		}
	}
	return statuses
}
