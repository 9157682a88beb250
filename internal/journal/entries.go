package journal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
)

// The entries of lists are in no generation. A decision has only those that change, and a checkpoint has them all.

const (
	listEntriesVersion = 1
	// mostInlineBytes of changes are written in their decision. More become an object.
	mostInlineBytes = 2 << 10
)

// ListEntries is the entries of lists that a decision changes, or the name of an object that has them.
type ListEntries struct {
	Changes []cond.Entry `json:"changes,omitempty"`
	Object  string       `json:"object,omitempty"`
}

// bytes is an upper bound on the size as JSON.
func (e *ListEntries) bytes() int {
	const escaped = len(`\u0000`)
	bytes := 32 + len(e.Object)
	for _, change := range e.Changes {
		bytes += 56 + len(change.List) + escaped*(len(change.Value)+len(change.Data))
	}
	return bytes
}

type listEntriesDocument struct {
	Version int          `json:"version"`
	Entries []cond.Entry `json:"entries"`
}

// EncodeListEntries returns entries as an object or an attachment holds them.
func EncodeListEntries(entries []cond.Entry) string {
	text, _ := json.Marshal(listEntriesDocument{Version: listEntriesVersion, Entries: entries}) // they are only texts
	return string(text)
}

// ReadListEntries is the reverse of [EncodeListEntries].
func ReadListEntries(text string) ([]cond.Entry, error) {
	var doc listEntriesDocument
	err := json.Unmarshal([]byte(text), &doc)
	if doc.Version > listEntriesVersion {
		return nil, NewerFormat("the entries of lists have", doc.Version, listEntriesVersion)
	}
	return doc.Entries, err
}

// SetListEntries makes these the entries that lie over the lists, between two messages. It takes time only for those that differ.
//
// It does not wait for a commit. No record that depends on the change is stored before its decision, so it is enough
// to call it again after [Recover]. The same holds after an error.
func (j *Journal) SetListEntries(ctx context.Context, entries cond.Entries) error {
	return j.generations.locked(ctx, func() error {
		changes := entries.ChangesSince(j.listEntries)
		if len(changes) == 0 {
			j.listEntries = entries // which later ones are made of
			return nil
		}
		change := &ListEntries{Changes: changes}
		if change.bytes() > mostInlineBytes {
			hash, err := j.generations.put(ctx, EncodeListEntries(changes))
			if err != nil {
				return fmt.Errorf("store the entries: %w", err)
			}
			change = &ListEntries{Object: hash}
		}
		if err := j.makeRoomFor(ctx, Decision{Entries: change}); err != nil {
			return err
		}
		return j.withMachine(func(m *Machine) error {
			j.listEntries = entries
			return m.applyListEntries(Decision{Serial: m.Mark.Decided + 1, After: m.Mark.Position, Entries: change}, entries, changes, j.emit)
		})
	})
}

// applyListEntries is applyDecision for one whose changes lead to these entries.
func (m *Machine) applyListEntries(d Decision, entries cond.Entries, changes []cond.Entry, emit emitter) error {
	old, before := m.ListEntries(), make([]cond.Entry, len(changes))
	for i, change := range changes {
		before[i] = old.Get(change.List, change.Value)
	}
	m.Timeline = m.Timeline.withEntries(EntryChange{Point: m.Point(), Before: before, Now: changes})
	return m.call(func() ([]engine.Record, error) { return m.pipeline().SetEntries(entries), nil }, m.piecesOf(d, emit))
}

// ListEntries returns the entries in force. Any goroutine may call it.
func (m *Machine) ListEntries() cond.Entries { return m.pipeline().Entries() }
