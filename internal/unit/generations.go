package unit

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/internal/natsio"
)

// generations is the unit's part of the object store.
type generations struct {
	objects natsio.Objects
	// turn keeps changes of generation apart from each other and from sweeping, and guards the rest.
	turn *semaphore.Weighted
	// committed is the generation in force, if a commit is known to say so.
	committed string
	// needs has the objects of the generations that may be in the store, where they are known.
	needs map[string][]string
	// tidy says that the store holds only one generation.
	tidy bool
}

func newGenerations(objects natsio.Objects) *generations {
	return &generations{objects: objects, turn: semaphore.NewWeighted(1), needs: map[string][]string{}}
}

// store puts a generation in the object store, but for the lists of stored, which may be nil.
func (s *generations) store(ctx context.Context, g, stored *generation) error {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	missing := maps.Clone(g.objects)
	if stored != nil {
		maps.DeleteFunc(missing, func(hash, _ string) bool { return stored.objects[hash] != "" })
	}
	s.needs[g.hash], s.tidy = slices.Collect(maps.Keys(g.objects)), false
	return s.objects.Put(ctx, missing)
}

// load returns a stored generation, which shares what it can with current. That may be nil.
func (s *generations) load(ctx context.Context, hash string, current *generation) (*generation, error) {
	if current != nil && current.hash == hash {
		return current, nil
	}
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	return readGeneration(hash, func(hash string) (string, error) { return s.objects.Get(ctx, hash) }, current)
}

// forget commits without the decisions up to a serial, and removes the objects that nothing names any more.
func (s *generations) forget(ctx context.Context, writer *natsio.Writer, serial uint64) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	var present []string
	if !s.tidy {
		var err error
		if present, err = s.objects.Hashes(ctx); err != nil {
			return err
		}
	}
	// The commit comes after the listing, and so shows that none of those objects is a successor's.
	named, err := writer.Commit(ctx, serial)
	if err != nil || s.tidy {
		return err
	}
	needed, err := s.neededBy(ctx, named)
	if err != nil {
		return err
	}
	unused := slices.DeleteFunc(present, func(hash string) bool { return needed[hash] })
	for _, hash := range unused {
		if err := s.objects.Remove(ctx, hash); err != nil {
			return err
		}
	}
	s.tidy = len(named) == 1
	return nil
}

func (s *generations) neededBy(ctx context.Context, named []string) (map[string]bool, error) {
	needed := map[string]bool{}
	for _, hash := range named {
		if s.needs[hash] == nil {
			text, err := s.objects.Get(ctx, hash)
			if err != nil {
				return nil, err
			}
			doc, err := readDocument(text)
			if err != nil {
				return nil, err
			}
			s.needs[hash] = []string{hash}
			for _, list := range doc.Lists {
				s.needs[hash] = append(s.needs[hash], list.Hash)
			}
		}
		for _, object := range s.needs[hash] {
			needed[object] = true
		}
	}
	maps.DeleteFunc(s.needs, func(hash string, _ []string) bool { return !needed[hash] })
	return needed, nil
}
