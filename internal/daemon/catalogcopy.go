package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cepd/cepd/internal/service/catalog"
)

// The data folder has a copy of the catalog, which no change waits for. A savepoint of a stopped service is made
// from it, and so is the catalog of a NATS that has lost its own.

const copyInterval = time.Second

func catalogCopy(data string) string { return filepath.Join(data, "catalog.json") }

// readCatalogCopy returns nil where there is none.
func readCatalogCopy(data string) ([]byte, error) {
	content, err := os.ReadFile(catalogCopy(data))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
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
func (d *Daemon) keepCatalogCopied(ctx context.Context, data string) {
	var copied *catalog.State
	failing := false
	for ended := false; ; {
		if state := d.catalog.State(); state != copied && !d.catalog.IsNew() {
			err := writeCatalogCopy(data, state)
			if err == nil {
				copied = state
			} else if !failing {
				d.log.Warn("cannot copy the rules to the data folder; NATS has them", "error", err)
			}
			failing = err != nil
		}
		if ended {
			return
		}
		select {
		case <-time.After(copyInterval):
		case <-ctx.Done():
			ended = true
		}
	}
}
