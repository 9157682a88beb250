package daemon

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/unit"
)

// place is one of the cluster's units, as this node has it or not.
type place struct {
	name   string
	source *source
	index  int
	// stay is nil unless the unit runs here, and trouble is why its last start here failed.
	stay    *stay
	trouble error
}

// stay is one time of a unit on this node.
type stay struct {
	*unit.Unit
	// over ends with it.
	over context.Context
	end  context.CancelFunc
}

func (m *member) place(name string) *place {
	if i := slices.IndexFunc(m.places, func(p *place) bool { return p.name == name }); i >= 0 {
		return m.places[i]
	}
	return &place{name: name}
}

func (m *member) stayAt(p *place) (here *stay, trouble error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return p.stay, p.trouble
}

func (m *member) settle(p *place, u *unit.Unit) {
	here := &stay{Unit: u}
	here.over, here.end = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	p.stay, p.trouble = here, nil
}

func (m *member) vacate(p *place, here *stay) {
	figures := here.Status().Engine
	m.mu.Lock()
	p.stay = nil
	m.retired[p.source.Name] = partition.SumStatus([]engine.Status{countersOf(figures), m.retired[p.source.Name]})
	m.mu.Unlock()
	here.end()
	here.Close()
}

func (m *member) noteTrouble(p *place, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.trouble = err
}

// runUnit runs a unit until ctx ends. It starts it again when it is fenced off, if the roster says that it is still this node's.
// What would stop a lone process stops the node, which leaves the unit to one that may fare better.
func (m *member) runUnit(ctx context.Context, name string) error {
	p := m.place(name)
	log := m.log.With("unit", name)
	fault := natsio.NewFault("taking a unit over", log)
	defer m.noteTrouble(p, nil)
	for {
		began := time.Now()
		here, err := m.startUnit(ctx, p)
		_, ofDisk := errors.AsType[*fs.PathError](err)
		switch {
		case err == nil:
			fault.Clear()
			log.Info("running a unit", "after", time.Since(began).Round(time.Millisecond))
			err = here.Run(ctx)
			if m.vacate(p, here); err == nil {
				log.Info("handed a unit over")
			}
			if !errors.Is(err, natsio.ErrFenced) {
				return named(name, err)
			}
			log.Warn("another node has taken a unit over")
		case ofDisk || errors.Is(err, engine.ErrNewerFormat):
			return named(name, err)
		default:
			if m.noteTrouble(p, err); fault.Wait(ctx, err) != nil {
				return nil
			}
		}
	}
}

func (m *member) startUnit(ctx context.Context, p *place) (*stay, error) {
	if here, _ := m.stayAt(p); here != nil { // a founder's
		return here, nil
	}
	holds := func() bool { return m.node.HoldsUnit(p.name) }
	if !m.node.Confirm(ctx, holds) {
		return nil, ctx.Err()
	}
	c := m.config
	u, err := unit.Open(ctx, unit.Options{
		Source: p.source.Source, Partition: p.index, Settings: c.Engine(p.source.Source, m.catalog.State().Set()),
		Checkpoint: c.Checkpoint, Data: c.Data, Conn: m.conn, Records: m.records, Log: m.log, ShareCheckpoints: true, KeepRules: true,
	})
	if err != nil {
		return nil, err
	}
	if err = u.Recover(ctx); err == nil {
		// The rules are read after the claim, so they are never older than those that the node before had put in force.
		err = m.catalog.Hold(ctx, func(state *catalog.State) error {
			ctx, cancel := context.WithTimeout(ctx, findTimeout)
			defer cancel()
			err := u.Reconfigure(ctx, c.Engine(p.source.Source, state.Set()))
			if err == nil {
				m.settle(p, u)
			}
			return err
		})
	}
	if err != nil {
		u.Close()
		return nil, err
	}
	here, _ := m.stayAt(p)
	return here, nil
}

// errNotHere means that a unit does not run on the node that was asked, or has stopped meanwhile.
var errNotHere = errors.New("it does not run there")

// with calls use with a unit that runs here, and ends its context if the unit leaves.
func (m *member) with(ctx context.Context, p *place, use func(context.Context, *unit.Unit) error) error {
	here, _ := m.stayAt(p)
	if here == nil {
		return errNotHere
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(here.over, cancel)()
	err := use(ctx, here.Unit)
	if err != nil && (here.over.Err() != nil || errors.Is(err, natsio.ErrFenced)) {
		return errNotHere
	}
	return err
}

// adopt gives the units that run here their part of a state. One that leaves gets it from its next node.
func (m *member) adopt(ctx context.Context, state *catalog.State) error {
	set, settings := state.Set(), map[*source]engine.Config{}
	for _, s := range m.sources {
		settings[s] = m.config.Engine(s.Source, set)
	}
	var group errgroup.Group
	for _, p := range m.places {
		group.Go(func() error {
			err := m.with(ctx, p, func(ctx context.Context, u *unit.Unit) error { return u.Reconfigure(ctx, settings[p.source]) })
			if errors.Is(err, errNotHere) {
				return nil
			}
			return named(p.name, err)
		})
	}
	return group.Wait()
}

// Ready is about this node alone, so that a load balancer drops only the one that has the trouble.
func (m *member) Ready() error {
	if err := m.conn.Err(); err != nil {
		return err
	}
	if err := m.node.Err(); err != nil {
		return err
	}
	for _, p := range m.places {
		here, err := m.stayAt(p)
		if here != nil {
			err = here.Err()
		}
		if err != nil {
			return named(p.name, err)
		}
	}
	return nil
}
