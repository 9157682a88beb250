package host

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configAt returns the settings of a process with a data folder of its own, on a running NATS.
func configAt(t *testing.T, natsURL string) config.Config {
	c := config.Default()
	c.Data, c.NATS.URL = t.TempDir(), natsURL
	c.Sources[0].Time.OutOfOrderness = 0
	return c
}

func open(t *testing.T, c config.Config, seed rules.Set) *Host {
	t.Helper()
	h, err := Open(t.Context(), Options{Config: c, Seed: seed, Log: quiet})
	must(t, err)
	return h
}

// run runs a host until stop is called, or the test ends.
func run(t *testing.T, h *Host) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- h.Run(ctx, func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		h.Close()
	})
	t.Cleanup(stop)
	select {
	case <-h.Recovered():
	case <-h.ended:
	}
	return stop
}
