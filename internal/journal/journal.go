// Package journal runs an engine over a stream exactly once. It knows no broker and no disk, only a [Source], a
// [Reader], an [Output] and an [ObjectStore].
//
// The engine's records depend only on a list of entries: the stream's messages, and the decisions that cepd puts
// between them. Each commit names the last entry whose records are stored, and holds or names the decisions since the oldest
// checkpoint. So a restart loads a checkpoint, replays the same entries without publishing, and publishes from the
// commit on.
//
// Start with [Recover], which returns a [Journal]. That applies entries to a [Machine] and queues their records for a
// [Writer]. The package waits only on channels and timers, so it runs on the fake clock of testing/synctest.
package journal

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
)

// callTimeout bounds each call of a source or a store that is not tried until it works.
const callTimeout = 30 * time.Second

// Journal is one unit at work. Its methods are for any goroutine, but only one at a time may feed it messages.
type Journal struct {
	*Writer
	log         *slog.Logger
	generations *generations
	// urgent says that no replay could get past a decision that the last snapshot lacks.
	urgent atomic.Bool
	// changed says that the last snapshot lacks more than a silence.
	changed atomic.Bool
	// busySince is when work on the arrival in hand began, or nil.
	busySince atomic.Pointer[time.Time]
	// rules are those in force.
	rules atomic.Pointer[[]engine.Rule]

	// held is the change that waits for a warm-up, and feed is that warm-up's. Either may be nil.
	held atomic.Pointer[heldChange]
	feed atomic.Pointer[feed]
	// warmups has the goroutines of warm-ups. The one that works holds warming.
	warmups sync.WaitGroup
	warming *semaphore.Weighted
	// unwarmed has the ids of rules in force that may have lost their history in a gap, until a warm-up has filled them.
	// The lock of the generations guards it.
	unwarmed []string
	// listEntries are those in force, and unmovedBytes is the size of their decisions since the last were moved out of the commit.
	// The same lock guards both.
	listEntries  cond.Entries
	unmovedBytes int

	// mu is held for each entry, and for all use of the engine but Prepare and Reserve. The machine's Engine never
	// changes, and its Generation only while the lock of the generations is held too.
	mu      sync.Mutex
	machine *Machine
}

// Close stops the writer without a last commit, and any warm-up.
func (j *Journal) Close() {
	j.Writer.Close()
	j.warmups.Wait()
}

// Rules returns the rules in force. It never waits.
func (j *Journal) Rules() []engine.Rule { return *j.rules.Load() }

// WithEngine calls f between two entries. Matching waits meanwhile, and f must not change the engine.
// If a call of the engine was cut short, its state is not to be trusted, and f is not called.
func (j *Journal) WithEngine(f func(*engine.Engine)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.machine.pipeline().Err() == nil {
		f(j.machine.Engine)
	}
}

// Interrupt ends the engine's current call soon, and stops the writer. It never waits. All further work and every
// Commit fails with ErrInterrupted, so the unit must be recovered, as after a crash.
func (j *Journal) Interrupt() {
	j.stop(ErrInterrupted)
	j.machine.pipeline().Interrupt()
}

