package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
)

// Arrangement is the setting up of a source's partitions, before any of its units is opened.
type Arrangement struct {
	// Options are those of any of the source's units.
	Options
	// Saved are the units of a savepoint, of all sources, by name.
	Saved map[string]checkpoint.Checkpoint
	// Shared says that the units' checkpoints need not be in this data folder.
	Shared bool
}

// Arrange settles how the source is split, and returns the savepoints that its units are to start from, by name.
// It redistributes a savepoint with other partitions. Without a savepoint, it refuses other partitions than the last.
func (a Arrangement) Arrange(ctx context.Context) (map[string]checkpoint.Checkpoint, error) {
	for {
		if starts, err := a.arrange(ctx); !errors.Is(err, natsio.ErrLayoutMoved) {
			return starts, err
		}
	}
}

func (a Arrangement) arrange(ctx context.Context) (starts map[string]checkpoint.Checkpoint, err error) {
	last, err := a.Records.Layout(ctx, a.Source.Name)
	if err != nil {
		return nil, err
	}
	saved, err := savedUnits(a.Source.Name, a.Saved)
	if err != nil {
		return nil, err
	}
	input, err := a.Conn.FindInput(ctx, a.Source)
	if err != nil {
		return nil, err
	}
	input = a.Conn.Partition(input, a.Source, 0)
	next := last
	if saved == nil {
		next, err = a.withoutSavepoint(ctx, last, input)
	} else if !a.hasStartedFrom(ctx, last, saved) {
		next, starts, err = a.fromSavepoint(ctx, last, saved)
	}
	if err != nil {
		return nil, err
	}
	if next != last {
		if err := a.adopt(ctx, last, next, input); err != nil {
			return nil, err
		}
	}
	if a.Shared {
		err = a.Conn.RemoveShelves(ctx, a.isEarlier)
	}
	return starts, errors.Join(err, a.RemoveEarlierFolders(), a.Conn.RemoveOtherMirrors(ctx, a.Source.Name, input))
}

func (a Arrangement) withoutSavepoint(ctx context.Context, last natsio.Layout, input natsio.Input) (next natsio.Layout, err error) {
	want := a.Source.Partitions
	if !last.Known {
		if last.Partitions, err = a.partitionsOnDisk(); err != nil {
			return last, err
		}
	}
	if last.Partitions != want {
		return last, fmt.Errorf("it last ran with %s, and now has %s; to change that and keep its open attempts, stop cepd, "+
			"run `cepd savepoint create FILE --data %s` (for a cluster, --server URL before stopping it), "+
			"and start once with --from-savepoint FILE", partition.Describe(last.Partitions), partition.Describe(want), a.Data)
	}
	if !last.Known && want.Count > 0 {
		last.Start, err = a.Conn.FirstCursor(ctx, input, a.Log.With("source", a.Source.Name))
	}
	return last, err
}

// hasStartedFrom reports whether every unit already has state that was redistributed from the savepoint.
func (a Arrangement) hasStartedFrom(ctx context.Context, last natsio.Layout, saved *savedSource) bool {
	if last.History == "" || last.Seed != saved.seed || last.Partitions != a.Source.Partitions {
		return false
	}
	for _, name := range a.names() {
		history, err := a.Records.History(ctx, name)
		if err != nil || history != last.History || !a.Shared && !a.hasCheckpoint(name) {
			return false
		}
	}
	a.Log.Info("the partitions already come of this savepoint, so their checkpoints are used in its place", "source", a.Source.Name)
	return true
}

func (a Arrangement) fromSavepoint(ctx context.Context, last natsio.Layout, saved *savedSource) (
	next natsio.Layout, starts map[string]checkpoint.Checkpoint, err error,
) {
	want := a.Source.Partitions
	next = natsio.Layout{Partitions: want, Seed: saved.seed}
	if saved.partitions != want {
		return a.redistribute(ctx, saved)
	}
	starts = map[string]checkpoint.Checkpoint{}
	for i, name := range a.names() {
		starts[name] = saved.units[i]
	}
	if last.Partitions == want && (last.Known || want.Count == 0) {
		next = last
	}
	return next, starts, nil
}

