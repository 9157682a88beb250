package sink

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

func TestNewSinkStartsWhereItWasOpenedAndResumes(t *testing.T) {
	t.Parallel()
	f, ids := newFixture(t), numbered(200)
	f.matches("old")
	f.open(config.Sink{})
	f.matches(ids[:100]...)
	s := f.open(config.Sink{})
	stop := f.run(s)
	f.await(s, figures{delivered: 100})
	stop()
	f.matches(ids[100:150]...)
	stop = f.run(s)
	f.await(s, figures{delivered: 150})
	stop()
	f.matches(ids[150:]...)
	s = f.open(config.Sink{})
	f.run(s)
	f.await(s, figures{delivered: 200})
	wantEqual(t, f.ids(), ids)
}

func TestSinkTakesOnlyWhatItPicks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{Kinds: []string{"match", "stalled"}, Rules: []string{"r"}, Labels: map[string]string{"team": "a", "severity": "page"}})
	const labels = `"labels":{"team":"a","severity":"page","more":"x"}`
	f.store("match", "picked", `"rule":"r",`+labels)
	f.store("timeout", "kind", `"rule":"r",`+labels)
	f.store("match", "rule", `"rule":"other",`+labels)
	f.store("match", "value", `"rule":"r","labels":{"team":"a","severity":"low"}`)
	f.store("match", "missing", `"rule":"r","labels":{"team":"a"}`)
	f.store("match", "shadow", `"rule":"r","shadow":true,`+labels)
	f.store("stalled", "source", `"source":"events"`)
	f.run(s)
	f.await(s, figures{delivered: 2})
	wantEqual(t, f.ids(), []string{"picked", "source"})
}

