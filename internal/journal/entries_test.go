package journal

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/golden"
)

var mutedList, _ = engine.NewList("muted", []byte(`["2"]`))

// withMuted has the first rule pass over the keys of a list.
func withMuted(settings engine.Config) engine.Config {
	settings.Lists, settings.Rules = []*engine.List{mutedList}, slices.Clone(settings.Rules)
	settings.Rules[0].Filter = `key not in list("muted")`
	return settings
}

func muted(value string, state cond.EntryState) cond.Entry {
	return cond.Entry{List: "muted", Value: value, State: state}
}

// addListEntries changes entries after most messages. Long values make some decisions objects, and have others moved out of the commit.
func (s *script) addListEntries(random *rand.Rand) {
	for position, settings := range s.edits {
		s.edits[position] = withMuted(settings)
	}
	s.listEntries = make([]cond.Entries, len(s.stream.messages)+1)
	var entries cond.Entries
	for position := range s.listEntries {
		if random.IntN(4) > 0 {
			state := []cond.EntryState{cond.Added, cond.Hidden, ""}[random.IntN(3)]
			entries = entries.With(muted(fmt.Sprint(random.IntN(3)), state), muted(strings.Repeat("x", 200+random.IntN(120))+fmt.Sprint(position), cond.Added))
		}
		s.listEntries[position] = entries
	}
}

func (s *script) listEntriesAt(position uint64) cond.Entries {
	if s.listEntries == nil {
		return cond.Entries{}
	}
	return s.listEntries[position]
}

// manyChanges opens an attempt for a key that is muted before and afterwards, among a thousand other changes.
func manyChanges(w *world, j *Journal) (entries cond.Entries) {
	for i := range 1000 {
		entries = entries.With(muted(fmt.Sprint("other", i), cond.Added), muted("a", map[bool]cond.EntryState{false: cond.Added}[i == 500]))
		check(w.T, j.SetListEntries(w.Context(), entries))
		if i%250 == 0 {
			w.send(j, "a", 0)
		}
	}
	check(w.T, j.Commit(w.Context()))
	return entries
}

func TestManyChangesOfEntriesKeepTheCommitSmallAndAreReplayed(t *testing.T) {
	inWorld(t, unbatched, func(w *world) {
		w.settings = withMuted(w.settings)
		j := w.start()
		check(t, w.checkpoint(w.Context(), j))
		entries := manyChanges(w, j)
		check(t, j.Forget(w.Context(), w.snapshot.Mark))
		if commit, _, _ := w.output.LastCommit(w.Context()); len(commit) > movedBytes {
			t.Errorf("the commit has %d bytes", len(commit))
		}
		j.Close()

		j = w.start()
		check(t, j.Forget(w.Context(), w.snapshot.Mark))
		if m := j.Machine(); w.found.Gap != nil || len(m.ListEntries().ChangesSince(entries)) > 0 {
			t.Fatalf("the replay gave the gap %v, or other entries", w.found.Gap)
		}
		check(t, j.SetListEntries(w.Context(), cond.Entries{}))
		w.send(j, "a", 5)
		w.wantRecords(`"key":"a"`)
		check(t, w.checkpoint(w.Context(), j))
		if want := j.Machine().Generation.Objects; len(w.objects) != len(want) {
			t.Errorf("%d objects are left, want %d", len(w.objects), len(want))
		}
	})
}

func TestLostDecisionsAboutEntriesGiveAGap(t *testing.T) {
	inWorld(t, unbatched, func(w *world) {
		w.settings = withMuted(w.settings)
		j := w.start()
		check(t, w.checkpoint(w.Context(), j))
		manyChanges(w, j)
		j.Close()
		maps.DeleteFunc(w.objects, func(_, content string) bool { return strings.Contains(content, `"other500"`) })
		check(t, w.checkpoint(w.Context(), w.start()))
		w.wantRecords("older than the decisions")
	})
}

func TestTheFormatsOfEntriesOpen(t *testing.T) {
	golden.Opens[listEntriesDocument](t, "entries-v1.json")
	golden.Opens[earlierDecisions](t, "earlier-v1.json")
	golden.Opens[commit](t, "commit-v2-entries.json")
}
