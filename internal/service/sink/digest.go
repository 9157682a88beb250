package sink

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/nats/output"
)

const (
	// floodRecords is how many records may wait for a format with digests before they are folded into one.
	floodRecords = 10
	// A digest is sent once no record waits, and at the latest when it has taken digestTime or digestSteps.
	digestTime  = 2 * time.Second
	digestSteps = 50_000
	// groupExamples is how many records of each group a digest names.
	groupExamples = 3
)

// summary is what a digest tells of its records.
type summary struct {
	records int
	// first and last are the positions of those records that are sent in turn, or 0.
	first, last uint64
	groups      map[string]*group
}

// group is the records of one rule or source that say the same of their keys.
type group struct {
	name    string
	records int
	// examples are the titles of the newest, and last is the number of the newest within the summary.
	examples []string
	last     int
}

func (s *summary) add(r record) {
	s.records++
	if !r.outOfTurn {
		s.first, s.last = cmp.Or(s.first, r.position), r.position
	}
	name := r.icon() + r.origin() + ": " + r.status()
	g := s.groups[name]
	if g == nil {
		g = &group{name: name}
		s.groups[name] = g
	}
	g.records, g.last = g.records+1, s.records
	if example := cmp.Or(r.Message, r.key()); example != "" {
		g.examples = append(g.examples[max(0, len(g.examples)+1-groupExamples):], shorten(example, slackTextBytes))
	}
}

func (s *summary) newestFirst() []*group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b *group) int { return b.last - a.last })
}

// openDigest is a digest that has not been sent, with all that must wait for that.
type openDigest struct {
	summary
	began time.Time
	// steps are called in order with the receiver's answer, which is nil or a refusal.
	steps []func(answer error) error
}

// deliver sends a record, by itself or later in a digest, and then calls done with nil or the receiver's refusal.
// waiting is how many records are due, with this one.
func (d *sender) deliver(ctx context.Context, r record, waiting uint64, done func(answer error) error) error {
	if d.digest == nil && d.format.digest != nil && waiting > floodRecords {
		d.digest = &openDigest{summary: summary{groups: map[string]*group{}}, began: time.Now()}
	}
	if d.digest != nil {
		d.digest.add(r)
		d.digest.steps = append(d.digest.steps, done)
		return nil
	}
	if !r.outOfTurn {
		d.setSending(r.position)
		defer d.setSending(0)
	}
	r.description, _ = d.Rules.Describe(r.Rule)
	err := d.writer.write(ctx, r)
	if isRefusal(err) {
		d.log.Warn("a record was refused for good", "id", r.ID, "position", r.position, "error", err)
	} else if err != nil {
		return err
	}
	return done(err)
}

// afterDelivery calls step once all that was given to deliver has been sent.
func (d *sender) afterDelivery(step func() error) error {
	if d.digest == nil {
		return step()
	}
	d.digest.steps = append(d.digest.steps, func(error) error { return step() })
	return nil
}

// digestIsDue is asked after each entry. An entry that was read ahead may be caught up though many have come since.
func (d *sender) digestIsDue(entry output.TailEntry) bool {
	_, counted := d.cursors()
	return entry.CaughtUp && entry.Cursor.Position >= counted.Position ||
		len(d.digest.steps) >= digestSteps || time.Since(d.digest.began) >= digestTime
}

// flush sends the open digest, if there is one.
func (d *sender) flush(ctx context.Context) error {
	open := d.digest
	if open == nil {
		return nil
	}
	d.setSending(open.first)
	defer d.setSending(0)
	body := d.format.digest(open.summary, d.links)
	answer := d.postUntilAnswered(ctx, record{}, func() []byte { return body })
	if isRefusal(answer) {
		d.log.Warn("a digest was refused for good", "records", open.records, "from", open.first, "to", open.last, "error", answer)
	} else if answer != nil {
		return answer
	}
	for _, step := range open.steps {
		if err := step(answer); err != nil {
			return err
		}
	}
	d.digest = nil
	return d.save(ctx)
}
