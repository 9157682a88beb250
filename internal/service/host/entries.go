package host

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/entries"
	"github.com/cepd/cepd/internal/service/model"
)

// Entries returns the store of the entries that lie over the lists.
func (h *Host) Entries() *entries.Store { return h.entries }

// entriesCopy fills in for what NATS has lost, and gives the savepoint of a stopped service its entries.
func entriesCopy(data string) string { return filepath.Join(data, "entries.json") }

// openEntries must come before the catalog is opened, which asks for their outbox.
func (h *Host) openEntries(ctx context.Context) error {
	copied, err := readIfExists(entriesCopy(h.config.Data))
	if err == nil {
		h.entries, err = entries.Open(ctx, stores.NewEntryLog(h.conn.Conn), copied, h.log)
	}
	return err
}

// outboxes returns the changes of silences and entries that the audit trail may lack, with the oldest first.
func (h *Host) outboxes(ctx context.Context) ([]model.Change, error) {
	ofSilences, err := h.silences.Outbox(ctx)
	if err != nil {
		return nil, err
	}
	ofEntries, err := h.entries.Outbox(ctx)
	changes := slices.Concat(ofSilences, ofEntries)
	slices.SortStableFunc(changes, func(a, b model.Change) int { return a.Time.Compare(b.Time) })
	return changes, err
}

// attachEntries takes those of any savepoint, and has the units follow them.
func (h *Host) attachEntries(ctx context.Context, from checkpoint.Savepoint) error {
	if len(from.Catalog) > 0 {
		var saved struct{ Entries json.RawMessage }
		_ = json.Unmarshal(from.Catalog, &saved) // the catalog has been read
		if err := h.entries.Import(ctx, saved.Entries, savepointID(from)); err != nil {
			return fmt.Errorf("savepoint: %w", err)
		}
	}
	h.entries.Attach(ctx, entries.Service{Catalog: h.catalog, Announce: h.revisions.announceEntries, Await: h.awaitEntries})
	return nil
}

func (h *Host) awaitEntries(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, changeWait)
	defer cancel()
	if err := h.coordinator.awaitRules(ctx); err != nil {
		return fmt.Errorf("the change is stored, and takes effect as soon as it can: %w", err)
	}
	return nil
}

// exportEntries returns nil if there has never been an entry.
func (h *Host) exportEntries(ctx context.Context) ([]byte, error) {
	if err := h.entries.CatchUp(ctx); err != nil {
		return nil, err
	}
	return h.entries.Export()
}

// keepEntriesCopied writes the copy after changes, and a last time when ctx ends.
func (h *Host) keepEntriesCopied(ctx context.Context) {
	copying := retry.New("copying the entries of lists to the data folder", h.log)
	var copied time.Time
	for ended := false; ; {
		began := time.Now()
		if changed := h.entries.Changed(); !changed.Equal(copied) {
			data, err := h.entries.Export()
			if err == nil {
				err = replaceFile(entriesCopy(h.config.Data), data)
			}
			if err == nil {
				copied = changed
				copying.Succeeded()
			} else {
				copying.Failed(err)
			}
		}
		if ended {
			return
		}
		ended = retry.Sleep(ctx, max(copyInterval, min(copyPause*time.Since(began), time.Minute))) != nil
	}
}
