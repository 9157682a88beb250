package output

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func (f fixture) trim() {
	f.Helper()
	_, err := f.records.trimTo(f.Context(), uint64(f.records.keptBytes()))
	f.check(err)
}

func (f fixture) cep() jetstream.Stream {
	f.Helper()
	stream, err := f.records.stream(f.Context())
	f.check(err)
	return stream
}

// fill stores records of a size on a subject such as match.r.
func (f fixture) fill(subject string, records, bytes int) {
	f.Helper()
	record := fmt.Appendf(nil, `{"labels":{"team":"a"},"pad":"%s"}`, strings.Repeat("x", bytes))
	_, err := f.Publish(f.Context(), outPrefix+subject, slices.Repeat([][]byte{record}, records))
	f.check(err)
}

func (f fixture) count(subject string) int {
	f.Helper()
	info, err := f.cep().Info(f.Context(), jetstream.WithSubjectFilter(RecordPrefix+subject))
	f.check(err)
	return int(info.State.Subjects[RecordPrefix+subject])
}

func TestEachRankLeavesBeforeTheNext(t *testing.T) {
	f := newFixture(t)
	order := [][]string{{"late.s", "invalid.s"}, {"overflow.r", "timeout.r", "shadow.r"}, {"match.r", "resolved.r", "gap.s", "stalled.s"}}
	for _, rank := range slices.Backward(order) { // so the records that must stay are the oldest
		for _, subject := range rank {
			f.fill(subject, 100, 900)
		}
	}
	for rank, limit := range []int{850_000, 600_000, 300_000} {
		f.records.limits.MaxBytes = int64(limit)
		f.trim()
		if bytes := int(f.cep().CachedInfo().State.Bytes); bytes > limit || bytes < limit*8/10 {
			t.Errorf("%d bytes are left of at most %d", bytes, limit)
		}
		for i, subjects := range order {
			left := 0
			for _, subject := range subjects {
				left += f.count(subject)
			}
			if i < rank && left > 0 || i == rank && left == 0 || i > rank && left < 100*len(subjects) {
				t.Errorf("at %d bytes, %d of %v are left", limit, left, subjects)
			}
		}
	}
}

func TestNoFloodCostsAlertsThatFitHoweverManyProcessesTrim(t *testing.T) {
	f := newFixture(t)
	f.fill("match.r", 100, 900) // over the nine tenths that a trim aims for
	f.records.limits.MaxBytes = 100_000
	ctx, stop := context.WithCancel(t.Context())
	var trimmers sync.WaitGroup
	for range 3 {
		trimmers.Go(func() {
			for ctx.Err() == nil {
				_, _ = f.records.trimTo(ctx, uint64(f.records.keptBytes()))
			}
		})
	}
	for range 20 {
		f.fill("invalid.s", 1000, 10)
		f.fill("timeout.r", 10, 50_000)
	}
	stop()
	trimmers.Wait()
	f.trim()
	if left, bytes := f.count("match.r"), f.cep().CachedInfo().State.Bytes; left != 100 || bytes > 101_000 {
		t.Errorf("%d matches are left, in %d bytes", left, bytes)
	}
}

func TestAServerWithNoRoomLeftIsStillTrimmed(t *testing.T) {
	f := newFixture(t, func(o *server.Options) { o.JetStreamMaxStore = 200_000 })
	f.fill("match.r", 10, 900)
	natstest.WaitFor(t, "the server to be full", func() bool {
		_, err := f.Publish(t.Context(), outPrefix+"late.s", slices.Repeat([][]byte{make([]byte, 50)}, 500))
		return err != nil
	})
	f.records.limits.MaxBytes = 100_000
	f.trim()
	trims, err := ReadTrims(t.Context(), f.cep())
	f.check(err)
	if bytes := f.cep().CachedInfo().State.Bytes; bytes > 100_000 || f.count("match.r") != 10 || len(trims.Newest) != 1 {
		t.Errorf("%d bytes are left, after %+v", bytes, trims)
	}
}

