package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/unit"
)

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
