package journal

import (
	"context"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
)

// Snapshot is the state at a mark. It may be stored as a checkpoint only after a Commit that follows it: a checkpoint
// ahead of the last commit would lose the records between the two in a crash.
type Snapshot struct {
	Image      engine.Image
	Mark       Mark
	Generation *Generation
	Timeline   *Timeline
	Entries    cond.Entries
	// Matching stood still at Taken, for Pause.
	Taken time.Time
	Pause time.Duration
}

// Snapshot returns the whole state, or what has changed since the last snapshot. It encodes while matching goes on.
// If a call of the engine was cut short, the snapshot has no image, and the Commit that follows it fails.
func (j *Journal) Snapshot(whole bool) Snapshot {
	s, state := j.BeginSnapshot(whole)
	if state != nil {
		s.Image = state.Encode()
	}
	return s
}

// BeginSnapshot is Snapshot that leaves the encoding to the caller. The state is nil where Snapshot has no image.
func (j *Journal) BeginSnapshot(whole bool) (Snapshot, *engine.Snapshot) {
	if whole {
		j.machine.Engine.Reserve()
	}
	j.mu.Lock()
	s := Snapshot{Mark: j.machine.Mark, Generation: j.machine.Generation, Timeline: j.machine.Timeline, Taken: time.Now()}
	s.Entries = j.machine.ListEntries()
	if j.machine.pipeline().Err() != nil {
		j.mu.Unlock()
		return s, nil
	}
	state := j.machine.Engine.Snapshot(whole)
	j.changed.Store(false)
	j.urgent.Store(false)
	s.Pause = time.Since(s.Taken)
	j.mu.Unlock()
	return s, state
}

// SnapshotLost says that the last snapshot could not be stored, so that the state counts as changed.
func (j *Journal) SnapshotLost() { j.changed.Store(true) }

// Changed reports whether more than a silence has happened since the last snapshot.
func (j *Journal) Changed() bool { return j.changed.Load() }

// NeedsCheckpoint reports whether a checkpoint should not wait for its interval: after a gap or a move, or while the
// commits hold many decisions.
func (j *Journal) NeedsCheckpoint() bool { return j.urgent.Load() || j.crowded.Load() }

// Forget drops the decisions up to the mark of the oldest checkpoint, and the generations that only they named.
func (j *Journal) Forget(ctx context.Context, oldest Mark) error {
	return j.generations.forget(ctx, j.Writer, oldest.Decided)
}