func TestSizesAreWorkedOutAsTheServerCountsThem(t *testing.T) {
	f := newFixture(t)
	f.fill("late.s", 3, 10)
	f.check(write(t.Context(), f.claim(), numbered(0, 2*unbatchedRecords), 1))
	f.check(write(t.Context(), f.claim(), numbered(0, 2), 2))
	f.check(f.cep().Purge(t.Context(), jetstream.WithPurgeSubject(commitPrefix+">")))
	var bytes uint64
	f.check(readHeaders(t.Context(), f.cep(), []string{">"}, 1, math.MaxUint64, func(h header) bool {
		bytes += h.bytes
		return true
	}))
	if want := f.cep().CachedInfo().State.Bytes; bytes != want {
		t.Errorf("got %d bytes, want %d", bytes, want)
	}
}

func TestTheLabelsOfTrimmedRecordsStayUntilACommitCountsThem(t *testing.T) {
	f := newFixture(t)
	natstest.Publish(t, f.JetStream, commitPrefix+"down", "{}")
	for i, subject := range []string{"late.s", "late.s", "match.r", "timeout.r"} {
		_, err := f.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: outPrefix + subject, Header: nats.Header{labelHeader: {fmt.Sprint("down ", i)}}})
		f.check(err)
	}
	f.records.limits.MaxBytes = 10_000
	f.fill("timeout.other", 100, 900)
	f.trim()
	var got []string
	f.check(f.records.labels(t.Context(), "down", 2, 6, func(label string) { got = append(got, label) }))
	if want := []string{"down 1", "down 2", "down 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, c := range []struct {
		commit string
		units  int
	}{{`{"looseAfter":1}`, 1}, {`{}`, 0}} {
		natstest.Publish(t, f.JetStream, commitPrefix+"down", c.commit)
		f.fill("timeout.other", 100, 900)
		f.trim()
		trims, err := ReadTrims(t.Context(), f.cep())
		f.check(err)
		if len(trims.Uncounted) != c.units {
			t.Errorf("after the commit %s, the labels are %v", c.commit, trims.Uncounted)
		}
	}
}

func TestATailHearsOnlyOfItsOwnTrimmedRecords(t *testing.T) {
	f := newFixture(t)
	start, err := f.records.EndCursor(t.Context())
	f.check(err)
	f.fill("invalid.s", 50, 900)
	f.fill("match.r", 1, 10)
	f.fill("late.s", 50, 900)
	f.fill("match.r", 1, 10)
	f.records.limits.MaxBytes = 900
	f.trim()
	for kind, want := range map[engine.Kind][]uint64{engine.Match: nil, engine.Invalid: {50}, engine.Late: {101}} {
		tail := f.records.Tail([]string{string(kind), "match"}, start)
		tail.ReportMissed()
		var got []uint64
		for range 2 {
			entry, err := tail.Next(t.Context())
			f.check(err)
			for _, missed := range entry.Missed {
				got = append(got, missed.Position)
			}
		}
		tail.Close()
		if !slices.Equal(got, want) {
			t.Errorf("%s: missed %v, want %v", kind, got, want)
		}
	}
}

func TestTrimsOfVeryManyRulesStillFitInAMessage(t *testing.T) {
	f := newFixture(t)
	trims, err := ReadTrims(t.Context(), f.cep())
	f.check(err)
	for i := range uint64(30_000) {
		trims.Newest[RecordSubject(engine.Match, fmt.Sprint("rule", i))] = Trimmed{Position: i}
	}
	f.check(trims.store(t.Context(), f.Conn))
	trims, err = ReadTrims(t.Context(), f.cep())
	f.check(err)
	if got := trims.After([]string{"cep.match.rule7"}, 6); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestTrimsOfFormat1StillOpen(t *testing.T) {
	trims := golden.Opens[Trims](t, "trims-v1.json")
	if got := trims.After([]string{"cep.timeout.*"}, 0); len(got) != 1 || got[0].Position != 40 || !trims.MovedHead(3, 41) {
		t.Errorf("got %+v", trims)
	}
}
