// Package checkpoint owns stored engine state: a folder of incremental checkpoints in bbolt, and portable savepoints.
// Both are checksummed and versioned. What they hold is opaque to this package.
package checkpoint

import (
	"errors"
	"fmt"

	"github.com/cepd/cepd/engine"
)

// formatVersion is that of checkpoint files and savepoints. Images have their own.
const formatVersion = 1

// ErrDamaged means that a file is not what was written.
var ErrDamaged = errors.New("the file is damaged")

// Checkpoint is an engine's state at one moment, and what its owner needs to go on from there.
type Checkpoint struct {
	// Meta is small: where the input stood, for example.
	Meta []byte
	// Images are what [engine.Restore] takes. [Store.Save] takes only the newest.
	Images []engine.Image
	// Attachments are large and change rarely, as rules and lists do. A name must always mean the same content,
	// which is then stored once for a whole image and its deltas. A loaded checkpoint may have more than were saved with it.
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
