package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// catalogCopy returns where the catalog keeps its copy, which also gives a savepoint of a stopped service its rules.
func catalogCopy(data string) string { return filepath.Join(data, "catalog.json") }

// readIfExists returns nil for a missing file.
func readIfExists(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}
