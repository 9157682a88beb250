package journal

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// generations keeps the generations that a replay may need in the object store, and removes the others.
type generations struct {
	objects ObjectStore
	// lock keeps changes of generation apart from each other and from removals, and guards the fields below.
	lock *semaphore.Weighted
	// committed is the generation in force, if a commit is known to say so.
	committed string
	// needs maps the hash of a generation that may be in the store to the hashes of its objects.
	needs map[string][]string
	// links has the objects with earlier decisions that have been written or read, by hash.
	links map[string]earlierLink
	// tidy says that the store holds only one generation.
	tidy bool
	// pinned, unless it is nil, has the objects that a warm-up has stored so far. It is empty once that has ended.
	pinned atomic.Pointer[[]string]
}

func newGenerations(objects ObjectStore) *generations {
	return &generations{objects: objects, lock: semaphore.NewWeighted(1), needs: map[string][]string{}, links: map[string]earlierLink{}}
}

// store puts a generation in the object store, except for the objects that it shares with stored, which may be nil.
func (s *generations) store(ctx context.Context, g, stored *Generation) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	missing := maps.Clone(g.Objects)
	if stored != nil {
		maps.DeleteFunc(missing, func(hash, _ string) bool { return stored.Objects[hash] != "" })
	}
	s.needs[g.Hash] = slices.Collect(maps.Keys(g.Objects))
	s.tidy = false
	return s.objects.Put(ctx, missing)
}

// put stores an object that names no other, and returns its hash.
func (s *generations) put(ctx context.Context, content string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	hash := Hash(content)
	s.needs[hash], s.tidy = []string{hash}, false
	return hash, s.objects.Put(ctx, map[string]string{hash: content})
}

func (s *generations) get(ctx context.Context, hash string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.objects.Get(ctx, hash)
}

// load returns a stored generation, which shares what it can with current.
func (s *generations) load(ctx context.Context, hash string, current *Generation) (*Generation, error) {
	if current.Hash == hash {
		return current, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return ReadGeneration(hash, func(hash string) (string, error) { return s.objects.Get(ctx, hash) }, current)
}

// forget commits without the decisions up to a serial, and removes the objects that nothing names any more.
func (s *generations) forget(ctx context.Context, writer *Writer, serial uint64) error {
	var unused []string
	err := s.locked(ctx, func() (err error) {
		unused, err = s.commitAndFindUnused(ctx, writer, serial)
		return err
	})
	// The lock is taken anew for each object, so that a change of rules never waits for long.
	for ; err == nil && len(unused) > 0; unused = unused[1:] {
		err = s.locked(ctx, func() error {
			if s.isNeeded(unused[0]) {
				return nil
			}
			return s.objects.Remove(ctx, unused[0])
		})
	}
	return err
}

func (s *generations) locked(ctx context.Context, job func() error) error {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.lock.Release(1)
	return job()
}

func (s *generations) commitAndFindUnused(ctx context.Context, writer *Writer, serial uint64) (present []string, err error) {
	if pinned := s.pinned.Load(); pinned != nil && len(*pinned) == 0 {
		s.tidy = false
		s.pinned.CompareAndSwap(pinned, nil)
	}
	if !s.tidy {
		present, err = s.objects.Hashes(ctx)
		if err != nil {
			return nil, err
		}
	}
	// The commit comes after the listing. If it is not fenced off, no later writer can have stored a listed object.
	committed, err := writer.commitWithout(ctx, serial)
	if err != nil || s.tidy {
		return nil, err
	}
	named, err := s.objectsAfter(ctx, committed, serial)
	if err != nil {
		return nil, err
	}
	if err := s.loadNeeds(ctx, named); err != nil {
		return nil, err
	}
	unused := slices.DeleteFunc(present, s.isNeeded)
	s.tidy = len(named) == 1 && len(unused) == 0
	return unused, nil
}

func (s *generations) isNeeded(object string) bool {
	if s.needs[object] != nil {
		return true
	}
	for _, objects := range s.needs {
		if slices.Contains(objects, object) {
			return true
		}
	}
	pinned := s.pinned.Load()
	return pinned != nil && slices.Contains(*pinned, object)
}

// loadNeeds makes needs hold just the objects that are named, which are sorted.
func (s *generations) loadNeeds(ctx context.Context, named []string) error {
	isUnnamed := func(hash string) bool {
		_, found := slices.BinarySearch(named, hash)
		return !found
	}
	maps.DeleteFunc(s.needs, func(hash string, _ []string) bool { return isUnnamed(hash) })
	maps.DeleteFunc(s.links, func(hash string, _ earlierLink) bool { return isUnnamed(hash) })
	for _, hash := range named {
		if s.needs[hash] != nil {
			continue
		}
		text, err := s.objects.Get(ctx, hash)
		if err != nil {
			return err
		}
		var doc struct { // of a generation, or of a warm-up
			Lists  []storedList `json:"lists"`
			Chunks []string     `json:"chunks"`
		}
		if err := json.Unmarshal([]byte(text), &doc); err != nil {
			return err
		}
		s.needs[hash] = append(doc.Chunks, hash)
		for _, list := range doc.Lists {
			s.needs[hash] = append(s.needs[hash], list.Hash)
		}
	}
	return nil
}
