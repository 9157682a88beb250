package unit

import (
	"context"
	"time"

	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/journal"
)

const (
	// A call of the engine is slow after slowAfter. A checkpoint follows it at once, so that no replay has to repeat it.
	slowAfter = time.Second
	// stuckAfter is how long one call of the engine may last in a unit that is healthy.
	stuckAfter = 3 * time.Second
)

// ErrInterrupted is the error of a unit after [Unit.Interrupt]. The unit must be closed, and then opened and recovered anew.
var ErrInterrupted = journal.ErrInterrupted

// Busy describes a slow call of the engine that is under way. It is zero if there is none.
type Busy struct {
	For time.Duration
	// Rules are those that the call is working on, as far as that is known.
	Rules []string
}

// Busy never waits.
func (u *Unit) Busy() Busy {
	if lasted := u.journal.BusyFor(); lasted >= slowAfter {
		return Busy{For: lasted, Rules: u.pipeline.SlowRules()}
	}
	return Busy{}
}

// Interrupt makes Run return soon, as if the process had crashed, and reports whether it did.
// It does nothing unless NATS takes a commit: the engine may only be waiting for NATS, or another process may run the unit by now.
func (u *Unit) Interrupt(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if u.journal.Commit(ctx) != nil || u.Busy().For == 0 {
		return false
	}
	u.journal.Interrupt()
	return true
}

// InterruptReplay makes Recover fail with ErrInterrupted, unless it has finished its replay. Any goroutine may call it after Open.
func (u *Unit) InterruptReplay() { u.interruptReplay() }

// measure has the engine estimate what its rules cost, and takes its first figures.
func (u *Unit) measure(m journal.Machine) {
	began := time.Now()
	u.pipeline = (*pipeline.Pipeline)(m.Engine)
	u.pipeline.SetClock(func() time.Duration { return time.Since(began) })
	u.figures.Store(&figures{Status: m.Engine.Status(), taken: began})
}
