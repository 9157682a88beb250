package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cepd/cepd/rules"
)

// rememberedFiles bounds the history of fingerprints of rule files.
const rememberedFiles = 64

// Peers is the other processes of a cluster.
type Peers interface {
	// HaveFiles reports whether any node reads rule files.
	HaveFiles() bool
	// AnnounceFiles tells the nodes the fingerprint of the rule files that this process has just read.
	AnnounceFiles(ctx context.Context, fingerprint string) error
}

// recordFiles puts a fingerprint first in the history of rule files. It reports whether those files were in force
// once and have been replaced since.
func (tx *transaction) recordFiles(files string) (replaced bool) {
	at := slices.Index(tx.files, files)
	if at != 0 {
		earlier := slices.DeleteFunc(slices.Clone(tx.files), func(other string) bool { return other == files })
		tx.files = append([]string{files}, earlier[:min(len(earlier), rememberedFiles-1)]...)
		tx.changed = true
	}
	return at > 0
}

// fingerprint leaves out the files' paths, which may differ between nodes.
func fingerprint(set rules.Set) string {
	var parts []string
	for _, definition := range set.Rules {
		parts = append(parts, "rule "+digest([]byte(definition.Text)))
	}
	for _, definition := range set.Lists {
		parts = append(parts, "list "+definition.List.Name()+" "+digest([]byte(definition.List.JSON())))
	}
	slices.Sort(parts)
	return digest([]byte(strings.Join(parts, "\n")))[:12]
}

// Files returns the fingerprint of the rule files that are in force in a cluster, if any.
func (s *State) Files() string { return cmp.Or(s.files...) }
