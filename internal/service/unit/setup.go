package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/nats/stores"
)

// Setup prepares a source's partitions, before any of its units is opened.
type Setup struct {
	// Options are the options of any one of the source's units.
	Options
	// Saved are the units of a savepoint, of all sources, by name.
	Saved map[string]checkpoint.Checkpoint
	// Shared says that the units' checkpoints need not be in this data folder.
	Shared bool
}

// Apply settles how the source is split, and returns the savepoints that its units are to start from, by name.
// It redistributes a savepoint with other partitions. Without a savepoint, it refuses other partitions than the last.
func (s Setup) Apply(ctx context.Context) (map[string]checkpoint.Checkpoint, error) {
	for {
		if starts, err := s.try(ctx); !errors.Is(err, output.ErrLayoutMoved) {
			return starts, err
		}
	}
}

func (s Setup) try(ctx context.Context) (starts map[string]checkpoint.Checkpoint, err error) {
	last, err := s.Records.Layout(ctx, s.Source.Name)
	if err != nil {
		return nil, err
	}
	saved, err := savedUnits(s.Source.Name, s.Saved)
	if err != nil {
		return nil, err
	}
	input, err := s.Conn.FindInput(ctx, s.Source)
	if err != nil {
		return nil, err
	}
	input = s.Conn.Partition(input, s.Source, 0)
	next := last
	if saved == nil {
		next, err = s.withoutSavepoint(ctx, last, input)
	} else if !s.hasStartedFrom(ctx, last, saved) {
		next, starts, err = s.fromSavepoint(ctx, last, saved)
	}
	if err != nil {
		return nil, err
	}
	if next != last {
		if err := s.storeLayout(ctx, last, next, input); err != nil {
			return nil, err
		}
	}
	if s.Shared {
		err = stores.RemoveCheckpoints(ctx, s.Conn.Conn, s.isEarlier)
	}
	return starts, errors.Join(err, s.RemoveEarlierFolders(), s.Conn.RemoveOtherMirrors(ctx, s.Source.Name, input))
}

func (s Setup) withoutSavepoint(ctx context.Context, last output.Layout, input source.Input) (next output.Layout, err error) {
	want := s.Source.Partitions
	if !last.Known {
		last.Partitions, err = s.partitionsOnDisk()
		if err != nil {
			return last, err
		}
	}
	if last.Partitions != want {
		return last, fmt.Errorf("it last ran with %s, and now has %s; to change that and keep its open attempts, stop cepd, "+
			"run `cepd savepoint create FILE --data %s` (for a cluster, --server URL before stopping it), "+
			"and start once with --from-savepoint FILE", partition.Describe(last.Partitions), partition.Describe(want), s.Data)
	}
	if !last.Known && want.Count > 0 {
		last.Start, err = s.Conn.Source(input, s.Log.With("source", s.Source.Name)).Start(ctx)
	}
	return last, err
}

// hasStartedFrom reports whether every unit already has state that was redistributed from the savepoint.
func (s Setup) hasStartedFrom(ctx context.Context, last output.Layout, saved *savedSource) bool {
	if last.History == "" || last.Seed != saved.seed || last.Partitions != s.Source.Partitions {
		return false
	}
	for _, name := range s.names() {
		history, err := journal.History(ctx, s.Records.Unit(name))
		if err != nil || history != last.History || !s.Shared && !s.hasCheckpoint(name) {
			return false
		}
	}
	s.Log.Info("the partitions already come of this savepoint, so their checkpoints are used in its place", "source", s.Source.Name)
	return true
}

func (s Setup) fromSavepoint(ctx context.Context, last output.Layout, saved *savedSource) (
	next output.Layout, starts map[string]checkpoint.Checkpoint, err error,
) {
	want := s.Source.Partitions
	next = output.Layout{Partitions: want, Seed: saved.seed}
	if saved.partitions != want {
		return s.redistribute(ctx, saved)
	}
	starts = map[string]checkpoint.Checkpoint{}
	for i, name := range s.names() {
		starts[name] = saved.units[i]
	}
	if last.Partitions == want && (last.Known || want.Count == 0) {
		next = last
	}
	return next, starts, nil
}

// storeLayout first fences off any process that still runs the last layout.
func (s Setup) storeLayout(ctx context.Context, last, next output.Layout, input source.Input) error {
	if s.Conn.Source(input, s.Log).Contains(next.Start) {
		if err := s.Conn.OpenMirror(ctx, input, next.Start); err != nil {
			return err
		}
	}
	if last.Known && last.Partitions != next.Partitions {
		for _, name := range partition.Units(s.Source.Name, last.Partitions) {
			if _, _, err := journal.Claim(ctx, s.Records.Unit(name), name, s.Log); err != nil {
				return err
			}
		}
	}
	return s.Records.SwapLayout(ctx, s.Source.Name, last, next)
}

func (s Setup) names() []string { return partition.Units(s.Source.Name, s.Source.Partitions) }

// folders returns the names of the source's units that have a folder of checkpoints, under any partitions.
func (s Setup) folders() ([]string, error) {
	return namesIn(checkpointFolder(s.Data, ""), func(name string) bool { return partition.Source(name) == s.Source.Name })
}

func (s Setup) hasCheckpoint(name string) bool {
	store, err := checkpoint.Open(checkpointFolder(s.Data, name), s.Checkpoint.Keep)
	return err == nil && len(store.IDs()) > 0
}

// partitionsOnDisk returns the partitions of the source's checkpoints, or today's if none can be read.
func (s Setup) partitionsOnDisk() (config.Partitions, error) {
	names, err := s.folders()
	for _, name := range names {
		store, err := checkpoint.Open(checkpointFolder(s.Data, name), s.Checkpoint.Keep)
		if err != nil || len(store.IDs()) == 0 {
			continue
		}
		if m, err := oldestMeta(store); err == nil { // a unit reports its own damaged checkpoints
			return m.Partitions, nil
		}
	}
	return s.Source.Partitions, err
}

// isEarlier reports whether a unit is one that the source had under other partitions.
func (s Setup) isEarlier(name string) bool {
	return partition.Source(name) == s.Source.Name && !slices.Contains(s.names(), name)
}

// RemoveEarlierFolders removes the checkpoints of earlier partitions, which would otherwise end up in savepoints.
// It needs only Source and Data.
func (s Setup) RemoveEarlierFolders() error {
	names, err := namesIn(checkpointFolder(s.Data, ""), s.isEarlier)
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(checkpointFolder(s.Data, name)))
	}
	return err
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
		saved.units = append(saved.units, c)
		saved.seed = journal.Hash(saved.seed + string(c.Meta))
	}
	return saved, nil
}
