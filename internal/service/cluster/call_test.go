package cluster

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/peers"
)

func joinAt(t *testing.T, url, predecessor string) *Node {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	conn, err := connection.Connect(t.Context(), config.NATS{URL: url}, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	n, err := Join(t.Context(), conn, Settings{SharedSettings: SharedSettings{}, Units: []string{"events"}, Predecessor: predecessor}, log)
	if err != nil {
		t.Fatal(err)
	}
	idle := func(ctx context.Context, _ string) error {
		<-ctx.Done()
		return nil
	}
	ended := make(chan error)
	go func() { ended <- n.Run(t.Context(), idle, idle) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
		n.Leave()
	})
	return n
}

func TestAnswersOfAnySizeAndFailuresArrive(t *testing.T) {
	url := natstest.Start(t).URL
	a := joinAt(t, url, "")
	b := joinAt(t, url, a.Name()) // a copy of a disk must not oust the node that runs on it
	repeat := Method[int, string]("repeat")
	Handle(a, repeat, func(_ context.Context, n int) (string, error) {
		if n < 0 {
			return "", errors.New("too few")
		}
		return strings.Repeat("abcdefg", n), nil
	})
	for _, n := range []int{0, 1, 500_000} {
		if got, err := Call(t.Context(), b, a.Name(), repeat, n); err != nil || got != strings.Repeat("abcdefg", n) {
			t.Errorf("%d times gave %d bytes, %v", n, len(got), err)
		}
	}
	if _, err := Call(t.Context(), b, a.Name(), repeat, -1); err == nil || !strings.HasSuffix(err.Error(), ": too few") {
		t.Errorf("got %v", err)
	}
	if _, err := Call(t.Context(), b, "nobody", repeat, 1); !errors.Is(err, peers.ErrNoAnswer) {
		t.Errorf("got %v", err)
	}
	if holder := b.Roster().Units["events"]; holder != a.Name() {
		t.Errorf("the unit has gone to %q", holder)
	}
}
