package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// fixture is a source on in.>, in a stream that also holds other subjects.
type fixture struct {
	*Runner
	t      testing.TB
	js     jetstream.JetStream
	stream jetstream.Stream
	source Source
}

func newFixture(t testing.TB) *fixture {
	server := natstest.Start(t)
	conn, err := connection.Connect(t.Context(), config.NATS{URL: server.URL}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(conn.Close)
	sources := source.NewClient(conn)
	s := &fixture{Runner: NewRunner(sources, new(pace.Group), math.MaxInt64), t: t, js: natstest.Connect(t, server.URL), source: Source{Settings: engine.DefaultConfig()}}
	s.stream = natstest.CreateStream(t, s.js, "IN", "in.>", "other.>")
	s.source.Input, err = sources.FindInput(t.Context(), config.Source{Name: "events", Subjects: []string{"in.>"}})
	must(t, err)
	return s
}

func eventAt(second int, key string, v int) string {
	return fmt.Sprintf(`{"ts":%d,"k":%q,"v":%d}`, start.Unix()+int64(second), key, v)
}

func (s *fixture) publish(events ...string) { natstest.Publish(s.t, s.js, "in.x", events...) }

func (s *fixture) job(text string) (job Job) {
	set, err := rules.Parse("draft.yaml", []byte(text), rules.Options{Sources: []string{"events"}, Lists: s.source.Settings.Lists})
	must(s.t, err)
	for _, d := range set.Rules {
		job.Drafts = append(job.Drafts, d.Rule)
	}
	for _, d := range set.Lists {
		job.Lists = append(job.Lists, d.List)
	}
	return job
}

func (s *fixture) deploy(text string) {
	job := s.job(text)
	s.source.Settings.Rules, s.source.Settings.Lists = job.Drafts, job.Lists
}

func (s *fixture) run(job Job) model.Backtest {
	result, err := s.Backtest(s.t.Context(), []Source{s.source}, job)
	must(s.t, err)
	return result
}

func keysOf(t *testing.T, records []json.RawMessage) (keys []string) {
	for _, text := range records {
		var r struct{ Kind, Key string }
		must(t, json.Unmarshal(text, &r))
		keys = append(keys, r.Kind+" "+r.Key)
	}
	return keys
}

const anyEvent = `{id: r, key: k, pattern: [{begin: x}]}`

func TestFigures(t *testing.T) {
	s := newFixture(t)
	s.publish(eventAt(0, "a", 1), eventAt(1, "a", 2), eventAt(2, "b", 1), "oops", eventAt(60, "a", 1), eventAt(61, "a", 2), eventAt(3, "b", 2))
	natstest.Publish(t, s.js, "other.x", eventAt(62, "foreign", 1))
	s.publish(eventAt(100, "c", 1), eventAt(101, "c", 2), eventAt(102, "cut off", 1))
	result := s.run(s.job(`{id: r, key: k, pattern: [{begin: x, where: v == 1}, {followedBy: y, where: v == 2}], within: 10s}`))
	h, r := result.Sources[0], result.Rules[0]
	same(t, []uint64{h.Messages, h.Late, h.Invalid, r.Events, r.Matches, r.Timeouts}, []uint64{10, 1, 1, 9, 3, 1})
	same(t, r.Funnel, []engine.StepStatus{{Name: "x", Reached: 5, Open: 1}, {Name: "y", Reached: 3}})
	same(t, r.TopKeys, []model.KeyCount{{Key: []byte(`"a"`), Matches: 2}, {Key: []byte(`"c"`), Matches: 1}})
	same(t, keysOf(t, r.Samples), []string{"match a", "match a", "match c", "timeout b"})
	want := make([]model.Bucket, 21)
	for i := range want {
		want[i].Start = start.Add(time.Duration(i) * 5 * time.Second)
	}
	want[0].Matches, want[2].Timeouts, want[12].Matches, want[20].Matches = 1, 1, 1, 1
	same(t, r.Timeline, want)
	if r.Live != nil || r.BucketSeconds != 5 {
		t.Errorf("got %+v", r)
	}
}

func TestGainedAndLost(t *testing.T) {
	s := newFixture(t)
	s.publish(eventAt(0, "low", 1), eventAt(1, "both", 5), eventAt(1, "both", 5), eventAt(2, "high", 9), eventAt(3, "listed", 5), eventAt(99, "end", 0))
	const quiet = `{list: l, values: %s}
---
{id: r, key: k, pattern: [{begin: %s, where: '%s && k not in list("l")'}, {notFollowedBy: n, where: v < 0}], within: %s}`
	s.deploy(fmt.Sprintf(quiet, "[]", "x", "v > 0 && v < 9", "10s"))
	s.source.Settings.Rules[0].Version, s.source.Settings.Rules[0].Paused = 7, true

	live := s.run(s.job(fmt.Sprintf(quiet, "[]", "x", "v > 0 && v < 9", "10s"))).Rules[0].Live
	same(t, []uint64{uint64(live.Version), live.Matches, live.Kept, live.Changed, live.Gained, live.Lost}, []uint64{7, 4, 4, 0, 0, 0})

	live = s.run(s.job(fmt.Sprintf(quiet, "[listed]", "renamed", "v > 1", "1m"))).Rules[0].Live
	same(t, []uint64{live.Kept, live.Changed, live.Gained, live.Lost}, []uint64{2, 2, 1, 2})
	same(t, keysOf(t, live.GainedSamples), []string{"match high"})
	same(t, keysOf(t, live.LostSamples), []string{"match low", "match listed"})
}

func TestAWindowReportedLaterIsTheSameAlert(t *testing.T) {
	s := newFixture(t)
	s.publish(eventAt(0, "a", 1), eventAt(1, "a", 1), eventAt(2, "a", 1), eventAt(60, "a", 1), eventAt(61, "a", 1))
	const busy = `{id: r, key: k, window: {tumbling: 1m, trigger: event}, aggregate: {n: count()}, having: n >= %d}`
	s.deploy(fmt.Sprintf(busy, 2))
	live := s.run(s.job(fmt.Sprintf(busy, 3))).Rules[0].Live
	same(t, []uint64{live.Kept, live.Changed, live.Gained, live.Lost}, []uint64{1, 1, 0, 1})
}

func TestSinceIsSaidPlainly(t *testing.T) {
	s := newFixture(t)
	check := func(since time.Time, matches uint64, note string) {
		t.Helper()
		job := s.job(anyEvent)
		job.Since = since
		result := s.run(job)
		if notes := strings.Join(result.Notes, " "); result.Rules[0].Matches != matches || !strings.Contains(notes, note) || note == "" && notes != "" {
			t.Errorf("since %v: %d matches, with the notes %q", since, result.Rules[0].Matches, notes)
		}
	}
	check(time.Time{}, 0, "holds no events")
	s.publish(eventAt(0, "a", 1), eventAt(1, "a", 1))
	second, err := s.stream.GetMsg(t.Context(), 2)
	must(t, err)
	check(time.Time{}, 2, "")
	check(second.Time.Add(-time.Hour), 2, "shorter than asked for")
	check(second.Time, 1, "")
	check(second.Time.Add(time.Hour), 0, "has been stored since")
}

func TestARunEndsWhereTheStreamEndedAtItsStart(t *testing.T) {
	s := newFixture(t)
	s.publish(eventAt(0, "a", 1), eventAt(1, "a", 1), eventAt(2, "a", 1))
	for _, c := range []struct {
		meanwhile func()
		matches   uint64
	}{
		{func() { s.publish(eventAt(3, "a", 1)) }, 3},
		{func() { must(t, s.stream.DeleteMsg(t.Context(), 2)); s.publish(eventAt(4, "a", 1)) }, 3},
		{func() { must(t, s.stream.Purge(t.Context())) }, 0},
	} {
		job, meanwhile := s.job(anyEvent), sync.OnceFunc(c.meanwhile)
		job.Progress = func(model.Progress) error { meanwhile(); return nil }
		same(t, s.run(job).Rules[0].Matches, c.matches)
	}
}

func TestRunsAreFewAndEndWithTheirCallers(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.publish(eventAt(0, "a", 1))
	ctx, cancel := context.WithCancel(t.Context())
	began, ended := make(chan struct{}, maxRuns), make(chan error)
	job := s.job(anyEvent)
	job.Progress = func(model.Progress) error { began <- struct{}{}; <-ctx.Done(); return nil }
	for range maxRuns {
		go func() { _, err := s.Backtest(ctx, []Source{s.source}, job); ended <- err }()
		<-began
	}
	if _, err := s.Backtest(t.Context(), []Source{s.source}, s.job(anyEvent)); !errors.Is(err, ErrBusy) {
		t.Errorf("a third run gave %v", err)
	}
	cancel()
	for range maxRuns {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled run gave %v", err)
		}
	}
	same(t, s.run(s.job(anyEvent)).Rules[0].Matches, 1)
	natstest.WaitFor(t, "the consumers to go", func() bool {
		info, err := s.stream.Info(t.Context())
		return err == nil && info.State.Consumers == 0
	})
}

