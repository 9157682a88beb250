// Package checkpoint stores an engine's state. A [Store] is a folder of incremental checkpoints, one bbolt file each,
// and a [Savepoint] is one portable file. Both are checksummed and versioned, and their content is opaque to this package.
package checkpoint

import (
	"errors"
	"fmt"

	"github.com/cepd/cepd/engine"
)

// formatVersion is the version of checkpoint files and savepoints. The engine versions its images separately.
const formatVersion = 1

// ErrDamaged means that a file is not what was written.
var ErrDamaged = errors.New("the file is damaged")

// Checkpoint is an engine's state at one moment, and what the caller needs to resume from there.
type Checkpoint struct {
	// Meta is a small value of the caller's, such as its position in the input.
	Meta []byte
	// Images are what [engine.Restore] takes. [Store.Save] takes only the newest.
	Images []engine.Image
	// Attachments are large and change rarely, as rules and lists do. A name must always mean the same content,
	// because it is stored only once for a whole image and its deltas. A loaded checkpoint therefore also has the
	// attachments of the checkpoints that it builds on.
	Attachments map[string]string
}

func checkVersion(version uint64) error {
	if version > formatVersion {
		return fmt.Errorf("%w: its format is %d, and this one reads up to %d", engine.ErrNewerFormat, version, formatVersion)
	}
	if version == 0 {
		return ErrDamaged
	}
	return nil
}
