package entries

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cepd/cepd/internal/core/persistent"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	// expiryInterval is how late an entry may end, and upkeepInterval how often all else is looked after.
	expiryInterval = 100 * time.Millisecond
	upkeepInterval = time.Second
	// The log is shortened when it is this much longer than its entries call for.
	spareItems, spareRows = 1000, 10_000
)

// Run ends the entries that expire, follows other processes, passes changes on to the audit trail and keeps the log short, until ctx ends.
// Every process does so, and the log decides which is first.
func (s *Store) Run(ctx context.Context) {
	var expiring sync.WaitGroup
	defer expiring.Wait()
	expiring.Go(func() { s.keepExpiring(ctx) }) // apart, since the upkeep can wait long for the catalog
	s.repeat(ctx, "keeping the entries of lists up to date", upkeepInterval, func() error { return s.upkeep(ctx) })
}

func (s *Store) repeat(ctx context.Context, name string, interval time.Duration, work func() error) {
	job := retry.New(name, s.log)
	for retry.Sleep(ctx, interval) == nil {
		if err := work(); err == nil {
			job.Succeeded()
		} else if ctx.Err() == nil {
			job.Failed(err)
		}
	}
}

// keepExpiring looks through all entries only when one is due.
func (s *Store) keepExpiring(ctx context.Context) {
	var seen persistent.Map[key, row]
	var next time.Time // none of seen expires before it
	s.repeat(ctx, "ending entries of lists", expiryInterval, func() (err error) {
		rows := s.current.Load().rows
		for _, r := range rows.ChangesSince(seen) {
			next = earlier(next, r.Expires)
		}
		seen = rows
		if !next.IsZero() && !time.Now().Before(next) {
			next, err = s.expire(ctx)
		}
		return err
	})
}

// earlier takes the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// expire removes the entries that have expired, and returns when to call it again, or the zero time.
func (s *Store) expire(ctx context.Context) (next time.Time, err error) {
	now := time.Now()
	var due []row
	for _, r := range s.current.Load().rows.All() {
		if r.Expires.IsZero() || r.Expires.After(now) {
			next = earlier(next, r.Expires)
		} else {
			due = append(due, r)
		}
	}
	if err := s.drop(ctx, due); err != nil {
		return now, err
	}
	return next, nil
}

// drop removes those of some entries that have not been made anew since.
func (s *Store) drop(ctx context.Context, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	return s.change(ctx, func(newest *state, _ time.Time) (b body, _ error) {
		for _, r := range rows {
			if k := (key{r.List, r.Value}); newest.rows.Get(k) == r {
				b.Rows = append(b.Rows, k.removal())
			}
		}
		return b, nil
	})
}

func (s *Store) upkeep(ctx context.Context) error {
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	return cmp.Or(s.DropUnlisted(ctx), s.emptyOutbox(ctx), s.shortenLog(ctx))
}

// DropUnlisted removes the entries of lists that have been deleted. It leaves them while the catalog may have lost lists.
func (s *Store) DropUnlisted(ctx context.Context) error {
	current, catalog := s.current.Load(), s.service.Catalog
	isListed := func(name string) bool {
		_, err := catalog.State().List(name)
		return err == nil || catalog.State().Warning() != ""
	}
	names := slices.DeleteFunc(slices.Collect(current.entries.Lists()), isListed)
	if len(names) == 0 {
		return nil
	}
	if err := catalog.CatchUp(ctx); err != nil { // another process may just have made the list
		return err
	}
	var rows []row
	for _, name := range slices.DeleteFunc(names, isListed) {
		for value := range current.entries.Values(name) {
			rows = append(rows, current.rows.Get(key{name, value}))
		}
	}
	return s.drop(ctx, rows)
}

// emptyOutbox has the audit trail take the changes so far, and then forgets them.
func (s *Store) emptyOutbox(ctx context.Context) error {
	outbox := s.current.Load().outbox
	if len(outbox) == 0 {
		return nil
	}
	if _, err := s.service.Catalog.CollectOutbox(ctx); err != nil {
		return err
	}
	last := outbox[len(outbox)-1].Time
	return s.withLatest(ctx, func(_ context.Context, next state) error {
		next.outbox = slices.DeleteFunc(slices.Clone(next.outbox), func(c model.Change) bool { return !c.Time.After(last) })
		s.publish(next)
		return nil
	})
}

// shortenLog replaces the log with its outcome. The more entries there are, the less often, so that each change pays the same share.
func (s *Store) shortenLog(ctx context.Context) error {
	isLong := func(of *state) bool {
		return int(of.items) > spareItems+of.rows.Len()/10 || of.loggedRows > spareRows+2*of.rows.Len()
	}
	if !isLong(s.current.Load()) {
		return nil
	}
	return s.withLatest(ctx, func(ctx context.Context, newest state) error {
		if !isLong(&newest) {
			return nil
		}
		return s.replaceLog(ctx, newest)
	})
}
