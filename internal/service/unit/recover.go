package unit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/stores"
)

// Recover takes the source over from any other process, brings the engine to where that left off, and then applies
// today's settings.
func (u *Unit) Recover(ctx context.Context) error {
	needsCheckpoint, err := u.takeOver(ctx)
	if err != nil || !needsCheckpoint {
		return err
	}
	_, err = u.takeCheckpoint(ctx, checkpointRequest{})
	return u.fatal(err)
}

// takeOver is Recover without its checkpoint.
func (u *Unit) takeOver(ctx context.Context) (needsCheckpoint bool, err error) {
	input, loaded := u.Input(), u.loaded
	u.loaded = nil
	o := journal.Options{
		Name: u.Name(), Unit: u.options.unitSettings(), Settings: u.withLanes(u.options.Settings),
		Source: u.source(input), Output: u.options.Records.Unit(u.Name()), Objects: stores.NewGenerations(u.options.Conn.Conn, u.Name()),
		Damaged: len(u.recovery) > 0, FirstCursor: u.firstCursor, Build: build(), Log: u.log,
	}
	earlier := input
	if loaded != nil {
		earlier.Filters = loaded.Filters
		o.Checkpoint = &journal.Checkpoint{Machine: loaded.machine, History: loaded.History, Source: u.source(earlier), IsSavepoint: loaded.isSavepoint}
	}
	replaying, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.replaying, cancel)()
	j, found, err := journal.Recover(replaying, o)
	if err != nil && replaying.Err() != nil {
		return false, cmp.Or(ctx.Err(), ErrInterrupted)
	}
	if err != nil {
		return false, err
	}
	u.journal = j
	u.measure(j.Machine())
	u.lineage.History = found.History
	if found.Foreign {
		u.checkpoints.discardAll()
	} else if loaded != nil {
		u.lineage.Seed = loaded.Seed
	}
	if found.Gap != nil {
		u.recovery = append(u.recovery, found.Gap.Reason)
	}
	u.openReader(input)
	if !u.options.KeepRules {
		if err := u.Reconfigure(ctx, u.options.Settings); err != nil {
			return false, err
		}
	}
	u.options.Settings = engine.Config{} // so that its lists can be freed with their generation
	return !found.Reproducible || !slices.Equal(earlier.Filters, input.Filters) || u.shared != nil && u.shared.behind, nil
}

// firstCursor returns where a unit without any state begins.
func (u *Unit) firstCursor(ctx context.Context) (journal.Cursor, error) {
	name, stream := u.options.Source.Name, u.source(u.Input())
	layout, err := u.options.Records.Layout(ctx, name)
	switch {
	case err != nil:
		return journal.Cursor{}, err
	case layout.Seed != "" && len(u.recovery) == 0:
		return journal.Cursor{}, fmt.Errorf("a start from a savepoint was cut short; start with --from-savepoint again, "+
			"or purge the subject %s of the stream %s to start afresh", output.LayoutSubject(name), output.RecordStream)
	case stream.Contains(layout.Start):
		return layout.Start, nil
	}
	return stream.Start(ctx)
}

// build tells one cepd from another: by its version, or by its file where it was not built from a clean commit.
var build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		return info.Main.Version
	}
	path, _ := os.Executable() // Open fails too
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// The linker puts an id of the whole build near the start.
	hash := sha256.New()
	_, _ = io.CopyN(hash, file, 1<<20) // a shorter file is hashed whole
	return hex.EncodeToString(hash.Sum(nil)[:8])
})
