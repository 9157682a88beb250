package natsio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

type fixture struct {
	*testing.T
	*Conn
	server  *natstest.Server
	records *Records
}

func newFixture(t *testing.T, changes ...func(*server.Options)) fixture {
	t.Parallel()
	f := fixture{T: t, server: natstest.Start(t, changes...)}
	var err error
	f.Conn, err = Connect(t.Context(), config.NATS{URL: f.server.URL}, slog.New(slog.DiscardHandler))
	f.check(err)
	t.Cleanup(f.Close)
	f.records, err = f.OpenRecords(t.Context(), config.Default().Records)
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
func (f fixture) claim() *Writer {
	w, j, err := f.records.Claim(f.Context(), "unit", f.log)
	f.check(err)
	w.Begin(j)
	go func() { _ = w.Run(f.Context()) }()
	f.Cleanup(func() { <-w.stopped })
	return w
}

// takeOver returns how far a successor finds that the unit has come.
func (f fixture) takeOver() Mark {
	_, j, err := f.records.Claim(f.Context(), "unit", f.log)
	f.check(err)
	return j.Mark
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

func at(position uint64) Mark { return Mark{Cursor: Cursor{Position: position}} }

func write(ctx context.Context, w *Writer, records []engine.Record, position uint64) error {
	w.Add(Step{Records: records, Reached: at(position)})
	_, err := w.Commit(ctx, 0)
	return err
}

func TestAStepLargerThanABatchIsStoredInOrder(t *testing.T) {
	f := newFixture(t)
	f.check(write(t.Context(), f.claim(), numbered(0, 2500), 7))
	if position := f.wantRecords(0, 2500); position != 7 {
		t.Errorf("the commit is at %d", position)
	}
}

func TestACommitSaysWhatIsLeftOfAHalfStoredStep(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	f.check(write(t.Context(), w, nil, 3))
	commits, err := f.nc.SubscribeSync(commitPrefix + ">")
	f.check(err)
	f.check(write(t.Context(), w, numbered(0, 2000), 4))
	for _, want := range []string{`"decided":0,"left":1001}`, `"decided":0,"left":2}`, `"decided":0}`} {
		msg, err := commits.NextMsg(time.Minute)
		if f.check(err); !strings.HasSuffix(string(msg.Data), want) {
			t.Errorf("got the commit %s, want one that ends in %s", msg.Data, want)
		}
	}
}

func TestAFencedWriterShowsNothingToSubscribers(t *testing.T) {
	f := newFixture(t)
	subscriber, err := f.nc.SubscribeSync(recordSubjects)
	f.check(err)
	for _, records := range []int{1, looseRecords + 1} {
		stale := f.claim()
		f.check(write(t.Context(), stale, nil, 0))
		f.takeOver()
		if err := write(t.Context(), stale, numbered(50, 50+records), 9); !errors.Is(err, ErrFenced) {
			t.Fatalf("the stale writer of %d records got %v", records, err)
		}
	}
	current := f.claim()
	f.check(write(t.Context(), current, numbered(0, 1), 1))
	msg, err := subscriber.NextMsg(time.Minute)
	if f.check(err); string(msg.Data) != `{"n":0}` {
		t.Errorf("the subscriber got %s", msg.Data)
	}
	f.wantRecords(0, 1)
}

func TestABatchWhoseAnswerWasLostIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	c, err := f.records.claim(t.Context(), "unit", f.log)
	f.check(err)
	before := *c
	for range 2 {
		*c = before // as if it had never heard back
		f.check(c.store(t.Context(), []*nats.Msg{{Subject: outPrefix + "match.rule", Data: numbered(0, 1)[0].JSON}}, commit{}))
	}
	f.wantRecords(0, 1)
}

func TestLooseRecordsAreCountedByEachSuccessor(t *testing.T) {
	f := newFixture(t)
	var writers []*committer
	for _, unit := range []string{"unit", "other"} {
		c, err := f.records.claim(t.Context(), unit, f.log)
		f.check(err)
		writers = append(writers, c)
	}
	stamp := time.Unix(5, 7).UTC()
	for i, c := range writers {
		j := Journal{Mark: Mark{Cursor: Cursor{Position: uint64(7 + i), Stamp: stamp}, Messages: 4, Left: 3}}
		f.check(c.storeLoose(t.Context(), &nats.Msg{Subject: outPrefix + "match.rule"}, j))
	}
	for range 2 { // the first successor dies before it commits what it has counted
		if got, want := f.takeOver(), (Mark{Cursor: Cursor{Position: 7, Stamp: stamp}, Messages: 4, Left: 2}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAJournalStaysSmallAndKeepsItsGeneration(t *testing.T) {
	var j Journal
	decide := func(d Decision) {
		d.Serial = j.Decided + 1
		j.enter(Step{Decision: &d, Reached: Mark{Decided: d.Serial}}, 8000)
	}
	decide(Decision{Generation: "first"})
	for total := range time.Duration(50) {
		decide(Decision{Silence: total + 1})
	}
	if want := []Decision{{Serial: 1, Generation: "first"}, {Serial: 50, Silence: 49}, {Serial: 51, Silence: 50}}; !slices.Equal(j.Decisions, want) {
		t.Errorf("one silence left %+v", j.Decisions)
	}
	for position := range uint64(1000) {
		decide(Decision{After: position + 1, Silence: time.Hour})
	}
	encoded, _ := json.Marshal(j.Decisions)
	if len(encoded) > 8000 || j.Generation != "first" || j.Since+1 != j.Decisions[0].Serial {
		t.Errorf("%d bytes since %d under %q", len(encoded), j.Since, j.Generation)
	}
}

func TestAShadowRecordHasItsOwnSubject(t *testing.T) {
	f := newFixture(t)
	subscriber, err := f.nc.SubscribeSync(recordSubjects)
	f.check(err)
	f.check(write(t.Context(), f.claim(), []engine.Record{{Kind: engine.Timeout, Name: "trial", Shadow: true}}, 1))
	msg, err := subscriber.NextMsg(time.Minute)
	if f.check(err); msg.Subject != "cep.shadow.trial" {
		t.Errorf("it went to %s", msg.Subject)
	}
}

func TestAWriterWaitsOutAnOutageWithABoundedQueue(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	f.server.Stop()
	written := make(chan error)
	go func() { written <- write(t.Context(), w, numbered(0, 10), 1) }()
	natstest.WaitFor(t, "the writer to fail", func() bool { return w.Err() != nil })
	f.server.Resume()
	f.check(<-written)
	f.wantRecords(0, 10)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	idle, _, err := f.records.Claim(t.Context(), "idle", f.log)
	f.check(err)
	first := idle.WaitForRoom(ended)
	idle.Add(Step{Records: []engine.Record{{JSON: make([]byte, waitingBytes)}}})
	if second := idle.WaitForRoom(ended); first != nil || second == nil {
		t.Errorf("waiting on an empty queue gave %v, and on a full one %v", first, second)
	}
}

func TestAWriterGoesOnWhenItsCommitIsPurged(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	stream, err := f.stream(t.Context(), RecordStream)
	f.check(err)
	f.check(stream.Purge(t.Context()))
	f.check(write(t.Context(), w, numbered(0, 2), 1))
	if f.wantRecords(0, 2); len(w.Losses()) == 0 {
		t.Error("the loss went unnoticed")
	}
}

func TestACommitOfANewerFormatIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	_, err := f.js.PublishMsg(t.Context(), &nats.Msg{Subject: commitPrefix + "unit", Data: []byte(`{"version":2}`)})
	f.check(err)
	if _, _, err := f.records.Claim(t.Context(), "unit", f.log); err == nil || !strings.Contains(err.Error(), "newer cepd") {
		t.Errorf("got %v", err)
	}
}

func TestTrimmingKeepsTheNewestRecordsAndEveryCommit(t *testing.T) {
	f := newFixture(t)
	_, _, err := f.records.Claim(t.Context(), "quiet", f.log)
	f.check(err)
	f.check(write(t.Context(), f.claim(), numbered(0, 900), 1))
	f.records.limits.MaxBytes = 30_000
	f.check(f.records.trim(t.Context()))
	stream, err := f.js.Stream(t.Context(), RecordStream)
	f.check(err)
	state := stream.CachedInfo().State
	if state.Bytes > 30_000 || state.Bytes < 20_000 {
		t.Errorf("%d bytes are left", state.Bytes)
	}
	if _, err := stream.GetLastMsgForSubject(t.Context(), commitPrefix+"quiet"); errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Error("the oldest commit is gone")
	}
	const commits = 2
	f.wantRecords(900-int(state.Msgs-commits), 900)
}
