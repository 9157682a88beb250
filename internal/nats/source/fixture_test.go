package source

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

var quiet = slog.New(slog.DiscardHandler)

type fixture struct {
	*testing.T
	*Client
	server *natstest.Server
}

func newFixture(t *testing.T, changes ...func(*server.Options)) fixture {
	t.Parallel()
	f := fixture{T: t, server: natstest.Start(t, changes...)}
	conn, err := connection.Connect(t.Context(), config.NATS{URL: f.server.URL}, quiet)
	f.check(err)
	f.Client = NewClient(conn)
	t.Cleanup(f.Close)
	_, err = output.OpenRecords(t.Context(), conn, config.Default().Records)
	f.check(err)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) input(start config.Start) (Input, journal.Cursor) {
	in, err := f.FindInput(f.Context(), config.Source{Name: "in", Subjects: []string{"in.>"}, Create: true, Start: start})
	f.check(err)
	cursor, err := f.Source(in, quiet).Start(f.Context())
	f.check(err)
	return in, cursor
}

func (f fixture) startReader(in Input, from journal.Cursor) *Reader {
	return f.runReader(f.Source(in, quiet).NewReader(from))
}

func (f fixture) runReader(r *Reader) *Reader {
	var running sync.WaitGroup
	running.Go(func() { _ = r.Run(f.Context()) })
	f.Cleanup(running.Wait)
	return r
}

// untilSilence returns the messages that come before the reader's next silence.
func (f fixture) untilSilence(r *Reader) (messages []string) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	for {
		arrival, err := r.Next(ctx)
		f.check(err)
		if arrival.Silence > 0 {
			return messages
		}
		if loss := arrival.Loss; loss != nil {
			messages = append(messages, fmt.Sprintf("(lost %d-%d)", loss.First, loss.Last))
		}
		for _, m := range arrival.Messages {
			messages = append(messages, string(m.Data))
		}
	}
}
