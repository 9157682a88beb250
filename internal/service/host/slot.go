package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/unit"
)

// errNotHere means that a unit does not run in this process, or has left it during the call.
var errNotHere = errors.New("it does not run there")

var errRecovering = errors.New("it is recovering")

// slot stands for one unit of the configuration, and holds the unit while it runs in this process.
type slot struct {
	name      string
	source    config.Source
	partition int
	// movable says that another node may take the unit over.
	movable bool
	// applying fails while the unit cannot be given a change of rules.
	applying *retry.Job

	mu sync.Mutex
	// unit is nil while the slot is empty.
	unit *unit.Unit
	// filledAt is when the unit came, with counters at zero.
	filledAt time.Time
	// filled ends when the unit leaves the slot.
	filled context.Context
	cancel context.CancelFunc
	// startErr is why the unit's last start in this process failed, and recovering says that another is under way.
	startErr   error
	recovering bool
	// pastCounters sums the rules' counters over the unit's earlier runs in this process.
	pastCounters engine.Status
}

func (h *Host) newSlots() (slots []*slot) {
	for _, source := range h.config.Sources {
		source.Create = source.Create || h.embedded != nil
		for i, name := range partition.Units(source.Name, source.Partitions) {
			slots = append(slots, &slot{
				name: name, source: source, partition: i, movable: h.config.Cluster != "",
				applying: retry.New("changing the rules", h.log.With("unit", name)),
			})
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

// get returns the unit, or nil for an empty slot.
func (s *slot) get() *unit.Unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unit
}

func (s *slot) fill(u *unit.Unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unit, s.filledAt, s.startErr, s.recovering = u, time.Now(), nil, false
	s.filled, s.cancel = context.WithCancel(context.Background())
}

func (s *slot) countedSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filledAt.UTC()
}

func (s *slot) setStartErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startErr, s.recovering = err, false
}

func (s *slot) setRecovering() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recovering = true
}

// waitsToRetry reports whether the unit has failed to start, and is not trying right now.
func (s *slot) waitsToRetry() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.startErr != nil && !s.recovering
}

// err returns why the slot's unit is held up or still starting, or nil.
func (s *slot) err() error {
	s.mu.Lock()
	u, startErr, recovering := s.unit, s.startErr, s.recovering
	s.mu.Unlock()
	switch {
	case u != nil:
		return cmp.Or(u.Err(), s.applying.Err())
	case startErr == nil && recovering:
		return errRecovering
	}
	return startErr
}

// clear empties the slot, and closes its unit. last is the unit's final status, if its counters are to be kept.
func (s *slot) clear(last ...engine.RuleStatus) {
	last = slices.Clone(last)
	for i := range last {
		r := &last[i]
		r.Attempts, r.Held, r.Keys, r.Firing = 0, 0, 0, 0 // these gauges move on with the unit
		r.Bytes, r.BusiestKeys = 0, nil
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

// retire empties the slot of a unit that has stopped and may start again, and keeps its counters.
func (s *slot) retire() {
	u := s.get()
	s.setRecovering()
	s.clear(u.Status().Engine.Rules...)
}

// use calls f with the unit, and with a context that also ends if the unit leaves.
func (s *slot) use(ctx context.Context, f func(context.Context, *unit.Unit) error) error {
	s.mu.Lock()
	u, filled := s.unit, s.filled
	s.mu.Unlock()
	if u == nil && !s.movable {
		return cmp.Or(s.err(), errNotHere)
	}
	if u == nil {
		return errNotHere
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(filled, cancel)()
	err := f(ctx, u)
	if err != nil && s.movable && (filled.Err() != nil || errors.Is(err, journal.ErrFenced) || errors.Is(err, unit.ErrInterrupted)) {
		return errNotHere
	}
	return err
}