func TestAnExplanationGoesAsFarAsTheLiveWatermark(t *testing.T) {
	s := newFixture(t)
	s.publish(eventAt(0, "a", 1))
	rule := s.job(`{id: r, key: k, pattern: [{begin: x}, {notFollowedBy: y}], within: 10s}`).Drafts[0]
	deadline := start.Add(10 * time.Second)
	for _, c := range []struct {
		watermark, until time.Time
		matches          int
	}{
		{time.Time{}, time.Time{}, 0}, {deadline.Add(-time.Second), time.Time{}, 0}, {deadline, time.Time{}, 1},
		{deadline.Add(time.Hour), deadline, 1}, {deadline.Add(time.Hour), deadline.Add(-time.Nanosecond), 0},
	} {
		watermark := c.watermark
		x, err := s.Explain(t.Context(), s.source, Question{Watermark: watermark, Rule: rule, Key: []string{"a"}, Options: explain.Options{Until: c.until}})
		must(t, err)
		if x.Matches != c.matches || x.Events != 1 || c.until.IsZero() && (x.Open == nil) != (c.matches == 1) {
			t.Errorf("%+v: got %+v", c, x)
		}
	}
}

func TestSummariesKeepToTheirBudget(t *testing.T) {
	const budget, matches = 20_000, 5000
	summary := newSummary(budget)
	summary.comparison = newComparison(1, budget)
	for i := range matches {
		key := fmt.Sprint("rare", i)
		if i%5 == 0 {
			key = "common"
		}
		at := start.Add(time.Duration(i*i) * time.Second).Format(time.RFC3339)
		must(t, summary.addMatch(draftSide, fmt.Appendf(nil, `{"key":%q,"time":%q,"events":{"x":[{"n":%d}]}}`, key, at, i)))
	}
	if side := &summary.comparison.sides[draftSide]; len(summary.keys.counts)*keyOverhead > budget || len(side.byIdentity)*waiterBytes+side.textBytes > budget {
		t.Errorf("it holds %d keys and %d matches", len(summary.keys.counts), len(side.byIdentity))
	}
	var r model.RuleBacktest
	summary.report(&r, start, start)
	var charted uint64
	for _, b := range r.Timeline {
		charted += b.Matches
	}
	same(t, r.TopKeys[0], model.KeyCount{Key: []byte(`"common"`), Matches: matches / 5})
	if charted != matches || len(r.Timeline) > maxBuckets || r.Live.Gained != matches || len(r.Live.GainedSamples) != matchSamples || len(r.Notes) != 2 {
		t.Errorf("charted %d in %d buckets, gained %d, notes %q", charted, len(r.Timeline), r.Live.Gained, r.Notes)
	}
}

// BenchmarkBacktest is paced as in a service, so it measures what a user waits for.
func BenchmarkBacktest(b *testing.B) {
	const events = 200_000
	s := newFixture(b)
	for i := range events {
		_, err := s.js.PublishAsync("in.x", []byte(eventAt(i/100, fmt.Sprint("k", i%1009), i%50)))
		must(b, err)
		if i%2000 == 1999 {
			<-s.js.PublishAsyncComplete()
		}
	}
	const rule = `{id: r, key: k, pattern: [{begin: x, where: v == 1}, {followedBy: y, where: v == 10}], within: 1m}`
	s.deploy(rule)
	for b.Loop() {
		s.run(s.job(rule))
	}
	b.ReportMetric(events*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}
