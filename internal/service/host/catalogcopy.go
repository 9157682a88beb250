package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
)

// The data folder has a copy of the catalog, written in the background. It gives a savepoint of a stopped service its
// rules, and restores the catalog if NATS has lost it.

const copyInterval = time.Second

func catalogCopy(data string) string { return filepath.Join(data, "catalog.json") }

// readIfExists returns nil for a missing file.
func readIfExists(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (h *Host) restoreCatalogCopy(ctx context.Context) error {
	path := catalogCopy(h.config.Data)
	content, err := readIfExists(path)
	if err != nil || content == nil {
		return err
	}
	h.log.Warn("NATS has no rules stored; taking the copy in the data folder")
	if err := h.catalog.Import(ctx, content, ""); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func writeCatalogCopy(data string, state *catalog.State) error {
	content, err := state.Export()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(catalogCopy(data)+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), catalogCopy(data))
}

// keepCatalogCopied writes the copy after changes, and a last time when ctx ends.
func (h *Host) keepCatalogCopied(ctx context.Context) {
	var copied *catalog.State
	failing := false
	for ended := false; ; {
		if state := h.catalog.State(); state != copied && !h.catalog.IsNew() {
			err := writeCatalogCopy(h.config.Data, state)
			if err == nil {
				copied = state
			} else if !failing {
				h.log.Warn("cannot copy the rules to the data folder; NATS has them", "error", err)
			}
			failing = err != nil
		}
		if ended {
			return
		}
		ended = retry.Sleep(ctx, copyInterval) != nil
	}
}
