package journal

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
)

// Options say what a unit is recovered from, and where it writes.
type Options struct {
	// Name is the unit's name.
	Name    string
	Unit    UnitSettings
	Source  Source
	Output  Output
	Objects ObjectStore
	// Settings are today's. A unit with no state starts under them, and a slow replay leaves out the rules that they stop.
	Settings engine.Config
	// Checkpoint is nil if there is none. Damaged says that a checkpoint was skipped because it could not be read.
	Checkpoint *Checkpoint
	Damaged    bool
	// FirstCursor returns where a unit with neither a commit nor a checkpoint begins.
	FirstCursor func(context.Context) (Cursor, error)
	// OnEngine, if set, is given each engine before it does any work. The last one is the journal's.
	OnEngine func(*engine.Engine)
	// Build tells this cepd from others, which may make other records of the same entry.
	Build string
	Log   *slog.Logger
}

// Checkpoint is a snapshot that has been made a machine again.
type Checkpoint struct {
	*Machine
	History string
	// Source picks the messages that the unit read after the snapshot, whatever its subjects have become since.
	Source Source
	// IsSavepoint says that a user chose this state, so it need not agree with the last commit.
	IsSavepoint bool
}

// Recovery says what [Recover] found.
type Recovery struct {
	// History is the one that the unit goes on in.
	History string
	// Foreign says that the checkpoint was of another history. It was not used, and should be removed with its like.
	Foreign bool
	// Gap is what was reported as lost, or nil.
	Gap *Gap
	// Reproducible says that a replay from the checkpoint would reach this state again, so no new checkpoint is needed.
	Reproducible bool
}

// resumption is a machine at the mark where the unit goes on.
type resumption struct {
	machine  *Machine
	progress Progress
	gap      *Gap
	// leftOut has the ids of the rules that the replay did not run. There is a gap then.
	leftOut []string
	// replayed says that the machine came from the checkpoint to the commit, and changed that there were entries between.
	replayed, changed bool
}

// recoverer finds the resumption.
type recoverer struct {
	Options
	generations *generations
	writer      *Writer
	committed   Progress
}

// Recover takes a unit over from any other process, and brings an engine to where that left off, under the rules that
// were in force there. The end of ctx interrupts the replay. The caller must close the journal.
func Recover(ctx context.Context, o Options) (*Journal, Recovery, error) {
	claiming, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	writer, committed, err := Claim(claiming, o.Output, o.Name, o.Log)
	if err != nil {
		return nil, Recovery{}, err
	}
	c := o.Checkpoint
	planned := c != nil && c.IsSavepoint
	foreign := c != nil && !planned && committed.History != "" && committed.History != c.History
	if foreign {
		o.Log.Warn("the checkpoints are not of the run that wrote the last commit")
		o.Checkpoint = nil
	}
	if committed.Build != o.Build { // another build's counts say nothing about this one's records
		committed.Build, committed.Stored = o.Build, nil
	}
	generations := newGenerations(o.Objects)
	r, err := recoverer{Options: o, generations: generations, writer: writer, committed: committed}.resume(ctx)
	if err == nil {
		err = generations.store(ctx, r.machine.Generation, nil)
	}
	if err != nil {
		writer.Close()
		return nil, Recovery{}, err
	}
	r.machine.restore = nil
	j := &Journal{Writer: writer, log: o.Log, generations: generations, machine: r.machine, warming: semaphore.NewWeighted(1)}
	j.listEntries, j.unmovedBytes = r.machine.ListEntries(), r.progress.decisionBytes()
	j.changed.Store(r.changed)
	j.rules.Store(&r.machine.Generation.Settings.Rules)
	r.progress.Build = o.Build
	if writer.done == nil { // a replay starts it for the rest of an open entry
		j.Start(r.progress)
	}
	if r.leftOut != nil {
		r.gap.Reason = strings.TrimPrefix(r.gap.Reason+"; "+leftOutReason, "; ") + strings.Join(r.leftOut, ", ")
	}
	// Either closes an open entry. A gap does so in the commit that holds it, so no crash can come between the two.
	if r.gap == nil {
		j.Add(Entry{Reached: r.machine.Mark})
	} else {
		j.unwarmed = r.machine.unwarmedRules()
		err = j.reportGap(r.gap, nil)
	}
	if err == nil && r.leftOut != nil {
		err = j.decide(Decision{Generation: r.machine.Generation.Hash}, r.machine.Generation)
	}
	if err == nil {
		err = j.follow(ctx, o.Source, planned)
	}
	if err != nil {
		j.Close()
		return nil, Recovery{}, err
	}
	return j, Recovery{
		History: r.progress.History, Foreign: foreign, Gap: r.gap,
		Reproducible: r.replayed && !planned && !o.Damaged && !j.urgent.Load(),
	}, nil
}

