// Package entries keeps the entries that lie over a service's lists. Start with [Store].
//
// They are a log in NATS, of which every process holds the outcome in memory. A change is one small write, which also has its
// record for the audit trail. edit.go makes changes, read.go answers questions, and upkeep.go ends entries and shortens the log.
package entries

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
)

// changeTimeout bounds one change, with the wait for those before it.
const changeTimeout = time.Minute

// Service is what a store needs of the process around it.
type Service struct {
	Catalog *catalog.Catalog
	// Announce is given the entries after each change, one call at a time. It must not wait.
	Announce func(cond.Entries)
	// Await returns once what has been stored is in force everywhere, or else why it is not.
	Await func(context.Context) error
}

// Store is one process's view of the entries. Any number of goroutines and processes may use it.
type Store struct {
	service Service
	stored  stores.EntryLog
	log     *slog.Logger
	// lock is held to replace current.
	lock    *semaphore.Weighted
	current atomic.Pointer[state]
}

// Open reads the entries. backup is an earlier [Store.Export] or nil, and fills in for what NATS has lost.
func Open(ctx context.Context, stored stores.EntryLog, backup []byte, log *slog.Logger) (*Store, error) {
	s := &Store{stored: stored, log: log, lock: semaphore.NewWeighted(1), service: Service{Announce: func(cond.Entries) {}}}
	var copied export
	first := new(state)
	if backup != nil {
		if err := decode(backup, &copied); err == nil {
			first.apply(copied.head, copied.body)
			first.sequence = copied.Sequence
		} else {
			log.Warn("the copy of the lists' entries in the data folder cannot be read", "error", err)
		}
	}
	s.current.Store(first)
	if err := stored.Open(ctx); err != nil {
		return nil, err
	}
	return s, s.CatchUp(ctx)
}

// Attach must come before any edit, page or upkeep, and before the store is shared. It ends the entries that are overdue, and announces the rest.
func (s *Store) Attach(ctx context.Context, service Service) {
	s.service = service
	service.Announce(s.InForce())
	_, _ = s.expire(ctx) // Run tries again, and reports a failure
}

// InForce returns the newest entries that this process knows.
func (s *Store) InForce() cond.Entries { return s.current.Load().entries }

// Changed returns the time of the last change that this process knows, which is zero if there has never been one.
func (s *Store) Changed() time.Time { return s.current.Load().time }

// CatchUp returns once this process has every change that any had acknowledged before the call.
func (s *Store) CatchUp(ctx context.Context) error {
	return s.withLatest(ctx, func(context.Context, state) error { return nil })
}

// withLatest calls work with the newest state, and again if work finds that another process has come between.
func (s *Store) withLatest(ctx context.Context, work func(context.Context, state) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("nothing was changed, since an earlier change is still under way: %w", err)
	}
	defer s.lock.Release(1)
	for {
		err := s.follow(ctx)
		if err == nil {
			err = work(ctx, *s.current.Load())
		}
		if !errors.Is(err, stores.ErrMoved) {
			return err
		}
	}
}

func (s *Store) publish(next state) {
	if old := s.current.Swap(&next); old.entries != next.entries {
		s.service.Announce(next.entries)
	}
}

// follow brings the state to the log's end. Where the log has lost something, it stores all that the two have together.
func (s *Store) follow(ctx context.Context) error {
	view, err := s.stored.View(ctx)
	if err != nil {
		return fmt.Errorf("read the entries of lists: %w", err)
	}
	known := *s.current.Load()
	var last head
	if err := decode([]byte(view.Last.Head), &last); err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	if last.History != "" && last.History != known.history { // the log is right about which entries are the service's
		known = state{}
	}
	next, connected := known, true
	if !last.Time.Equal(known.time) {
		next, connected, err = known.after(ctx, view, known.sequence+1)
	}
	if err == nil && (!connected || next.time.Before(last.Time)) { // its sequences may have started over
		next, connected, err = known.after(ctx, view, 1)
	}
	if err != nil {
		return fmt.Errorf("read the entries of lists: %w", err)
	}
	next.sequence, next.items = view.Last.Sequence, view.Items
	if connected && next.time.Equal(last.Time) {
		s.publish(next)
		return nil
	}
	// Only a state that is built on an earlier one may replace what other processes hold, which could be better than the log.
	if !connected && known.history != "" {
		next.time = next.nextTime()
	}
	if err := s.replaceLog(ctx, next); err != nil {
		return err
	}
	if connected {
		s.log.Warn("NATS has lost entries of lists, and they have been stored again", "entries", next.rows.Len())
	} else {
		s.log.Error("NATS has lost changes to the entries of lists, and some may be missing; check them", "entries", next.rows.Len())
	}
	return nil
}

