package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/silence"
	"github.com/cepd/cepd/internal/service/sink"
)

// This file carries the silences to another NATS: in a savepoint, and in a copy in the data folder.

const (
	copyInterval = time.Second
	// copyPause is how many times as long as a copy took the next one waits, since a flood can make it large.
	copyPause = 10
	// lastCopyTimeout bounds the copy that is made during a stop.
	lastCopyTimeout = 2 * time.Second
)

// savedSilences is a stored format, whose parts have their own versions.
type savedSilences struct {
	Saved    time.Time       `json:"saved"`
	Silences json.RawMessage `json:"silences"`
	// Sinks are by name.
	Sinks map[string]sink.Silenced `json:"sinks,omitempty"`
}

// Silences returns the store of the silences.
func (h *Host) Silences() *silence.Store { return h.silences }

func silencesCopy(data string) string { return filepath.Join(data, "silences.json") }

// exportSilences returns nil if there has never been a silence.
func (h *Host) exportSilences(ctx context.Context) ([]byte, error) {
	set, err := h.silences.Read(ctx)
	if err != nil || !json.Valid(set.Export()) {
		return nil, err
	}
	saved := savedSilences{Saved: time.Now().UTC(), Silences: set.Export(), Sinks: map[string]sink.Silenced{}}
	for name, s := range h.sinks {
		saved.Sinks[name], err = s.Silenced(ctx)
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(saved)
}

// withMember adds an export to the catalog of a savepoint as one more member. A cepd without silences passes over
// theirs, and so can still start from the savepoint.
func withMember(catalog []byte, name string, export []byte) []byte {
	members, isObject := bytes.CutSuffix(bytes.TrimSpace(catalog), []byte("}"))
	if !isObject || !json.Valid(export) {
		return catalog
	}
	return slices.Concat(members, []byte(`,"`+name+`":`), export, []byte("}"))
}

// restoreSilences adds the silences of a savepoint. A NATS that has never had any gets those of the data folder, if they are newer.
func (h *Host) restoreSilences(ctx context.Context, from checkpoint.Savepoint) error {
	set, err := h.silences.Read(ctx)
	if err != nil {
		return err
	}
	var catalog struct{ Silences savedSilences }
	_ = json.Unmarshal(from.Catalog, &catalog) // the catalog reports its own damage
	saved, isNew := catalog.Silences, set.Changed().IsZero()
	if isNew {
		var copied savedSilences
		data, err := readIfExists(silencesCopy(h.config.Data))
		if err == nil && data != nil {
			err = json.Unmarshal(data, &copied)
		}
		if err != nil {
			h.log.Warn("the copy of the silences in the data folder cannot be read", "error", err)
		} else if copied.Saved.After(saved.Saved) {
			saved = copied
		}
	}
	if saved.Silences == nil {
		return nil
	}
	// The sinks come first, so that a start which fails on the way finds NATS new again.
	for name, state := range saved.Sinks {
		if s := h.sinks[name]; s != nil && isNew {
			err = errors.Join(err, s.RestoreSilenced(ctx, state))
		}
	}
	if err == nil {
		err = h.silences.Import(ctx, saved.Silences, savepointID(from))
	}
	for name, s := range h.sinks {
		if _, known := saved.Sinks[name]; err == nil && isNew && !known {
			err = s.SkipEndedSilences(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("restore the silences: %w", err)
	}
	return nil
}

// silencesCopier keeps the copy in the data folder up to date, which also gives the savepoint of a stopped service its silences.
type silencesCopier struct {
	*Host
	copying *retry.Job
	// changed and sinkChanges tell what the last copy had.
	changed     time.Time
	sinkChanges uint64
}

func (c *silencesCopier) run(ctx context.Context) {
	for pause := time.Duration(0); retry.Sleep(ctx, max(pause, copyInterval)) == nil; {
		began := time.Now()
		c.update(ctx)
		pause = min(copyPause*time.Since(began), time.Minute)
	}
}

// finish makes the last copy, once the API and the sinks have stopped.
func (c *silencesCopier) finish() {
	ctx, cancel := context.WithTimeout(context.Background(), lastCopyTimeout)
	defer cancel()
	c.update(ctx)
}

func (c *silencesCopier) update(ctx context.Context) {
	var sinkChanges uint64
	for _, s := range c.sinks {
		sinkChanges += s.SilencedChanges()
	}
	set, err := c.silences.Read(ctx)
	if err != nil || set.Changed().Equal(c.changed) && sinkChanges == c.sinkChanges { // others report a failure of NATS
		return
	}
	data, err := c.exportSilences(ctx)
	if err == nil && data != nil {
		err = replaceFile(silencesCopy(c.config.Data), data)
	}
	if err != nil {
		c.copying.Failed(err)
		return
	}
	c.copying.Succeeded()
	c.changed, c.sinkChanges = set.Changed(), sinkChanges
}

func replaceFile(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
