package stores

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, nats *natstest.Server) *connection.Conn {
	t.Helper()
	c, err := connection.Connect(t.Context(), config.NATS{URL: nats.URL}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestAListingEndsAndIsCompleteWhileObjectsAreRemoved(t *testing.T) {
	ctx := t.Context()
	g := NewGenerations(connect(t, natstest.Start(t)), "unit")
	must(t, g.Put(ctx, map[string]string{"kept": "x"}))
	removed := make(chan struct{})
	var removing sync.WaitGroup
	defer removing.Wait()
	removing.Go(func() {
		defer close(removed)
		for n := range 200 {
			name := fmt.Sprint(n)
			if err := errors.Join(g.Put(ctx, map[string]string{name: "x"}), g.Remove(ctx, name)); err != nil {
				t.Error(err)
			}
		}
	})
	for {
		if hashes, err := g.Hashes(ctx); err != nil || !slices.Contains(hashes, "kept") {
			t.Fatalf("got %v, %v", hashes, err)
		}
		select {
		case <-removed:
			return
		default:
		}
	}
}

func TestAnObjectInADamagedBlockIsReportedLostAndStoredAgain(t *testing.T) {
	large := strings.Repeat("x", 200<<10) + "middle" + strings.Repeat("x", 200<<10) + "last"
	for name, c := range map[string]struct {
		content string
		damage  func([]byte) []byte
	}{
		"cut off":        {large, func(block []byte) []byte { return block[:len(block)/2] }},
		"emptied":        {large, func([]byte) []byte { return nil }},
		"a middle chunk": {large, flip("middle")},
		"the last chunk": {large, flip("last")},
		"one of many":    {strings.Repeat("x", 2<<20) + "last", flip("last")},
		"the only chunk": {"only", flip("only")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, folder, objects := t.Context(), t.TempDir(), map[string]string{"hash": c.content}
			nats := natstest.Start(t, func(o *server.Options) { o.StoreDir = folder })
			must(t, NewGenerations(connect(t, nats), "unit").Put(ctx, objects))
			damageBlock(t, nats, folder, "OBJ_"+generationBucket, c.damage)

			g := NewGenerations(connect(t, nats), "unit")
			if _, err := g.Get(ctx, "hash"); !errors.Is(err, journal.ErrNoObject) {
				t.Errorf("got %v", err)
			}
			if len(c.content) > 1<<20 { // Put only counts the chunks of a large object
				must(t, g.Remove(ctx, "hash"))
			}
			must(t, g.Put(ctx, objects))
			if content, err := g.Get(ctx, "hash"); err != nil || content != c.content {
				t.Errorf("got %d bytes, %v", len(content), err)
			}
		})
	}
}

func TestARegisterInADamagedBlockIsEmptyAndCanBeWritten(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	nats := natstest.Start(t, func(o *server.Options) { o.StoreDir = folder })
	for _, value := range []string{"first", "second"} {
		r, err := OpenRegister(ctx, connect(t, nats), "key")
		must(t, err)
		if data, revision, err := r.Read(ctx); data != nil || revision != 0 || err != nil {
			t.Fatalf("got %q at %d, %v", data, revision, err)
		}
		_, err = r.Swap(ctx, []byte(value), 0)
		must(t, err)
		if data, _, err := r.Read(ctx); string(data) != value || err != nil {
			t.Fatalf("got %q, %v", data, err)
		}
		damageBlock(t, nats, folder, "KV_"+clusterBucket, flip(value))
	}
}

// flip changes a bit of the first marker in a block.
func flip(marker string) func([]byte) []byte {
	return func(block []byte) []byte {
		block[bytes.Index(block, []byte(marker))] ^= 1
		return block
	}
}

// damageBlock changes the newest block file of a stream while its server is stopped.
func damageBlock(t *testing.T, nats *natstest.Server, folder, stream string, damage func([]byte) []byte) {
	t.Helper()
	nats.Stop()
	paths, err := filepath.Glob(filepath.Join(folder, "jetstream/$G/streams", stream, "msgs/*.blk"))
	must(t, err)
	path := slices.Max(paths)
	block, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, damage(block), 0o600))
	nats.Resume()
}
