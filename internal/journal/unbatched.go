package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cepd/cepd/engine"
)

// Where a batch is slow, a few records are written unbatched: one by one, fenced on the last commit like a batch.
// Each has a label with the mark that a commit after it would have had. Whoever moves the fence next reads the labels
// to learn how far the records got.

// labelFormat has the unit, and the mark's Decided, Messages, Position, Stamp and Left.
const labelFormat = "%s %d %d %d %d %d"

// storeUnbatched stores the next record of p's last entry, however many tries it takes.
// The last commit must hold all of p's decisions.
func (c *committer) storeUnbatched(ctx context.Context, record engine.Record, p Progress) error {
	after := p.Mark
	after.Left--
	for {
		sequence, failure := c.output.WriteRecord(ctx, c.fence, record, c.label(after))
		if failure == nil {
			c.storedAt(sequence)
			c.writing.Succeeded()
			return nil
		}
		if !errors.Is(failure, ErrFenceMoved) {
			if err := c.writing.Wait(ctx, failure); err != nil {
				return err
			}
		}
		if reached, err := c.moveFence(ctx, p); err != nil || reached.Left == after.Left {
			return err
		}
	}
}

// moveFence writes a commit, so that a record which is still on its way is refused, and returns how far the records got.
func (c *committer) moveFence(ctx context.Context, p Progress) (Mark, error) {
	if err := c.store(ctx, nil, commit{Progress: p, UnbatchedAfter: c.fence}); err != nil {
		return Mark{}, err
	}
	for {
		reached, err := c.countUnbatched(ctx)
		if err == nil {
			c.writing.Succeeded()
			return reached, nil
		}
		if err := c.writing.Wait(ctx, err); err != nil {
			return Mark{}, err
		}
	}
}

// countUnbatched returns the last commit's mark, moved past the unbatched records that the commit does not count.
func (c *committer) countUnbatched(ctx context.Context) (Mark, error) {
	reached := c.last.Mark
	if c.last.UnbatchedAfter == 0 || c.last.UnbatchedAfter+1 >= c.fence {
		return reached, nil
	}
	err := c.output.Labels(ctx, c.last.UnbatchedAfter+1, c.fence, func(label string) {
		if m, ok := c.parseLabel(label); ok && reached.Before(m) {
			reached = m
		}
	})
	if err != nil {
		return Mark{}, fmt.Errorf("count the records after the commit: %w", err)
	}
	return reached, nil
}

func (c *committer) label(m Mark) string {
	var stamp int64
	if !m.Stamp.IsZero() {
		stamp = m.Stamp.UnixNano()
	}
	return fmt.Sprintf(labelFormat, c.unit, m.Decided, m.Messages, m.Position, stamp, m.Left)
}

// parseLabel reads a label of this unit. The rest of the mark comes from the last commit.
func (c *committer) parseLabel(label string) (Mark, bool) {
	var unit string
	var stamp int64
	m := c.last.Mark
	if _, err := fmt.Sscanf(label, labelFormat, &unit, &m.Decided, &m.Messages, &m.Position, &stamp, &m.Left); err != nil {
		return m, false
	}
	if m.Position != c.last.Position {
		m.Stamp, m.Silence = time.Unix(0, stamp).UTC(), 0
	}
	return m, unit == c.unit && m.Decided == c.last.Decided && m.Left >= 0
}
