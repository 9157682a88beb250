package unit

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// resumption is how a unit goes on, once its machine stands at the journal's mark.
type resumption struct {
	journal natsio.Journal
	// unsent are the records of the last step that are not stored.
	unsent []engine.Record
	gap    *natsio.Gap
	// sound says that the newest checkpoint would lead to this state again.
	sound bool
}

// Recover takes the source over from any other process, brings the engine to where that left off, and then applies
// today's settings.
func (u *Unit) Recover(ctx context.Context) error {
	sound, err := u.takeOver(ctx)
	if err != nil || sound && !u.checkpoints.urgent.Load() && (u.shared == nil || !u.shared.behind) {
		return err
	}
	_, err = u.takeCheckpoint(ctx, checkpointRequest{})
	return u.fatal(err)
}

// takeOver is Recover without its checkpoint.
func (u *Unit) takeOver(ctx context.Context) (sound bool, err error) {
	claiming, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	writer, committed, err := u.options.Records.Claim(claiming, u.Name(), u.log)
	if err != nil {
		return false, err
	}
	loaded := u.loaded
	u.writer, u.loaded = writer, nil
	r, err := u.resume(ctx, loaded, committed)
	if err != nil {
		return false, err
	}
	if err := u.generations.store(ctx, u.generation, nil); err != nil {
		return false, err
	}
	u.lineage.History, r.journal.Build, r.journal.Left = r.journal.History, build(), len(r.unsent)
	u.startWriter(ctx, r.journal)
	u.writer.Add(natsio.Step{Records: r.unsent, Reached: u.mark})
	if r.gap != nil {
		u.recovery = append(u.recovery, r.gap.Reason)
		if err := u.reportGap(r.gap, nil); err != nil {
			return false, err
		}
	}
	if err := u.attach(ctx, u.Input(), loaded != nil && loaded.isSavepoint); err != nil {
		return false, err
	}
	if !u.options.KeepRules {
		if err := u.Reconfigure(ctx, u.options.Settings); err != nil {
			return false, err
		}
	}
	u.options.Settings = engine.Config{} // its lists must not outlast their generation
	return r.sound, nil
}

// resume sets the machine up, by what there is of a checkpoint and a commit.
func (u *Unit) resume(ctx context.Context, loaded *restored, committed natsio.Journal) (resumption, error) {
	if loaded != nil && !loaded.isSavepoint && committed.History != "" && committed.History != loaded.History {
		u.log.Warn("the checkpoints are not of the run that wrote the last commit")
		u.checkpoints.discardAll()
		loaded = nil
	}
	switch {
	case loaded == nil && committed.History == "":
		return u.begin(ctx)
	case loaded == nil:
		return u.rebuild(ctx, committed)
	}
	u.machine, u.lineage = loaded.machine, loaded.lineage
	if committed.History != loaded.History || committed.Before(loaded.Mark) {
		return u.resumeWithoutCommit(loaded, committed), nil
	}
	u.log.Info("resuming", "stream", committed.Stream, "from", loaded.Mark.Position, "commit", committed.Position)
	r, err := u.replay(ctx, committed, loaded.Filters)
	r.sound = r.gap == nil && !loaded.isSavepoint && len(u.recovery) == 0 && slices.Equal(loaded.Filters, u.Input().Filters)
	u.changed = loaded.Mark.Before(u.mark)
	return r, err
}

// begin starts a history where the source's start says.
func (u *Unit) begin(ctx context.Context) (resumption, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	cursor, err := u.firstCursor(ctx)
	if err != nil {
		return resumption{}, err
	}
	g, err := newGeneration(u.withLanes(u.options.Settings), nil)
	if err != nil {
		return resumption{}, err
	}
	if u.machine, err = newMachine(u.options, g, natsio.Mark{Cursor: cursor}); err != nil {
		return resumption{}, err
	}
	r := resumption{journal: u.newJournal(rand.Text())}
	if len(u.recovery) > 0 {
		r.gap = &natsio.Gap{Reason: "the commit was lost and no checkpoint could be used, so the source starts afresh", Last: cursor.Position}
	}
	return r, nil
}

func (u *Unit) newJournal(history string) natsio.Journal {
	return natsio.Journal{History: history, Origin: u.mark, Since: u.mark.Decided, Generation: u.generation.hash, Mark: u.mark}
}

// resumeWithoutCommit goes on from a state that the commit knows nothing of.
func (u *Unit) resumeWithoutCommit(loaded *restored, committed natsio.Journal) resumption {
	r := resumption{journal: u.newJournal(loaded.History)}
	position := loaded.Mark.Position
	switch {
	case committed.History == loaded.History:
		if committed.Epoch == loaded.Mark.Epoch {
			r.journal.Origin = committed.Origin
		}
		r.gap = &natsio.Gap{
			Reason: "the commit is behind the checkpoint, so records may be missing or repeated",
			First:  min(committed.Position+1, position), Last: position,
		}
	case loaded.isSavepoint:
		u.log.Info("starting from the savepoint", "stream", loaded.Mark.Stream, "position", position)
	default:
		r.gap = &natsio.Gap{Reason: "the commit was lost, so records after the checkpoint may be repeated", First: position, Last: position}
	}
	return r
}

// rebuild makes the state anew from what the stream has retained.
func (u *Unit) rebuild(ctx context.Context, committed natsio.Journal) (resumption, error) {
	today, err := newGeneration(u.withLanes(u.options.Settings), nil)
	if err != nil {
		return resumption{}, err
	}
	if u.machine, err = newMachine(u.options, today, committed.Origin); err != nil {
		return resumption{}, err
	}
	u.log.Info("there is no checkpoint; rebuilding the state from the stream", "from", committed.Origin.Position+1, "commit", committed.Position)
	r, err := u.replay(ctx, committed, u.Input().Filters)
	if committed.Messages > 0 || committed.Origin.Decided > 0 {
		r.gap = &natsio.Gap{
			Reason: "every checkpoint was lost, so the state was rebuilt from the input that is retained",
			First:  min(committed.Origin.Position+1, committed.Position), Last: committed.Position,
		}
	}
	return r, err
}
