package unit

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/internal/nats/natsio"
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
	var unused []string
	err := s.inTurn(ctx, func() (err error) {
		unused, err = s.commitAndFindUnused(ctx, writer, serial)
		return err
	})
	// A turn for each, so that a change of rules never waits for long.
	for ; err == nil && len(unused) > 0; unused = unused[1:] {
		err = s.inTurn(ctx, func() error {
			if s.isNeeded(unused[0]) {
				return nil
			}
			return s.objects.Remove(ctx, unused[0])
		})
	}
	return err
}

func (s *generations) inTurn(ctx context.Context, job func() error) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	return job()
}

func (s *generations) commitAndFindUnused(ctx context.Context, writer *natsio.Writer, serial uint64) (present []string, err error) {
	if !s.tidy {
		if present, err = s.objects.Hashes(ctx); err != nil {
			return nil, err
		}
	}
	// The commit comes after the listing, and so shows that none of those objects is a successor's.
	named, err := writer.Commit(ctx, serial)
	if err != nil || s.tidy {
		return nil, err
	}
	if err := s.learnNeeds(ctx, named); err != nil {
		return nil, err
	}
	unused := slices.DeleteFunc(present, s.isNeeded)
	s.tidy = len(named) == 1 && len(unused) == 0
	return unused, nil
}

func (s *generations) isNeeded(object string) bool {
	for _, objects := range s.needs {
		if slices.Contains(objects, object) {
			return true
		}
	}
	return false
}

// learnNeeds makes needs hold just the generations that are named.
func (s *generations) learnNeeds(ctx context.Context, named []string) error {
	maps.DeleteFunc(s.needs, func(hash string, _ []string) bool { return !slices.Contains(named, hash) })
	for _, hash := range named {
		if s.needs[hash] != nil {
			continue
		}
		text, err := s.objects.Get(ctx, hash)
		if err != nil {
			return err
		}
		doc, err := readDocument(text)
		if err != nil {
			return err
		}
		s.needs[hash] = []string{hash}
		for _, list := range doc.Lists {
			s.needs[hash] = append(s.needs[hash], list.Hash)
		}
	}
	return nil
}
