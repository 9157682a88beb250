package journal

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/queue"
)

const (
	// commitInterval is how often progress is committed while no batch commits it.
	commitInterval = time.Second
	// queuedEntries and queuedBytes bound what waits for the output.
	queuedEntries = 16 << 10
	queuedBytes   = 4 << 20
)

// Writer publishes one unit's records, in order and exactly once, and the commits that say how far they go.
type Writer struct {
	committer *committer
	entries   *queue.Queue[Entry]
	// running ends when the writer has stopped, with its error as the cause.
	running context.Context
	stop    context.CancelFunc
	// crowded says that the last commit holds so many decisions that a checkpoint is due.
	crowded atomic.Bool

	// These belong to the writer's goroutine.
	limits   Limits
	progress Progress
	// uncommitted says that a restart would miss part of progress.
	uncommitted bool

	mu       sync.Mutex
	finished Mark
	stored   uint64
}

// commitRequest asks for a commit without the decisions up to the serial forget. The reply is the generations that it names.
type commitRequest struct {
	forget      uint64
	generations chan []string
}

// Claim makes the caller the only writer of a unit, and returns how far the writer before has come.
// The unit's name must have no spaces.
func Claim(ctx context.Context, output Output, unit string, log *slog.Logger) (*Writer, Progress, error) {
	c, err := claim(ctx, output, unit, log)
	if err != nil {
		return nil, Progress{}, err
	}
	p := c.last.Progress
	p.Mark, err = c.countUnbatched(ctx)
	if err != nil {
		return nil, Progress{}, err
	}
	return &Writer{committer: c, entries: queue.New[Entry](queuedEntries, queuedBytes)}, p, nil
}

// Start publishes what is added, waiting out any outage, until Close or until another writer claims the unit.
// The entries follow p: the progress that Claim returned, or one that replaces it.
func (w *Writer) Start(p Progress) {
	p.Decisions = slices.Clone(p.Decisions)
	w.progress, w.uncommitted = p, true
	w.finish(0)
	ctx, stop := context.WithCancel(context.Background())
	running, ended := context.WithCancelCause(context.Background())
	w.running, w.stop = running, stop
	go func() { ended(w.run(ctx)) }()
}

// Close stops a started writer without a last commit.
func (w *Writer) Close() {
	w.stop()
	<-w.running.Done()
}

// WaitForRoom returns when few enough entries are queued. One goroutine at a time may call it.
func (w *Writer) WaitForRoom(ctx context.Context) error { return w.entries.WaitForRoom(ctx) }

// Add queues entries. It never waits.
func (w *Writer) Add(entries ...Entry) {
	bytes := 0
	for _, e := range entries {
		bytes += recordBytes(e.Records)
	}
	w.entries.Add(bytes, entries...)
}

// Commit returns once the entries added so far are stored with a commit.
// It fails with ErrFenced if another writer has claimed the unit.
func (w *Writer) Commit(ctx context.Context) error {
	_, err := w.commitWithout(ctx, 0)
	return err
}

