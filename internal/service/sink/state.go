package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cepd/cepd/internal/nats/natsio"
)

// This file keeps the ledger in NATS.

var errLedgerFormat = errors.New("this cepd cannot read the sink's state")

// read returns the stored ledger, and makes its revision the one that the next save replaces.
func (s *Sink) read(ctx context.Context) (stored ledger, found bool, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	store, err := s.records.OpenSinkStore(ctx, s.name)
	if err != nil {
		return stored, false, err
	}
	data, revision, err := store.Ledger(ctx)
	if err != nil {
		return stored, false, err
	}
	if revision > 0 && (json.Unmarshal(data, &stored) != nil || stored.Version != ledgerVersion) {
		return stored, false, fmt.Errorf("%w in the bucket %s: it is damaged, or from a newer cepd; remove the key %s.ledger to start afresh",
			errLedgerFormat, natsio.SinkBucket, s.name)
	}
	s.store, s.revision, s.saved = store, revision, data
	return stored, revision > 0, nil
}

// load takes the stored ledger. If there is none, it stores one that begins at the stream's end.
func (s *Sink) load(ctx context.Context) error {
	stored, found, err := s.read(ctx)
	if err != nil {
		return err
	}
	if found {
		s.edit(func(l *ledger) { *l = stored })
		return nil
	}
	end, err := s.records.EndCursor(ctx)
	if err != nil {
		return err
	}
	s.edit(func(l *ledger) { *l = ledger{Version: ledgerVersion, Done: end, Counted: end} })
	if err := s.save(ctx); err != nil {
		if _, found, _ := s.read(ctx); found { // another process was first
			return s.load(ctx)
		}
		return err
	}
	return nil
}

// claim puts the sender's name in the stored ledger, which makes the next save of any other fail.
func (s *Sink) claim(ctx context.Context, sender string) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	s.edit(func(l *ledger) {
		l.Sender = sender
		if picks := s.filter.fingerprint(); l.Filter != picks {
			l.Filter = picks
			l.recount()
		}
	})
	return s.save(ctx)
}

// resume checks that the sink is still the sender's, and that the stream still leads on from the ledger's places.
// The ledger in memory stays, since it may know of a delivery that NATS was not there to be told of.
func (s *Sink) resume(ctx context.Context, sender string) error {
	stored, found, err := s.read(ctx)
	if err != nil {
		return err
	}
	if found && stored.Sender != sender {
		return ErrTakenOver
	}
	var done, counted natsio.Cursor
	s.edit(func(l *ledger) { done, counted = l.Done, l.countedOrDone() })
	done, doneRewound, err := s.records.Locate(ctx, done)
	if err != nil {
		return err
	}
	counted, countedRewound, err := s.records.Locate(ctx, counted)
	if err != nil {
		return err
	}
	if doneRewound || countedRewound {
		s.rewind(done, counted)
	}
	return s.save(ctx)
}

// rewind moves the ledger back to places that exist. What was owed beyond them is lost.
func (s *Sink) rewind(done, counted natsio.Cursor) {
	var lost uint64
	s.edit(func(l *ledger) {
		for len(l.Owed) > 0 && l.Owed[0].Through <= counted.Position {
			l.Owed = l.Owed[1:]
		}
		lost = l.writeOff(math.MaxUint64)
		l.Done = done
		l.recount()
	})
	s.log.Warn(natsio.ErrRewound.Error()+"; going on with what it has", "lost", lost)
}

// save stores the ledger if it has changed, even during a stop.
func (s *Sink) save(ctx context.Context) (err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	var data []byte
	if s.edit(func(l *ledger) { data, err = json.Marshal(l) }); err != nil || bytes.Equal(data, s.saved) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	revision, err := s.store.SaveLedger(ctx, data, s.revision)
	if err == nil {
		s.revision, s.saved = revision, data
	}
	return err
}

func (s *Sink) keepSaved(ctx context.Context) error {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.save(ctx); err != nil {
			return err
		}
	}
}
