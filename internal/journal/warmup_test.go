package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/rules"
)

// memoryPast is a Past that reads batch messages after each pause.
type memoryPast struct {
	*world
	batch int
	pause time.Duration
	// reads, if set, counts the messages that were read.
	reads *int
	// complete, if set, is told what the last Locate found.
	complete *atomic.Bool
}

func (p memoryPast) Locate(_ context.Context, end Cursor, watermark time.Time, lookback time.Duration) (Extent, error) {
	s := p.stream
	held := s.stored()[min(s.evicted, end.Position):end.Position]
	if len(held) == 0 {
		return Extent{From: end}, nil
	}
	if watermark.IsZero() {
		watermark = held[len(held)-1].Stamp
	}
	since := watermark.Add(-lookback)
	older, _ := slices.BinarySearchFunc(held, since, func(m engine.Message, t time.Time) int { return m.Stamp.Compare(t) })
	if p.complete != nil {
		p.complete.Store(older > 0)
	}
	return Extent{
		Past: pipeline.Past{Since: since, Complete: older > 0}, From: s.cursor(s.evicted + uint64(older)), Messages: uint64(len(held) - older),
	}, nil
}

func (p memoryPast) Read(ctx context.Context, from Cursor, end uint64, visit func(Arrival) error) error {
	for batch := range slices.Chunk(p.stream.stored()[min(from.Position, end):end], p.batch) {
		if err := retry.Sleep(ctx, p.pause); err != nil {
			return err
		}
		if p.reads != nil {
			*p.reads += len(batch)
		}
		if err := visit(Arrival{Messages: batch}); err != nil {
			return err
		}
	}
	return nil
}

func (p memoryPast) Advances(context.Context, time.Time) (advances []pipeline.Advance, _ error) {
	for _, record := range p.output.texts() {
		if a, ok := pipeline.AdvanceOf([]byte(record)); ok {
			advances = append(advances, a)
		}
	}
	return advances, nil
}

// settingsWith returns settings in event time with the rules and lists of some documents.
func (w *world) settingsWith(documents ...string) engine.Config {
	w.Helper()
	set, err := rules.Parse("", []byte(strings.Join(documents, "\n---\n")), rules.Options{})
	check(w.T, err)
	settings := settingsOf()
	settings.Time.Mode, settings.Time.Field = engine.EventTime, "ts"
	for _, d := range set.Rules {
		settings.Rules = append(settings.Rules, d.Rule)
	}
	for _, d := range set.Lists {
		settings.Lists = append(settings.Lists, d.List)
	}
	return settings
}

// warmupWorld has a journal with ten minutes of history, in which each key from k0 to k4 has had an amount of 0.
// A warm-up takes a second for each message.
type warmupWorld struct {
	*world
	j     *Journal
	reads int
}

func inWarmupWorld(t *testing.T, first []string, test func(*warmupWorld)) {
	inWorld(t, labelled, func(inner *world) {
		w := &warmupWorld{world: inner}
		w.settings = w.settingsWith(first...)
		w.j = w.start()
		check(w.T, w.checkpoint(w.Context(), w.j))
		for i := range 5 {
			w.send(w.j, fmt.Sprint("k", i), 0)
		}
		test(w)
	})
}

func (w *warmupWorld) change(documents ...string) {
	w.Helper()
	w.settings = w.settingsWith(documents...)
	w.apply()
}

func (w *warmupWorld) apply() {
	w.Helper()
	check(w.T, w.j.Change(w.Context(), w.settings, WarmupOptions{Past: memoryPast{world: w.world, batch: 1, pause: time.Second, reads: &w.reads}}))
}

func (w *warmupWorld) awaitSwitch() {
	w.Helper()
	select {
	case <-w.j.Warming().Done:
	case <-time.After(time.Hour):
		w.Fatalf("it is still warming: %+v", w.j.Warming())
	}
	synctest.Wait()
}

func (w *warmupWorld) wantInForce(ids ...string) {
	w.Helper()
	if got := slices.Sorted(slices.Values(convert(w.j.Rules(), ruleID))); !slices.Equal(got, ids) {
		w.Errorf("the rules in force are %q, want %q", got, ids)
	}
}

