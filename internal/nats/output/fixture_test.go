package output

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
)

var quiet = slog.New(slog.DiscardHandler)

type fixture struct {
	*testing.T
	*connection.Conn
	server  *natstest.Server
	records *Records
}

func newFixture(t *testing.T, changes ...func(*server.Options)) fixture {
	t.Parallel()
	f := fixture{T: t, server: natstest.Start(t, changes...)}
	var err error
	f.Conn, err = connection.Connect(t.Context(), config.NATS{URL: f.server.URL}, quiet)
	f.check(err)
	t.Cleanup(f.Close)
	f.records, err = OpenRecords(t.Context(), f.Conn, config.Default().Records)
	f.check(err)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// claim returns a writer that runs until the test ends.
func (f fixture) claim() *journal.Writer { return f.claimThrough(f.records.Unit("unit"), "unit") }

func (f fixture) claimThrough(output journal.Output, unit string) *journal.Writer {
	w, p, err := journal.Claim(f.Context(), output, unit, quiet)
	f.check(err)
	w.Start(p)
	f.Cleanup(w.Close)
	return w
}

// takeOver returns how far a successor finds that the unit has come.
func (f fixture) takeOver() journal.Mark {
	_, p, err := journal.Claim(f.Context(), f.records.Unit("unit"), "unit", quiet)
	f.check(err)
	return p.Mark
}

// wantRecords checks that the stream holds the records numbered from first up to end, and returns the commit's position.
func (f fixture) wantRecords(first, end int) uint64 {
	f.Helper()
	page, err := f.records.Oldest(f.Context(), Selection{}, 0, math.MaxUint64, end+1)
	f.check(err)
	stored := page.Records
	if len(stored) != end-first {
		f.Fatalf("%d records are stored, want %d", len(stored), end-first)
	}
	for i, want := range numbered(first, end) {
		if string(stored[i]) != string(want.JSON) {
			f.Fatalf("record %d is %s", i, stored[i])
		}
	}
	return f.takeOver().Position
}

func numbered(first, end int) (records []engine.Record) {
	for n := first; n < end; n++ {
		records = append(records, engine.Record{Kind: engine.Match, Name: "rule", JSON: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
}

func at(position uint64) journal.Mark {
	return journal.Mark{Cursor: journal.Cursor{Position: position}}
}

func write(ctx context.Context, w *journal.Writer, records []engine.Record, position uint64) error {
	w.Add(journal.Entry{Records: records, Reached: at(position)})
	return w.Commit(ctx)
}
