package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cepd/cepd/internal/nats/natsio"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
	// failureLogInterval is how often a receiver that stays down is logged.
	failureLogInterval = time.Minute
)

// outlet is what a format does with records.
type outlet interface {
	// deliver returns once the receiver has taken a record, or with a refusal.
	deliver(ctx context.Context, r record) error
	// passOver is given the records that the sink does not pick.
	passOver(ctx context.Context, r record) error
	// noteLoss is called after records have left the stream unsent.
	noteLoss(ctx context.Context) error
	// tend is called between records, and about once a second while there are none.
	tend(ctx context.Context, caughtUp bool) error
}

func (s *Sink) newOutlet(ctx context.Context) (outlet, error) {
	alerts, err := s.openAlertmanager(ctx)
	if err != nil || s.format == formatAlertmanager {
		return alerts, err
	}
	for name := range alerts.firing { // left by an earlier format: their resolved records will pass unnoticed
		if err := alerts.forget(ctx, name); err != nil {
			return nil, err
		}
	}
	if s.format == formatSlack {
		return webhook{s, slackMessage}, nil
	}
	return webhook{s, func(r record) []byte { return r.json }}, nil
}

// webhook is an outlet that makes one request of each record, and remembers nothing.
type webhook struct {
	sink *Sink
	body func(record) []byte
}

func (w webhook) deliver(ctx context.Context, r record) error {
	body := w.body(r)
	return w.sink.insist(ctx, r, func() []byte { return body })
}

func (webhook) passOver(context.Context, record) error { return nil }
func (webhook) noteLoss(context.Context) error         { return nil }
func (webhook) tend(context.Context, bool) error       { return nil }

// send takes the records in order until NATS fails or ctx ends.
func (s *Sink) send(ctx context.Context, out outlet) error {
	var from natsio.Cursor
	s.edit(func(l *ledger) { from = l.Done })
	tail := s.records.Tail(s.filter.kindsRead(), from)
	defer tail.Close()
	for ctx.Err() == nil {
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		if err := s.take(ctx, out, entry); err != nil {
			return err
		}
		if err := out.tend(ctx, entry.CaughtUp); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Sink) take(ctx context.Context, out outlet, entry natsio.TailEntry) error {
	r, owed := s.filter.pick(entry)
	if !owed {
		if err := out.passOver(ctx, r); err != nil {
			return err
		}
		s.edit(func(l *ledger) { l.finish(entry.Cursor, false) })
		return s.settleLoss(ctx, out, entry.Cursor.Position)
	}
	if err := s.settleLoss(ctx, out, entry.Cursor.Position-1); err != nil {
		return err
	}
	var err error = refusal{"the message is not a record of cepd"}
	if r.isValid() {
		err = out.deliver(ctx, r)
	}
	refused := isRefusal(err)
	if err != nil && !refused {
		return err
	}
	if refused {
		s.log.Warn("a record was refused for good", "id", r.ID, "position", entry.Cursor.Position, "error", err)
	}
	s.edit(func(l *ledger) {
		if l.finish(entry.Cursor, true); refused {
			l.Refused++
			l.noteError(err)
		} else {
			l.Delivered++
		}
	})
	return errors.Join(s.settleLoss(ctx, out, entry.Cursor.Position), s.save(ctx))
}

// settleLoss counts the records up to a position that were gone when their turn came.
func (s *Sink) settleLoss(ctx context.Context, out outlet, through uint64) error {
	var lost uint64
	var unsure bool
	if s.edit(func(l *ledger) { lost, unsure = l.writeOff(through), l.Unsure }); lost > 0 {
		s.log.Warn("records left the stream before they could be sent", "records", lost)
	}
	if !unsure {
		return nil
	}
	if err := out.noteLoss(ctx); err != nil {
		return err
	}
	s.edit(func(l *ledger) { l.Unsure = false })
	return nil
}

// insist posts a body, made anew for each try, until it is taken or refused, or until ctx ends.
func (s *Sink) insist(ctx context.Context, r record, body func() []byte) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval, pauses.Multiplier = firstPause, longestPause, 2
	for pause := time.Duration(0); ; pause = pauses.NextBackOff() {
		select {
		case <-time.After(max(pause, time.Until(s.endpoint.notBefore))):
		case <-ctx.Done():
			return ctx.Err()
		}
		err := s.try(ctx, r, body())
		if err == nil || isRefusal(err) {
			return err
		}
	}
}

// try posts a body once, and notes whether the receiver works. The record is zero for a body that is no record's.
func (s *Sink) try(ctx context.Context, r record, body []byte) error {
	for s.mayPost != nil && !s.mayPost() {
		select {
		case <-time.After(firstPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	requestCtx, cancel := outlasting(ctx)
	defer cancel()
	err := s.endpoint.post(requestCtx, r.ID, body)
	if err == nil || isRefusal(err) {
		s.noteFailure(nil)
	} else if ctx.Err() == nil {
		if r.isValid() { // it may be this one record that the receiver fails on
			err = fmt.Errorf("record %s at position %d: %w", r.ID, r.position, err)
		}
		s.noteFailure(err)
	}
	return err
}

func (s *Sink) noteFailure(err error) {
	if err != nil {
		s.edit(func(l *ledger) { l.noteError(err) })
	}
	switch s.setFailure(err); {
	case err == nil && !s.failureLogged.IsZero():
		s.log.Info("sending works again")
		s.failureLogged = time.Time{}
	case err != nil && time.Since(s.failureLogged) > failureLogInterval:
		s.log.Warn("sending failed; trying again", "error", err)
		s.failureLogged = time.Now()
	}
}
