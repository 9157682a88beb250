// Package unit owns the running of one source or one partition of it, exactly once: its engine, its place in the stream, its commits,
// its generations of rules and its checkpoints.
//
// The engine is a function of a list of steps: the stream's messages, and the decisions that the unit puts between them.
// Each commit names the last step whose records are stored, and holds the decisions since the oldest checkpoint.
// So a restart loads a checkpoint, takes the same steps again in silence, and speaks from the commit on.
package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
)

const (
	// natsTimeout bounds each job in NATS that is not tried until it works.
	natsTimeout = 30 * time.Second
	// stopTimeout is how long a stop waits for NATS to take the last records.
	stopTimeout = 5 * time.Second
)

// Options set a unit up.
type Options struct {
	Source config.Source
	// Partition says which of the source's it is, counting from 0.
	Partition int
	// Settings are today's. They take effect once the unit has recovered.
	Settings   engine.Config
	Checkpoint config.Checkpoint
	// Data is the data folder, which the caller has locked.
	Data    string
	Conn    *natsio.Conn
	Records *natsio.Records
	// Savepoint, if set, is started from in place of the checkpoints, unless those come of it.
	Savepoint *checkpoint.Checkpoint
	// ShareCheckpoints keeps a copy of them in NATS, and starts from that unless the data folder's are newer.
	ShareCheckpoints bool
	// KeepRules has Recover leave the recovered settings in force. The caller calls Reconfigure before Run.
	KeepRules bool
	Log       *slog.Logger
}

// Name returns the unit's, which is a token of its commit subject and the name of its folder of checkpoints.
func (o Options) Name() string {
	return partition.Units(o.Source.Name, o.Source.Partitions)[o.Partition]
}

func (o Options) logger() *slog.Logger {
	if o.Source.Partitions.Count == 0 {
		return o.Log.With("source", o.Source.Name)
	}
	return o.Log.With("source", o.Source.Name, "partition", o.Partition)
}

// workers shares the cores out among the partitions, which run side by side.
func (o Options) workers() int {
	return max(1, cmp.Or(o.Settings.Workers, runtime.GOMAXPROCS(0))/max(1, o.Source.Partitions.Count))
}

// Unit runs one source, or one partition. Call Open, Recover, Run and Close in that order. The other methods are for any goroutine after Recover.
type Unit struct {
	options     Options
	log         *slog.Logger
	fault       *natsio.Fault
	generations *generations
	checkpoints *checkpoints
	// shared is nil for a process that works alone. The checkpoints' turn guards it.
	shared *shared
	// intake is replaced when the stream is.
	intake atomic.Pointer[intake]
	// loaded is what Open has found to start from, until Recover.
	loaded *restored
	// lineage and recovery are set by Recover.
	lineage  lineage
	recovery []string

	writer *natsio.Writer
	// writing ends when the writer has, with its error as the cause.
	writing     context.Context
	closeWriter func()

	// mu is held for each step, and for all use of the engine but Prepare.
	mu sync.Mutex
	*machine
	// changed says that the last checkpoint lacks more than a silence.
	changed bool
}

// intake is a stream and its reader.
type intake struct {
	natsio.Input
	reader *natsio.Reader
	// before counts the messages that came before the reader's first.
	before uint64
}

// Open finds the source's stream and loads the state to start from. It disturbs no other process that runs the source,
// except that it takes shared checkpoints over.
func Open(ctx context.Context, options Options) (*Unit, error) {
	log := options.logger()
	u := &Unit{
		options: options, log: log, fault: natsio.NewFault("finding the stream", log),
		generations: newGenerations(options.Conn.Objects(options.Name())),
	}
	input, err := u.find(ctx)
	if err != nil {
		return nil, err
	}
	u.intake.Store(&intake{Input: input})
	if _, err := engine.New(options.Settings); err != nil {
		return nil, err
	}
	if options.ShareCheckpoints {
		if u.shared, err = openShared(ctx, options, log); err != nil {
			return nil, fmt.Errorf("checkpoints: %w", err)
		}
	}
	if u.checkpoints, err = openCheckpoints(options); err != nil {
		return nil, err
	}
	u.loaded, err = u.load()
	u.options.Savepoint = nil // it can be large
	return u, err
}

func (u *Unit) find(ctx context.Context) (natsio.Input, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	input, err := u.options.Conn.FindInput(ctx, u.options.Source)
	return u.options.Conn.Partition(input, u.options.Source, u.options.Partition), err
}

