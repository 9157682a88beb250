package output

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestAnEntryLargerThanABatchIsStoredInOrder(t *testing.T) {
	f := newFixture(t)
	f.check(write(t.Context(), f.claim(), numbered(0, 2500), 7))
	if position := f.wantRecords(0, 2500); position != 7 {
		t.Errorf("the commit is at %d", position)
	}
}

func TestACommitSaysWhatIsStoredOfAHalfStoredEntry(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	f.check(write(t.Context(), w, nil, 3))
	commits, err := f.Core.SubscribeSync(commitPrefix + ">")
	f.check(err)
	f.check(write(t.Context(), w, numbered(0, 2000), 4))
	for _, want := range []string{`"stored":{"match.rule":999}`, `"stored":{"match.rule":1998}`, `"decided":0}`} {
		msg, err := commits.NextMsg(time.Minute)
		f.check(err)
		if !strings.Contains(string(msg.Data), want) {
			t.Errorf("got the commit %s, want one with %s", msg.Data, want)
		}
	}
}

func TestAFencedWriterShowsNothingToSubscribers(t *testing.T) {
	f := newFixture(t)
	subscriber, err := f.Core.SubscribeSync(RecordSubjects)
	f.check(err)
	for _, records := range []int{1, unbatchedRecords + 1} {
		stale := f.claim()
		f.check(write(t.Context(), stale, nil, 0))
		f.takeOver()
		if err := write(t.Context(), stale, numbered(50, 50+records), 9); !errors.Is(err, journal.ErrFenced) {
			t.Fatalf("the stale writer of %d records got %v", records, err)
		}
	}
	current := f.claim()
	f.check(write(t.Context(), current, numbered(0, 1), 1))
	msg, err := subscriber.NextMsg(time.Minute)
	f.check(err)
	if string(msg.Data) != `{"n":0}` {
		t.Errorf("the subscriber got %s", msg.Data)
	}
	f.wantRecords(0, 1)
}

// losingReply stores batches in NATS, and loses the reply to the first that has records.
type losingReply struct {
	Unit
	lost bool
}

func (o *losingReply) WriteBatch(ctx context.Context, fence uint64, records []journal.Labelled, commit []byte) (uint64, error) {
	sequence, err := o.Unit.WriteBatch(ctx, fence, records, commit)
	if len(records) == 0 || o.lost {
		return sequence, err
	}
	o.lost = true
	return 0, nats.ErrTimeout
}

func TestABatchWhoseReplyWasLostIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	output := &losingReply{Unit: f.records.Unit("unit")}
	f.check(write(t.Context(), f.claimThrough(output, "unit"), numbered(0, unbatchedRecords+1), 1))
	f.wantRecords(0, unbatchedRecords+1)
	if !output.lost {
		t.Error("no reply was lost")
	}
}

// hanging stores one unbatched record in NATS, and hangs at the next.
type hanging struct {
	Unit
	stored bool
	hangs  chan struct{}
}

func (o *hanging) WriteRecord(ctx context.Context, fence uint64, record journal.Labelled) (uint64, error) {
	if !o.stored {
		o.stored = true
		return o.Unit.WriteRecord(ctx, fence, record)
	}
	close(o.hangs)
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestUnbatchedRecordsAreCountedByEachSuccessor(t *testing.T) {
	f := newFixture(t)
	stamp := time.Unix(5, 7).UTC()
	for i, unit := range []string{"unit", "other"} {
		output := &hanging{Unit: f.records.Unit(unit), hangs: make(chan struct{})}
		w := f.claimThrough(output, unit)
		f.check(w.Commit(t.Context())) // so that only the record's label has the mark
		w.Add(journal.Entry{Records: numbered(0, 3), Reached: journal.Mark{Cursor: journal.Cursor{Position: uint64(7 + i), Stamp: stamp}, Messages: 4}})
		<-output.hangs
		w.Close()
	}
	want := journal.Mark{Cursor: journal.Cursor{Position: 7, Stamp: stamp}, Messages: 4, Left: 1}
	for range 2 { // the first successor dies before it commits what it has counted
		if got := f.takeOver(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAShadowRecordHasItsOwnSubject(t *testing.T) {
	f := newFixture(t)
	subscriber, err := f.Core.SubscribeSync(RecordSubjects)
	f.check(err)
	f.check(write(t.Context(), f.claim(), []engine.Record{{Kind: engine.Timeout, Name: "trial", Shadow: true}}, 1))
	msg, err := subscriber.NextMsg(time.Minute)
	f.check(err)
	if msg.Subject != "cep.shadow.trial" {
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
	idle, _, err := journal.Claim(t.Context(), f.records.Unit("idle"), "idle", quiet)
	f.check(err)
	first := idle.WaitForRoom(ended)
	idle.Add(journal.Entry{Records: []engine.Record{{JSON: make([]byte, 4<<20)}}})
	if second := idle.WaitForRoom(ended); first != nil || second == nil {
		t.Errorf("waiting on an empty queue gave %v, and on a full one %v", first, second)
	}
}

func TestAWriterGoesOnWhenItsCommitIsPurged(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	stream, err := f.Stream(t.Context(), RecordStream)
	f.check(err)
	f.check(stream.Purge(t.Context()))
	f.check(write(t.Context(), w, numbered(0, 2), 1))
	f.wantRecords(0, 2)
	if len(w.Losses()) == 0 {
		t.Error("the loss went unnoticed")
	}
}

func TestACommitOfANewerFormatIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	_, err := f.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: commitPrefix + "unit", Data: []byte(`{"version":3}`)})
	f.check(err)
	if _, _, err := journal.Claim(t.Context(), f.records.Unit("unit"), "unit", quiet); err == nil || !strings.Contains(err.Error(), "newer cepd") {
		t.Errorf("got %v", err)
	}
}

func TestTrimmingKeepsTheNewestRecordsAndEveryCommit(t *testing.T) {
	f := newFixture(t)
	_, _, err := journal.Claim(t.Context(), f.records.Unit("quiet"), "quiet", quiet)
	f.check(err)
	f.check(write(t.Context(), f.claim(), numbered(0, 900), 1))
	f.records.limits.MaxBytes = 30_000
	f.trim()
	stream, err := f.JetStream.Stream(t.Context(), RecordStream)
	f.check(err)
	state := stream.CachedInfo().State
	if state.Bytes > 30_000 || state.Bytes < 20_000 {
		t.Errorf("%d bytes are left", state.Bytes)
	}
	if _, err := stream.GetLastMsgForSubject(t.Context(), commitPrefix+"quiet"); errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Error("the oldest commit is gone")
	}
	const commits = 3 // with the trims
	f.wantRecords(900-int(state.Msgs-commits), 900)
}
