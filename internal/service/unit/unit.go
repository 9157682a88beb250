// Package unit runs one source, or one partition of it, exactly once. It joins a journal, which has the logic, to NATS
// and to the checkpoints on disk. Start with [Open]; [Setup] prepares a source's partitions before that.
package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// natsTimeout bounds each job in NATS that is not tried until it works.
	natsTimeout = 30 * time.Second
	// stopTimeout is how long a stop waits for NATS to take the last records.
	stopTimeout = 5 * time.Second
	// firstWarmupWait is how long a unit that has read nothing yet waits for a warm-up.
	firstWarmupWait = 3 * time.Second
)

// Options set a unit up.
type Options struct {
	Source config.Source
	// Partition is the unit's partition of the source, counting from 0.
	Partition int
	// Settings are today's. They take effect once the unit has recovered.
	Settings   engine.Config
	Checkpoint config.Checkpoint
	// Data is the data folder, which the caller has locked.
	Data    string
	Conn    *source.Client
	Records *output.Records
	// Processor is told of live messages, so that work on history yields to them. It may be nil.
	Processor *pace.Group
	// Savepoint, if set, is used instead of the checkpoints, unless they descend from it.
	Savepoint *checkpoint.Checkpoint
	// ShareCheckpoints keeps a copy of the checkpoints in NATS, and starts from the copy unless the data folder is newer.
	ShareCheckpoints bool
	// KeepRules has Recover leave the recovered settings in force. The caller calls Reconfigure before Run.
	KeepRules bool
	Log       *slog.Logger
}

// Name returns the unit's name, which is a token of its commit subject and the name of its folder of checkpoints.
func (o Options) Name() string {
	return partition.Units(o.Source.Name, o.Source.Partitions)[o.Partition]
}

func (o Options) logger() *slog.Logger {
	if o.Source.Partitions.Count == 0 {
		return o.Log.With("source", o.Source.Name)
	}
	return o.Log.With("source", o.Source.Name, "partition", o.Partition)
}

// unitSettings shares the cores out among the partitions, which run side by side.
func (o Options) unitSettings() journal.UnitSettings {
	return journal.UnitSettings{
		Source: o.Source.Name, Partition: o.Source.Partitions.Part(o.Partition),
		Workers: max(1, cmp.Or(o.Settings.Workers, runtime.GOMAXPROCS(0))/max(1, o.Source.Partitions.Count)),
	}
}

// Unit runs one source, or one partition. Call Open, Recover, Run and Close in that order.
// The other methods are for any goroutine after Recover.
type Unit struct {
	options     Options
	log         *slog.Logger
	finding     *retry.Job
	checkpoints *checkpoints
	// shared is nil for a process that works alone. The lock of the checkpoints guards it.
	shared *shared
	// stream is replaced when the source's stream is.
	stream atomic.Pointer[stream]
	// loaded is what Open has found to start from, until Recover.
	loaded *restored
	// recovery says what was amiss at the start.
	recovery []string
	// journal and lineage are set by Recover.
	journal *journal.Journal
	lineage lineage
	// pipeline is the journal's engine, for the calls that any goroutine may make.
	pipeline *pipeline.Pipeline

	// replaying ends when the replay is to be given up.
	replaying       context.Context
	interruptReplay context.CancelFunc
	// begun says that the unit has a checkpoint or a commit.
	begun bool
	// reading has an item while a goroutine reads the engine, or waits to.
	reading chan struct{}
	figures atomic.Pointer[figures]
}

// stream is an input and its reader.
type stream struct {
	source.Input
	reader *source.Reader
	// before counts the messages that came before the reader's first.
	before uint64
}

// Open finds the source's stream and loads the state to start from. It disturbs no other process that runs the source,
// except that it takes shared checkpoints over.
func Open(ctx context.Context, options Options) (*Unit, error) {
	log := options.logger()
	u := &Unit{options: options, log: log, finding: retry.New("finding the stream", log), reading: make(chan struct{}, 1)}
	u.replaying, u.interruptReplay = context.WithCancel(context.Background())
	input, err := u.find(ctx)
	if err != nil {
		return nil, err
	}
	u.stream.Store(&stream{Input: input})
	if _, err := engine.New(options.Settings); err != nil {
		return nil, err
	}
	if options.ShareCheckpoints {
		u.shared, err = openShared(ctx, options, log)
		if err != nil {
			return nil, fmt.Errorf("checkpoints: %w", err)
		}
	}
	u.checkpoints, err = openCheckpoints(options)
	if err != nil {
		return nil, err
	}
	u.loaded, err = u.load()
	u.options.Savepoint = nil // it can be large
	u.begun = u.loaded != nil || err == nil && u.hasCommit(ctx)
	return u, err
}

// hasCommit is false if NATS does not tell.
func (u *Unit) hasCommit(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	history, err := journal.History(ctx, u.options.Records.Unit(u.Name()))
	return err == nil && history != ""
}