// commitWithout is Commit, and drops the decisions up to a serial. It returns the generations that the commit names.
func (w *Writer) commitWithout(ctx context.Context, serial uint64) ([]string, error) {
	request := &commitRequest{forget: serial, generations: make(chan []string, 1)}
	w.Add(Entry{request: request})
	select {
	case generations := <-request.generations:
		return generations, nil
	case <-w.running.Done():
		return nil, context.Cause(w.running)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (w *Writer) run(ctx context.Context) (err error) {
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-w.entries.Filled():
			err = w.publish(ctx, w.entries.Take())
		case <-ticker.C:
			if w.uncommitted {
				err = w.commit(ctx, nil)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (w *Writer) publish(ctx context.Context, entries []Entry) error {
	var requests []*commitRequest
	records := 0
	for i := range entries {
		records += len(entries[i].Records)
		if request := entries[i].request; request != nil {
			requests = append(requests, request)
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.request != nil })
	w.limits = w.committer.output.Limits()
	publish := w.publishBatches
	if w.limits.Unbatched > 0 && records <= w.limits.Unbatched {
		publish = w.publishUnbatched
	}
	if err := publish(ctx, entries); err != nil || len(requests) == 0 {
		return err
	}
	for _, request := range requests {
		w.progress.forget(request.forget)
	}
	if err := w.commit(ctx, nil); err != nil {
		return err
	}
	for _, request := range requests {
		request.generations <- w.progress.generations()
	}
	return nil
}

// begin moves the progress to the start of an entry's records.
func (w *Writer) begin(e Entry) {
	w.progress.advance(e, min(mostDecisionBytes, w.limits.CommitBytes/2))
	w.progress.Left = len(e.Records)
	// A quiet stream costs no writes: nothing depends on a silence until a record or a message follows it.
	w.uncommitted = w.uncommitted || len(e.Records) > 0 || e.Decision == nil || e.Decision.Silence == 0
}

func (w *Writer) publishUnbatched(ctx context.Context, entries []Entry) error {
	for _, e := range entries {
		w.begin(e)
		// A label holds only part of a mark, so it must follow a commit that has the rest, and that allows labels.
		if last := &w.committer.last; len(e.Records) > 0 && (last.Decided != w.progress.Decided || last.Batch == 0 || last.Batched) {
			if err := w.commit(ctx, nil); err != nil {
				return err
			}
		}
		for _, record := range e.Records {
			if err := w.committer.storeUnbatched(ctx, record, w.progress); err != nil {
				return err
			}
			w.progress.Left--
			w.uncommitted = true
		}
		w.finish(len(e.Records))
	}
	return nil
}

// publishBatches uses as few batches as it can. It splits an entry only if that alone is too large for a batch.
func (w *Writer) publishBatches(ctx context.Context, entries []Entry) error {
	var b batch
	for _, e := range entries {
		if err := w.makeRoom(ctx, &b, e.Records); err != nil {
			return err
		}
		w.begin(e)
		for i, record := range e.Records {
			if err := w.makeRoom(ctx, &b, e.Records[i:i+1]); err != nil {
				return err
			}
			b.records = append(b.records, record)
			b.bytes += len(record.JSON)
			w.progress.Left--
		}
	}
	if len(b.records) > 0 {
		return w.commit(ctx, b.records)
	}
	w.finish(0)
	return nil
}

// batch is the records that will be stored together.
type batch struct {
	records []engine.Record
	bytes   int
}

// makeRoom stores and empties the batch if the records would not fit in it.
func (w *Writer) makeRoom(ctx context.Context, b *batch, records []engine.Record) error {
	if len(b.records) == 0 || len(b.records)+len(records) <= w.limits.BatchRecords && b.bytes+recordBytes(records) <= w.limits.BatchBytes {
		return nil
	}
	full := b.records
	*b = batch{records: full[:0]}
	return w.commit(ctx, full)
}

func (w *Writer) commit(ctx context.Context, records []engine.Record) error {
	if err := w.committer.store(ctx, records, commit{Progress: w.progress}); err != nil {
		return err
	}
	w.uncommitted = false
	w.crowded.Store(w.progress.decisionBytes() > crowdedBytes)
	w.finish(len(records))
	return nil
}

func recordBytes(records []engine.Record) (bytes int) {
	for _, record := range records {
		bytes += len(record.JSON)
	}
	return bytes
}

func (w *Writer) finish(records int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stored += uint64(records)
	if w.progress.Left == 0 {
		w.finished = w.progress.Mark
	}
}

// Finished returns the mark up to which all records are stored, and how many this writer has stored.
func (w *Writer) Finished() (reached Mark, records uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finished, w.stored
}

// Stopped reports whether a started writer was closed or fenced off.
func (w *Writer) Stopped() bool { return w.running.Err() != nil }

// Losses yields when the output has lost something that this writer had stored.
func (w *Writer) Losses() <-chan struct{} { return w.committer.losses }

// Err returns why records cannot be stored right now, or nil.
func (w *Writer) Err() error { return w.committer.writing.Err() }
