package catalog

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func goldenState(t *testing.T, settings Settings) *State {
	tx := transaction{State: emptyState(), settings: settings, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	table, err := engine.NewList("limits", []byte(`{"gold": 5}`))
	must(t, err)
	tx.putList(table, "rules/lists.yaml")
	for _, text := range [][]byte{ruleText("a", "n > 1"), ruleText("a", `n > lookup("limits", tier) # by tier`), ruleText("gone", "x")} {
		set, err := rules.Parse("rules/a.yaml", text, rules.Options{Sources: settings.Rules.Sources, Lists: tx.ListValues()})
		must(t, err)
		must(t, tx.putSet(set, true))
	}
	tx.rules["a"].Paused = true
	tx.deleteRule(tx.rules["gone"], "")
	tx.via = viaFile
	must(t, tx.extendTrail(emptyState()))
	return tx.State
}

// goldenExport returns the export of the golden state, with only what the format of a golden file has.
func goldenExport(t *testing.T, settings Settings, path string) string {
	state := goldenState(t, settings)
	if strings.HasSuffix(path, "1.golden") {
		state.trail = nil
		for i := range state.rules["a"].Versions {
			state.rules["a"].Versions[i].By = ""
		}
	}
	data, err := state.Export()
	must(t, err)
	return string(data)
}

// The golden file has a line for the head, for the export and for each part. Once released, it must stay readable.
func TestTheFormatIsWrittenAndReadAsInTheGoldenFile(t *testing.T) {
	const path = "testdata/format2.golden"
	s := newFixture(t)
	next, parts, err := (&stored{state: emptyState()}).encode(goldenState(t, s.settings))
	must(t, err)
	parts["head"] = next.encoded
	parts["export"], err = next.state.Export()
	must(t, err)
	var written strings.Builder
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		fmt.Fprintf(&written, "%s %s\n", name, parts[name])
	}
	if *update {
		must(t, os.WriteFile(path, []byte(written.String()), 0o600))
	}
	golden, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(string(golden), written.String()); diff != "" {
		t.Fatalf("(-golden +written):\n%s", diff)
	}
	for _, path := range []string{"testdata/format1.golden", path} {
		readGolden(t, path, goldenExport(t, s.settings, path))
	}
}

func readGolden(t *testing.T, path, wantExport string) {
	golden, err := os.ReadFile(path)
	must(t, err)
	s, imported, ctx := newFixture(t), newFixture(t), t.Context()
	store := s.store()
	for line := range strings.Lines(string(golden)) {
		switch name, data, _ := strings.Cut(strings.TrimSpace(line), " "); name {
		case "head":
			_, err = store.Head.Swap(ctx, []byte(data), 0)
			must(t, err)
		case "export":
			must(t, imported.open().Import(ctx, []byte(data), ""))
		default:
			must(t, store.PutPart(ctx, name, []byte(data)))
		}
	}
	for _, c := range []*Catalog{s.open(), imported.open()} {
		if got := exported(t, c); got != wantExport || len(c.State().Set().Rules) != 1 {
			t.Errorf("%s: read %s", path, got)
		}
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	s := newFixture(t)
	_, swapErr := s.store().Head.Swap(t.Context(), []byte(`{"format":3,"shards":[]}`), 0)
	must(t, swapErr)
	if _, err := Open(t.Context(), s.store(), s.settings, quiet); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("got %v", err)
	}
}

