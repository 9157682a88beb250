package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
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
