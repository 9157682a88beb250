package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/stores"
)

// stored is a state, with the head and the parts that hold it in NATS. It is immutable.
type stored struct {
	state *State
	head  head
	// encoded is the head as NATS has it, or nil where NATS has none.
	encoded []byte
	// sequence is where the stream had the head when it was loaded or saved.
	sequence uint64
	// listParts names the part with each list's values.
	listParts map[string]string
}

// load returns the state that a head refers to. It fetches only the parts that differ from s.
func (s *stored) load(ctx context.Context, store *stores.Catalog, encoded []byte, sequence uint64, settings Settings) (*stored, error) {
	next := &stored{state: s.state.clone(), encoded: encoded, sequence: sequence, listParts: maps.Clone(s.listParts)}
	if err := decodeVersioned(encoded, &next.head); err != nil {
		return nil, err
	}
	next.state.origin, next.state.files, next.state.loss = next.head.Origin, next.head.Files, next.head.Loss
	differs := func(name string) bool {
		return s.encoded == nil || next.head.Shards[shardOf(name)] != s.head.Shards[shardOf(name)]
	}
	maps.DeleteFunc(next.state.rules, func(id string, _ *Rule) bool { return differs(id) })
	maps.DeleteFunc(next.state.lists, func(name string, _ *List) bool { return differs(name) })
	maps.DeleteFunc(next.listParts, func(name, _ string) bool { return differs(name) })

	if err := next.loadTrail(ctx, store, s); err != nil {
		return nil, err
	}
	var shards []shard
	for i, part := range next.head.Shards {
		if part != s.head.Shards[i] {
			read, err := next.loadShard(ctx, store, part, s)
			if err != nil {
				return nil, fmt.Errorf("part %s: %w", part, err)
			}
			shards = append(shards, read)
		}
	}
	for _, read := range shards {
		if err := next.state.addRules(read, s.state, settings); err != nil {
			return nil, err
		}
	}
	next.state.review(settings)
	return next, nil
}

// loadShard returns a shard, and adds its lists.
func (s *stored) loadShard(ctx context.Context, store *stores.Catalog, part string, known *stored) (read shard, err error) {
	data, err := readPart(ctx, store, part)
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		return read, err
	}
	for _, list := range read.Lists {
		s.listParts[list.Name] = list.Part
		if known.listParts[list.Name] == list.Part {
			same := *known.state.lists[list.Name]
			same.File = list.File
			s.state.lists[list.Name] = &same
			continue
		}
		data, err = readPart(ctx, store, list.Part)
		if err == nil {
			err = s.state.addList(list, data)
		}
		if err != nil {
			return read, fmt.Errorf("list %s: %w", list.Name, err)
		}
	}
	return read, nil
}

// readPart returns a part, or fails with errDamaged.
func readPart(ctx context.Context, store *stores.Catalog, part string) ([]byte, error) {
	data, err := store.Part(ctx, part)
	if errors.Is(err, journal.ErrNoObject) || err == nil && !holds(part, data) {
		return nil, errDamaged
	}
	return data, err
}

// unsaved returns s as if NATS had none of it, so that the next save writes all of it.
func (s *stored) unsaved() *stored {
	return &stored{state: s.state, head: head{Revision: s.head.Revision, History: s.head.History}, listParts: map[string]string{}}
}

// encode returns state as the next revision after s, and the parts that must be written for it.
func (s *stored) encode(state *State) (next *stored, parts map[string][]byte, err error) {
	next = &stored{state: state, listParts: map[string]string{}}
	next.head = head{
		Format: formatVersion, Revision: s.head.Revision + 1, Shards: map[int]string{},
		Origin: state.origin, Files: state.files, History: s.head.History, Loss: state.loss,
	}
	maps.Copy(next.head.Shards, s.head.Shards)
	parts = map[string][]byte{}
	add := func(data []byte) string {
		name := partName(next.head.Revision, data)
		parts[name] = data
		return name
	}
	for name, list := range state.lists {
		next.listParts[name] = s.listParts[name]
		if s.listParts[name] == "" || s.state.lists[name].ETag != list.ETag {
			next.listParts[name] = add([]byte(list.Values.JSON()))
		}
	}
	for i, changed := range next.shardsDifferingFrom(s) {
		data, err := json.Marshal(changed)
		if err != nil {
			return nil, nil, err
		}
		next.head.Shards[i] = add(data)
	}
	if err := next.encodeTrail(s, add); err != nil {
		return nil, nil, err
	}
	next.encoded, err = json.Marshal(next.head)
	return next, parts, err
}

func (s *stored) shardsDifferingFrom(old *stored) map[int]*shard {
	before := old.state
	if old.encoded == nil {
		before = emptyState()
	}
	shards := map[int]*shard{}
	touch := func(name string) { shards[shardOf(name)] = &shard{LastVersions: map[string]int{}} }
	eachDifference(before.rules, s.state.rules, touch)
	eachDifference(before.lists, s.state.lists, touch)
	eachDifference(before.lastVersions, s.state.lastVersions, touch)
	touched := maps.Clone(s.state.rules)
	maps.DeleteFunc(touched, func(id string, _ *Rule) bool { return shards[shardOf(id)] == nil })
	for _, rule := range inOrder(touched) {
		into := shards[shardOf(rule.ID)]
		into.Rules = append(into.Rules, rule)
	}
	for _, list := range s.state.Lists() {
		if name := list.Values.Name(); shards[shardOf(name)] != nil {
			into := shards[shardOf(name)]
			into.Lists = append(into.Lists, storedList{Name: name, File: list.File, Part: s.listParts[name]})
		}
	}
	for id, version := range s.state.lastVersions {
		if into := shards[shardOf(id)]; into != nil {
			into.LastVersions[id] = version
		}
	}
	return shards
}

func eachDifference[T comparable](before, after map[string]T, differs func(name string)) {
	for name, value := range after {
		if before[name] != value {
			differs(name)
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			differs(name)
		}
	}
}

// save stores state as the next revision after s. sequence is the stream sequence of the head of s.
func (s *stored) save(ctx context.Context, store *stores.Catalog, state *State, sequence uint64) (*stored, error) {
	base := *s
	if base.head.History == "" && state.Warning() == "" { // after a loss, another process may yet come with the history
		base.head.History = rand.Text()
	}
	next, parts, err := base.encode(state)
	if err != nil {
		return nil, err
	}
	for name, data := range parts {
		if err := store.PutPart(ctx, name, data); err != nil {
			return nil, fmt.Errorf("nothing was changed, since NATS did not store it: %w", err)
		}
	}
	next.sequence, err = store.Head.Swap(ctx, next.encoded, sequence)
	if err != nil {
		return nil, fmt.Errorf("NATS did not confirm the change, which may still take effect: %w", err)
	}
	return next, nil
}

// parts returns the names of the parts that hold the state.
func (s *stored) parts() map[string]bool {
	parts := map[string]bool{}
	for _, part := range s.head.Shards {
		parts[part] = true
	}
	for _, part := range s.listParts {
		parts[part] = true
	}
	for _, part := range s.head.Trail {
		parts[part] = true
	}
	return parts
}

// sweep removes the parts of earlier states, and of changes that failed or lost a race.
func (s *stored) sweep(ctx context.Context, store *stores.Catalog) error {
	needed := s.parts()
	return store.RemoveParts(ctx, func(part string) bool {
		revision, ours := revisionOf(part)
		return ours && revision <= s.head.Revision && !needed[part]
	})
}
