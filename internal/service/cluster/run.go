package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cepd/cepd/internal/retry"
)

// Work runs one unit or sink until ctx ends, and leaves it ready for another node to take over. An error stops the node.
type Work func(ctx context.Context, name string) error

// jobs are the units, or the sinks, that a node is running.
type jobs struct {
	work    Work
	running map[string]*job
	group   sync.WaitGroup
}

type job struct {
	stop  context.CancelFunc
	ended atomic.Bool
	err   error
}

// reconcile starts the wanted jobs and stops the others. A wanted job that is still stopping starts in a later call.
func (js *jobs) reconcile(ctx context.Context, wanted []string, onEnd func()) {
	for name, j := range js.running {
		if !slices.Contains(wanted, name) {
			j.stop()
		}
	}
	for _, name := range wanted {
		if js.running[name] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		j := &job{stop: stop}
		js.running[name] = j
		js.group.Go(func() {
			j.err = js.work(ctx, name)
			stop()
			j.ended.Store(true)
			onEnd()
		})
	}
}

// reap forgets the jobs that have ended, and returns their errors.
func (js *jobs) reap() (err error) {
	for name, j := range js.running {
		if j.ended.Load() {
			err = errors.Join(err, j.err)
			delete(js.running, name)
		}
	}
	return err
}

func (js *jobs) wait() error {
	js.group.Wait()
	return js.reap()
}

// Run does the node's share of the work as members come and go, until ctx ends, which is no error.
// It returns once every unit and sink has stopped.
func (n *Node) Run(ctx context.Context, unit, sink Work) error {
	ctx, stop := context.WithCancel(ctx)
	units := &jobs{work: unit, running: map[string]*job{}}
	sinks := &jobs{work: sink, running: map[string]*job{}}
	err := n.followRoster(ctx, units, sinks)
	stop()
	return errors.Join(err, units.wait(), sinks.wait())
}

func (n *Node) followRoster(ctx context.Context, units, sinks *jobs) error {
	retrying := retry.New("reading the cluster's roster", n.log)
	wake := func() {
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
	wake()
	for {
		r := n.Roster()
		units.reconcile(ctx, n.unitsToRun(r), wake)
		sinks.reconcile(ctx, r.SinksOf(n.name), wake)
		n.pause(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := errors.Join(units.reap(), sinks.reap()); err != nil {
			return err
		}
		switch err := n.rebalance(ctx, units); {
		case errors.Is(err, ErrRefused) || errors.Is(err, errFormat):
			return err
		case err == nil:
			retrying.Succeeded()
		case ctx.Err() == nil:
			retrying.Failed(err)
		}
	}
}

func (n *Node) unitsToRun(r Roster) []string {
	if !r.has(n.name) {
		return nil
	}
	held := r.UnitsOf(n.name)
	return held[:len(held)-len(r.surplus(n.name, len(n.settings.Units)))]
}

// rebalance moves this node towards its even share of the units. A unit is given up only once it has stopped here.
func (n *Node) rebalance(ctx context.Context, units *jobs) error {
	var dead []string
	var rejoined bool
	err := n.update(ctx, func(ctx context.Context, r *Roster) (err error) {
		dead, err = n.removeDead(ctx, r)
		if err != nil {
			return err
		}
		rejoined = !r.has(n.name)
		if err := n.enter(r, false); errors.Is(err, errFounding) || errors.Is(err, errNoLease) {
			rejoined = false
			return nil
		} else if err != nil {
			return err
		}
		n.updateMember(r)
		if r.Founder == n.name {
			r.Founder = ""
		}
		for _, unit := range r.surplus(n.name, len(n.settings.Units)) {
			if units.running[unit] == nil {
				delete(r.Units, unit)
			}
		}
		r.take(n.name, n.settings.Units, n.settings.Sinks)
		return nil
	})
	if err == nil && len(dead) > 0 {
		n.log.Warn("nodes have not renewed their leases; taking over", "nodes", dead)
	}
	if err == nil && rejoined {
		n.log.Warn("this node had lost its lease, and has joined again")
	}
	return err
}
