package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/service/explain"
)

const (
	// Each event lengthens every attempt of growing, and they can share nothing.
	growing = `{id: r, key: k, within: 1h, pattern: [{begin: a}, {followedBy: b, where: v >= a.v, oneOrMore: true}, {next: c, where: v < 0}]}`
	// Each event with a v of 2 makes a match of every attempt of fanning.
	fanning = `{id: r, key: k, within: 1h, pattern: [{begin: a, where: v == 1, oneOrMore: true}, {followedByAny: b, where: v == 2}]}`
)

// publishAtOnce publishes events of one time. The engine gets to them all within one call.
func (s *fixture) publishAtOnce(second, count int, key string, v int) {
	events := make([]string, count)
	for i := range events {
		events[i] = eventAt(second, key, v)
	}
	s.publish(events...)
}

func wantNote(t *testing.T, notes []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(notes, "\n"), want) {
		t.Errorf("no note has %q: %q", want, notes)
	}
}

func newCrowdedFixture(t *testing.T) *fixture {
	s := newFixture(t)
	s.stateBytes = 4 << 20
	s.publish(eventAt(0, "early", 1), eventAt(1, "early", 1), eventAt(2, "early", -1), eventAt(100, "other", 1))
	s.publishAtOnce(200, 1000, "busy", 1)
	return s
}

func TestARunStopsWithinACallAtItsMemoryLimit(t *testing.T) {
	s := newCrowdedFixture(t)
	result := s.run(s.job(growing))
	wantNote(t, result.Notes, "stopped early: rule r needs more than the 5 MiB")
	wantNote(t, result.Rules[0].Notes, "complete only up to the event time 2024-01-01T00:03:")
	same(t, result.Rules[0].Matches, 1)
	if open := result.Rules[0].Funnel[1].Open; open > 500 {
		t.Errorf("it went on until %d attempts were open", open)
	}

	x, err := s.Explain(t.Context(), s.source, Question{Rule: s.job(growing).Drafts[0], Key: []string{"early"}, Options: explain.Options{Limit: 10}})
	must(t, err)
	wantNote(t, x.Notes, "stopped early")
	if x.Matches != 1 || !x.Truncated || x.Open != nil {
		t.Errorf("got %+v", x)
	}
}

func TestResultsOfOneTimeCountAsMemory(t *testing.T) {
	s := newFixture(t)
	s.stateBytes = 4 << 20
	s.publishAtOnce(0, 100, "busy", 1)
	s.publishAtOnce(1, 500, "busy", 2)
	wantNote(t, s.run(s.job(fanning)).Notes, "stopped early")
}

func TestADraftOutlastsALiveRuleThatRunsOutOfMemory(t *testing.T) {
	s := newCrowdedFixture(t)
	s.deploy(growing)
	result := s.run(s.job(anyEvent))
	r := result.Rules[0]
	wantNote(t, r.Notes, "The live rules stopped early")
	same(t, len(result.Notes), 0)
	same(t, []uint64{r.Matches, r.Live.Gained, r.Live.Lost}, []uint64{1004, 4, 1})
}

func TestStateThatGrowsSlowlyIsEvictedAndStopsNothing(t *testing.T) {
	s := newFixture(t)
	s.source.Settings.Limits.StateBytes = 100 << 10
	events := make([]string, 5000)
	for i := range events {
		events[i] = eventAt(i/10, fmt.Sprint("k", i), 1)
	}
	s.publish(events...)
	result := s.run(s.job(growing))
	same(t, len(result.Notes), 0)
	wantNote(t, result.Rules[0].Notes, "A limit on state dropped")
}

func TestFiguresSayWhatTheBurstLimitTook(t *testing.T) {
	s := newFixture(t)
	s.source.Settings.Limits.BurstBytes = 1
	s.publishAtOnce(0, 3, "quiet", 1)
	s.publish(eventAt(4000, "busy", 1))
	s.publishAtOnce(4001, 10_005, "busy", 2)
	r := s.run(s.job(fanning)).Rules[0]
	same(t, []uint64{r.Matches, r.Timeouts}, []uint64{10_000, 0})
	wantNote(t, r.Notes, "5 matches and 6 timeouts were dropped")
	wantNote(t, r.Notes, "10000 matches are truncated")
	if len(r.Notes) != 2 {
		t.Errorf("got the notes %q", r.Notes)
	}
}

func TestARunEndsWithinACallWhenItsCallerGoes(t *testing.T) {
	s := newFixture(t)
	s.source.Settings.Limits.BurstBytes = 0
	s.publishAtOnce(0, 200, "busy", 1)
	s.publishAtOnce(1, 200, "busy", 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job, records := s.job(fanning), 0
	job.Record = func(json.RawMessage) error {
		records++
		cancel()
		return nil
	}
	if _, err := s.Backtest(ctx, []Source{s.source}, job); !errors.Is(err, context.Canceled) || records > 20_000 {
		t.Errorf("got %v after %d records", err, records)
	}
}
