package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Records can be stored without a commit after them: a few are written one by one where a batch is slow, and a batch
// can be cut short. So each record has a label with what a commit after it would have said. Whoever moves the fence
// next reads the labels to learn how far the records got.
//
// A label has the unit, and the mark's Decided, Messages, Position, Stamp and Left. If the entry goes on, the record's
// key in the [Tally] and its count follow. The labels of commit format 1 lack those two.

// label returns the label of the record that has just been counted in p under the key.
func (c *committer) label(p *Progress, key string) string {
	var stamp int64
	if !p.Stamp.IsZero() {
		stamp = p.Stamp.UnixNano()
	}
	label := append(make([]byte, 0, 128), c.unit...)
	for _, n := range [...]int64{int64(p.Decided), int64(p.Messages), int64(p.Position), stamp, int64(p.Left)} {
		label = strconv.AppendInt(append(label, ' '), n, 10)
	}
	if p.isOpen() {
		label = append(append(label, ' '), key...)
		label = strconv.AppendInt(append(label, ' '), int64(p.Stored[key]), 10)
	}
	return string(label)
}

// readLabel moves p past a record, if the label is this unit's and follows the last commit.
func (c *committer) readLabel(label string, p *Progress) {
	if !strings.HasPrefix(label, c.unit+" ") {
		return
	}
	var stamp int64
	var key string
	var count int
	m := p.Mark
	// The number of fields tells a label without a key from one that cannot be read.
	fields, _ := fmt.Sscan(label[len(c.unit):], &m.Decided, &m.Messages, &m.Position, &stamp, &m.Left, &key, &count)
	if fields < 5 || m.Decided != p.Decided || m.Left < 0 || m.Before(p.Mark) {
		return
	}
	if m.Position != p.Position {
		m.Stamp, m.Silence = time.Unix(0, stamp).UTC(), 0
	}
	p.moveTo(m)
	if fields == 7 && m.isOpen() {
		p.Stored.set(key, max(count, p.Stored[key]))
	}
}

// visitUncounted visits the labels of the records that the last commit may not count.
func (c *committer) visitUncounted(ctx context.Context, visit func(label string)) error {
	after := c.last.UncountedAfter
	if after == 0 || after+1 >= c.fence {
		return nil
	}
	if err := c.output.Labels(ctx, after+1, c.fence, visit); err != nil {
		return fmt.Errorf("count the records after the commit: %w", err)
	}
	return nil
}

// reached returns the last commit's progress, moved past the records that it does not count.
func (c *committer) reached(ctx context.Context) (Progress, error) {
	p := c.last.Progress
	p.Stored = maps.Clone(p.Stored)
	err := c.visitUncounted(ctx, func(label string) { c.readLabel(label, &p) })
	return p, err
}

// dropStored returns the records of a failed write that were not stored. It first writes the last commit again, so
// that the failed write is refused if it is still on its way.
func (c *committer) dropStored(ctx context.Context, records []Labelled) ([]Labelled, error) {
	if err := c.send(ctx, nil, c.numbered(c.last.again(c.fence))); err != nil {
		return records, err
	}
	var last string
	err := c.visitUncounted(ctx, func(label string) {
		if strings.HasPrefix(label, c.unit+" ") {
			last = label
		}
	})
	if err != nil {
		return records, err
	}
	return records[slices.IndexFunc(records, func(r Labelled) bool { return r.Label == last })+1:], nil
}
