package unit

import (
	"cmp"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// WithEngine calls f between two steps. Matching waits meanwhile, and f must not change the engine or keep it.
func (u *Unit) WithEngine(f func(*engine.Engine)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f(u.engine)
}

// Name returns that of its options.
func (u *Unit) Name() string { return u.options.Name() }

// Input returns the stream that is being read.
func (u *Unit) Input() natsio.Input { return u.intake.Load().Input }

// Err returns why the unit is held up, or nil.
func (u *Unit) Err() error {
	return cmp.Or(u.fault.Err(), u.writer.Err(), u.intake.Load().reader.Err())
}

// Status is a unit's figures.
type Status struct {
	Stream string
	// Position is that of the last message whose records are all stored, and Pending counts the messages after it.
	Position, Pending uint64
	// Lag is how long ago that message arrived, while others are pending.
	Lag time.Duration
	// Records counts those that this process has stored.
	Records     uint64
	Engine      engine.Status
	Checkpoints CheckpointStatus
	// Recovery says what was amiss at the start.
	Recovery []string
}

// Status returns the unit's figures.
func (u *Unit) Status() Status {
	// The position is read first, so that the counters include all messages up to it.
	finished, records := u.writer.Finished()
	in := u.intake.Load()
	known := in.before + in.reader.Known()
	s := Status{
		Stream: in.Stream, Position: finished.Position, Pending: known - min(known, finished.Messages), Records: records,
		Checkpoints: u.checkpoints.status(), Recovery: u.recovery,
	}
	if s.Pending > 0 && !finished.Stamp.IsZero() {
		s.Lag = max(0, time.Since(finished.Stamp))
	}
	u.WithEngine(func(e *engine.Engine) { s.Engine = e.Status() })
	return s
}
