package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/audit"
)

// In NATS the catalog is a head that names shards, and shards that name the values of their lists. Shards and values
// are parts: written once, before the head that names them. A change writes the shards that it touches and swaps the
// head, which makes it all or nothing.
const (
	// formatVersion 2 adds the audit trail, which an older cepd would drop. Its texts may also have keys and functions
	// that an older cepd lacks, which would have it stop those rules and drop their state.
	formatVersion = 2
	shardCount    = 64
)

// head is the one value that changes.
type head struct {
	Format int `json:"format"`
	// Revision counts the changes.
	Revision uint64 `json:"revision"`
	// Shards has the name of a part for each shard that has ever held something.
	Shards map[int]string `json:"shards"`
	Origin string         `json:"origin,omitempty"`
	Files  []string       `json:"files,omitempty"`
	// History is a random name for this series of revisions. Revisions of different histories cannot be compared.
	// An older cepd ignores and drops it, and Loss too.
	History string `json:"history,omitempty"`
	Loss    *loss  `json:"loss,omitempty"`
	// Trail names the parts that hold the audit trail.
	Trail []string `json:"trail,omitempty"`
}

// loss says that a repair could not prove that it brought everything back.
type loss struct {
	Time time.Time `json:"time"`
	// Revision is the one that was damaged, and Kept that of the backup which filled in for it. Kept is 0 if unknown.
	Revision uint64 `json:"revision"`
	Kept     uint64 `json:"kept,omitempty"`
	// Suspects names some of the rules and lists that may be out of date.
	Suspects []string `json:"suspects,omitempty"`
	// Unlikely says that nothing points to a lost change. The loss is then not reported, but a later backup still makes it good.
	Unlikely bool `json:"unlikely,omitempty"`
}

// shard holds the rules and lists whose names hash to it.
type shard struct {
	Rules        []*Rule        `json:"rules,omitempty"`
	Lists        []storedList   `json:"lists,omitempty"`
	LastVersions map[string]int `json:"lastVersions,omitempty"`
}

type storedList struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	// Part has the values in NATS, and Values has them in an export.
	Part   string `json:"part,omitempty"`
	Values string `json:"values,omitempty"`
}

// export is the whole catalog as one value.
type export struct {
	Format int    `json:"format"`
	Origin string `json:"origin,omitempty"`
	shard
	Trail audit.Trail `json:"trail,omitempty"`
}

func shardOf(name string) int {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return int(hash.Sum32() % shardCount)
}

// partName includes the revision that the part is written for. Once the head has reached that revision, no later head
// can start to refer to the part. So a part that the head does not refer to can be removed without a lock.
func partName(revision uint64, data []byte) string {
	return fmt.Sprintf("%d-%s", revision, digest(data))
}

// holds reports whether data is the content of a part.
func holds(part string, data []byte) bool { return strings.HasSuffix(part, "-"+digest(data)) }

func digestOf(part string) string {
	_, digest, _ := strings.Cut(part, "-")
	return digest
}

func revisionOf(part string) (revision uint64, ok bool) {
	number, _, _ := strings.Cut(part, "-")
	revision, err := strconv.ParseUint(number, 10, 64)
	return revision, err == nil
}

// newestRevision returns the highest revision that one of the parts was written for, or 0.
func newestRevision(parts iter.Seq[string]) (newest uint64) {
	for part := range parts {
		if revision, ours := revisionOf(part); ours {
			newest = max(newest, revision)
		}
	}
	return newest
}

// errDamaged means that stored rules are missing, or are not what was written.
var errDamaged = errors.New("it is missing or damaged")

// decodeVersioned reads a head or an export, after checking its format version.
func decodeVersioned(data []byte, into any) error {
	var versioned struct{ Format int }
	if err := json.Unmarshal(data, &versioned); err != nil || versioned.Format <= 0 {
		return errDamaged
	}
	if versioned.Format > formatVersion {
		return fmt.Errorf("they have format %d, and this cepd reads up to %d; use the cepd that stored them, or a newer one",
			versioned.Format, formatVersion)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// Export returns all of the state, for [Catalog.Import].
func (s *State) Export() ([]byte, error) { return json.Marshal(s.export()) }

func (s *State) export() export {
	whole := export{Format: formatVersion, Origin: s.origin, Trail: s.trail, shard: shard{Rules: s.Rules(), LastVersions: s.lastVersions}}
	for _, list := range s.Lists() {
		whole.Lists = append(whole.Lists, storedList{Name: list.Values.Name(), File: list.File, Values: list.Values.JSON()})
	}
	return whole
}

// addAll adds rules, and lists that have their values with them.
func (s *State) addAll(all shard, known *State, settings Settings) error {
	for _, list := range all.Lists {
		if err := s.addList(list, []byte(list.Values)); err != nil {
			return err
		}
	}
	return s.addRules(all, known, settings)
}

// addList adds a stored list with its values.
func (s *State) addList(list storedList, values []byte) error {
	read, err := engine.NewList(list.Name, values)
	if err == nil {
		s.lists[list.Name] = newList(read, list.File)
	}
	return err
}

// addRules adds stored rules, and must come after their lists. It parses only the texts that differ from those in known.
func (s *State) addRules(stored shard, known *State, settings Settings) error {
	for id, version := range stored.LastVersions {
		s.lastVersions[id] = max(s.lastVersions[id], version)
	}
	lists := s.ListValues()
	for _, rule := range stored.Rules {
		if rule == nil || len(rule.Versions) == 0 {
			return errors.New("a rule has no text")
		}
		if old := known.rules[rule.ID]; old != nil && old.Problems == nil && old.Source == rule.Source && old.Text() == rule.Text() {
			rule.parsed, rule.compiledBytes, rule.inputs, rule.lists = old.parsed, old.compiledBytes, old.inputs, old.lists
			rule.found, rule.Warnings, rule.Problems = old.found, old.Warnings, nil
		} else {
			rule.found = findings{}
			settings.parse(rule, lists)
		}
		s.rules[rule.ID] = rule
	}
	return nil
}
