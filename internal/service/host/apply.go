package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/unit"
)

// The catalog only announces a change. Each unit takes it when it can, so a busy unit holds up neither the catalog nor
// another unit. Whoever made the change waits for the units, outside the catalog's lock.

const (
	// stopWait is how long a pause or a delete waits for the units, before it is answered as pending.
	stopWait = 700 * time.Millisecond
	// changeWait is how long any other change waits, before it is answered with an error.
	changeWait = time.Minute
	// interruptAfter is how long a batch may go on when a rule is to stop that is not known to be what holds it up.
	interruptAfter = 5 * time.Second
	// replayPatience is how long a replay goes on under rules that are to stop, before it starts over.
	replayPatience = 2 * time.Second
)

var errStopping = errors.New("this process is stopping")

// revision is a state of the catalog, and the entries that lie over its lists. Later ones have higher serials.
type revision struct {
	*catalog.State
	entries cond.Entries
	serial  uint64
}

// settings returns those of a slot's engine under a revision.
func (h *Host) settings(s *slot, r revision) engine.Config {
	return plan.WithEntries(h.config.Engine(s.source, r.Set()), r.entries)
}

// revisions has the rules that the units should run, and those that they do.
type revisions struct {
	mu sync.Mutex
	// changed is closed and replaced whenever a field below changes.
	changed chan struct{}
	latest  revision
	// pinned, unless it is zero, keeps the units from going on to later revisions.
	pinned revision
	// applied has the revision in force in each slot. It is zero unless the unit runs.
	applied  map[*slot]revision
	stopping bool
}

func newRevisions(first *catalog.State) *revisions {
	return &revisions{changed: make(chan struct{}), latest: revision{State: first, serial: 1}, applied: map[*slot]revision{}}
}

func (r *revisions) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// wait returns true once a condition holds, or false if ctx ends first. It tests the condition under the lock.
func (r *revisions) wait(ctx context.Context, condition func() bool) bool {
	for {
		r.mu.Lock()
		holds, changed := condition(), r.changed
		r.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (r *revisions) announce(_ context.Context, state *catalog.State) error {
	r.update(func() { r.latest = revision{state, r.latest.entries, r.latest.serial + 1} })
	return nil
}

func (r *revisions) announceEntries(entries cond.Entries) {
	r.update(func() { r.latest = revision{r.latest.State, entries, r.latest.serial + 1} })
}

func (r *revisions) setApplied(s *slot, applied revision) {
	r.update(func() { r.applied[s] = applied })
}

// of returns the revision that a slot's unit runs, which is zero if it does not run, and the latest.
func (r *revisions) of(s *slot) (applied, latest revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applied[s], r.latest
}

func (r *revisions) newest() revision {
	_, latest := r.of(nil)
	return latest
}

// awaitUnits returns nil once the slots' units run a revision or a later one, or else why one does not.
func (h *Host) awaitUnits(ctx context.Context, slots []*slot, wanted revision) error {
	r := h.revisions
	var behind int
	ended := r.wait(ctx, func() bool {
		behind = slices.IndexFunc(slots, func(s *slot) bool { return r.applied[s].serial < wanted.serial })
		return behind < 0 || r.stopping
	})
	switch {
	case behind < 0:
		return nil
	case ended:
		return errStopping
	}
	s := slots[behind]
	return sourceError(s.name, cmp.Or(s.err(), errors.New("it is busy, and has not taken the change yet")))
}

// awaitChange is the catalog's Await.
func (h *Host) awaitChange(ctx context.Context, outcome *model.Outcome) error {
	runs := func(c model.RuleChange) bool { return !c.Paused && c.State != catalog.Deleted }
	onlyStops := len(outcome.Lists) == 0 && len(outcome.Rules) > 0 && !slices.ContainsFunc(outcome.Rules, runs)
	patience := changeWait
	if onlyStops {
		patience = stopWait
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if slices.ContainsFunc(outcome.Lists, func(c model.ListChange) bool { return c.State == catalog.Deleted }) {
		_ = h.entries.DropUnlisted(ctx) // the store tries again by itself
	}
	switch err := h.coordinator.awaitRules(ctx); {
	case err == nil && !onlyStops:
		h.addWarming(outcome)
	case err == nil:
	case onlyStops:
		outcome.Pending = err.Error()
	default:
		return fmt.Errorf("the change is stored, and takes effect as soon as it can: %w", err)
	}
	return nil
}

// followRules gives a unit each revision until ctx ends. A unit that is slow skips to the latest.
func (h *Host) followRules(ctx context.Context, s *slot, u *unit.Unit) {
	r := h.revisions
	var applied, next revision
	isBehind := func() bool {
		applied, next = r.applied[s], cmp.Or(r.pinned, r.latest)
		return applied.serial < next.serial
	}
	take := func() error {
		if next.State == applied.State {
			return u.SetListEntries(ctx, next.entries)
		}
		return u.Reconfigure(ctx, h.settings(s, next))
	}
	for ctx.Err() == nil && r.wait(ctx, isBehind) {
		switch err := take(); {
		case err == nil:
			r.setApplied(s, next)
			s.applying.Succeeded()
		case u.Stopped():
			return
		default:
			_ = s.applying.Wait(ctx, err) // the loop tests ctx
		}
	}
}

// interruptIfStuck interrupts a unit whose batch keeps out the very change that would let it go on. It returns then, or when ctx ends.
func (h *Host) interruptIfStuck(ctx context.Context, s *slot, u *unit.Unit) {
	r := h.revisions
	for r.wait(ctx, func() bool { return r.applied[s].serial < r.latest.serial }) && retry.Sleep(ctx, pollInterval) == nil {
		busy := u.Busy()
		applied, latest := r.of(s)
		replaced := func(id string) bool { return !runsAlike(applied.State, latest.State, id) }
		helps := slices.ContainsFunc(busy.Rules, replaced) || busy.For >= interruptAfter && stopsRule(applied.State, latest.State, s.source.Name)
		if helps && u.Interrupt(ctx) {
			h.log.Warn("interrupted a batch of events, so that a change of rules can take effect",
				"unit", s.name, "after", busy.For.Round(time.Millisecond), "rules", busy.Rules)
			return
		}
	}
}

// interruptSlowReplay has a replay start over if a rule is stopped meanwhile, since it can then leave that rule out.
func (h *Host) interruptSlowReplay(ctx context.Context, s *slot, u *unit.Unit, began revision) {
	r := h.revisions
	if retry.Sleep(ctx, replayPatience) == nil && r.wait(ctx, func() bool { return stopsRule(began.State, r.latest.State, s.source.Name) }) {
		u.InterruptReplay()
	}
}

// runsAlike reports whether a rule has the same version in two states, and is paused in both or in neither.
func runsAlike(a, b *catalog.State, id string) bool {
	inA, errA := a.Rule(id)
	inB, errB := b.Rule(id)
	return errA == nil && errB == nil && inA.Version() == inB.Version() && inA.Paused == inB.Paused
}

// stopsRule reports whether a rule that runs on a source before is paused or gone after.
func stopsRule(before, after *catalog.State, source string) bool {
	return slices.ContainsFunc(before.Rules(), func(old *catalog.Rule) bool {
		next, err := after.Rule(old.ID)
		return old.Source == source && !old.Paused && (err != nil || next.Paused)
	})
}
