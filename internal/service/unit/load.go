package unit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/partition"
)

// restored is a checkpoint or a savepoint that has been made a machine again.
type restored struct {
	machine *journal.Machine
	meta
	isSavepoint bool
}

func restore(o Options, c checkpoint.Checkpoint) (*restored, error) {
	return restoreWith(o, c, func(config engine.Config) (*engine.Engine, error) {
		if len(c.Images) == 0 {
			return nil, checkpoint.ErrDamaged
		}
		return engine.Restore(config, c.Images...)
	})
}

// restoreWith takes the state from restoreEngine, and all else from c.
func restoreWith(o Options, c checkpoint.Checkpoint, restoreEngine func(engine.Config) (*engine.Engine, error)) (*restored, error) {
	m, err := readMeta(c.Meta)
	if err != nil {
		return nil, err
	}
	// Lists that are still in force are shared with the catalog, and so with the other units.
	today, err := journal.NewGeneration(o.Settings, nil)
	if err != nil {
		return nil, err
	}
	g, err := journal.ReadGeneration(m.Generation, func(hash string) (string, error) {
		if content, held := c.Attachments[hash]; held {
			return content, nil
		}
		return "", checkpoint.ErrDamaged
	}, today)
	if err != nil {
		return nil, err
	}
	entries, err := m.entriesIn(c)
	if err != nil {
		return nil, err
	}
	o.Source.Partitions, o.Partition = m.Partitions, m.Partition
	machine, err := journal.RestoreMachine(o.unitSettings(), g, m.Mark, func(config engine.Config) (*engine.Engine, error) {
		return restoreEngine(plan.WithEntries(config, entries))
	})
	var timeline journal.Timeline
	if err == nil && json.Unmarshal([]byte(c.Attachments[m.Timeline]), &timeline) == nil { // the state is of use without it
		machine.Timeline = &timeline
	}
	return &restored{machine: machine, meta: m}, err
}

// load returns the savepoint, or the newest checkpoint that can be used, or nil.
func (u *Unit) load() (*restored, error) {
	newest, err := u.loadCheckpoint()
	savepoint := u.options.Savepoint
	if savepoint == nil || err != nil {
		return newest, err
	}
	seed := journal.Hash(string(savepoint.Meta))
	if newest != nil && newest.Seed == seed {
		u.log.Info("the checkpoints already come of this savepoint, so they are used in its place")
		return newest, nil
	}
	r, err := restore(u.options, *savepoint)
	if err != nil {
		return nil, fmt.Errorf("savepoint: %w", err)
	}
	r.Seed, r.isSavepoint = seed, true
	u.checkpoints.discardAll()
	return r, nil
}

func (u *Unit) loadCheckpoint() (*restored, error) {
	store := u.checkpoints.store
	for _, id := range store.IDs() {
		var r *restored
		c, info, restoreEngine, err := store.LoadInParts(id)
		if err == nil {
			r, err = restoreWith(u.options, c, restoreEngine)
		}
		if err == nil {
			u.checkpoints.counts.Last = &CheckpointInfo{Info: info, Taken: r.Taken, Position: r.Mark.Position}
			return r, nil
		}
		if errors.Is(err, engine.ErrNewerFormat) || errors.Is(err, fs.ErrPermission) { // the file is sound, so it must stay
			return nil, fmt.Errorf("checkpoint %d: %w", id, err)
		}
		u.log.Warn("a checkpoint cannot be used; falling back to the one before", "checkpoint", id, "error", err)
		u.recovery = append(u.recovery, fmt.Sprintf("checkpoint %d could not be used: %v", id, err))
		store.Discard(id)
	}
	return nil, nil
}

func checkpointFolder(data, unit string) string { return filepath.Join(data, "checkpoints", unit) }

// namesIn lists a folder, which need not exist, and keeps the names for which wanted is true.
func namesIn(folder string, wanted func(name string) bool) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if wanted(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Stored returns the newest intact checkpoint of each unit in a data folder, which the caller has locked.
func Stored(data string, log *slog.Logger) (map[string]checkpoint.Checkpoint, error) {
	folders, err := os.ReadDir(checkpointFolder(data, ""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	newest := map[string]checkpoint.Checkpoint{}
	for _, folder := range folders {
		store, err := checkpoint.Open(checkpointFolder(data, folder.Name()), 1)
		if err != nil {
			return nil, err
		}
		if len(store.IDs()) == 0 {
			continue
		}
		newest[folder.Name()], err = newestIntact(store, log.With("source", folder.Name()))
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", folder.Name(), err)
		}
	}
	return newest, nil
}

func newestIntact(store *checkpoint.Store, log *slog.Logger) (c checkpoint.Checkpoint, err error) {
	for _, id := range store.IDs() {
		c, _, err = store.Load(id)
		if err == nil || errors.Is(err, engine.ErrNewerFormat) {
			break
		}
		log.Warn("a checkpoint cannot be used; falling back to the one before", "checkpoint", id, "error", err)
	}
	return c, err
}

// Summary is what a checkpoint holds.
type Summary struct {
	Source     string
	Partitions config.Partitions
	Partition  int
	Taken      time.Time
	Cursor     journal.Cursor
	Lists      []*engine.List
	Engine     engine.Status
}

// Summarize restores a unit's checkpoint, which shows that it is intact, and says what it holds.
func Summarize(unit string, c checkpoint.Checkpoint) (Summary, error) {
	var o Options
	o.Source.Name = partition.Source(unit)
	r, err := restore(o, c)
	if err != nil {
		return Summary{}, err
	}
	return Summary{
		Source: o.Source.Name, Partitions: r.Partitions, Partition: r.Partition,
		Taken: r.Taken, Cursor: r.Mark.Cursor, Lists: r.machine.Generation.Settings.Lists, Engine: r.machine.Engine.Status(),
	}, nil
}
