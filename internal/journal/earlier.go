package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Each commit repeats its decisions, so a run of changes to entries would slow every record down until the checkpoints
// had caught up. They are moved to an object instead. The commit names that, and it names the one before.

const (
	earlierVersion = 1
	// movedBytes of decisions about entries are moved at a time.
	movedBytes = 16 << 10
)

// earlierDecisions is such an object, as JSON. Its fields are those of the [Progress] that it was taken from.
type earlierDecisions struct {
	Version    int        `json:"version"`
	Since      uint64     `json:"since"`
	Generation string     `json:"generation"`
	Decisions  []Decision `json:"decisions"`
	Earlier    string     `json:"earlier,omitempty"`
}

// earlierLink is what the removal of objects must know of one.
type earlierLink struct {
	since   uint64
	earlier string
	objects []string
}

func (e earlierDecisions) link() earlierLink {
	return earlierLink{since: e.Since, earlier: e.Earlier, objects: objectsOf(e.Generation, e.Decisions)}
}

// makeRoomFor moves the commit's decisions out if enough have come before this one. The lock of the generations must be held.
func (j *Journal) makeRoomFor(ctx context.Context, d Decision) error {
	j.unmovedBytes += d.bytes()
	if j.unmovedBytes < movedBytes {
		return nil
	}
	p, err := j.commitWithout(ctx, 0)
	if err != nil {
		return err
	}
	if len(p.Decisions) > 0 {
		moved := earlierDecisions{Version: earlierVersion, Since: p.Since, Generation: p.Generation, Decisions: p.Decisions, Earlier: p.Earlier}
		text, err := json.Marshal(moved)
		if err != nil {
			return err
		}
		hash, err := j.generations.put(ctx, string(text))
		if err != nil {
			return fmt.Errorf("store the decisions: %w", err)
		}
		j.generations.links[hash] = moved.link()
		j.Add(Entry{request: &commitRequest{forget: p.Decisions[len(p.Decisions)-1].Serial, movedTo: hash}})
	}
	j.unmovedBytes = d.bytes()
	return nil
}

func (s *generations) loadEarlier(ctx context.Context, hash string) (e earlierDecisions, err error) {
	text, err := s.get(ctx, hash)
	if err == nil {
		err = json.Unmarshal([]byte(text), &e)
	}
	if e.Version > earlierVersion {
		return e, NewerFormat("earlier decisions have", e.Version, earlierVersion)
	}
	if err == nil {
		s.links[hash] = e.link()
	}
	return e, err
}

// withEarlier returns a progress with the moved decisions after a serial put back, as far as the store has them.
func (s *generations) withEarlier(ctx context.Context, p Progress, serial uint64) (Progress, error) {
	parts := [][]Decision{p.Decisions}
	for p.Since > serial && p.Earlier != "" {
		e, err := s.loadEarlier(ctx, p.Earlier)
		if errors.Is(err, ErrNoObject) {
			break
		}
		if err != nil {
			return p, err
		}
		p.Since, p.Generation, p.Earlier, parts = e.Since, e.Generation, e.Earlier, append(parts, e.Decisions)
	}
	slices.Reverse(parts)
	p.Decisions = slices.Concat(parts...)
	return p, nil
}

// objectsAfter returns the hashes that a replay from the decision with a serial may need, apart from what those objects name.
func (s *generations) objectsAfter(ctx context.Context, p Progress, serial uint64) ([]string, error) {
	objects := objectsOf(p.Generation, p.Decisions)
	for at := (earlierLink{since: p.Since, earlier: p.Earlier}); at.since > serial && at.earlier != ""; at = s.links[at.earlier] {
		if _, known := s.links[at.earlier]; !known {
			if _, err := s.loadEarlier(ctx, at.earlier); errors.Is(err, ErrNoObject) {
				break
			} else if err != nil {
				return nil, err
			}
		}
		objects = append(append(objects, at.earlier), s.links[at.earlier].objects...)
	}
	slices.Sort(objects)
	return slices.Compact(objects), nil
}
