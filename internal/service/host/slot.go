package host

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/unit"
	"github.com/cepd/cepd/rules"
)

// errNotHere means that a unit does not run in this process, or has left it during the call.
var errNotHere = errors.New("it does not run there")

// slot stands for one unit of the configuration, and holds the unit while it runs in this process.
type slot struct {
	name      string
	source    config.Source
	partition int
	// movable says that another node may take the unit over.
	movable bool

	mu sync.Mutex
	// unit is nil while the slot is empty.
	unit *unit.Unit
	// filled ends when the unit leaves the slot.
	filled context.Context
	cancel context.CancelFunc
	// startErr is why the unit's last start in this process failed.
	startErr error
	// pastCounters sums the rules' counters over the unit's earlier runs in this process.
	pastCounters engine.Status
}

func (h *Host) newSlots() (slots []*slot) {
	for _, source := range h.config.Sources {
		source.Create = source.Create || h.embedded != nil
		for i, name := range partition.Units(source.Name, source.Partitions) {
			slots = append(slots, &slot{name: name, source: source, partition: i, movable: h.config.Cluster != ""})
		}
	}
	return slots
}

// slotNamed returns an empty slot for a name that is not configured.
func (h *Host) slotNamed(name string) *slot {
	if i := slices.IndexFunc(h.slots, func(s *slot) bool { return s.name == name }); i >= 0 {
		return h.slots[i]
	}
	return &slot{name: name}
}

// slotsOf returns the slots of a source, by partition.
func (h *Host) slotsOf(source string) []*slot {
	return slices.DeleteFunc(slices.Clone(h.slots), func(s *slot) bool { return s.source.Name != source })
}

// get returns the unit. For an empty slot it returns nil, and why the last start failed, if it did.
func (s *slot) get() (*unit.Unit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unit, s.startErr
}

func (s *slot) fill(u *unit.Unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unit, s.startErr = u, nil
	s.filled, s.cancel = context.WithCancel(context.Background())
}

func (s *slot) setStartErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startErr = err
}

// clear empties the slot, and closes its unit. last is the unit's final status, if its counters are to be kept.
func (s *slot) clear(last ...engine.RuleStatus) {
	for i := range last {
		r := &last[i]
		r.Attempts, r.Held, r.Keys, r.Firing = 0, 0, 0, 0 // these gauges move on with the unit
	}
	s.mu.Lock()
	u, cancel := s.unit, s.cancel
	s.unit = nil
	s.pastCounters = partition.SumStatus([]engine.Status{{Rules: last}, s.pastCounters})
	s.mu.Unlock()
	if u != nil {
		cancel()
		u.Close()
	}
}

// use calls f with the unit, and with a context that also ends if the unit leaves.
func (s *slot) use(ctx context.Context, f func(context.Context, *unit.Unit) error) error {
	s.mu.Lock()
	u, filled := s.unit, s.filled
	s.mu.Unlock()
	if u == nil {
		return errNotHere
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(filled, cancel)()
	err := f(ctx, u)
	if err != nil && s.movable && (filled.Err() != nil || errors.Is(err, journal.ErrFenced)) {
		return errNotHere
	}
	return err
}

func (h *Host) unitOptions(s *slot, set rules.Set) unit.Options {
	return unit.Options{
		Source: s.source, Partition: s.partition, Settings: h.config.Engine(s.source, set),
		Checkpoint: h.config.Checkpoint, Data: h.config.Data, Conn: h.conn, Records: h.records, Log: h.log,
	}
}

// startAllUnits fills every slot, as a standalone process and the founder of a cluster do. Each unit replays under the
// rules that it had, and then takes the catalog's. That also finishes a change that a crash kept from reaching the unit.
func (h *Host) startAllUnits(ctx context.Context, from checkpoint.Savepoint) error {
	node, err := readNodeFile(h.config.Data)
	if err != nil {
		return err
	}
	set := h.catalog.State().Set()
	for _, source := range h.config.Sources {
		slots := h.slotsOf(source.Name)
		options := h.unitOptions(slots[0], set)
		// On a node's data folder, even a standalone process uses the cluster's checkpoints, which may be newer.
		options.ShareCheckpoints = node != ""
		savepoints, err := unit.Setup{Options: options, Saved: from.Units, Shared: options.ShareCheckpoints}.Apply(ctx)
		if err != nil {
			return sourceError(source.Name, err)
		}
		for _, s := range slots {
			options.Partition, options.Savepoint = s.partition, nil
			if saved, ok := savepoints[s.name]; ok {
				options.Savepoint = &saved
			}
			u, err := unit.Open(ctx, options)
			if err != nil {
				return sourceError(s.name, err)
			}
			s.fill(u)
		}
	}
	// Recovering fences other processes off, so it waits until every unit has opened.
	for _, s := range h.slots {
		u, _ := s.get()
		if err := u.Recover(ctx); err != nil {
			return sourceError(s.name, err)
		}
	}
	return nil
}
