package unit

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/pattern"
)

type fixture struct {
	testing.TB
	*Unit
	options Options
	server  *natstest.Server
	js      jetstream.JetStream
	// crash ends the unit without a last commit or checkpoint.
	crash func()
	sent  uint64
}

func (f *fixture) Name() string { return f.TB.Name() }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// pairRule matches a key's amount of 0, then one of at least least.
func pairRule(id string, least int) engine.Rule {
	return engine.Rule{ID: id, Key: []string{"key"}, Pattern: pattern.Pattern{Within: time.Hour, Elements: []pattern.Element{
		{Link: pattern.LinkBegin, Name: "probe", Where: "amount == 0"},
		{Link: pattern.LinkFollowedBy, Name: "large", Where: fmt.Sprint("amount >= ", least)},
	}}}
}

func settingsOf(rules ...engine.Rule) engine.Config {
	settings := engine.DefaultConfig()
	settings.Rules, settings.Time.Mode, settings.Time.OutOfOrderness, settings.Time.Idle = rules, engine.IngestionTime, 0, engine.Forever
	return settings
}

// newFixture returns a unit at work.
func newFixture(t testing.TB, settings engine.Config) *fixture {
	f := newIdleFixture(t, settings)
	f.start()
	return f
}

// newIdleFixture returns a server and the options of a unit, which is not started.
func newIdleFixture(t testing.TB, settings engine.Config) *fixture {
	c, log := config.Default(), slog.New(slog.DiscardHandler)
	f := &fixture{TB: t, server: natstest.Start(t), crash: func() {}}
	f.js = natstest.Connect(t, f.server.URL)
	conn, err := connection.Connect(t.Context(), config.NATS{URL: f.server.URL}, log)
	f.check(err)
	t.Cleanup(conn.Close)
	records, err := output.OpenRecords(t.Context(), conn, c.Records)
	f.check(err)
	c.Checkpoint.Interval = time.Hour
	f.options = Options{
		Source: c.Sources[0], Settings: settings, Checkpoint: c.Checkpoint, Data: t.TempDir(), Conn: source.NewClient(conn), Records: records, Log: log,
	}
	t.Cleanup(func() { f.crash() })
	return f
}

func (f *fixture) start() {
	f.Helper()
	u, err := Open(f.Context(), f.options)
	f.check(err)
	f.check(u.Recover(f.Context()))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = u.Run(context.WithoutCancel(f.Context())) // it ends with its writer
	}()
	f.Unit, f.crash = u, func() {
		u.journal.Close()
		<-ended
	}
}

func (f *fixture) publish(events ...[]byte) {
	f.Helper()
	_, err := f.options.Conn.Publish(f.Context(), "events.x", events)
	f.check(err)
	f.sent += uint64(len(events))
}

// send returns when the event is matched, and its records are stored.
func (f *fixture) send(key string, amount int) {
	f.Helper()
	f.publish(fmt.Appendf(nil, `{"key":%q,"amount":%d}`, key, amount), []byte("{}"))
	f.await()
}

func (f *fixture) await() {
	f.Helper()
	natstest.WaitFor(f, "the events", func() bool { return f.Status().Position == f.sent })
}

func (f *fixture) checkpoint() CheckpointInfo {
	f.Helper()
	info, err := f.Checkpoint(f.Context())
	f.check(err)
	return info
}

// wantRecords checks that each record holds its text.
func (f *fixture) wantRecords(texts ...string) {
	f.Helper()
	page, err := f.options.Records.Oldest(f.Context(), output.Selection{}, 0, math.MaxUint64, 100)
	f.check(err)
	records := page.Records
	if !slices.EqualFunc(records, texts, func(record []byte, text string) bool { return strings.Contains(string(record), text) }) {
		f.Fatalf("got %s, want %q", records, texts)
	}
}

func (f *fixture) objects() []string {
	hashes, err := stores.NewGenerations(f.options.Conn.Conn, f.options.Name()).Hashes(f.Context())
	f.check(err)
	return hashes
}