func TestProcessesThatRaceLoseNothingAndOneETagWinsOnce(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	s.expect("shared 1 new")(s.open().PutRule(ctx, "shared", ruleText("shared", "x"), model.Edit{}))
	edit := model.Edit{IfMatch: []string{s.open().State().rules["shared"].ETag()}}
	var wins atomic.Int32
	var racers sync.WaitGroup
	for n, c := range []*Catalog{s.open(), s.open(), s.open(), s.open()} {
		racers.Go(func() {
			_, err := c.PutRule(ctx, "shared", ruleText("shared", fmt.Sprint("n > ", n)), edit)
			if refusal, _ := errors.AsType[model.Refusal](err); err == nil {
				wins.Add(1)
			} else if refusal.Status != http.StatusPreconditionFailed {
				t.Error(err)
			}
			for i := range 10 {
				id := fmt.Sprint("r", n, "-", i)
				_, err := c.PutRule(ctx, id, ruleText(id, "x"), model.Edit{})
				err = errors.Join(err, c.current.Load().sweep(ctx, c.store))
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	racers.Wait()
	if got := len(s.open().State().Set().Rules); got != 41 || wins.Load() != 1 {
		t.Errorf("%d rules are stored, and %d edits won", got, wins.Load())
	}
}

func TestAChangeWritesOneShardAndOneSegmentAndASweepLeavesWhatIsNeeded(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.open()
	files := []rules.File{{Data: []byte("{list: l, values: [1]}")}}
	for n := range 200 {
		files = append(files, rules.File{Data: ruleText(fmt.Sprint("r", n), "x")})
	}
	_, err := c.PutFiles(ctx, files, model.Edit{})
	must(t, err)
	parts := func() (n int) {
		must(t, c.store.RemoveParts(ctx, func(string) bool { n++; return false }))
		return n
	}
	before := parts()
	s.expect("r7 2 kept")(c.PutRule(ctx, "r7", ruleText("r7", "y"), model.Edit{}))
	after := parts()
	must(t, c.current.Load().sweep(ctx, c.store))
	if after != before+2 || parts() > before+1 || exported(t, s.open()) != exported(t, c) {
		t.Errorf("parts: %d, then %d, then %d", before, after, parts())
	}
}

func TestOtherProcessesApplyAChangeAndTryUntilItWorks(t *testing.T) {
	s := newFixture(t)
	writer, reader := s.open(), s.open()
	var running atomic.Pointer[State]
	tries := 0
	reader.Attach(reader.State(), func(_ context.Context, state *State) error {
		tries++
		if tries == 1 {
			return errors.New("not now")
		}
		running.Store(state)
		return nil
	})
	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	following.Go(func() { reader.Run(ctx) })
	defer following.Wait()
	defer stop()
	s.expect("a 1 new, list l new")(writer.PutFiles(ctx, []rules.File{{Data: ruleText("a", `x in list("l")`)}, {Data: []byte("{list: l, values: [1]}")}}, model.Edit{}))
	natstest.WaitFor(t, "the rule", func() bool { return running.Load() != nil && len(running.Load().Set().Rules) == 1 })
	s.expect("a 1 deleted")(writer.DeleteRule(ctx, "a", model.Edit{}))
	natstest.WaitFor(t, "its end", func() bool { return len(running.Load().Set().Rules) == 0 })
	if exported(t, reader) != exported(t, writer) {
		t.Errorf("the reader has %s", exported(t, reader))
	}
}

func TestAnOutageChangesNothingAndLostBucketsAreFilledAgain(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.open()
	s.expect("list l new")(c.PutList(ctx, "l", []byte("[1]"), model.Edit{}))
	s.expect("a 1 new")(c.PutRule(ctx, "a", ruleText("a", "x"), model.Edit{}))
	js := natstest.Connect(t, s.nats.URL)
	must(t, errors.Join(js.DeleteKeyValue(ctx, stores.CatalogBucket), js.DeleteObjectStore(ctx, stores.CatalogBucket)))
	s.expect("b 1 new")(c.PutRule(ctx, "b", ruleText("b", "x"), model.Edit{}))
	want := exported(t, c)

	s.nats.Stop()
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := c.DeleteRule(brief, "a", model.Edit{}); err == nil {
		t.Error("a change was acknowledged without NATS")
	}
	s.nats.Resume()
	if got := exported(t, s.open()); got != want || exported(t, c) != want || !strings.Contains(got, `"id":"a"`) {
		t.Errorf("NATS has %s", got)
	}
}
