package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/cepd/cepd/internal/nats/natsio"
)

// Work does one unit or sink until ctx ends, and leaves it fit for another node to go on with. An error stops the node.
type Work func(ctx context.Context, name string) error

// crew is the work of one sort that a node has under way.
type crew struct {
	work    Work
	running map[string]*job
}

type job struct {
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

// direct starts what is wanted and stops the rest. What is wanted again starts once it has stopped.
func (c *crew) direct(ctx context.Context, wanted []string, ended func()) {
	for name, j := range c.running {
		if !slices.Contains(wanted, name) {
			j.stop()
		}
	}
	for _, name := range wanted {
		if c.running[name] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		j := &job{stop: stop, ended: make(chan struct{})}
		c.running[name] = j
		go func() {
			defer ended()
			defer close(j.ended)
			defer stop()
			j.err = c.work(ctx, name)
		}()
	}
}

// reap forgets the jobs that have ended, and returns their errors.
func (c *crew) reap() (err error) {
	for name, j := range c.running {
		select {
		case <-j.ended:
			err = errors.Join(err, j.err)
			delete(c.running, name)
		default:
		}
	}
	return err
}

func (c *crew) wait() error {
	for _, j := range c.running {
		<-j.ended
	}
	return c.reap()
}

// Run does the node's share of the work as members come and go, until ctx ends, which is no error. It returns once all has stopped.
func (n *Node) Run(ctx context.Context, unit, sink Work) error {
	ctx, stop := context.WithCancel(ctx)
	units, sinks := &crew{work: unit, running: map[string]*job{}}, &crew{work: sink, running: map[string]*job{}}
	err := n.follow(ctx, units, sinks)
	stop()
	return errors.Join(err, units.wait(), sinks.wait())
}

func (n *Node) follow(ctx context.Context, units, sinks *crew) error {
	fault := natsio.NewFault("reading the cluster's roster", n.log)
	ended := func() {
		select {
		case n.news <- struct{}{}:
		default:
		}
	}
	for ended(); ; {
		r := n.Roster()
		units.direct(ctx, n.unitsToRun(r), ended)
		sinks.direct(ctx, r.SinksOf(n.name), ended)
		if n.pause(ctx); ctx.Err() != nil {
			return nil
		}
		if err := errors.Join(units.reap(), sinks.reap()); err != nil {
			return err
		}
		switch err := n.look(ctx, units); {
		case errors.Is(err, ErrRefused) || errors.Is(err, errFormat):
			return err
		case err == nil:
			fault.Clear()
		case ctx.Err() == nil:
			fault.Note(err)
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

// look brings the roster one step nearer to an even share. A unit is given up only once it has stopped here.
func (n *Node) look(ctx context.Context, units *crew) error {
	var dead []string
	var rejoined bool
	err := n.update(ctx, func(ctx context.Context, r *Roster) (err error) {
		if dead, err = n.removeDead(ctx, r); err != nil {
			return err
		}
		rejoined = !r.has(n.name)
		if err := n.enter(r, false); errors.Is(err, errFounding) || errors.Is(err, errNoLease) {
			rejoined = false
			return nil
		} else if err != nil {
			return err
		}
		if n.describeIn(r); r.Founder == n.name {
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
