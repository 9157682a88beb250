package unit

import (
	"cmp"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/source"
)

// WithEngine calls f between two entries. Matching waits meanwhile, and f must not change the engine or keep it.
func (u *Unit) WithEngine(f func(*engine.Engine)) { u.journal.WithEngine(f) }

// Name returns the unit's name.
func (u *Unit) Name() string { return u.options.Name() }

// Input returns the stream that is being read.
func (u *Unit) Input() source.Input { return u.stream.Load().Input }

// Err returns why the unit is held up, or nil.
func (u *Unit) Err() error {
	return cmp.Or(u.finding.Err(), u.journal.Err(), u.stream.Load().reader.Err())
}

// Status is a unit's figures.
type Status struct {
	Stream string
	// Position is the sequence of the last message whose records are all stored, and Pending counts the messages after it.
	Position, Pending uint64
	// Lag is how long ago that message arrived, while others are pending.
	Lag time.Duration
	// Records counts the records that this process has stored.
	Records     uint64
	Engine      engine.Status
	Checkpoints CheckpointStatus
	// Recovery says what was amiss at the start.
	Recovery []string
}

// Status returns the unit's figures.
func (u *Unit) Status() Status {
	// The position is read first, so that the counters include all messages up to it.
	finished, records := u.journal.Finished()
	in := u.stream.Load()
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
