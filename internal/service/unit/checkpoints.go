package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/retry"
)

// scheduleInterval is the longest pause before the unit looks again whether a checkpoint is due.
const scheduleInterval = 100 * time.Millisecond

var errCheckpointTimeout = errors.New("it took longer than checkpoint.timeout")

// CheckpointInfo describes a stored checkpoint.
type CheckpointInfo struct {
	checkpoint.Info
	Taken    time.Time
	Position uint64
	// Duration is from the snapshot until it was stored, of which matching stood still for Pause.
	// Both are zero for a checkpoint that was loaded.
	Duration, Pause time.Duration
}

// CheckpointStatus is how checkpoints are doing. The counters start with the process.
type CheckpointStatus struct {
	// Last is nil if there is none.
	Last              *CheckpointInfo
	Completed, Failed uint64
	// Err is why the last try failed, or nil.
	Err error
}

// checkpoints is a unit's store and the figures of its checkpoints.
type checkpoints struct {
	// lock is held while a checkpoint is under way, and guards store, broken and entries.
	lock  *semaphore.Weighted
	store *checkpoint.Store
	// broken says that the engine's last image was not stored.
	broken  bool
	entries encodedEntries
	taking  *retry.Job

	mu           sync.Mutex
	counts       CheckpointStatus
	began, ended time.Time
}

func openCheckpoints(o Options) (*checkpoints, error) {
	store, err := checkpoint.Open(checkpointFolder(o.Data, o.Name()), o.Checkpoint.Keep)
	if err != nil {
		return nil, fmt.Errorf("checkpoints: %w", err)
	}
	return &checkpoints{
		lock: semaphore.NewWeighted(1), store: store, began: time.Now(),
		taking: retry.New("taking checkpoints", o.logger()),
	}, nil
}

func (c *checkpoints) discardAll() {
	for _, id := range c.store.IDs() {
		c.store.Discard(id)
	}
	c.counts.Last = nil
}

func (c *checkpoints) status() CheckpointStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.counts
	s.Err = c.taking.Err()
	return s
}

func (c *checkpoints) record(began time.Time, info CheckpointInfo, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began, c.ended = began, time.Now()
	if err != nil {
		c.counts.Failed++
		c.taking.Failed(err)
		return
	}
	c.counts.Last = &info
	c.counts.Completed++
	c.taking.Succeeded()
}

// wait gives an abandoned write a moment to end, before the data folder is unlocked.
func (c *checkpoints) wait() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = c.lock.Acquire(ctx, 1) // never released: nothing is written after this
}

