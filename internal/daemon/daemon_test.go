package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

var quiet = slog.New(slog.DiscardHandler)

func onFreePorts(t testing.TB) config.Config {
	c := config.Default()
	c.Data, c.HTTP.Listen, c.NATS.Listen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	return c
}

// start returns a daemon, and a function that stops it.
func start(t testing.TB, c config.Config, set rules.Set) (*Daemon, func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	d, err := Start(ctx, c, set, quiet)
	stop := func() {
		cancel()
		if err == nil {
			err = d.Wait()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err != nil {
		stop()
	}
	t.Cleanup(stop)
	return d, stop
}

func TestAFailedStartAndAStopReleaseEverything(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	c := onFreePorts(t)
	takenHTTP, takenNATS := c, c
	takenHTTP.HTTP.Listen, takenNATS.NATS.Listen = taken.Addr().String(), taken.Addr().String()
	for _, c := range []config.Config{takenHTTP, takenNATS} {
		if _, err := Start(t.Context(), c, rules.Set{}, quiet); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("got %v", err)
		}
	}
	d, stop := start(t, c, rules.Set{})
	stop()
	c.HTTP.Listen, c.NATS.Listen = d.HTTPAddr(), strings.TrimPrefix(d.NATSURL(), "nats://")
	start(t, c, rules.Set{})
}

func TestAnOpenAPINeedsAToken(t *testing.T) {
	if _, err := listen(config.HTTP{Listen: ":0"}); err == nil || !strings.Contains(err.Error(), "http.token") {
		t.Errorf("got %v", err)
	}
}
