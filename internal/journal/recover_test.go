package journal

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

// Each case damages a unit that has a checkpoint with an attempt of a, then an edit, and then an attempt of b.
func TestRecoveryReportsWhatWasLost(t *testing.T) {
	const a, b = `"key":"a"`, `"key":"b"`
	for name, c := range map[string]struct {
		damage func(w *world, earlier memoryOutput)
		want   []string
	}{
		"nothing":        {func(*world, memoryOutput) {}, []string{a, b}},
		"the checkpoint": {func(w *world, _ memoryOutput) { w.snapshot = nil }, []string{"every checkpoint was lost", a, b}},
		"the history":    {func(w *world, _ memoryOutput) { w.history = "another" }, []string{"every checkpoint was lost", a, b}},
		"the commit":     {func(w *world, _ memoryOutput) { w.output.loseCommit() }, []string{"the commit was lost", a, b}},
		"later commits":  {func(w *world, earlier memoryOutput) { *w.output = earlier }, []string{"the commit is behind", a, b}},
		"the rules":      {func(w *world, _ memoryOutput) { clear(w.objects) }, []string{"has lost rules", a, b}},
		"the input":      {func(w *world, _ memoryOutput) { w.stream.evicted = 3 }, []string{"have left the stream", a}},
		"the stream": {
			func(w *world, _ memoryOutput) { w.stream = &memoryStream{created: w.stream.created.Add(time.Hour / 6)} },
			[]string{"have left the stream", "created anew", a},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, batched, func(w *world) {
				j := w.start()
				earlier := *w.output
				w.send(j, "a", 0)
				check(w.T, w.checkpoint(w.Context(), j))
				check(w.T, j.Reconfigure(w.Context(), settingsOf(pairRule("pair", 2))))
				w.send(j, "b", 0)
				j.Close()
				c.damage(w, earlier)
				j = w.start()
				if w.found.Reproducible != (name == "nothing") || w.found.Foreign != (name == "the history") {
					w.Errorf("found %+v", w.found)
				}
				w.send(j, "a", 2)
				w.send(j, "b", 2)
				w.wantRecords(c.want...)
			})
		})
	}
}

func TestAnotherBuildSendsAllOfAHalfStoredEntry(t *testing.T) {
	for build, want := range map[string]int{"": 3, "newer": 2 + 3} {
		inWorld(t, batched, func(w *world) {
			w.settings = threeRules(1)
			j := w.start()
			w.send(j, "a", 0)
			check(w.T, w.checkpoint(w.Context(), j))
			w.output.around = func(write func() (uint64, error)) (uint64, error) {
				if len(w.output.records) > 0 {
					return 0, errNoReply
				}
				return write()
			}
			w.stream.publish("a", 1)
			w.stream.publish("clock", -1)
			check(w.T, j.Apply(w.Context(), Arrival{Messages: w.stream.messages[2:]}))
			synctest.Wait()
			j.Close()
			w.output.around = nil
			w.build = build
			w.start()
			if got := len(w.output.records); got != want {
				w.Errorf("build %q left %d records, want %d", build, got, want)
			}
		})
	}
}

func TestACheckpointFreesTheGenerationsBeforeIt(t *testing.T) {
	inWorld(t, batched, func(w *world) {
		j := w.start()
		for least := 2; least <= 3; least++ {
			check(w.T, j.Reconfigure(w.Context(), settingsOf(pairRule("pair", least))))
		}
		before := len(w.objects)
		check(w.T, w.checkpoint(w.Context(), j))
		if before != 3 || !maps.Equal(w.objects, j.Machine().Generation.Objects) {
			w.Errorf("of %d objects, these are left: %v", before, w.objects)
		}
	})
}

func TestARuleThatMovesToAnotherSourceIsNotCalledDeleted(t *testing.T) {
	inWorld(t, batched, func(w *world) {
		gone, moved := pairRule("gone", 2), pairRule("moved", 2)
		gone.Resolve, moved.Resolve = "false", "false"
		j := w.start()
		check(w.T, j.Reconfigure(w.Context(), settingsOf(gone, moved)))
		w.send(j, "a", 0)
		w.send(j, "a", 2)
		settings := settingsOf()
		settings.RulesElsewhere = []string{"other", "moved"}
		check(w.T, j.Reconfigure(w.Context(), settings))
		w.wantRecords(`"rule":"gone"`, `"rule":"moved"`, `"reason":"deleted"`, `"reason":"edited"`)
	})
}
