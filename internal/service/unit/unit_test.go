package unit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/pattern"
)

var update = flag.Bool("update", false, "rewrite the golden file")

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

func newFixture(t testing.TB, settings engine.Config) *fixture {
	c, log := config.Default(), slog.New(slog.DiscardHandler)
	f := &fixture{TB: t, server: natstest.Start(t)}
	f.js = natstest.Connect(t, f.server.URL)
	conn, err := natsio.Connect(t.Context(), config.NATS{URL: f.server.URL}, log)
	f.check(err)
	t.Cleanup(conn.Close)
	records, err := conn.OpenRecords(t.Context(), c.Records)
	f.check(err)
	c.Checkpoint.Interval = time.Hour
	f.options = Options{Source: c.Sources[0], Settings: settings, Checkpoint: c.Checkpoint, Data: t.TempDir(), Conn: conn, Records: records, Log: log}
	f.start()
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
		u.closeWriter()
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
	page, err := f.options.Records.Oldest(f.Context(), natsio.Selection{}, 0, math.MaxUint64, 100)
	f.check(err)
	records := page.Records
	if !slices.EqualFunc(records, texts, func(record []byte, text string) bool { return strings.Contains(string(record), text) }) {
		f.Fatalf("got %s, want %q", records, texts)
	}
}

func (f *fixture) objects() []string {
	hashes, err := f.generations.objects.Hashes(f.Context())
	f.check(err)
	return hashes
}

func TestAReplayTakesEachGenerationAtItsPosition(t *testing.T) {
	t.Parallel()
	f := newFixture(t, settingsOf(pairRule("pair", 100)))
	f.send("a", 0)
	f.send("b", 0)
	f.send("a", 50) // too small for now
	f.check(f.Reconfigure(t.Context(), settingsOf(pairRule("pair", 10))))
	f.send("b", 50)
	f.check(f.Reconfigure(t.Context(), f.options.Settings))
	f.crash()
	f.options.Settings = settingsOf(pairRule("pair", 1))
	f.start()
	f.send("b", 1)
	f.send("a", 1)
	f.wantRecords(`"key":"b"`, `"key":"a"`)
}

func TestSettingsThatAreUnchangedOrBadDecideNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, settingsOf(pairRule("pair", 100)))
	f.check(f.Reconfigure(t.Context(), settingsOf(pairRule("pair", 100))))
	err := f.Reconfigure(t.Context(), settingsOf(pairRule("no spaces", 1)))
	if decided := f.reached().Decided; err == nil || decided != 0 {
		t.Errorf("%d decisions, and the error %v", decided, err)
	}
}

func TestAListIsStoredOnceAndUnusedObjectsGo(t *testing.T) {
	t.Parallel()
	list, err := engine.NewList("trusted", []byte(`["a"]`))
	f := newFixture(t, settingsOf())
	f.check(err)
	for least := range 3 {
		settings := settingsOf(pairRule("pair", least))
		settings.Lists = []*engine.List{list}
		f.check(f.Reconfigure(t.Context(), settings))
	}
	if objects := f.objects(); len(objects) != 5 {
		t.Errorf("four generations and a list are %v", objects)
	}
	for range f.options.Checkpoint.Keep {
		f.checkpoint()
	}
	if objects := f.objects(); len(objects) != 2 || !slices.Contains(objects, hashOf(list.JSON())) {
		t.Errorf("the last generation and its list are %v", objects)
	}
}

func TestLostGenerationsAreAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, settingsOf(pairRule("pair", 100)))
	f.send("a", 0)
	f.check(f.Reconfigure(t.Context(), settingsOf(pairRule("pair", 10))))
	f.crash()
	f.check(f.js.DeleteObjectStore(t.Context(), "CEPD_GENERATIONS"))
	f.start()
	f.send("a", 100)
	f.wantRecords("the object store has lost rules", `"key":"a"`)
}

func TestTheRestOfAStepIsSentAfterACrashAndAllOfItAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	for by, want := range map[string][]string{build(): {`"two"`}, "an older one": {`"one"`, `"two"`}} {
		f := newFixture(t, settingsOf(pairRule("one", 1), pairRule("two", 1)))
		f.send("a", 0)
		f.publish([]byte(`{"key":"a","amount":1}`))
		f.await()
		f.crash()
		w, j, err := f.options.Records.Claim(t.Context(), "events", f.log)
		f.check(err)
		stream, err := f.js.Stream(t.Context(), natsio.RecordStream)
		f.check(err)
		f.check(stream.Purge(t.Context(), jetstream.WithPurgeSubject("cep.>")))
		j.Left, j.Build, f.writer = 1, by, w
		f.startWriter(t.Context(), j)
		_, err = w.Commit(t.Context(), 0)
		f.check(err)
		f.closeWriter()
		f.start()
		f.wantRecords(want...)
	}
}

