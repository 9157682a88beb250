package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

// postBackoff has the pauses between the tries of a request, which docs/sinks.md states.
var postBackoff = retry.Backoff{First: 250 * time.Millisecond, Longest: 30 * time.Second, Jitter: 0.5}

// sendRecords gives the records after a cursor to the writer in order, until NATS fails or ctx ends.
func (s *Sink) sendRecords(ctx context.Context, w writer, after journal.Cursor) error {
	tail := s.records.Tail(s.kindsRead, after)
	defer tail.Close()
	for ctx.Err() == nil {
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		if err := s.awaitCount(ctx, &entry); err != nil {
			return err
		}
		if err := s.send(ctx, w, entry); err != nil {
			return err
		}
		if s.recounted.Swap(false) { // what the tail has read ahead may have been counted as lost
			tail.Close()
		}
		if err := w.tick(ctx, entry.CaughtUp); err != nil {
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
	tail := s.records.Tail(s.kindsRead, after)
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

func (s *Sink) send(ctx context.Context, w writer, entry output.TailEntry) error {
	r, picked := s.filter.pick(entry)
	if !picked {
		if err := w.skip(ctx, r); err != nil {
			return err
		}
		s.withProgress(func(p *progress) { p.finish(entry.Cursor, false) })
		return s.handleLoss(ctx, w, entry.Cursor.Position)
	}
	if err := s.handleLoss(ctx, w, entry.Cursor.Position-1); err != nil {
		return err
	}
	s.setSending(entry.Cursor.Position)
	defer s.setSending(0)
	var err error = refusal{"the message is not a record of cepd"}
	if r.isValid() {
		err = w.write(ctx, r)
	}
	refused := isRefusal(err)
	if refused {
		s.log.Warn("a record was refused for good", "id", r.ID, "position", entry.Cursor.Position, "error", err)
	} else if err != nil {
		return err
	}
	s.withProgress(func(p *progress) {
		p.finish(entry.Cursor, true)
		if refused {
			p.Refused++
			p.setLastError(err)
		} else {
			p.Delivered++
		}
	})
	return errors.Join(s.handleLoss(ctx, w, entry.Cursor.Position), s.save(ctx))
}

// handleLoss counts the records up to a position that were gone when their turn came, and tells the writer.
func (s *Sink) handleLoss(ctx context.Context, w writer, through uint64) error {
	var unhandled bool
	s.withProgress(func(p *progress) {
		p.countLost(through)
		unhandled = p.LossUnhandled && through >= p.LossEnds
	})
	if !unhandled {
		return nil
	}
	if err := w.recordsLost(ctx); err != nil {
		return err
	}
	s.withProgress(func(p *progress) { p.LossUnhandled, p.LossEnds = false, 0 })
	return nil
}

// postUntilAnswered posts until the receiver accepts or refuses the record, or ctx ends. It calls body for each try.
func (s *Sink) postUntilAnswered(ctx context.Context, r record, body func() []byte) error {
	var pause time.Duration
	for {
		err := retry.Sleep(ctx, max(pause, time.Until(s.endpoint.notBefore)))
		if err != nil {
			return err
		}
		pause, err = s.postOnce(ctx, r, body())
		if err == nil || isRefusal(err) {
			return err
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
