package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/text/quantity"
)

// postBackoff has the pauses between the tries of a request, which docs/sinks.md states.
var postBackoff = retry.Backoff{First: 250 * time.Millisecond, Longest: 30 * time.Second, Jitter: 0.5}

var errNoRecord = errors.New("the message is not a record of cepd")

// conflictPatience is how long a request is tried again while the receiver answers 409, as docs/sinks.md states.
const conflictPatience = time.Minute

// sender gives a sink's records to its writer. It belongs to one goroutine, and lasts until NATS fails.
type sender struct {
	*Sink
	writer   writer
	silences *silences
	digest   *openDigest

	// mayLackAlerts says that the receiver may not have heard of all that is firing.
	mayLackAlerts bool
	// askAt is when the units may be asked again what is firing, and resumeAfter has where each such job stopped.
	askAt       time.Time
	resumeAfter map[string]string
}

func (s *Sink) newSender(ctx context.Context) (d *sender, err error) {
	d = &sender{Sink: s, mayLackAlerts: true, resumeAfter: map[string]string{}}
	d.writer, err = s.format.open(ctx, s)
	if err == nil {
		d.silences, err = s.loadSilences(ctx)
	}
	return d, err
}

// sendRecords sends the records after a cursor in order, until NATS fails or ctx ends.
func (d *sender) sendRecords(ctx context.Context, after journal.Cursor) error {
	tail := d.Records.Tail(d.kindsRead, after)
	defer tail.Close()
	for ctx.Err() == nil {
		through := d.silences.set.Now()
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		if entry.Record != nil {
			through = entry.Cursor.Stamp
		}
		if err := d.awaitCount(ctx, &entry); err != nil {
			return err
		}
		if err := d.send(ctx, entry); err != nil {
			return err
		}
		if d.digest != nil && !d.digestIsDue(entry) {
			continue
		}
		if err := d.flush(ctx); err != nil {
			return err
		}
		if d.recounted.Swap(false) { // what the tail has read ahead may have been counted as lost
			tail.Close()
		}
		if err := d.writer.tick(ctx, entry.CaughtUp); err != nil {
			return err
		}
		if err := d.catchUp(ctx, through); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// awaitCount keeps the sender behind countBacklog, which would otherwise not count what the sender has missed.
// An entry without a record is moved back instead, so that it delays no record.
func (s *Sink) awaitCount(ctx context.Context, entry *output.TailEntry) error {
	for {
		_, counted := s.cursors()
		if entry.Cursor.Position <= counted.Position {
			return nil
		}
		if entry.Record == nil {
			entry.Cursor = counted
			return nil
		}
		select {
		case <-s.counted:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// countBacklog reads ahead of sendRecords to count the pending records. Once they have left the stream, they cannot be
// counted, but trimming leaves word of the newest of each subject.
func (s *Sink) countBacklog(ctx context.Context, after journal.Cursor) error {
	tail := s.Records.Tail(s.kindsRead, after)
	defer tail.Close()
	tail.ReportMissed()
	a := auditor{sink: s, tail: tail}
	for ctx.Err() == nil {
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		_, picked := s.filter.pick(entry)
		s.withProgress(func(p *progress) {
			for _, missed := range entry.Missed {
				if s.filter.picksTrimmed(missed) {
					p.countMissed(missed.Position)
					a.oldest = nil
				}
			}
			p.count(entry.Cursor, picked)
		})
		queue.Signal(s.counted)
		if err := a.tick(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *sender) send(ctx context.Context, entry output.TailEntry) error {
	r, picked := d.filter.pick(entry)
	at := entry.Cursor
	var ended string
	if r.Kind == engine.Resolved {
		ended = r.Match
	}
	if picked {
		if err := d.afterDelivery(func() error { return d.handleLoss(ctx, at.Position-1) }); err != nil {
			return err
		}
	}
	silenced, err := d.passesOver(ctx, r, picked)
	switch {
	case err != nil:
		return err
	case picked && !r.isValid():
		d.log.Warn("a record was refused for good", "position", at.Position, "error", errNoRecord)
		return d.afterDelivery(func() error {
			return d.settle(ctx, at, "", func(p *progress) { p.Refused++; p.setLastError(errNoRecord) })
		})
	case picked && !silenced:
		var waiting uint64
		d.withProgress(func(p *progress) { waiting = p.pending() })
		return d.deliver(ctx, r, waiting, func(answer error) error {
			err := d.settle(ctx, at, ended, func(p *progress) { p.countAnswer(answer) })
			if d.digest != nil { // which is saved as a whole
				return err
			}
			return errors.Join(err, d.save(ctx))
		})
	}
	if err := d.writer.skip(ctx, r); err != nil {
		return err
	}
	var count func(*progress)
	if picked {
		count = func(p *progress) { p.Silenced++ }
	}
	return d.afterDelivery(func() error { return d.settle(ctx, at, ended, count) })
}

// settle moves the progress past a record. count is nil for one that the filter does not pick,
// and ended is the match that the record ends, if any.
func (d *sender) settle(ctx context.Context, at journal.Cursor, ended string, count func(*progress)) error {
	d.withProgress(func(p *progress) {
		p.finish(at, count != nil)
		if count != nil {
			count(p)
		}
	})
	if err := d.handleLoss(ctx, at.Position); err != nil || !d.silences.holds(ended) {
		return err
	}
	// Saved first, since without the hold a sender that came to the record again would send it.
	if err := d.save(ctx); err != nil {
		return err
	}
	return d.silences.forget(ctx, ended)
}

// handleLoss counts the records up to a position that were gone when their turn came, and tells the writer.
func (d *sender) handleLoss(ctx context.Context, through uint64) error {
	var unhandled bool
	d.withProgress(func(p *progress) {
		p.countLost(through)
		unhandled = p.LossUnhandled && through >= p.LossEnds
	})
	if !unhandled {
		return nil
	}
	if err := d.writer.recordsLost(ctx); err != nil {
		return err
	}
	d.mayLackAlerts = true
	d.withProgress(func(p *progress) { p.LossUnhandled, p.LossEnds = false, 0 })
	return nil
}

// postUntilAnswered posts until the receiver accepts or refuses the record, or ctx ends. It calls body for each try.
func (s *Sink) postUntilAnswered(ctx context.Context, r record, body func() []byte) error {
	var pause time.Duration
	var firstConflict time.Time
	for {
		err := retry.Sleep(ctx, max(pause, time.Until(s.endpoint.notBefore)))
		if err != nil {
			return err
		}
		pause, err = s.postOnce(ctx, r, body())
		if err == nil || isRefusal(err) {
			return err
		}
		answer, isConflict := errors.AsType[conflict](err)
		switch {
		case !isConflict:
			firstConflict = time.Time{}
		case firstConflict.IsZero():
			firstConflict = time.Now()
		case time.Since(firstConflict) >= s.conflictPatience:
			s.setFailure(nil)
			s.posting.Succeeded()
			return refusal{answer.reason + " for " + quantity.Spell(s.conflictPatience)}
		}
	}
}

// postOnce makes one request, and records whether the receiver works. After a failure it returns the pause before
// the next try. The record is zero if the body belongs to no record.
func (s *Sink) postOnce(ctx context.Context, r record, body []byte) (pause time.Duration, err error) {
	for s.mayPost != nil && !s.mayPost() {
		if err := retry.Sleep(ctx, postBackoff.First); err != nil {
			return 0, err
		}
	}
	// A stop cancels the request only after stopGrace.
	requestCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	defer stop()
	err = s.endpoint.post(requestCtx, r.ID, body)
	if err == nil || isRefusal(err) {
		s.setFailure(nil)
		s.posting.Succeeded()
		return 0, err
	}
	if ctx.Err() != nil {
		return 0, err
	}
	if r.isValid() { // the receiver may fail on this record alone
		err = fmt.Errorf("record %s at position %d: %w", r.ID, r.position, err)
	}
	s.withProgress(func(p *progress) { p.setLastError(err) })
	s.setFailure(err)
	return s.posting.Failed(err), err
}