// keepCheckpoints takes each checkpoint that is due, until ctx ends or a failure must stop the unit.
func (u *Unit) keepCheckpoints(ctx context.Context) error {
	pause := max(time.Millisecond, min(scheduleInterval, u.options.Checkpoint.Interval/4))
	for retry.Sleep(ctx, pause) == nil {
		if u.checkpointIsDue() {
			_, _ = u.takeCheckpoint(ctx, checkpointRequest{}) // a failure is read below, like that of a requested checkpoint
		}
		if err := u.fatal(u.checkpoints.taking.Err()); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (u *Unit) checkpointIsDue() bool {
	c, settings := u.checkpoints, u.options.Checkpoint
	c.mu.Lock()
	rested, overdue := time.Since(c.ended) >= settings.MinPause, time.Since(c.began) >= settings.Interval
	c.mu.Unlock()
	busy := u.journal.BusyFor()
	pressing := (u.journal.NeedsCheckpoint() || busy >= slowAfter) && c.taking.Err() == nil
	return rested && (pressing || overdue && (busy > statusWait || u.journal.Changed()))
}

// fatal returns a checkpoint's failure if that must stop the unit.
func (u *Unit) fatal(err error) error {
	if errors.Is(err, journal.ErrFenced) {
		return err
	}
	if err == nil || !u.options.Checkpoint.FailOnError {
		return nil
	}
	return fmt.Errorf("a checkpoint failed, and checkpoint.failOnError is set: %w", err)
}

// Checkpoint takes a checkpoint now, and returns once it is stored.
func (u *Unit) Checkpoint(ctx context.Context) (CheckpointInfo, error) {
	taken, err := u.takeCheckpoint(ctx, checkpointRequest{})
	return taken.info, err
}

// Savepoint returns the whole state, once all records up to it are stored. It works while the checkpoint disk does not.
func (u *Unit) Savepoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	taken, err := u.takeCheckpoint(ctx, checkpointRequest{whole: true})
	if taken.committed {
		return taken.Checkpoint, nil
	}
	return checkpoint.Checkpoint{}, err
}

type checkpointRequest struct {
	whole, ifChanged bool
	// natsTimeout bounds each wait for NATS, if it is set.
	natsTimeout time.Duration
}

type takenCheckpoint struct {
	checkpoint.Checkpoint
	info CheckpointInfo
	// skipped says that nothing had changed, and committed that NATS has all records up to it.
	skipped, committed bool
	err                error
}

// takeCheckpoint returns when ctx ends or the timeout passes, even if the disk hangs. Only the timeout counts as a failed checkpoint.
func (u *Unit) takeCheckpoint(caller context.Context, request checkpointRequest) (taken takenCheckpoint, err error) {
	c, began := u.checkpoints, time.Now()
	ctx, cancel := context.WithTimeoutCause(caller, u.options.Checkpoint.Timeout, errCheckpointTimeout)
	defer cancel()
	done := make(chan takenCheckpoint, 1)
	if err := c.lock.Acquire(ctx, 1); err == nil {
		go func() {
			defer c.lock.Release(1)
			done <- u.writeCheckpoint(ctx, request)
		}()
	}
	select {
	case taken = <-done:
	case <-ctx.Done():
		taken.err = context.Cause(ctx)
	}
	// A checkpoint that has waited for a slow batch all the time says nothing about the disk.
	waited := u.journal.BusyFor() >= time.Since(began)
	if abandoned := taken.err != nil && (caller.Err() != nil || u.journal.Stopped() || waited); !abandoned && !taken.skipped {
		c.record(began, taken.info, taken.err)
	}
	return taken, taken.err
}

func (u *Unit) writeCheckpoint(ctx context.Context, request checkpointRequest) (t takenCheckpoint) {
	if request.ifChanged && !u.journal.Changed() {
		return takenCheckpoint{skipped: true}
	}
	c := u.checkpoints
	defer func() {
		c.broken = t.err != nil
		if c.broken {
			u.journal.SnapshotLost()
		}
	}()
	s, state := u.journal.BeginSnapshot(request.whole || c.broken || c.store.WantsWhole())
	save := func(taken checkpoint.Checkpoint) (checkpoint.Info, error) { return c.store.SaveSnapshot(taken, state) }
	if state != nil {
		// A snapshot that is not stored must be finished too, or the next would wait while it is encoded whole.
		defer pipeline.EncodeInParts(state, func(int, []byte) {})
		if request.whole { // a savepoint, which the caller wants in memory
			s.Image, save = state.Encode(), c.store.Save
		}
	}
	t.info = CheckpointInfo{Taken: s.Taken, Position: s.Mark.Position, Pause: s.Pause}
	t.Checkpoint, t.err = u.options.checkpointOf(s, u.lineage, u.Input().Filters, &c.entries)
	if t.err != nil {
		return t
	}
	// A checkpoint is never ahead of the last commit, or the records between would be lost with a crash.
	committing, cancel := context.WithTimeout(ctx, cmp.Or(request.natsTimeout, u.options.Checkpoint.Timeout))
	defer cancel()
	t.err = u.journal.Commit(committing)
	if t.err != nil {
		return t
	}
	t.committed = true
	t.info.Info, t.err = save(t.Checkpoint)
	if t.err == nil && u.shared != nil {
		t.err = u.shared.send(ctx, t.Meta, request.natsTimeout)
	}
	if t.err == nil { // only now could the next node do without the old decisions
		t.info.Duration = time.Since(t.info.Taken)
		u.forgetOldDecisions(ctx)
	}
	return t
}

// forgetOldDecisions drops what only a checkpoint that is no longer kept would need. After a failure, the next checkpoint does so.
func (u *Unit) forgetOldDecisions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	oldest, err := oldestMeta(u.checkpoints.store)
	if err == nil && oldest.History == u.lineage.History {
		err = u.journal.Forget(ctx, oldest.Mark)
	}
	if err != nil {
		u.log.Debug("old decisions stay until the next checkpoint", "error", err)
	}
}