// BusyFor returns how long the arrival in hand has taken, or 0. That includes the waits for the output between the
// pieces of its records, since those may have no end. It never waits.
func (j *Journal) BusyFor() time.Duration {
	if since := j.busySince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// withMachine has f make the next entries, unless the writer has stopped.
func (j *Journal) withMachine(f func(*Machine) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.Stopped() {
		return context.Cause(j.running)
	}
	err := f(j.machine)
	j.rules.Store(&j.machine.Generation.Settings.Rules)
	if failure := j.machine.pipeline().Err(); failure != nil {
		j.stop(failure)
	}
	return cmp.Or(err, context.Cause(j.running))
}

// emit is the [emitter] of the journal's machine.
func (j *Journal) emit(entries ...Entry) error {
	if !entries[0].isMereSilence() {
		j.changed.Store(true)
	}
	return j.addPiece(j.running, entries...)
}

// Machine returns a copy of the machine. Its engine is shared, and may be used only while no entries are added.
func (j *Journal) Machine() Machine {
	j.mu.Lock()
	defer j.mu.Unlock()
	return *j.machine
}

// Reconfigure changes the rules, lists and settings between two messages, and returns once that is durable.
// Settings that are already in force change nothing. The journal keeps their slices.
// After an error of the output, the store or ctx, the change may still have been made; calling again is safe.
// It warms no rule, and must not be mixed with [Journal.Change].
func (j *Journal) Reconfigure(ctx context.Context, settings engine.Config) error {
	return j.generations.locked(ctx, func() error { return j.reconfigure(ctx, settings) })
}

func (j *Journal) reconfigure(ctx context.Context, settings engine.Config) error {
	current := j.machine.Generation
	next, err := NewGeneration(settings, current)
	if err != nil {
		return err
	}
	if next.Hash != current.Hash {
		if err := j.generations.store(ctx, next, current); err != nil {
			return fmt.Errorf("store the rules: %w", err)
		}
		if err := j.decide(Decision{Generation: next.Hash, MovedRules: movedRules(current, settings)}, next); err != nil {
			return err
		}
	} else if j.generations.committed == next.Hash {
		return nil
	}
	j.generations.committed = ""
	if err := j.Commit(ctx); err != nil {
		return fmt.Errorf("commit the rules: %w", err)
	}
	j.generations.committed = next.Hash
	return nil
}

// decide makes a decision the next entry. It needs the generation that the decision names, if any.
func (j *Journal) decide(d Decision, g *Generation) error {
	return j.withMachine(func(m *Machine) error {
		d.Serial, d.After = m.Mark.Decided+1, m.Mark.Position
		if d.Move != nil {
			d.Move.From = m.Mark.Cursor
			j.feed.Load().skip()
		}
		return m.applyDecision(d, g, j.emit)
	})
}

// reportGap writes a gap record, moves the cursor, or both. No replay could get past either, so it asks for a checkpoint.
func (j *Journal) reportGap(gap *Gap, next *Cursor) error {
	d := Decision{Gap: gap}
	if gap != nil {
		j.log.Warn(gap.Reason, "from", gap.First, "to", gap.Last)
	}
	if next != nil {
		d.Move = &Move{To: *next}
	}
	defer j.urgent.Store(true)
	return j.decide(d, nil)
}

// Watch reports each loss of the output as a gap, until ctx ends or the writer stops.
func (j *Journal) Watch(ctx context.Context) error {
	for {
		select {
		case <-j.Losses():
			finished, _ := j.Finished()
			gap := Gap{Reason: "NATS has lost the last commit or records, and they are not sent again", Last: finished.Position}
			if err := j.reportGap(&gap, nil); err != nil {
				return err
			}
		case <-j.running.Done():
			return context.Cause(j.running)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Follow moves the cursor to the source's stream, if that has replaced the journal's. Open attempts carry over, and
// there is a gap record unless the stream is a copy.
func (j *Journal) Follow(ctx context.Context, source Source) error {
	return j.follow(ctx, source, false)
}

// follow reports no gap if the move was planned.
func (j *Journal) follow(ctx context.Context, source Source, planned bool) error {
	from := j.Machine().Mark.Cursor
	if source.Contains(from) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	next, err := source.Follow(ctx, from)
	if err != nil {
		return err
	}
	gap := &Gap{First: from.Position + 1, Last: from.Position + 1}
	switch {
	case planned || next.Epoch == from.Epoch:
		gap = nil
	case next.Stream == from.Stream:
		gap.Reason = "the stream was created anew, and whatever the old one held from this position on was not read"
	default:
		gap.Reason = "the source now reads the stream " + next.Stream + ", and whatever " + from.Stream + " holds from this position on was not read"
		next, err = source.Start(ctx)
		if err != nil {
			return err
		}
		next.Epoch = from.Epoch + 1
	}
	j.log.Info("going on in another stream", "stream", next.Stream, "position", next.Position)
	return j.reportGap(gap, &next)
}
