package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
)

var errProgressFormat = errors.New("this cepd cannot read the sink's state")

// read returns the stored progress, and makes its revision the one that the next save replaces.
func (s *Sink) read(ctx context.Context) (stored progress, found bool, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	store, err := s.Records.OpenSinkStore(ctx, s.settings.Name)
	if err != nil {
		return stored, false, err
	}
	data, revision, err := store.Progress(ctx)
	if err != nil {
		return stored, false, err
	}
	err = json.Unmarshal(data, &stored)
	if revision > 0 && (err != nil || stored.Version != progressVersion) {
		return stored, false, fmt.Errorf("%w in the bucket %s: it is damaged, or from a newer cepd; remove the key %s.ledger to start afresh",
			errProgressFormat, stores.SinkBucket, s.settings.Name)
	}
	s.store, s.revision, s.saved = store, revision, data
	return stored, revision > 0, nil
}

func (s *Sink) currentStore() *stores.Sink {
	s.saving.Lock()
	defer s.saving.Unlock()
	return s.store
}

// load reads the stored progress into memory. If there is none, it stores progress that begins at the stream's end.
func (s *Sink) load(ctx context.Context) error {
	stored, found, err := s.read(ctx)
	if err != nil {
		return err
	}
	if found {
		s.withProgress(func(p *progress) { *p = stored })
		return nil
	}
	end, err := s.Records.EndCursor(ctx)
	if err == nil {
		err = s.SkipEndedSilences(ctx)
	}
	if err != nil {
		return err
	}
	s.withProgress(func(p *progress) { *p = progress{Version: progressVersion, Done: end, Counted: end} })
	if err := s.save(ctx); err != nil {
		if _, found, _ := s.read(ctx); found { // another process was first
			return s.load(ctx)
		}
		return err
	}
	return nil
}

// claim stores the sender's id, which makes any other sender's next save fail.
func (s *Sink) claim(ctx context.Context, sender string) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	s.withProgress(func(p *progress) {
		p.Sender = sender
		if current := digest(s.filter); p.Filter != current {
			p.Filter = current
			p.recount()
		}
	})
	return s.save(ctx)
}

// resume checks that the sink is still the sender's, and that the stream has not been rewound to before the cursors.
// It keeps the progress in memory, which may include a delivery that could not be saved while NATS was down.
func (s *Sink) resume(ctx context.Context, sender string) error {
	stored, found, err := s.read(ctx)
	if err != nil {
		return err
	}
	if found && stored.Sender != sender {
		return ErrTakenOver
	}
	done, counted := s.cursors()
	done, doneRewound, err := s.Records.Locate(ctx, done)
	if err != nil {
		return err
	}
	counted, countedRewound, err := s.Records.Locate(ctx, counted)
	if err != nil {
		return err
	}
	if doneRewound || countedRewound {
		s.rewind(done, counted)
	}
	return s.save(ctx)
}

// rewind moves the cursors back to positions that exist. The backlog beyond them is lost.
func (s *Sink) rewind(done, counted journal.Cursor) {
	var lost uint64
	s.withProgress(func(p *progress) {
		for len(p.Backlog) > 0 && p.Backlog[0].Through <= counted.Position {
			p.Backlog = p.Backlog[1:]
		}
		lost = p.countLost(math.MaxUint64)
		p.Done = done
		p.recount()
	})
	s.log.Warn(output.ErrRewound.Error()+"; going on with what it has", "lost", lost)
}

// save stores the progress if it has changed, even during a stop.
func (s *Sink) save(ctx context.Context) (err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	var data []byte
	s.withProgress(func(p *progress) { data, err = json.Marshal(p) })
	if err != nil || bytes.Equal(data, s.saved) {
		return err
	}
	ctx, cancel := saveContext(ctx)
	defer cancel()
	revision, err := s.store.SaveProgress(ctx, data, s.revision)
	if err == nil {
		s.revision, s.saved = revision, data
	}
	return err
}

func (s *Sink) keepSaved(ctx context.Context) error {
	for retry.Sleep(ctx, saveInterval) == nil {
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// saveContext lets a write to NATS finish during a stop, but bounds it by stopGrace.
func saveContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
}