// startWriter keeps the writer running until Close, since the last checkpoint needs it after all else has stopped.
func (u *Unit) startWriter(ctx context.Context, j natsio.Journal) {
	u.writer.Begin(j)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	writing, ended := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() { ended(u.writer.Run(running)) }()
	u.writing, u.closeWriter = writing, func() {
		stop()
		<-writing.Done()
	}
}

// Run matches events until ctx ends, which is no error, or until the unit cannot go on. It takes a last checkpoint.
func (u *Unit) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return u.watchWriter(running) })
	group.Go(func() error { return u.read(running) })
	group.Go(func() error { return u.keepCheckpoints(running) })
	if err := group.Wait(); ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	return u.stop(context.WithoutCancel(ctx))
}

func (u *Unit) watchWriter(ctx context.Context) error {
	for {
		select {
		case <-u.writer.Losses():
			finished, _ := u.writer.Finished()
			gap := natsio.Gap{Reason: "NATS has lost the last commit or records, and they are not sent again", Last: finished.Position}
			if err := u.reportGap(&gap, nil); err != nil {
				return err
			}
		case <-u.writing.Done():
			return context.Cause(u.writing)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (u *Unit) stop(ctx context.Context) error {
	flushing, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	_, err := u.writer.Commit(flushing, 0)
	if errors.Is(err, context.DeadlineExceeded) {
		u.log.Warn("stopped before NATS took the last records; the next start sends them")
		return nil
	}
	if err != nil {
		return err
	}
	_, err = u.takeCheckpoint(ctx, checkpointRequest{ifChanged: true, patience: stopTimeout})
	return u.fatal(err)
}

// Close releases what Recover has started.
func (u *Unit) Close() {
	if u.closeWriter != nil {
		u.closeWriter()
	}
	u.checkpoints.wait()
}

// Reconfigure changes the rules, lists and settings between two messages, and returns once that is durable.
// Settings that are those in force change nothing. The unit keeps their slices.
// After an error the change may still have been made, if it was NATS or ctx that failed; calling again is safe.
func (u *Unit) Reconfigure(ctx context.Context, settings engine.Config) error {
	return u.generations.inTurn(ctx, func() error { return u.reconfigure(ctx, settings) })
}

func (u *Unit) reconfigure(ctx context.Context, settings engine.Config) error {
	u.mu.Lock()
	current := u.generation
	u.mu.Unlock()
	next, err := newGeneration(u.withLanes(settings), current)
	if err != nil {
		return err
	}
	if next.hash != current.hash {
		if err := u.generations.store(ctx, next, current); err != nil {
			return fmt.Errorf("store the rules: %w", err)
		}
		if err := u.decide(natsio.Decision{Generation: next.hash}, next); err != nil {
			return err
		}
	}
	if u.generations.committed == next.hash && next.hash == current.hash {
		return nil
	}
	u.generations.committed = ""
	if _, err := u.writer.Commit(ctx, 0); err != nil {
		return fmt.Errorf("commit the rules: %w", err)
	}
	u.generations.committed = next.hash
	return nil
}

func (u *Unit) withLanes(settings engine.Config) engine.Config {
	if len(settings.Time.Lanes) == 0 {
		settings.Time.Lanes = u.Input().Lanes
	}
	return settings
}

// decide takes a decision as the next step. The generation is the one that it names, if any.
func (u *Unit) decide(d natsio.Decision, g *generation) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	d.Serial, d.After = u.mark.Decided+1, u.mark.Position
	if d.Move != nil {
		d.Move.From = u.mark.Cursor
	}
	records, err := u.obey(d, g)
	if err == nil {
		u.changed = true
		u.writer.Add(natsio.Step{Records: records, Reached: u.mark, Decision: &d})
	}
	return err
}

// reportGap writes a gap record, moves the cursor, or both. No replay could get past either, so a checkpoint follows.
func (u *Unit) reportGap(gap *natsio.Gap, next *natsio.Cursor) error {
	d := natsio.Decision{Gap: gap}
	if gap != nil {
		u.log.Warn(gap.Reason, "from", gap.First, "to", gap.Last)
	}
	if next != nil {
		d.Move = &natsio.Move{To: *next}
	}
	defer u.checkpoints.urgent.Store(true)
	return u.decide(d, nil)
}
