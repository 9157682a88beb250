package unit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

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
	if decided := f.journal.Machine().Mark.Decided; err == nil || decided != 0 {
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
	if objects := f.objects(); len(objects) != 2 || !slices.Contains(objects, journal.Hash(list.JSON())) {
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

func TestTheRestOfAnEntryIsSentAfterACrashAndAllOfItAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	for by, want := range map[string][]string{build(): {`"two"`}, "an older one": {`"one"`, `"two"`}} {
		f := newFixture(t, settingsOf(pairRule("one", 1), pairRule("two", 1)))
		f.send("a", 0)
		f.publish([]byte(`{"key":"a","amount":1}`))
		f.await()
		f.crash()
		w, p, err := journal.Claim(t.Context(), f.options.Records.Unit("events"), "events", f.log)
		f.check(err)
		stream, err := f.js.Stream(t.Context(), output.RecordStream)
		f.check(err)
		f.check(stream.Purge(t.Context(), jetstream.WithPurgeSubject("cep.>")))
		p.Left, p.Stored, p.Build = 1, journal.Tally{"match.one": 1}, by
		w.Start(p)
		f.check(w.Commit(t.Context()))
		w.Close()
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
	stream, err := f.js.Stream(t.Context(), output.RecordStream)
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
	_, err = output.OpenRecords(t.Context(), f.options.Conn.Conn, config.Default().Records)
	f.check(err)
	f.await()
	if stored := f.Status().Records; stored != events {
		t.Errorf("%d records were stored", stored)
	}
}
