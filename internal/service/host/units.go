package host

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/service/unit"
)

// openedUnit is a unit between Open and Recover.
type openedUnit struct {
	*unit.Unit
	options unit.Options
	// rules are those that it was opened with.
	rules revision
}

func (h *Host) unitOptions(s *slot) unit.Options {
	return unit.Options{
		Source: s.source, Partition: s.partition, Checkpoint: h.config.Checkpoint, Data: h.config.Data, Conn: h.conn, Records: h.records,
		ShareCheckpoints: h.shareCheckpoints, KeepRules: s.movable, Processor: &h.processor, Log: h.log,
	}
}

// openUnit opens a slot's unit with the latest rules.
func (h *Host) openUnit(ctx context.Context, s *slot, options unit.Options) (o openedUnit, err error) {
	o = openedUnit{options: options, rules: h.revisions.newest()}
	options.Settings = h.settings(s, o.rules)
	s.setRecovering()
	o.Unit, err = unit.Open(ctx, options)
	return o, err
}

// openAllUnits opens every slot's unit, as a standalone process and the founder of a cluster do.
func (h *Host) openAllUnits(ctx context.Context, from checkpoint.Savepoint) (map[*slot]openedUnit, error) {
	opened := map[*slot]openedUnit{}
	for _, source := range h.config.Sources {
		slots := h.slotsOf(source.Name)
		setup := unit.Setup{Options: h.unitOptions(slots[0]), Saved: from.Units, Shared: h.shareCheckpoints}
		setup.Settings, setup.KeepRules = h.settings(slots[0], h.revisions.newest()), false
		savepoints, err := setup.Apply(ctx)
		if err != nil {
			return nil, sourceError(source.Name, err)
		}
		for _, s := range slots {
			options := h.unitOptions(s)
			options.KeepRules = false // no other node can have had later rules
			if saved, ok := savepoints[s.name]; ok {
				options.Savepoint = &saved
			}
			opened[s], err = h.openUnit(ctx, s, options)
			if err != nil {
				return nil, sourceError(s.name, err)
			}
		}
	}
	return opened, nil
}

// recoverAllUnits recovers every slot's unit, side by side, and calls then with each slot that it has filled.
// It returns once those calls have. The first error ends the context of the others.
func (h *Host) recoverAllUnits(ctx context.Context, from checkpoint.Savepoint, then func(context.Context, *slot) error) error {
	// Recovering fences other processes off, so it waits until every unit has opened.
	opened, err := h.openAllUnits(ctx, from)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(s *slot) {
		next := make(chan openedUnit, 1) // so that the goroutine does not keep the savepoint, which can be large
		next <- opened[s]
		delete(opened, s)
		group.Go(func() error {
			err := h.recoverUnit(ctx, s, <-next)
			if err == nil {
				err = then(ctx, s)
			}
			return sourceError(s.name, err)
		})
	}
	// Units that have never run, or that start from a savepoint, go one by one, since the first creates what all need in NATS.
	for _, s := range h.slots {
		if o := opened[s]; o.HasBegun() && o.options.Savepoint == nil {
			continue
		}
		start(s)
		if h.awaitUnits(ctx, []*slot{s}, revision{serial: 1}) != nil {
			return group.Wait()
		}
	}
	close(h.accepting)
	for s := range opened {
		start(s)
	}
	if h.awaitUnits(ctx, h.slots, revision{serial: 1}) == nil {
		close(h.recovered)
	}
	return group.Wait()
}

// recoverUnit fills a slot. The unit replays under the rules that it had, and then takes the latest.
// That also finishes a change that a crash kept from reaching the unit.
func (h *Host) recoverUnit(ctx context.Context, s *slot, o openedUnit) (err error) {
	for {
		err = h.tryRecover(ctx, s, o)
		if err == nil {
			return nil
		}
		o.Close()
		if !errors.Is(err, unit.ErrInterrupted) || ctx.Err() != nil {
			return err
		}
		h.log.Warn("a rule was stopped during a long replay, which starts over", "unit", s.name)
		o, err = h.openUnit(ctx, s, o.options)
		if err != nil {
			return err
		}
	}
}

// restartUnit fills a slot whose unit has run before, here or on another node.
func (h *Host) restartUnit(ctx context.Context, s *slot) error {
	o, err := h.openUnit(ctx, s, h.unitOptions(s))
	if err != nil {
		return err
	}
	return h.recoverUnit(ctx, s, o)
}

func (h *Host) tryRecover(ctx context.Context, s *slot, o openedUnit) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() { h.interruptSlowReplay(ctx, s, o.Unit, o.rules) })
	if err := o.Recover(ctx); err != nil {
		return err
	}
	applying, stop := context.WithTimeout(ctx, findTimeout)
	defer stop()
	// The rules are read after the unit is claimed, so they are never older than those that its last node had applied.
	if o.options.KeepRules {
		if err := h.catchUpWithStores(applying); err != nil {
			return err
		}
	}
	latest := h.revisions.newest()
	if err := o.Reconfigure(applying, h.settings(s, latest)); err != nil {
		return err
	}
	s.fill(o.Unit)
	h.revisions.setApplied(s, latest)
	return nil
}

// catchUpWithStores returns once the newest revision has the rules and the entries that are stored.
func (h *Host) catchUpWithStores(ctx context.Context) error {
	if err := h.catalog.CatchUp(ctx); err != nil {
		return err
	}
	return h.entries.CatchUp(ctx)
}

// runUnit runs the unit of a slot until ctx ends, which is no error, or until it cannot go on.
func (h *Host) runUnit(ctx context.Context, s *slot) error {
	u := s.get()
	var helpers sync.WaitGroup
	following, stop := context.WithCancel(ctx)
	helpers.Go(func() { h.followRules(following, s, u) })
	helpers.Go(func() { h.interruptIfStuck(following, s, u) })
	err := u.Run(ctx)
	stop()
	helpers.Wait()
	h.revisions.setApplied(s, revision{})
	return err
}
