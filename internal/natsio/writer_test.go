package natsio

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/natsio/natstest"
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

func (f fixture) claim() *Writer {
	w, err := f.records.Claim(f.Context(), "unit", f.log)
	f.check(err)
	return w
}

// wantRecords checks that the stream holds the records numbered from first up to end, and returns the commit's position.
func (f fixture) wantRecords(first, end int) uint64 {
	f.Helper()
	stored, _, err := f.records.List(f.Context(), Query{Limit: end + 1})
	f.check(err)
	if len(stored) != end-first {
		f.Fatalf("%d records are stored, want %d", len(stored), end-first)
	}
	for i, want := range numbered(first, end) {
		if string(stored[i]) != string(want.JSON) {
			f.Fatalf("record %d is %s", i, stored[i])
		}
	}
	finished, _ := f.claim().Finished()
	return finished.Cursor.Position
}

func numbered(first, end int) (records []engine.Record) {
	for n := first; n < end; n++ {
		records = append(records, engine.Record{Kind: engine.Match, Name: "rule", JSON: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
}

func write(ctx context.Context, w *Writer, records []engine.Record, position uint64) error {
	done := make(chan struct{})
	close(done)
	return errors.Join(w.Add(ctx, records, Progress{Cursor: Cursor{Stream: "IN", Position: position}}), w.Run(ctx, done))
}

func TestAStepLargerThanABatchIsStoredInOrder(t *testing.T) {
	f := newFixture(t)
	f.check(write(t.Context(), f.claim(), numbered(0, 2500), 7))
	if position := f.wantRecords(0, 2500); position != 7 {
		t.Errorf("the commit is at %d", position)
	}
}

func TestACommitNeverNamesAHalfStoredStep(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	f.check(write(t.Context(), w, nil, 3))
	commits, err := f.nc.SubscribeSync(commitPrefix + ">")
	f.check(err)
	f.check(write(t.Context(), w, numbered(0, 2000), 4))
	for _, want := range []string{`"position":3,"offset":999}`, `"position":3,"offset":1998}`, `"position":4}`} {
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
	stale, current := f.claim(), f.claim()
	if err := write(t.Context(), stale, numbered(50, 60), 9); !errors.Is(err, ErrFenced) {
		t.Fatalf("the stale writer got %v", err)
	}
	f.check(write(t.Context(), current, numbered(0, 1), 1))
	msg, err := subscriber.NextMsg(time.Minute)
	if f.check(err); string(msg.Data) != `{"n":0}` {
		t.Errorf("the subscriber got %s", msg.Data)
	}
	f.wantRecords(0, 1)
}

func TestABatchWhoseAnswerWasLostIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	before := *w.committer
	f.check(write(t.Context(), w, numbered(0, 3), 1))
	*w.committer = before // as if it had never heard back
	f.check(write(t.Context(), w, numbered(0, 3), 1))
	f.check(write(t.Context(), w, numbered(3, 5), 2))
	f.wantRecords(0, 5)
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
	large := []engine.Record{{JSON: make([]byte, waitingBytes)}}
	if first, second := w.Add(ended, large, Progress{}), w.Add(ended, large, Progress{}); first != nil || second == nil {
		t.Errorf("adding to an empty queue gave %v, and to a full one %v", first, second)
	}
}

func TestAWriterGoesOnWhenItsCommitIsPurged(t *testing.T) {
	f := newFixture(t)
	w := f.claim()
	stream, err := f.stream(t.Context(), RecordStream)
	f.check(err)
	f.check(stream.Purge(t.Context()))
	f.check(write(t.Context(), w, numbered(0, 2), 1))
	f.wantRecords(0, 2)
}

func TestACommitOfANewerFormatIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	_, err := f.js.PublishMsg(t.Context(), &nats.Msg{Subject: commitPrefix + "unit", Data: []byte(`{"version":2}`)})
	f.check(err)
	if _, err := f.records.Claim(t.Context(), "unit", f.log); err == nil || !strings.Contains(err.Error(), "newer cepd") {
		t.Errorf("got %v", err)
	}
}

func TestTrimmingKeepsTheNewestRecordsAndEveryCommit(t *testing.T) {
	f := newFixture(t)
	_, err := f.records.Claim(t.Context(), "quiet", f.log)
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
