package unit

import (
	"context"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
)

// Past is how far a unit has come, and what it ran on the way.
type Past struct {
	Reached journal.Point `json:"reached"`
	// Stored says that NATS has all records up to there.
	Stored bool `json:"stored"`
	journal.Timeline
}

// Past tells of the rules with these ids.
func (u *Unit) Past(ctx context.Context, ids []string) (Past, error) {
	const storeTimeout = 2 * time.Second
	past, err := Read(ctx, u, func(*engine.Engine) (past Past) {
		past.Reached, past.Timeline = u.journal.LockedTimeline()
		return past
	})
	if err != nil {
		return past, err
	}
	all := past.Rules
	past.Rules = map[string][]journal.Change{}
	for _, id := range ids {
		past.Rules[id] = all[id]
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	past.Stored = u.journal.Commit(ctx) == nil
	return past, nil
}