// after returns the state with the later changes in the log from a sequence on. connected says that none is missing between them.
func (s state) after(ctx context.Context, view stores.LogView, sequence uint64) (_ state, connected bool, _ error) {
	for connected = true; ; {
		item, err := view.From(ctx, sequence)
		if err != nil || item.Sequence == 0 {
			return s, connected, err
		}
		sequence = item.Sequence + 1
		var h head
		if decode([]byte(item.Head), &h) != nil || !h.Time.After(s.time) {
			continue
		}
		data, err := view.Body(ctx, item)
		if err != nil && !errors.Is(err, journal.ErrNoObject) {
			return s, false, err
		}
		var b body
		if err != nil || json.Unmarshal(data, &b) != nil {
			s.history, s.time, connected = h.History, h.Time, false
			continue
		}
		connected = h.Whole || connected && h.Previous.Equal(s.time)
		s.apply(h, b)
	}
}

// write appends an item that leads to next.
func (s *Store) write(ctx context.Context, next state, h head, b body) error {
	encodedHead, _ := json.Marshal(h) // its times are of these years
	encodedBody, err := json.Marshal(b)
	if err != nil {
		return err
	}
	next.sequence, err = s.stored.Append(ctx, next.sequence, string(encodedHead), encodedBody, h.Whole)
	if err != nil {
		return fmt.Errorf("NATS did not confirm the change, which may still take effect: %w", err)
	}
	s.publish(next)
	return nil
}

// replaceLog makes a state the log's only item.
func (s *Store) replaceLog(ctx context.Context, next state) error {
	next.items, next.loggedRows = 1, 0
	h, b := next.whole()
	if err := s.write(ctx, next, h, b); err != nil {
		return err
	}
	if err := s.stored.RemoveBodies(ctx, s.current.Load().sequence); err != nil {
		s.log.Debug("earlier entries stay in NATS until the log is next shortened", "error", err)
	}
	return nil
}

// change stores what plan returns for the newest state and the time of the change, unless that has no rows.
func (s *Store) change(ctx context.Context, plan func(*state, time.Time) (body, error)) error {
	return s.withLatest(ctx, func(ctx context.Context, before state) error {
		h := head{Version: formatVersion, History: cmp.Or(before.history, rand.Text()), Time: before.nextTime(), Previous: before.time}
		b, err := plan(&before, h.Time)
		if err != nil || len(b.Rows) == 0 {
			return err
		}
		next := before
		next.apply(h, b)
		if err := checkLimits(&before, &next, b.Rows[0].List); err != nil {
			return err
		}
		return s.write(ctx, next, h, b)
	})
}

// Outbox returns the changes that the audit trail may lack, with the oldest first.
func (s *Store) Outbox(ctx context.Context) ([]model.Change, error) {
	err := s.CatchUp(ctx)
	return slices.Clip(s.current.Load().outbox), err
}

// Export returns the entries that this process knows, for [Open] and [Store.Import]. It is nil if there have never been any.
func (s *Store) Export() ([]byte, error) {
	current := s.current.Load()
	if current.history == "" {
		return nil, nil
	}
	h, b := current.whole()
	return json.Marshal(export{head: h, body: b, Sequence: current.sequence})
}

// Import replaces the entries with those of an export, which may be nil. It does nothing if the last import had the same origin.
func (s *Store) Import(ctx context.Context, data []byte, origin string) error {
	var saved export
	if data != nil {
		if err := decode(data, &saved); err != nil {
			return err
		}
	}
	return s.withLatest(ctx, func(ctx context.Context, before state) error {
		if before.origin == origin {
			return nil
		}
		next := before
		h := head{History: cmp.Or(before.history, rand.Text()), Time: before.nextTime(), Whole: true}
		audit := slices.Concat(saved.Audit, before.outbox)
		slices.SortFunc(audit, func(a, b model.Change) int { return a.Time.Compare(b.Time) })
		audit = slices.CompactFunc(audit, func(a, b model.Change) bool { return a.Time.Equal(b.Time) && a.Target == b.Target })
		next.apply(h, body{Rows: saved.Rows, Audit: audit, Origin: origin})
		if before.history != "" {
			next.outbox = append(next.outbox, restorations(next.entries.ChangesSince(before.entries), h.Time)...)
		}
		return s.replaceLog(ctx, next)
	})
}

// restorations returns a record for each list whose entries a savepoint has changed. The changes are sorted.
func restorations(changes []cond.Entry, now time.Time) (audit []model.Change) {
	for len(changes) > 0 {
		count := slices.IndexFunc(changes, func(e cond.Entry) bool { return e.List != changes[0].List })
		if count < 0 {
			count = len(changes)
		}
		audit = append(audit, model.Change{
			Time: now, By: "cepd", Via: "savepoint", Action: "entry.restore", Target: changes[0].List,
			Detail: countEntries(count) + " changed", Diff: diffOf(changes[:count]),
		})
		changes = changes[count:]
	}
	return audit
}
