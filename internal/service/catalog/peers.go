package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/rules"
)

// rememberedFiles bounds the sets of rule files that are known to have been in force.
const rememberedFiles = 64

// Peers is the other processes of a cluster.
type Peers interface {
	// HaveFiles reports whether any of them reads rule files.
	HaveFiles() bool
	// ShowFiles tells them the fingerprint of those that this process has just read.
	ShowFiles(ctx context.Context, fingerprint string) error
	// Spread returns once all of them run what is stored.
	Spread(ctx context.Context) error
}

// CatchUp returns once this process runs what is stored.
func (c *Catalog) CatchUp(ctx context.Context) error { return c.inTurn(ctx, c.catchUp) }

// spread must not hold the turn, since a peer may be waiting for this process in its own.
func (c *Catalog) spread(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := c.settings.Peers.Spread(ctx); err != nil {
		return fmt.Errorf("the change is stored, and takes effect on every node as soon as it can: %w", err)
	}
	return nil
}

// noteFiles makes a set the newest of those that have been in force, and tells the outcome whether it is one that was replaced.
func (d *draft) noteFiles(set rules.Set) {
	files := fingerprint(set)
	at := slices.Index(d.files, files)
	if d.outcome.Files, d.outcome.Replaced = files, at > 0; at != 0 {
		earlier := slices.DeleteFunc(slices.Clone(d.files), func(other string) bool { return other == files })
		d.files, d.changed = append([]string{files}, earlier[:min(len(earlier), rememberedFiles-1)]...), true
	}
}

// fingerprint leaves out where the files lie, which may differ between nodes.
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
func (s *State) Files() string {
	if len(s.files) == 0 {
		return ""
	}
	return s.files[0]
}