// resume chooses by what there is of a checkpoint and a commit.
func (r recoverer) resume(ctx context.Context) (resumption, error) {
	c := r.Checkpoint
	switch {
	case c == nil && r.committed.History == "":
		return r.begin(ctx)
	case c == nil:
		return r.rebuild(ctx)
	case r.committed.History != c.History || r.committed.Before(c.Mark):
		return r.resumeWithoutCommit(), nil
	}
	from := c.Mark
	r.Log.Info("resuming", "stream", r.committed.Stream, "from", from.Position, "commit", r.committed.Position)
	resumed, err := r.replay(ctx, c.Machine, c.Source)
	resumed.replayed, resumed.changed = true, compareEntries(from, r.committed.Mark) < 0
	return resumed, err
}

// begin starts a new history.
func (r recoverer) begin(ctx context.Context) (resumption, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cursor, err := r.FirstCursor(ctx)
	if err != nil {
		return resumption{}, err
	}
	m, err := r.emptyMachine(Mark{Cursor: cursor})
	if err != nil {
		return resumption{}, err
	}
	if !r.Damaged {
		m.beginTimeline(FirstRead)
	}
	resumed := r.resumeAt(m, rand.Text())
	if r.Damaged {
		resumed.gap = &Gap{Reason: "the commit was lost and no checkpoint could be used, so the source starts afresh", Last: cursor.Position}
	}
	return resumed, nil
}

// emptyMachine leaves it to [Journal.Change] to add the rules that need history, and the unreported ones that only those read.
func (r recoverer) emptyMachine(at Mark) (*Machine, error) {
	targets := rule.ToWarm(nil, r.Settings.Rules)
	settings, warmed := WithoutRules(r.Settings, targets), rule.WithNewInputs(targets, nil, r.Settings.Rules)
	if len(warmed) > len(targets) {
		var wanted []string
		for _, one := range settings.Rules {
			if !one.NoReport || !slices.Contains(warmed, one.ID) {
				wanted = append(wanted, one.ID)
			}
		}
		settings.Rules = rule.AllWithInputs(wanted, settings.Rules)
	}
	g, err := NewGeneration(settings, nil)
	if err != nil {
		return nil, err
	}
	return NewMachine(r.Unit, g, at)
}

func (r recoverer) announce(m *Machine) {
	if r.OnEngine != nil {
		r.OnEngine(m.Engine)
	}
}

// resumeAt starts the commits of a history at the machine's mark.
func (r recoverer) resumeAt(m *Machine, history string) resumption {
	r.announce(m)
	return resumption{machine: m, progress: Progress{
		History: history, Origin: m.Mark, Since: m.Mark.Decided, Generation: m.Generation.Hash, Mark: m.Mark,
	}}
}

// resumeWithoutCommit goes on from a checkpoint that the commit does not lead on from.
func (r recoverer) resumeWithoutCommit() resumption {
	c := r.Checkpoint
	resumed := r.resumeAt(c.Machine, c.History)
	position := c.Mark.Position
	switch {
	case r.committed.History == c.History:
		if r.committed.Epoch == c.Mark.Epoch {
			resumed.progress.Origin = r.committed.Origin
		}
		resumed.gap = gapBetween("the commit is behind the checkpoint, so records may be missing or repeated", r.committed.Cursor, c.Mark.Cursor)
	case c.IsSavepoint:
		r.Log.Info("starting from the savepoint", "stream", c.Mark.Stream, "position", position)
	default:
		resumed.gap = &Gap{Reason: "the commit was lost, so records after the checkpoint may be repeated", First: position, Last: position}
	}
	return resumed
}

// rebuild makes the state anew from what the stream has retained.
func (r recoverer) rebuild(ctx context.Context) (resumption, error) {
	origin := r.committed.Origin
	m, err := r.emptyMachine(origin)
	if err != nil {
		return resumption{}, err
	}
	r.Log.Info("there is no checkpoint; rebuilding the state from the stream", "from", origin.Position+1, "commit", r.committed.Position)
	resumed, err := r.replay(ctx, m, r.Source)
	if r.committed.Messages > 0 || origin.Decided > 0 {
		resumed.gap = gapBetween("every checkpoint was lost, so the state was rebuilt from the input that is retained", origin.Cursor, r.committed.Cursor)
	}
	return resumed, err
}
