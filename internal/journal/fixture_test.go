package journal

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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

var (
	quiet = slog.New(slog.DiscardHandler)
	// The batches are so small that an entry of three records is split.
	batched   = Limits{BatchRecords: 2, BatchBytes: 1 << 20, CommitBytes: 1 << 20, Atomic: true}
	labelled  = Limits{BatchRecords: 2, BatchBytes: 1 << 20, CommitBytes: 1 << 20}
	unbatched = Limits{BatchRecords: 2, BatchBytes: 1 << 20, CommitBytes: 1 << 20, Unbatched: 3}
)

// world is all that outlasts a unit's process.
type world struct {
	*testing.T
	stream   *memoryStream
	output   *memoryOutput
	objects  memoryObjects
	settings engine.Config
	build    string
	// snapshot is the checkpoint, or nil, and history is its history.
	snapshot *Snapshot
	history  string
	// found is what the last start found.
	found Recovery
}

// inWorld runs a test on a fake clock.
func inWorld(t *testing.T, limits Limits, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{
			T: t, stream: &memoryStream{created: time.Now().UTC()}, output: &memoryOutput{limits: limits}, objects: memoryObjects{},
			settings: settingsOf(pairRule("pair", 1)),
		})
	})
}

func (w *world) tryStart(ctx context.Context) (j *Journal, err error) {
	o := Options{
		Name: "unit", Unit: UnitSettings{Source: "events", Workers: 1}, Source: w.stream, Output: w.output, Objects: w.objects,
		Settings: w.settings, FirstCursor: w.stream.Start, Build: w.build, Log: quiet,
	}
	if s := w.snapshot; s != nil {
		m, err := NewMachine(o.Unit, s.Generation, s.Mark, s.Image)
		check(w.T, err)
		o.Checkpoint = &Checkpoint{Machine: m, History: w.history, Source: w.stream}
	}
	j, w.found, err = Recover(ctx, o)
	return j, err
}

func (w *world) start() *Journal {
	w.Helper()
	j, err := w.tryStart(w.Context())
	check(w.T, err)
	w.Cleanup(j.Close)
	check(w.T, j.Commit(w.Context()))
	return j
}

// send returns once the event's records are stored. A second event moves the watermark past it.
func (w *world) send(j *Journal, key string, amount int) {
	w.Helper()
	w.stream.publish(key, amount)
	w.stream.publish("clock", -1)
	check(w.T, j.Apply(w.Context(), Arrival{Messages: w.stream.messages[j.Machine().Mark.Position:]}))
	check(w.T, j.Commit(w.Context()))
}

func (w *world) checkpoint(ctx context.Context, j *Journal) error {
	s := j.Snapshot(true)
	if err := j.Commit(ctx); err != nil {
		return err
	}
	w.snapshot, w.history = &s, w.found.History
	return j.Forget(ctx, s.Mark)
}

// wantRecords checks that each record holds its text.
func (w *world) wantRecords(texts ...string) {
	w.Helper()
	if got := w.output.texts(); !slices.EqualFunc(got, texts, strings.Contains) {
		w.Errorf("got %s, want %q", got, texts)
	}
}
