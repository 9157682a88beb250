package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/catalog"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/partition"
	"github.com/cepd/cepd/internal/unit"
)

// ErrDataInUse means that a running cepd has locked a data folder.
var ErrDataInUse = errors.New("another cepd is using it")

// lockData keeps a second process out of a data folder, where both would write the same files.
func lockData(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("data folder %s: %w; stop that one, or choose another folder with --data", path, ErrDataInUse)
	}
	return lock, nil
}

func (s *service) Checkpoint(ctx context.Context) ([]api.Checkpoint, error) {
	var taken []api.Checkpoint
	var failures error
	for _, source := range s.sources {
		for i, u := range source.units {
			info, err := u.Checkpoint(ctx)
			taken, failures = append(taken, source.describeCheckpoint(i, info)), errors.Join(failures, named(u.Name(), err))
		}
	}
	return taken, failures
}

// Savepoint holds changes of rules off, so that the file's rules are those of its state.
func (s *service) Savepoint(ctx context.Context) (checkpoint.Savepoint, error) {
	savepoint := checkpoint.Savepoint{Created: time.Now(), Units: map[string]checkpoint.Checkpoint{}}
	err := s.catalog.Hold(ctx, func(state *catalog.State) (err error) {
		for _, u := range s.sources.units() {
			if savepoint.Units[u.Name()], err = u.Savepoint(ctx); err != nil {
				return named(u.Name(), err)
			}
		}
		savepoint.Catalog, err = state.Export()
		return err
	})
	return savepoint, err
}

// StoredSavepoint makes a savepoint of the newest checkpoints in a stopped service's data folder.
func StoredSavepoint(data string, log *slog.Logger) (checkpoint.Savepoint, error) {
	savepoint := checkpoint.Savepoint{Created: time.Now()}
	if _, err := os.Stat(data); err != nil {
		return savepoint, fmt.Errorf("data folder: %w", err)
	}
	lock, err := lockData(data)
	if err != nil {
		return savepoint, err
	}
	defer lock.Close()
	if node, err := lastNode(data); err != nil || node != "" {
		return savepoint, cmp.Or(err, fmt.Errorf("data folder %s belongs to a node of a cluster, and other nodes may have gone on from it; "+
			"make the savepoint of the running cluster, with --server", data))
	}
	if savepoint.Catalog, err = readCatalogCopy(data); err != nil {
		return savepoint, err
	}
	if savepoint.Units, err = unit.Stored(data, log); err == nil && len(savepoint.Units) == 0 {
		err = fmt.Errorf("data folder %s holds no checkpoint", data)
	}
	return savepoint, err
}

// checkSavepoint refuses a savepoint whose state would be dropped in silence.
func checkSavepoint(c config.Config, savepoint checkpoint.Savepoint) error {
	for _, name := range slices.Sorted(maps.Keys(savepoint.Units)) {
		name = partition.Source(name)
		if !slices.ContainsFunc(c.Sources, func(s config.Source) bool { return s.Name == name }) {
			return fmt.Errorf("the savepoint holds the source %q, which is not configured; add it for this start", name)
		}
	}
	return nil
}

func (s *source) describeCheckpoint(index int, c unit.CheckpointInfo) api.Checkpoint {
	return api.Checkpoint{
		Source: s.Name, Partition: s.partitionLabel(index), ID: c.ID,
		Time: c.Taken.UTC(), Position: c.Position, AgeSeconds: time.Since(c.Taken).Seconds(),
		Bytes: c.Bytes, Whole: c.Whole, DurationSeconds: c.Duration.Seconds(), PauseSeconds: c.Pause.Seconds(),
	}
}

func (s *source) checkpointsStatus(index int, c unit.CheckpointStatus) api.CheckpointsStatus {
	status := api.CheckpointsStatus{Completed: c.Completed, Failed: c.Failed}
	if c.Last != nil {
		status.Last = new(s.describeCheckpoint(index, *c.Last))
	}
	if c.Err != nil {
		status.Error = c.Err.Error()
	}
	return status
}

func oldestCheckpoint(sources []api.SourceStatus) (oldest *api.Checkpoint) {
	for _, s := range sources {
		last := s.Checkpoints.Last
		if last == nil {
			return nil
		}
		if oldest == nil || last.Time.Before(oldest.Time) {
			oldest = last
		}
	}
	return oldest
}
