package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

// trimTo returns once the stream has been trimmed to a size.
func (f *fixture) trimTo(bytes int) {
	f.t.Helper()
	records, err := output.OpenRecords(f.t.Context(), f.conn, config.Records{MaxAge: time.Hour, MaxBytes: int64(bytes)})
	must(f.t, err)
	ctx, stop := context.WithCancel(f.t.Context())
	defer stop()
	go records.KeepTrimmed(ctx)
	natstest.WaitFor(f.t, "the trimming", func() bool { return f.state().bytes <= bytes })
}

type streamState struct {
	bytes int
	kinds map[string]uint64
}

func (f *fixture) state() streamState {
	stream, err := f.js.Stream(f.t.Context(), output.RecordStream)
	must(f.t, err)
	state := streamState{bytes: int(stream.CachedInfo().State.Bytes), kinds: map[string]uint64{}}
	for _, kind := range []string{"match", "timeout"} {
		page, err := f.records.Oldest(f.t.Context(), output.Selection{Kind: kind}, 0, math.MaxUint64, 1000)
		must(f.t, err)
		state.kinds[kind] = uint64(len(page.Records))
	}
	return state
}

type gapRecord struct {
	Sink           string
	From, To, Lost uint64
}

func (f *fixture) gaps() (gaps []gapRecord) {
	page, err := f.records.Oldest(f.t.Context(), output.Selection{Kind: "gap"}, 0, math.MaxUint64, 1000)
	must(f.t, err)
	for _, record := range page.Records {
		var g gapRecord
		must(f.t, json.Unmarshal(record, &g))
		gaps = append(gaps, g)
	}
	return gaps
}

// mixed stores 100 matches with a large timeout after each.
func (f *fixture) mixed() {
	for i := range 100 {
		f.matches(fmt.Sprint("m", i))
		f.store("timeout", fmt.Sprint("t", i), `"rule":"r","labels":{"team":"a"},"pad":"`+strings.Repeat("x", 1000)+`"`)
	}
}

func wantAllReported(t *testing.T, s *Sink) {
	t.Helper()
	s.withProgress(func(p *progress) {
		if p.Unreported.Records > 0 || p.Reporting.ID != "" {
			t.Errorf("another gap is coming: %+v", p)
		}
	})
}

func TestALossShowsWhileTheReceiverIsDownAndGivesOneGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.answerStatus(http.StatusServiceUnavailable)
	settings := config.Sink{Kinds: []string{"match", "timeout"}}
	both, matches := f.open(settings), f.open(config.Sink{Name: "matches"})
	stop := f.run(both)
	f.run(matches)
	f.mixed()
	f.await(both, figures{pending: 200})
	f.trimTo(60_000)
	left := 100 + f.state().kinds["timeout"]
	f.await(both, figures{lost: 200 - left, pending: left})
	natstest.WaitFor(t, "the gap", func() bool { return len(f.gaps()) > 0 })
	stop()

	f.answerWith(nil)
	both = f.open(settings)
	f.run(both)
	f.await(both, figures{lost: 200 - left, delivered: left})
	f.await(matches, figures{delivered: 100})
	natstest.WaitFor(t, "the gap to be noted", func() (done bool) {
		both.withProgress(func(p *progress) { done = p.Reporting.ID == "" })
		return done
	})
	wantAllReported(t, both)
	if gaps := f.gaps(); len(gaps) != 1 || gaps[0].Sink != "hook" || gaps[0].Lost != 200-left || gaps[0].From > 2 || gaps[0].To < 2*(200-left) {
		t.Errorf("got %+v", gaps)
	}
}

func TestWhatIsReadAheadIsNotBothLostAndSent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.answerStatus(http.StatusServiceUnavailable)
	s := f.open(config.Sink{})
	f.matches(numbered(20)...)
	f.run(s)
	f.await(s, figures{pending: 20})
	natstest.WaitFor(t, "a request", func() bool { return len(f.ids()) > 0 })
	f.purge()
	f.await(s, figures{lost: 19, pending: 1})
	f.answerWith(nil)
	f.matches("new")
	f.await(s, figures{lost: 19, delivered: 2})
	wantEqual(t, slices.Compact(f.ids()), []string{"m0", "new"})
}

func TestRecordsTrimmedBeforeASinkCountedThemAreALossOnlyIfItPicksThem(t *testing.T) {
	t.Parallel()
	f, kinds := newFixture(t), []string{"match", "timeout"}
	sinks := map[*Sink]uint64{
		f.open(config.Sink{Name: "picks", Kinds: kinds, Labels: map[string]string{"team": "a"}}): 1,
		f.open(config.Sink{Name: "label", Kinds: kinds, Labels: map[string]string{"team": "b"}}): 0,
		f.open(config.Sink{Name: "rule", Kinds: kinds, Rules: []string{"other"}}):                0,
		f.open(config.Sink{Name: "kind"}): 0,
	}
	f.mixed()
	f.trimTo(60_000)
	f.store("match", "last", `"rule":"r"`)
	end, err := f.records.End(t.Context())
	must(t, err)
	for s, lost := range sinks {
		f.run(s)
		natstest.WaitFor(t, "the sink", func() bool {
			done, _ := s.cursors()
			return done.Position >= end && s.Status().Pending == 0
		})
		wantEqual(t, s.Status().Lost, lost)
	}
	natstest.WaitFor(t, "the gap", func() bool { return len(f.gaps()) > 0 })
	wantEqual(t, f.gaps()[0].Sink, "picks")
}

func TestAGapThatWasStoredBeforeACrashIsNotStoredAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{})
	stored := golden.Opens[progress](t, "ledger-v1-with-loss.json")
	natstest.Publish(t, f.js, "cepd.out.gap.CEP", `{"id":"`+stored.Reporting.ID+`"}`)
	must(t, s.report(t.Context(), stored.Reporting))
	wantEqual(t, len(f.gaps()), 1)
}