func (w *warmupWorld) status(id string) (s engine.RuleStatus) {
	w.j.WithEngine(func(e *engine.Engine) {
		all := e.Status().Rules
		s = all[slices.IndexFunc(all, func(r engine.RuleStatus) bool { return r.ID == id })]
	})
	return s
}

// pairText is a rule that matches a key's amount of 0, and then a larger one.
func pairText(id, more string) string {
	return fmt.Sprintf("{id: %s, key: key, within: 1h, pattern: [{begin: a, where: amount == 0}, {followedBy: b, where: amount > 0}], %s}", id, more)
}

func TestAChangeWaitsAsAWholeAndLaterOnesPassIt(t *testing.T) {
	inWarmupWorld(t, []string{pairText("old", ""), pairText("other", "")}, func(w *warmupWorld) {
		change := []string{pairText("new", "warmup: 9m"), pairText("companion", ""), "{list: names, values: [a]}"}
		w.change(append(change, pairText("other", ""))...)
		w.wantInForce("old", "other")
		if got := w.j.Warming(); !slices.Equal(got.Rules, []string{"companion", "new", "old"}) || got.Total != 10 {
			t.Errorf("the warm-up is %+v", got)
		}
		time.Sleep(5500 * time.Millisecond)
		w.change(append(change, pairText("later", ""), pairText("needy", `filter: 'key in list("names")'`))...)
		w.wantInForce("old", "other") // needy needs the list that is held
		w.change(append(change, pairText("later", ""), pairText("passing", ""))...)
		w.wantInForce("old", "other", "passing")
		w.send(w.j, "k1", 5)
		w.awaitSwitch()
		w.wantInForce("companion", "later", "new", "passing")
		w.send(w.j, "k1", 6)
		w.send(w.j, "k2", 7)
		w.wantRecords(`"rule":"old"`, `"rule":"other"`, `"rule":"new","version":1,"key":"k2"`)
		if w.reads != 10 {
			t.Errorf("%d messages were read, want each of the 10 once", w.reads)
		}
	})
}

func TestAPauseIsNeverHeldAndAResumeWarms(t *testing.T) {
	inWarmupWorld(t, []string{pairText("r", "")}, func(w *warmupWorld) {
		w.change(pairText("r", "warmup: 9m, filter: amount >= 0"))
		w.settings.Rules = slices.Clone(w.settings.Rules)
		w.settings.Rules[0].Paused = true
		w.apply()
		if w.j.Warming() != nil || !w.status("r").Paused {
			t.Fatal("the pause is not in force")
		}
		w.send(w.j, "missed", 0)
		w.change(pairText("r", "warmup: 9m, filter: amount >= 0"))
		w.awaitSwitch()
		w.send(w.j, "missed", 1)
		w.wantRecords(`"key":"missed"`)
	})
}

func TestAWarmupsBudgetCountsTheMatchesOfFiringKeys(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		for i := range 2 * (16 << 20) / len(padding) { // the budget is checked after each 16 MiB
			w.stream.publish(fmt.Sprint("large", i), 7)
			m := &w.stream.messages[len(w.stream.messages)-1]
			m.Data = fmt.Appendf(nil, `{"padding":%q,%s`, padding, m.Data[1:])
		}
		w.send(w.j, "k9", 0)
		w.settings = w.settingsWith("{id: r, warmup: 2h, key: key, resolve: amount > 7, pattern: [{begin: a, where: amount == 7}]}")
		w.settings.Limits.StateBytes = 4 << 20
		w.apply()
		w.awaitSwitch()
		if s := w.status("r"); s.Dropped == 0 || s.Firing == 0 {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestALaterEditReplacesAWarmup(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		w.change(pairText("r", `warmup: 9m, filter: 'key != "k2"'`))
		time.Sleep(5500 * time.Millisecond)
		w.change(pairText("r", `warmup: 9m, filter: 'key != "k3"'`))
		w.awaitSwitch()
		w.send(w.j, "k2", 1)
		w.send(w.j, "k3", 1)
		w.wantRecords(`"key":"k2"`)
	})
}

