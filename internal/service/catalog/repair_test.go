package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/model"
)

// filled returns a process with a list, a rule that needs it and a paused rule, each in a shard of its own.
func (s *fixture) filled() *Catalog {
	s.t.Helper()
	c, ctx := s.open(), s.t.Context()
	s.expect("list l new")(c.PutList(ctx, "l", []byte("[1]"), model.Edit{}))
	s.expect("a 1 new")(c.PutRule(ctx, "a", ruleText("a", `x in list("l")`), model.Edit{}))
	s.expect("b 1 new")(c.PutRule(ctx, "b", ruleText("b", "x"), model.Edit{}))
	s.expect("b 1 reset")(c.SetPaused(ctx, "b", true, model.Edit{}))
	return c
}

// useCopy has the processes that start from here on find a copy of the present state of c.
func (s *fixture) useCopy(c *Catalog) (path string) {
	s.t.Helper()
	s.settings.Copy = filepath.Join(s.t.TempDir(), "catalog.json")
	must(s.t, writeCopy(s.settings.Copy, c.current.Load().backup()))
	return s.settings.Copy
}

func (s *fixture) run(c *Catalog) {
	var running sync.WaitGroup
	running.Go(func() { c.Run(s.t.Context()) })
	s.t.Cleanup(running.Wait)
}

func (s *fixture) purge(stream, subject string) {
	s.t.Helper()
	found, err := natstest.Connect(s.t, s.nats.URL).Stream(s.t.Context(), stream+stores.CatalogBucket)
	must(s.t, err)
	must(s.t, found.Purge(s.t.Context(), jetstream.WithPurgeSubject(subject)))
}

func (s *fixture) setHead(c *Catalog, encoded []byte) {
	s.t.Helper()
	_, err := c.store.Head.Swap(s.t.Context(), encoded, c.current.Load().sequence)
	must(s.t, err)
}

func (s *fixture) losePart(c *Catalog, part string) {
	s.t.Helper()
	must(s.t, c.store.RemoveParts(s.t.Context(), func(name string) bool { return name == part }))
}

func shardPart(c *Catalog, name string) string { return c.current.Load().head.Shards[shardOf(name)] }

// damages are the ways in which NATS can fail the catalog of [fixture.filled].
var damages = map[string]func(*fixture, *Catalog){
	"a shard is gone":          func(s *fixture, c *Catalog) { s.losePart(c, shardPart(c, "b")) },
	"a list's shard is gone":   func(s *fixture, c *Catalog) { s.losePart(c, shardPart(c, "l")) },
	"a list's values are gone": func(s *fixture, c *Catalog) { s.losePart(c, c.current.Load().listParts["l"]) },
	"the trail is gone":        func(s *fixture, c *Catalog) { s.losePart(c, c.current.Load().head.Trail[0]) },
	"all chunks are gone":      func(s *fixture, _ *Catalog) { s.purge("OBJ_", "$O.*.C.>") },
	"the head is gone":         func(s *fixture, _ *Catalog) { s.purge("KV_", ">") },
	"the head is cut short":    func(s *fixture, c *Catalog) { s.setHead(c, c.current.Load().encoded[:20]) },
	"a shard holds something else": func(s *fixture, c *Catalog) {
		must(s.t, c.store.PutPart(s.t.Context(), shardPart(c, "a"), []byte("{}")))
	},
	"the object store is gone": func(s *fixture, _ *Catalog) {
		must(s.t, natstest.Connect(s.t, s.nats.URL).DeleteObjectStore(s.t.Context(), stores.CatalogBucket))
	},
}

func wantWhole(t *testing.T, c *Catalog, want string) {
	t.Helper()
	if got := exported(t, c); got != want || c.State().Warning() != "" {
		t.Errorf("got %s with the warning %q,\nwant %s", got, c.State().Warning(), want)
	}
}