// adopt stores a layout, once any process that still runs the last one is fenced off.
func (a Arrangement) adopt(ctx context.Context, last, next natsio.Layout, input natsio.Input) error {
	if next.Start.IsIn(input) {
		if err := a.Conn.OpenMirror(ctx, input, next.Start); err != nil {
			return err
		}
	}
	if last.Known && last.Partitions != next.Partitions {
		for _, name := range partition.Units(a.Source.Name, last.Partitions) {
			if _, _, err := a.Records.Claim(ctx, name, a.Log); err != nil {
				return err
			}
		}
	}
	return a.Records.SwapLayout(ctx, a.Source.Name, last, next)
}

func (a Arrangement) names() []string { return partition.Units(a.Source.Name, a.Source.Partitions) }

// folders returns the names of the source's units that have a folder of checkpoints, under any partitions.
func (a Arrangement) folders() (names []string, err error) {
	entries, err := os.ReadDir(checkpointFolder(a.Data, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if partition.Source(entry.Name()) == a.Source.Name {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (a Arrangement) hasCheckpoint(name string) bool {
	store, err := checkpoint.Open(checkpointFolder(a.Data, name), a.Checkpoint.Keep)
	return err == nil && len(store.IDs()) > 0
}

// partitionsOnDisk returns those of the source's checkpoints, or today's if none can be read.
func (a Arrangement) partitionsOnDisk() (config.Partitions, error) {
	names, err := a.folders()
	for _, name := range names {
		store, err := checkpoint.Open(checkpointFolder(a.Data, name), a.Checkpoint.Keep)
		if err != nil || len(store.IDs()) == 0 {
			continue
		}
		data, _ := store.OldestMeta() // a unit reports its own damaged checkpoints
		if m, err := readMeta(data); err == nil {
			return m.Partitions, nil
		}
	}
	return a.Source.Partitions, err
}

// isEarlier reports whether a unit is one that the source had under other partitions.
func (a Arrangement) isEarlier(name string) bool {
	return partition.Source(name) == a.Source.Name && !slices.Contains(a.names(), name)
}

// RemoveEarlierFolders frees the data folder, and its savepoints, of the state of earlier partitions. It needs only Source and Data.
func (a Arrangement) RemoveEarlierFolders() error {
	names, err := a.folders()
	for _, name := range names {
		if a.isEarlier(name) {
			err = errors.Join(err, os.RemoveAll(checkpointFolder(a.Data, name)))
		}
	}
	return err
}

// firstCursor returns where a unit without any state begins.
func (u *Unit) firstCursor(ctx context.Context) (natsio.Cursor, error) {
	source := u.options.Source.Name
	layout, err := u.options.Records.Layout(ctx, source)
	switch {
	case err != nil:
		return natsio.Cursor{}, err
	case layout.Seed != "" && len(u.recovery) == 0:
		return natsio.Cursor{}, fmt.Errorf("a start from a savepoint was cut short; start with --from-savepoint again, "+
			"or purge the subject %s of the stream %s to start afresh", natsio.LayoutSubject(source), natsio.RecordStream)
	case layout.Start.IsIn(u.Input()):
		return layout.Start, nil
	}
	return u.options.Conn.FirstCursor(ctx, u.Input(), u.log)
}

// savedSource is one source's part of a savepoint.
type savedSource struct {
	partitions config.Partitions
	// units are by partition.
	units []checkpoint.Checkpoint
	// seed tells it from other savepoints.
	seed string
}

// savedUnits returns nil if the savepoint does not hold the source.
func savedUnits(source string, all map[string]checkpoint.Checkpoint) (*savedSource, error) {
	held := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return partition.Source(name) != source })
	if len(held) == 0 {
		return nil, nil
	}
	first, err := readMeta(all[held[0]].Meta)
	if err != nil {
		return nil, fmt.Errorf("savepoint: %w", err)
	}
	saved := &savedSource{partitions: first.Partitions}
	names := partition.Units(source, first.Partitions)
	for _, name := range names {
		c, found := all[name]
		if !found || len(held) != len(names) {
			return nil, fmt.Errorf("the savepoint holds %d units of a source with %s; "+
				"make one of a cluster with --server, since a data folder has only its own", len(held), partition.Describe(first.Partitions))
		}
		saved.units, saved.seed = append(saved.units, c), hashOf(saved.seed+string(c.Meta))
	}
	return saved, nil
}