func TestAShortStreamLeavesARuleUncovered(t *testing.T) {
	inWarmupWorld(t, []string{"{id: other, pattern: [{begin: a, where: 'false'}]}"}, func(w *warmupWorld) {
		w.change(pairText("r", "warmup: 13m"))
		w.awaitSwitch()
		first := w.stream.messages[0].Stamp
		if s := w.status("r"); len(s.UnseenFields) > 0 || !s.Uncovered || !s.CoveredSince.Equal(first) || !s.ReportsFrom.Equal(first.Add(13*time.Minute)) {
			t.Errorf("the status is %+v", s)
		}
		for _, key := range []string{"k0", "k1", "k2"} { // at the minutes 11, 13 and 15
			w.send(w.j, key, 1)
		}
		w.wantRecords(`"key":"k2"`)
	})
}

func TestALongerWarmupKeepsStateThatKnowsMore(t *testing.T) {
	inWarmupWorld(t, []string{pairText("r", "")}, func(w *warmupWorld) {
		w.stream.evicted = 6
		w.change(pairText("r", "warmup: 8m"))
		w.awaitSwitch()
		w.send(w.j, "k0", 1)
		w.wantRecords(`"key":"k0"`)
	})
}

func TestHistorySuppressesNothing(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		w.change("{id: r, warmup: 9m, key: key, suppress: 1h, pattern: [{begin: a, where: amount >= 0}]}")
		w.awaitSwitch()
		w.send(w.j, "k4", 1)
		w.send(w.j, "k4", 2)
		w.wantRecords(`"amount":1`)
	})
}

func TestAWarmupThatFallsBehindGoesBackToTheStream(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		w.change(pairText("r", "warmup: 9m"))
		synctest.Wait()
		for range feedBytes/len(padding) + 2 {
			w.stream.publishFlood(0)
			check(t, w.j.Apply(w.Context(), Arrival{Messages: w.stream.messages[w.j.Machine().Mark.Position:]}))
		}
		w.send(w.j, "k9", 0)
		w.awaitSwitch()
		w.send(w.j, "k9", 1)
		w.wantRecords(`"key":"k9"`)
		if want := len(w.stream.messages) - 2; w.reads != want {
			t.Errorf("%d messages were read, want %d", w.reads, want)
		}
	})
}

// failingObjects stores nothing but generations while full is set.
type failingObjects struct {
	memoryObjects
	full *atomic.Bool
}

func (o failingObjects) Put(ctx context.Context, objects map[string]string) error {
	for _, content := range objects {
		if o.full.Load() && !strings.Contains(content, `"limits"`) {
			return errors.New("the disk is full")
		}
	}
	return o.memoryObjects.Put(ctx, objects)
}

func TestTheWarmedStateIsStoredUntilNoReplayNeedsIt(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		for range 12 { // more than fits in the document
			w.stream.publish("large", 0)
			m := &w.stream.messages[len(w.stream.messages)-1]
			m.Data = fmt.Appendf(nil, `{"padding":%q,%s`, padding, m.Data[1:])
		}
		w.send(w.j, "k9", 0)
		var full atomic.Bool
		full.Store(true)
		w.j.generations.objects = failingObjects{w.objects, &full}
		w.change(pairText("r", "warmup: 20m"))
		time.Sleep(time.Minute)
		if err := w.j.Warming().Err; err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("the error is %v", err)
		}
		full.Store(false)
		w.awaitSwitch()
		check(t, w.j.Forget(w.Context(), w.snapshot.Mark))
		w.j.Close()
		w.j = w.start()
		check(t, w.j.Forget(w.Context(), w.snapshot.Mark))
		w.j.Close()
		w.j = w.start()
		if s := w.status("r"); w.found.Gap != nil || s.Attempts != 17 {
			t.Errorf("after a replay the gap is %v, and there are %d attempts", w.found.Gap, s.Attempts)
		}
		for range 2 {
			check(t, w.checkpoint(w.Context(), w.j))
		}
		if len(w.objects) != 1 {
			t.Errorf("%d objects are left", len(w.objects))
		}
	})
}

