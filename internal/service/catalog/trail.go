package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/audit"
)

// Each segment of the audit trail is a part. A head names them in the trail's order.

// loadTrail reads the segments that s has and known has not.
func (s *stored) loadTrail(ctx context.Context, store *stores.Catalog, known *stored) error {
	s.state.trail = make(audit.Trail, len(s.head.Trail))
	for i, part := range s.head.Trail {
		if at := slices.Index(known.head.Trail, part); at >= 0 {
			s.state.trail[i] = known.state.trail[at]
		} else if err := readSegment(ctx, store, part, &s.state.trail[i]); err != nil {
			return fmt.Errorf("part %s: %w", part, err)
		}
	}
	return nil
}

func readSegment(ctx context.Context, store *stores.Catalog, part string, into **audit.Segment) error {
	data, err := readPart(ctx, store, part)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// encodeTrail names the parts of the trail of s. add takes those that old lacks.
func (s *stored) encodeTrail(old *stored, add func([]byte) string) error {
	for _, segment := range s.state.trail {
		if at := slices.Index(old.state.trail, segment); at >= 0 && at < len(old.head.Trail) {
			s.head.Trail = append(s.head.Trail, old.head.Trail[at])
			continue
		}
		data, err := json.Marshal(segment)
		if err != nil {
			return err
		}
		s.head.Trail = append(s.head.Trail, add(data))
	}
	return nil
}

// segmentsByDigest returns the backup's segments, by the digests that their parts have.
func (b *backup) segmentsByDigest() map[string]*audit.Segment {
	segments := map[string]*audit.Segment{}
	for _, segment := range b.Trail {
		if data, err := json.Marshal(segment); err == nil {
			segments[digest(data)] = segment
		}
	}
	return segments
}

// addTrail takes the segments that parts hold. Where one is nowhere, it takes what the backup has of the gap.
func (s *salvage) addTrail(ctx context.Context, parts []string) error {
	own, missing := s.backup.segmentsByDigest(), false
	for _, part := range parts {
		segment := own[digestOf(part)]
		if segment == nil {
			if err := readSegment(ctx, s.store, part, &segment); errors.Is(err, errDamaged) {
				missing = true
				continue
			} else if err != nil {
				return fmt.Errorf("part %s: %w", part, err)
			}
		}
		s.trail = append(s.trail, segment)
	}
	if missing {
		s.lossy, s.suspects, s.trail = true, append(s.suspects, "the audit trail"), s.trail.FilledFrom(s.backup.Trail)
	}
	return nil
}