func TestACurrentCopyRepairsAnyDamage(t *testing.T) {
	for name, damage := range damages {
		for _, ofRelease := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", ofRelease), func(t *testing.T) {
				t.Parallel()
				s := newFixture(t)
				c := s.filled()
				if path := s.useCopy(c); ofRelease {
					must(t, os.WriteFile(path, []byte(exported(t, c)), 0o600))
				}
				damage(s, c)
				wantWhole(t, s.open(), exported(t, c))
				s.settings.Copy = ""
				wantWhole(t, s.open(), exported(t, c))
			})
		}
	}
}

func TestARunningProcessRepairsWhatANewcomerCannot(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t)
			c := s.filled()
			want := exported(t, c)
			c.Attach(c.State(), func(_ context.Context, state *State) error {
				if len(state.Set().Rules) != 2 {
					t.Errorf("the running process was given %d rules", len(state.Set().Rules))
				}
				return nil
			})
			s.run(c)
			damage(s, c)
			newcomer := s.open()
			natstest.WaitFor(t, "the rules", func() bool {
				return newcomer.CatchUp(t.Context()) == nil && exported(t, newcomer) == want && newcomer.State().Warning() == ""
			})
		})
	}
}

func TestChangedFilesDoNotEndTheWarningOfALoss(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.filled()
	s.useCopy(c)
	s.expect("b 2 kept")(c.PutRule(ctx, "b", ruleText("b", "y"), model.Edit{}))
	damages["the head is cut short"](s, c)
	s.write("new.yaml", string(ruleText("new", "x")))
	restarted := s.open()
	restarted.Attach(restarted.State(), func(context.Context, *State) error { return nil })
	s.write("new.yaml", string(ruleText("new", "y")))
	must(t, restarted.ReloadIf(ctx, func(Preview) bool { return true }))
	if state := restarted.State(); state.rules["new"] == nil || !strings.Contains(state.Warning(), "may be lost") {
		t.Errorf("the warning is %q", state.Warning())
	}
}

func TestAnOlderCopyIsNotTakenForCurrent(t *testing.T) {
	for _, name := range []string{"a shard is gone", "all chunks are gone", "the head is gone", "the head is cut short"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx := newFixture(t), t.Context()
			c := s.filled()
			s.useCopy(c)
			s.expect("b 2 kept")(c.PutRule(ctx, "b", ruleText("b", "y"), model.Edit{}))
			damages[name](s, c)
			s.open()
			restarted := s.open()
			if warning := restarted.State().Warning(); !strings.Contains(warning, "the last 1 of 5 changes may be lost") {
				t.Errorf("the warning is %q", warning)
			}
			restarted.Attach(restarted.State(), func(context.Context, *State) error { return nil })
			s.expect("b 3 kept")(restarted.PutRule(ctx, "b", ruleText("b", "z"), model.Edit{}))
			wantWhole(t, s.open(), exported(t, restarted))
		})
	}
}

func TestAnOlderCopyFillsInOnlyForWhatIsDamaged(t *testing.T) {
	s := newFixture(t)
	c := s.filled()
	s.useCopy(c)
	s.expect("b 2 kept")(c.PutRule(t.Context(), "b", ruleText("b", "y"), model.Edit{}))
	s.losePart(c, shardPart(c, "a"))
	s.losePart(c, c.current.Load().listParts["l"])
	wantWhole(t, s.open(), exported(t, c))
}

func TestWithoutACopyTheRestRunsUntilACurrentCopyTurnsUp(t *testing.T) {
	s := newFixture(t)
	c := s.filled()
	current := s.useCopy(c)
	s.losePart(c, c.current.Load().listParts["l"])
	s.settings.Copy = filepath.Join(t.TempDir(), "catalog.json")
	must(t, os.WriteFile(s.settings.Copy, []byte(`{"format":1,"rul`), 0o600))
	first := s.open()
	if state := first.State(); !strings.Contains(state.Warning(), "list l") || state.rules["a"].Problems == nil || !state.rules["b"].Paused {
		t.Errorf("got %s with the warning %q", exported(t, first), state.Warning())
	}
	s.settings.Copy = current
	wantWhole(t, s.open(), exported(t, c))
	must(t, first.CatchUp(t.Context()))
	wantWhole(t, first, exported(t, c))
	if first.State().rules["a"].Problems != nil {
		t.Error("the rule is still stopped")
	}
}