func TestRefusedRecordsDoNotBlockTheNext(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.answerWith(func(w http.ResponseWriter, r request) {
		if r.id == "bad" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	s := f.open(config.Sink{})
	f.run(s)
	natstest.Publish(t, f.js, "cepd.out.match.r", "not JSON", `{"id":"a\nb","kind":"match"}`)
	f.matches("bad", "good")
	status := f.await(s, figures{delivered: 1, refused: 3})
	wantEqual(t, f.ids(), []string{"bad", "good"})
	if !strings.Contains(status.LastError, "422") || status.Error != "" {
		t.Fatalf("%+v", status)
	}
}

func TestWrongTokenHoldsRecordsBackUntilItIsMended(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.answerWith(func(w http.ResponseWriter, r request) {
		if r.Header.Get("Authorization") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s := f.open(config.Sink{Headers: map[string]string{"Authorization": "wrong"}})
	stop := f.run(s)
	f.matches("a", "b", "c")
	natstest.WaitFor(t, "a second try", func() bool { return len(f.ids()) > 1 })
	if status := f.await(s, figures{pending: 3}); status.Error == "" || !strings.Contains(status.LastError, "401") {
		t.Fatalf("%+v", status)
	}
	stop()
	s = f.open(config.Sink{Headers: map[string]string{"Authorization": "right"}})
	f.run(s)
	f.await(s, figures{delivered: 3})
	wantEqual(t, slices.Compact(f.ids()), []string{"a", "b", "c"})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var tries atomic.Int32
	f.answerWith(func(w http.ResponseWriter, _ request) {
		if tries.Add(1) == 1 {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	s := f.open(config.Sink{})
	f.run(s)
	f.matches("a")
	f.await(s, figures{delivered: 1})
	if got := f.received(); len(got) != 2 || got[1].at.Sub(got[0].at) < 2*time.Second {
		t.Fatalf("requests: %v", got)
	}
}

func TestStopWaitsForAnOpenRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	stop, stopped := f.run(s), make(chan struct{})
	f.answerWith(func(http.ResponseWriter, request) {
		go func() {
			stop()
			close(stopped)
		}()
		time.Sleep(stopGrace / 10) // a slow receiver
	})
	f.matches("a", "b")
	<-stopped
	f.answerWith(nil)
	s = f.open(config.Sink{})
	f.run(s)
	f.await(s, figures{delivered: 2})
	wantEqual(t, f.ids(), []string{"a", "b"})
}

func TestSinkWaitsOutAnOutageOfNATS(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	f.matches("a", "b")
	f.answerWith(func(_ http.ResponseWriter, r request) {
		if r.id == "a" {
			f.server.Stop()
		}
	})
	f.run(s)
	natstest.WaitFor(t, "the outage", func() bool { status := s.Status(); return status.Delivered > 0 && status.Error != "" })
	f.server.Resume()
	natstest.WaitFor(t, "the test's client", f.js.Conn().IsConnected)
	f.matches("c")
	f.await(s, figures{delivered: 3})
	wantEqual(t, f.ids(), []string{"a", "b", "c"})
}

func TestSecondSenderFencesOffTheFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first, ended := f.open(config.Sink{}), make(chan error, 1)
	go func() { ended <- first.Run(t.Context()) }()
	f.matches("a")
	f.await(first, figures{delivered: 1})
	second := f.open(config.Sink{})
	f.run(second)
	natstest.WaitFor(t, "the first sender to end", func() bool {
		f.store("timeout", "unpicked", `"rule":"r"`)
		return len(ended) > 0
	})
	if err := <-ended; !errors.Is(err, ErrTakenOver) {
		t.Fatal(err)
	}
	f.matches("b")
	f.await(second, figures{delivered: 2})
	wantEqual(t, slices.Compact(f.ids()), []string{"a", "b"})
}

// backlog leaves a stopped sink whose backlog is the records m0 to m99, with unpicked records between them.
func (f *fixture) backlog() {
	f.answerStatus(http.StatusServiceUnavailable)
	s := f.open(config.Sink{Rules: []string{"r"}})
	stop := f.run(s)
	for _, id := range numbered(100) {
		f.matches(id)
		f.store("match", "unpicked", `"rule":"other"`)
	}
	f.await(s, figures{pending: 100})
	stop()
	f.answerWith(nil)
}

func TestRecordsThatLeftTheStreamAreCounted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose func(*fixture)
		want figures
	}{
		"some": {func(f *fixture) { f.purge(jetstream.WithPurgeSequence(2*61 + 1)) }, figures{delivered: 39, lost: 61}},
		"all":  {func(f *fixture) { f.purge() }, figures{lost: 100}},
		"the stream": {func(f *fixture) {
			if err := f.js.DeleteStream(f.t.Context(), output.RecordStream); err != nil {
				f.t.Fatal(err)
			}
			f.createStream()
			f.matches("new")
		}, figures{delivered: 1, lost: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.backlog()
			c.lose(f)
			s := f.open(config.Sink{Rules: []string{"r"}})
			f.run(s)
			f.await(s, c.want)
		})
	}
}

func TestChangedFilterLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.backlog()
	s := f.open(config.Sink{Rules: []string{"third"}})
	f.run(s)
	f.store("match", "a", `"rule":"third"`)
	f.await(s, figures{delivered: 1})
}

func TestRunningSinkFollowsARecreatedStream(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	f.run(s)
	f.matches("a", "b")
	f.await(s, figures{delivered: 2})
	if err := f.js.DeleteStream(t.Context(), output.RecordStream); err != nil {
		t.Fatal(err)
	}
	f.createStream()
	f.matches("c", "d", "e")
	f.await(s, figures{delivered: 5})
	wantEqual(t, f.ids(), []string{"a", "b", "c", "d", "e"})
}

func TestProgressCountsExactlyWhateverTheInterleaving(t *testing.T) {
	t.Parallel()
	const end = 2000
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		var p progress
		var gone uint64
		for counted, done := uint64(0), uint64(0); done < end; {
			if counted < end && random.Uint64N(100) < 20+seed/2 {
				counted++
				p.count(journal.Cursor{Position: counted}, counted%3 > 0)
				continue
			}
			done++
			if done <= counted && done < end && random.IntN(10) == 0 {
				gone += min(done%3, 1)
				continue
			}
			p.countLost(done - 1)
			p.finish(journal.Cursor{Position: done}, done%3 > 0)
			p.countLost(done)
		}
		if p.Lost != gone || p.pending() != 0 {
			t.Fatalf("seed %d: %d lost and %d pending, want %d and 0", seed, p.Lost, p.pending(), gone)
		}
	}
}

func TestProgressStaysSmall(t *testing.T) {
	t.Parallel()
	var p progress
	for position := range uint64(100_000) {
		p.count(journal.Cursor{Position: position + 1}, true)
	}
	if p.pending() != 100_000 || len(p.Backlog) > 100 {
		t.Fatalf("%d records in %d spans", p.pending(), len(p.Backlog))
	}
}

func TestARefusingReceiverShowsInTheStatusUntilItTakesARecord(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	stop := f.run(s)
	f.answerStatus(http.StatusBadRequest)
	f.matches("a")
	if status := f.await(s, figures{refused: 1}); status.RefusedInRow != 1 || status.Error != "" {
		t.Fatalf("%+v", status)
	}
	f.matches("b", "c")
	f.await(s, figures{refused: 3})
	stop()
	s = f.open(config.Sink{})
	wantEqual(t, s.Status().Error, "the last 3 records were refused: the receiver answered 400 Bad Request")
	f.answerWith(nil)
	f.run(s)
	f.matches("d")
	if status := f.await(s, figures{refused: 3, delivered: 1}); status.RefusedInRow != 0 || status.Error != "" {
		t.Fatalf("%+v", status)
	}
}

func TestAConflictIsTriedAgainForATime(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	s.conflictPatience = postBackoff.First * 2
	f.answerWith(func(w http.ResponseWriter, r request) {
		if r.id == "stuck" || len(f.ids()) == 1 {
			w.WriteHeader(http.StatusConflict)
		}
	})
	f.run(s)
	f.matches("slow", "stuck", "next")
	wantEqual(t, f.await(s, figures{delivered: 2, refused: 1}).LastError, "the receiver answered 409 Conflict for 500ms")
	wantEqual(t, f.ids()[:4], []string{"slow", "slow", "stuck", "stuck"})
	wantEqual(t, slices.Compact(f.ids()), []string{"slow", "stuck", "next"})
}
