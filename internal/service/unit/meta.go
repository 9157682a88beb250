package unit

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/journal"
)

const metaVersion = 1

// meta is a checkpoint's Meta, as JSON. The generation's objects are its attachments.
type meta struct {
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
	lineage
	Mark       journal.Mark `json:"mark"`
	Generation string       `json:"generation"`
	// Timeline names the attachment that has the journal's timeline, if there is one. An older cepd ignores both.
	Timeline string `json:"timeline,omitempty"`
	// Entries names the attachment that has the entries of the lists, if there are any.
	Entries string `json:"entries,omitempty"`
	// Filters picked the messages that follow, whatever the source's subjects have become since.
	Filters []string `json:"filters"`
	// Partition is the unit's index among Partitions.
	Partitions config.Partitions `json:"partitions,omitzero"`
	Partition  int               `json:"partition,omitempty"`
}

// lineage says where a unit's state comes from.
type lineage struct {
	// History is the journal's history.
	History string `json:"history"`
	// Seed is the hash of the Meta of the savepoint that was last started from.
	Seed string `json:"seed,omitempty"`
}

// checkpointOf returns a snapshot of the unit in the form that is stored.
func (o Options) checkpointOf(s journal.Snapshot, l lineage, filters []string, entries *encodedEntries) (checkpoint.Checkpoint, error) {
	m := meta{
		Version: metaVersion, Taken: s.Taken.UTC(), lineage: l, Mark: s.Mark, Generation: s.Generation.Hash, Filters: filters,
		Partitions: o.Source.Partitions, Partition: o.Partition,
	}
	attachments := maps.Clone(s.Generation.Objects)
	if s.Timeline != nil {
		timeline, err := json.Marshal(s.Timeline)
		if err != nil {
			return checkpoint.Checkpoint{}, err
		}
		m.Timeline = journal.Hash(string(timeline))
		attachments[m.Timeline] = string(timeline)
	}
	entries.update(s.Entries)
	if entries.hash != "" {
		m.Entries, attachments[entries.hash] = entries.hash, entries.text
	}
	encoded, err := json.Marshal(m)
	return checkpoint.Checkpoint{Meta: encoded, Images: []engine.Image{s.Image}, Attachments: attachments}, err
}

// encodedEntries spares a checkpoint the encoding of entries that have not changed since the last.
type encodedEntries struct {
	of         cond.Entries
	text, hash string
}

func (e *encodedEntries) update(entries cond.Entries) {
	if entries == (cond.Entries{}) {
		*e = encodedEntries{}
	} else if entries != e.of {
		text := journal.EncodeListEntries(entries.ChangesSince(cond.Entries{}))
		*e = encodedEntries{of: entries, text: text, hash: journal.Hash(text)}
	}
}

// entriesIn returns those of the checkpoint that m is of.
func (m meta) entriesIn(c checkpoint.Checkpoint) (cond.Entries, error) {
	if m.Entries == "" {
		return cond.Entries{}, nil
	}
	entries, err := journal.ReadListEntries(c.Attachments[m.Entries])
	return cond.Entries{}.With(entries...), err
}

func oldestMeta(store *checkpoint.Store) (meta, error) {
	data, err := store.OldestMeta()
	if err != nil {
		return meta{}, err
	}
	return readMeta(data)
}

func readMeta(data []byte) (m meta, err error) {
	err = json.Unmarshal(data, &m)
	if m.Version > metaVersion {
		return m, journal.NewerFormat("its position has", m.Version, metaVersion)
	}
	if err != nil || m.Version == 0 {
		return m, checkpoint.ErrDamaged
	}
	return m, nil
}