func TestANewInputKeepsWhatItsReadersWarmupGaveIt(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		input := strings.Replace(pairText("input", "report: false"), "1h", "8m", 1)
		w.change(input, "{id: reader, warmup: 1m, from: [input], key: key, pattern: [{begin: a}]}")
		w.awaitSwitch()
		w.send(w.j, "k4", 1)
		w.wantRecords(`"rule":"reader"`)
	})
}

func TestAFeatureThatARestoreLeavesEmptyIsFilledAgain(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		w.change("{id: seen, key: key, feature: {over: 1h}, aggregate: {n: count()}}",
			`{id: first, key: key, pattern: [{begin: a, where: 'feature("seen").n == 0'}]}`)
		check(t, w.checkpoint(w.Context(), w.j))
		whileWarming := *w.snapshot
		w.awaitSwitch()
		check(t, w.j.Forget(w.Context(), w.j.Machine().Mark))
		w.j.Close()
		*w.snapshot = whileWarming
		w.j = w.start()
		w.apply()
		w.awaitSwitch()
		w.send(w.j, "k0", 1)
		w.send(w.j, "k9", 1)
		w.wantRecords(`"kind":"gap"`, `"key":"k9"`)
	})
}

func TestALostWarmedStateIsAGapAndIsMadeAgain(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		w.change(pairText("r", "warmup: 9m"))
		w.awaitSwitch()
		w.j.Close()
		for hash, content := range w.objects {
			if strings.Contains(content, `"heads"`) {
				delete(w.objects, hash)
			}
		}
		w.j = w.start()
		w.wantRecords("lost the state of a warm-up")
		if !w.status("r").Uncovered {
			t.Error("the rule claims to be covered")
		}
		w.apply()
		if got := w.j.Warming(); got == nil || !slices.Equal(got.Rules, []string{"r"}) {
			t.Fatalf("the warm-up is %+v", got)
		}
		w.awaitSwitch()
		w.apply()
		if s := w.status("r"); s.Uncovered || s.Attempts != 5 || w.j.Warming() != nil {
			t.Errorf("the status is %+v, and the warm-up %+v", s, w.j.Warming())
		}
	})
}

func TestAWarmedStateOfFormat1StillOpens(t *testing.T) {
	inWarmupWorld(t, []string{pairText("other", "filter: 'false'")}, func(w *warmupWorld) {
		settings := w.settingsWith(pairText("r", "warmup: 9m"), "{id: fires, warmup: 5m, key: key, resolve: amount > 0, pattern: [{begin: a, where: amount == 0}]}")
		stored, err := json.Marshal(golden.Opens[warmedDocument](t, "warmed-v1.json"))
		check(t, err)
		w.objects["warmed"] = string(stored)
		warmed, err := w.j.generations.loadWarmed(w.Context(), "warmed", settings)
		check(t, err)
		m := w.j.Machine()
		records, err := m.pipeline().Switch(settings, warmed)
		check(t, err)
		if s := w.status("r"); s.Attempts != 5 || s.Uncovered || len(records) != 2 || w.status("fires").Firing != 2 {
			t.Errorf("the switch gave %d records and %+v", len(records), s)
		}
	})
}

func TestARuleThatAReplayLeavesOutStaysForItsReaders(t *testing.T) {
	settings := (&world{T: t}).settingsWith(pairText("input", ""), pairText("unread", ""), "{id: reader, from: [input], pattern: [{begin: a}]}")
	g, err := NewGeneration(settings, nil)
	check(t, err)
	stopped := &stoppedRules{running: map[string]bool{"reader": true}, leftOut: true}
	g, err = stopped.leaveOut(g)
	check(t, err)
	_, err = engine.New(g.Settings)
	check(t, err)
	if got := g.Settings.Rules; len(got) != 2 || !got[0].Paused || got[1].Paused {
		t.Errorf("the rules are %+v", got)
	}
}