func TestOnlyAChangeMakesACheckpointDue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, settingsOf())
	f.crash()
	f.options.Checkpoint.Interval, f.options.Checkpoint.MinPause = time.Millisecond, 0
	f.start()
	if f.checkpointIsDue() {
		t.Error("one is due although nothing has happened")
	}
	f.send("a", 0)
	natstest.WaitFor(t, "a checkpoint", func() bool { return f.Status().Checkpoints.Last.Position == f.sent })
}

func TestACheckpointThatOutlastsItsTimeoutFailsAndTheNextIsWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, settingsOf(pairRule("pair", 1)))
	f.crash()
	f.options.Checkpoint.Timeout = 2 * time.Second
	f.start()
	f.send("a", 0)
	f.server.Stop()
	if _, err := f.Checkpoint(t.Context()); err == nil || f.Status().Checkpoints.Failed != 1 {
		t.Errorf("got %v and %+v", err, f.Status().Checkpoints)
	}
	f.server.Resume()
	natstest.WaitFor(t, "a checkpoint", func() bool {
		info, err := f.Checkpoint(t.Context())
		return err == nil && info.Whole
	})
	f.crash()
	f.start()
	f.send("a", 1)
	f.wantRecords(`"key":"a"`)
}

func TestReadingStopsWhileRecordsAreRefusedAndNothingIsDropped(t *testing.T) {
	t.Parallel()
	const events = 400
	large := pairRule("large", 0)
	large.Pattern.Elements = large.Pattern.Elements[:1]
	f := newFixture(t, settingsOf(large))
	f.send("first", 1)
	stream, err := f.js.Stream(t.Context(), natsio.RecordStream)
	f.check(err)
	refusing := stream.CachedInfo().Config
	refusing.MaxMsgSize = 1
	_, err = f.js.UpdateStream(t.Context(), refusing)
	f.check(err)
	for range events / 20 {
		f.publish(slices.Repeat([][]byte{fmt.Appendf(nil, `{"key":"a","amount":0,"pad":%q}`, strings.Repeat("x", 100_000))}, 20)...)
	}
	natstest.WaitFor(t, "the refusal", func() bool { return f.Err() != nil && f.Status().Pending > 0 })
	if s := f.Status(); s.Lag <= 0 || s.Engine.Messages >= events {
		t.Errorf("%d messages were matched, with a lag of %v", s.Engine.Messages, s.Lag)
	}
	_, err = f.options.Conn.OpenRecords(t.Context(), config.Default().Records)
	f.check(err)
	f.await()
	if stored := f.Status().Records; stored != events {
		t.Errorf("%d records were stored", stored)
	}
}

// A stored generation names the engine's fields. If this fails after one was renamed, the format needs a new version.
// After one was added, -update is enough.
func TestTheFormatOfAGeneration(t *testing.T) {
	const path = "testdata/generation.json"
	f := &fixture{TB: t}
	repeating := pairRule("repeating", 5)
	repeating.Pattern.Elements[0].Times, repeating.Emit = &pattern.Count{Min: 1, Max: 3}, []engine.Output{{Name: "n", Expression: "len(probe)"}}
	settings := settingsOf(repeating, engine.Rule{ID: "window", Window: &engine.Window{Tumbling: time.Minute}})
	list, err := engine.NewList("trusted", []byte(`["a"]`))
	f.check(err)
	settings.Lists = []*engine.List{list}
	g, err := newGeneration(settings, nil)
	f.check(err)
	if *update {
		f.check(os.WriteFile(path, []byte(g.objects[g.hash]), 0o600))
	}
	golden, err := os.ReadFile(path)
	f.check(err)
	if string(golden) != g.objects[g.hash] {
		t.Fatalf("it is now %s", g.objects[g.hash])
	}
	read, err := readGeneration(g.hash, func(hash string) (string, error) { return g.objects[hash], nil }, nil)
	f.check(err)
	if again, err := newGeneration(read.settings, nil); err != nil || again.hash != g.hash {
		t.Errorf("it changed on its way through the store: %v", err)
	}
	if _, err := readDocument(`{"version":2,"rules":"other"}`); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("a newer one gave %v", err)
	}
}