// HasBegun reports whether the unit has run before. If not, it may miss events that are published before it has recovered.
func (u *Unit) HasBegun() bool { return u.begun }

// Stopped reports whether the unit was interrupted, fenced off or closed.
func (u *Unit) Stopped() bool { return u.journal.Stopped() }

func (u *Unit) find(ctx context.Context) (source.Input, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	input, err := u.options.Conn.FindInput(ctx, u.options.Source)
	return u.options.Conn.Partition(input, u.options.Source, u.options.Partition), err
}

func (u *Unit) source(input source.Input) source.Source { return u.options.Conn.Source(input, u.log) }

// Run matches events until ctx ends, which is no error, or until the unit cannot go on. It takes a last checkpoint.
func (u *Unit) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return u.journal.Watch(running) })
	group.Go(func() error { return u.read(running) })
	group.Go(func() error { return u.keepCheckpoints(running) })
	group.Go(func() error { return u.keepFigures(running) })
	if err := group.Wait(); ctx.Err() == nil || !errors.Is(err, ctx.Err()) && !errors.Is(err, ErrInterrupted) {
		return err
	}
	return u.stop(context.WithoutCancel(ctx))
}

// read feeds the journal from the source's stream, and from each stream that replaces it.
func (u *Unit) read(ctx context.Context) error {
	u.awaitFirstWarmup(ctx)
	for {
		err := u.journal.Consume(ctx, liveReader{u.stream.Load().reader, u.options.Processor})
		if errors.Is(err, connection.ErrStreamGone) {
			err = u.reopen(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// liveReader tells the processor's group of each message that it reads.
type liveReader struct {
	journal.Reader
	processor *pace.Group
}

func (r liveReader) Next(ctx context.Context) (journal.Arrival, error) {
	arrival, err := r.Reader.Next(ctx)
	r.processor.Live(len(arrival.Messages))
	return arrival, err
}

// reopen waits for the source to have a stream again.
func (u *Unit) reopen(ctx context.Context) error {
	var input source.Input
	for err := connection.ErrStreamGone; err != nil; {
		if err := u.finding.Wait(ctx, err); err != nil {
			return err
		}
		input, err = u.find(ctx)
		if err == nil {
			err = u.journal.Follow(ctx, u.source(input))
		}
	}
	u.openReader(input)
	u.finding.Succeeded()
	return nil
}

// openReader makes a reader of the input from the journal's cursor on.
func (u *Unit) openReader(input source.Input) {
	mark := u.journal.Machine().Mark
	reader := u.source(input).NewReader(mark.Cursor)
	if mark.Messages > 0 {
		reader.AwaitProducers()
	}
	u.stream.Store(&stream{Input: input, reader: reader, before: mark.Messages})
}

func (u *Unit) stop(ctx context.Context) error {
	flushing, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	err := u.journal.Commit(flushing)
	if errors.Is(err, context.DeadlineExceeded) {
		u.log.Warn("stopped before NATS took the last records; the next start sends them")
		return nil
	}
	if errors.Is(err, ErrInterrupted) {
		u.log.Warn("stopped within a slow batch of events; the next start matches it again")
		return nil
	}
	if err != nil {
		return err
	}
	_, err = u.takeCheckpoint(ctx, checkpointRequest{ifChanged: true, natsTimeout: stopTimeout})
	return u.fatal(err)
}

// Close releases what Recover has started. The journal's writer runs until then, since the last checkpoint needs it.
func (u *Unit) Close() {
	if u.journal != nil {
		u.journal.Close()
	}
	u.checkpoints.wait()
}

// SetListEntries is [journal.Journal.SetListEntries].
func (u *Unit) SetListEntries(ctx context.Context, entries cond.Entries) error {
	return u.journal.SetListEntries(ctx, entries)
}

// Reconfigure is [journal.Journal.Change], after the entries that the settings have for their lists.
func (u *Unit) Reconfigure(ctx context.Context, settings engine.Config) error {
	if err := u.SetListEntries(ctx, plan.EntriesOf(settings)); err != nil {
		return err
	}
	past := u.options.Conn.Past(u.options.Source.Name, u.Input)
	return u.journal.Change(ctx, u.withLanes(settings), journal.WarmupOptions{Past: past, Processor: u.options.Processor})
}

// awaitFirstWarmup gives the rules of a first start a moment to warm up, so that they see the first live event too.
func (u *Unit) awaitFirstWarmup(ctx context.Context) {
	if warming := u.journal.Warming(); warming != nil && u.journal.Machine().Mark.Messages == 0 {
		select {
		case <-warming.Done:
		case <-time.After(firstWarmupWait):
		case <-ctx.Done():
		}
	}
}

func (u *Unit) withLanes(settings engine.Config) engine.Config {
	if len(settings.Time.Lanes) == 0 {
		settings.Time.Lanes = u.Input().Lanes
	}
	return settings
}