func TestWhenNATSHasNothingLeftTheNewestCopyWins(t *testing.T) {
	s := newFixture(t)
	c := s.filled()
	older := s.useCopy(c)
	s.expect("a 1 deleted")(c.DeleteRule(t.Context(), "a", model.Edit{}))
	newer := s.useCopy(c)
	s.expect("b 1 new")(c.SetPaused(t.Context(), "b", false, model.Edit{}))
	newest := s.useCopy(c)
	s.purge("KV_", ">")
	s.purge("OBJ_", ">")
	s.settings.Copy = older
	if warning := s.open().State().Warning(); !strings.Contains(warning, "any changes after the first 4 may be lost") {
		t.Errorf("the warning is %q", warning)
	}
	s.settings.Copy = newer
	s.open()
	for _, s.settings.Copy = range []string{newest, newer, older} {
		wantWhole(t, s.open(), exported(t, c))
	}
}

func TestAHeadThatWentBackUndoesNoChange(t *testing.T) {
	for _, restart := range []bool{false, true} {
		s := newFixture(t)
		c := s.filled()
		earlier := c.current.Load().encoded
		s.expect("a 1 deleted")(c.DeleteRule(t.Context(), "a", model.Edit{}))
		want := exported(t, c)
		s.setHead(c, earlier)
		if restart {
			s.useCopy(c)
			c = s.open()
		}
		must(t, c.CatchUp(t.Context()))
		s.settings.Copy = ""
		wantWhole(t, s.open(), want)
	}
}

func TestTheCopyOfAnotherServiceOverwritesNothing(t *testing.T) {
	s := newFixture(t)
	c := s.open()
	s.expect("own 1 new")(c.PutRule(t.Context(), "own", ruleText("own", "x"), model.Edit{}))
	s.useCopy(newFixture(t).filled())
	wantWhole(t, s.open(), exported(t, c))
}

func TestPartsLostInAnOutageAreStoredAgain(t *testing.T) {
	s := newFixture(t)
	c := s.filled()
	damaged := c.current.Load()
	s.run(c)
	s.purge("OBJ_", "$O.*.C.>")
	s.nats.Stop()
	s.nats.Resume()
	natstest.WaitFor(t, "the repair", func() bool { return c.current.Load() != damaged })
	wantWhole(t, s.open(), exported(t, c))
}

// The golden file is a copy with a history and a loss. Once released, it must stay readable.
func TestTheCopyIsWrittenAndReadAsInTheGoldenFile(t *testing.T) {
	const path = "testdata/copy2.golden"
	s := newFixture(t)
	state := goldenState(t, s.settings)
	state.loss = &loss{Time: state.rules["a"].Versions[0].Time, Revision: 3, Kept: 2, Suspects: []string{"rule a"}}
	next, _, err := (&stored{state: emptyState(), head: head{Revision: 3, History: "H"}}).encode(state)
	must(t, err)
	s.settings.Copy = filepath.Join(t.TempDir(), "catalog.json")
	must(t, writeCopy(s.settings.Copy, next.backup()))
	if *update {
		must(t, writeCopy(path, next.backup()))
	}
	written, err := os.ReadFile(s.settings.Copy)
	golden, goldenErr := os.ReadFile(path)
	must(t, errors.Join(err, goldenErr))
	if string(written) != string(golden) {
		t.Errorf("wrote %s", written)
	}
	for _, path := range []string{"testdata/copy1.golden", path} {
		s := newFixture(t)
		s.settings.Copy = path
		if c := s.open(); exported(t, c) != goldenExport(t, s.settings, path) || c.State().loss.Kept != 2 {
			t.Errorf("%s: read %s with the warning %q", path, exported(t, c), c.State().Warning())
		}
	}
}
