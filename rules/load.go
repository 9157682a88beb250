package rules

import (
	"errors"
	"io/fs"
)

// Load reads rule files, and folders of them.
func Load([]string, Options) (Set, error) { return Set{}, errors.ErrUnsupported }

// LoadFS reads every rule file in a file system.
func LoadFS(fs.FS, Options) (Set, error) { return Set{}, errors.ErrUnsupported }

// Parse reads one rule file.
func Parse(string, []byte, Options) (Set, error) { return Set{}, errors.ErrUnsupported }
