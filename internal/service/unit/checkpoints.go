package unit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// scheduleInterval is the longest that a checkpoint is due before that is noticed.
const scheduleInterval = 100 * time.Millisecond

var errCheckpointTimeout = errors.New("it took longer than checkpoint.timeout")

// CheckpointInfo describes a stored checkpoint.
type CheckpointInfo struct {
	checkpoint.Info
	Taken    time.Time
	Position uint64
	// Duration is from the barrier until it was stored, of which matching stood still for Pause. Both are zero for one that was loaded.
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

// checkpoints is a unit's store and how it has fared.
type checkpoints struct {
	// turn is held while a checkpoint is under way, and guards store and broken.
	turn  *semaphore.Weighted
	store *checkpoint.Store
	// broken says that the engine's last image was not stored.
	broken bool
	// urgent asks for a checkpoint without waiting for the interval.
	urgent atomic.Bool
	fault  *natsio.Fault

	mu           sync.Mutex
	figures      CheckpointStatus
	began, ended time.Time
}

func openCheckpoints(o Options) (*checkpoints, error) {
	store, err := checkpoint.Open(checkpointFolder(o.Data, o.Name()), o.Checkpoint.Keep)
	if err != nil {
		return nil, fmt.Errorf("checkpoints: %w", err)
	}
	return &checkpoints{
		turn: semaphore.NewWeighted(1), store: store, began: time.Now(),
		fault: natsio.NewFault("taking checkpoints", o.logger()),
	}, nil
}

func (c *checkpoints) discardAll() {
	for _, id := range c.store.IDs() {
		c.store.Discard(id)
	}
	c.figures.Last = nil
}

func (c *checkpoints) status() CheckpointStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.figures
	s.Err = c.fault.Err()
	return s
}

func (c *checkpoints) note(began time.Time, info CheckpointInfo, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began, c.ended = began, time.Now(); err != nil {
		c.figures.Failed++
		c.fault.Note(err)
		return
	}
	c.figures.Last, c.figures.Completed = &info, c.figures.Completed+1
	c.fault.Clear()
}

// wait gives a write that was given up on a moment to end, before the data folder is unlocked.
func (c *checkpoints) wait() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = c.turn.Acquire(ctx, 1) // for good: nothing is written after this
}

// keepCheckpoints takes each checkpoint that is due, until ctx ends or a failure must stop the unit.
func (u *Unit) keepCheckpoints(ctx context.Context) error {
	ticker := time.NewTicker(max(time.Millisecond, min(scheduleInterval, u.options.Checkpoint.Interval/4)))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if u.checkpointIsDue() {
			_, _ = u.takeCheckpoint(ctx, checkpointRequest{}) // the fault has any failure, as it has those of requested ones
		}
		if err := u.fatal(u.checkpoints.fault.Err()); err != nil {
			return err
		}
	}
}

func (u *Unit) checkpointIsDue() bool {
	c, settings := u.checkpoints, u.options.Checkpoint
	c.mu.Lock()
	rested, overdue := time.Since(c.ended) >= settings.MinPause, time.Since(c.began) >= settings.Interval
	c.mu.Unlock()
	pressing := (c.urgent.Load() || u.writer.Crowded()) && c.fault.Err() == nil
	return rested && (pressing || overdue && u.hasChanged())
}

func (u *Unit) hasChanged() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.changed
}

// fatal returns a checkpoint's failure if that must stop the unit.
func (u *Unit) fatal(err error) error {
	if errors.Is(err, natsio.ErrFenced) {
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
	// patience bounds each wait for NATS, if it is set.
	patience time.Duration
}

type takenCheckpoint struct {
	checkpoint.Checkpoint
	info CheckpointInfo
	// skipped says that nothing had changed, and committed that NATS has all records up to it.
	skipped, committed bool
	err                error
}

// takeCheckpoint returns when ctx ends or the timeout passes, even if the disk hangs. Only the first is no failure.
func (u *Unit) takeCheckpoint(caller context.Context, request checkpointRequest) (taken takenCheckpoint, err error) {
	c, began := u.checkpoints, time.Now()
	ctx, cancel := context.WithTimeoutCause(caller, u.options.Checkpoint.Timeout, errCheckpointTimeout)
	defer cancel()
	done := make(chan takenCheckpoint, 1)
	if c.turn.Acquire(ctx, 1) == nil {
		go func() {
			defer c.turn.Release(1)
			done <- u.writeCheckpoint(ctx, request)
		}()
	}
	select {
	case taken = <-done:
	case <-ctx.Done():
		taken.err = context.Cause(ctx)
	}
	if abandoned := taken.err != nil && cmp.Or(caller.Err(), u.writing.Err()) != nil; !abandoned && !taken.skipped {
		c.note(began, taken.info, taken.err)
	}
	return taken, taken.err
}

func (u *Unit) writeCheckpoint(ctx context.Context, request checkpointRequest) (t takenCheckpoint) {
	if request.ifChanged && !u.hasChanged() {
		return takenCheckpoint{skipped: true}
	}
	c := u.checkpoints
	defer func() {
		if c.broken = t.err != nil; c.broken {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.changed = true
		}
	}()
	if t = u.cut(request.whole || c.broken || c.store.WantsWhole()); t.err != nil {
		return t
	}
	// A checkpoint is never ahead of the last commit, or the records between would be lost with a crash.
	committing, cancel := context.WithTimeout(ctx, cmp.Or(request.patience, u.options.Checkpoint.Timeout))
	defer cancel()
	if _, t.err = u.writer.Commit(committing, 0); t.err != nil {
		return t
	}
	t.committed = true
	// Decisions are kept until the next node could do without them.
	if t.info.Info, t.err = c.store.Save(t.Checkpoint); t.err == nil && u.shared != nil {
		t.err = u.shared.send(ctx, t.Meta, request.patience)
	}
	if t.err == nil {
		t.info.Duration = time.Since(t.info.Taken)
		u.forgetOldDecisions(ctx)
	}
	return t
}

// cut holds the lock only to mark the state, and encodes it while matching goes on.
func (u *Unit) cut(whole bool) takenCheckpoint {
	if whole {
		u.mu.Lock()
		current := u.engine
		u.mu.Unlock()
		current.Reserve()
	}
	u.mu.Lock()
	began := time.Now()
	snapshot, mark, g := u.engine.Snapshot(whole), u.mark, u.generation
	u.changed = false
	u.checkpoints.urgent.Store(false)
	info := CheckpointInfo{Taken: began, Position: mark.Position, Pause: time.Since(began)}
	u.mu.Unlock()
	encoded, err := json.Marshal(meta{
		Version: metaVersion, Taken: began.UTC(), lineage: u.lineage, Mark: mark, Generation: g.hash, Filters: u.Input().Filters,
		Partitions: u.options.Source.Partitions, Partition: u.options.Partition,
	})
	return takenCheckpoint{
		Checkpoint: checkpoint.Checkpoint{Meta: encoded, Images: []engine.Image{snapshot.Encode()}, Attachments: g.objects},
		info:       info, err: err,
	}
}

// forgetOldDecisions drops what only a checkpoint that is no longer kept would need. The next makes up for a failure.
func (u *Unit) forgetOldDecisions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	var oldest meta
	data, err := u.checkpoints.store.OldestMeta()
	if err == nil {
		oldest, err = readMeta(data)
	}
	if err == nil && oldest.History == u.lineage.History {
		err = u.generations.forget(ctx, u.writer, oldest.Mark.Decided)
	}
	if err != nil {
		u.log.Debug("old decisions stay until the next checkpoint", "error", err)
	}
}
