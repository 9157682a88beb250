package rulefiles

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cepd/cepd/rules"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, id string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("{id: "+id+", pattern: [{begin: a}]}"), 0o600))
}

// watch returns a function that waits until a change is offered in which the folder has just these rules.
func watch(t *testing.T, poll time.Duration, path string, handle func(Change) bool) func(ids ...string) {
	w := NewWatcher([]string{path}, slog.New(slog.DiscardHandler))
	w.brief, w.long, w.poll = 10*time.Millisecond, 100*time.Millisecond, poll
	offered := make(chan []string, 100)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		w.Run(ctx, func(change Change) bool {
			if !handle(change) {
				return false
			}
			set, _ := rules.Load([]string{path}, rules.Options{})
			var ids []string
			for _, definition := range set.Rules {
				ids = append(ids, definition.Rule.ID)
			}
			offered <- ids
			return true
		})
	})
	t.Cleanup(func() { stop(); running.Wait() })
	return func(want ...string) {
		t.Helper()
		for {
			select {
			case ids := <-offered:
				if slices.Equal(ids, want) {
					return
				}
			case <-time.After(20 * time.Second):
				t.Fatalf("no change was offered with %v", want)
			}
		}
	}
}

func TestEventsAloneFindEveryWayOfSaving(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("rules/a.yaml", "a"))
	await := watch(t, time.Hour, "rules", Change.Holds)
	must(t, write("rules/a.yaml", "in-place"))
	await("in-place")
	must(t, write("rules/.a.tmp", "renamed"), os.Rename("rules/.a.tmp", "rules/a.yaml"))
	await("renamed")
	must(t, write("rules/sub/b.yaml", "b"))
	await("renamed", "b")
	must(t, write("rules/sub/b.yaml", "deep"))
	await("renamed", "deep")
	must(t, os.RemoveAll("rules"))
	await()
	must(t, write("rules/c.yaml", "back"))
	await("back")
	must(t, write("rules/c.yaml", "watched-again"))
	await("watched-again")
}

func TestAConfigMapSwapIsOneChange(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("map/..1/r.yaml", "v1"), os.Symlink("..1", "map/..data"), os.Symlink("..data/r.yaml", "map/r.yaml"))
	await := watch(t, time.Hour, "map", Change.Holds)
	for _, n := range []string{"2", "3"} {
		must(t, write("map/.."+n+"/r.yaml", "v"+n), os.Symlink(".."+n, "map/..tmp"), os.Rename("map/..tmp", "map/..data"))
		await("v" + n)
	}
}

func TestThePollFindsWhatSendsNoEventAndAChangePutOffComesBackSettled(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("far/r.yaml", "a"), os.MkdirAll("etc/rules", 0o700), os.Symlink("../../far/r.yaml", "etc/rules/r.yaml"))
	await := watch(t, 50*time.Millisecond, "etc/rules", func(c Change) bool { return c.Settled })
	for _, id := range []string{"bb", "ccc"} {
		must(t, write("far/r.yaml", id))
		await(id)
	}
}

func TestFindAgreesWithLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("r/b.YML", "b"), write("r/a/x.json", "x"), write("r/.hidden/h.yaml", "h"), write("r/b.yaml~", "old"), write("plain", "p"),
		os.Symlink("b.YML", "r/c.yaml"), os.Symlink(".", "r/loop"))
	paths := []string{"r", "plain", "r/a"}
	found, err := Find(paths)
	set, loadErr := rules.Load(paths, rules.Options{})
	must(t, err, loadErr)
	if len(found) != 3 || !slices.EqualFunc(found, set.Rules, func(name string, d rules.Definition) bool { return name == d.File }) {
		t.Errorf("found %q, and loaded %+v", found, set.Rules)
	}
	if _, err := Find([]string{"missing"}); err == nil {
		t.Error("a missing path is no error")
	}
}
