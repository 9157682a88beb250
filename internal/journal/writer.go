package journal

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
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
	// waiting lets one goroutine at a time wait for room in the queue.
	waiting sync.Mutex
	// running ends when the writer is to stop, with the reason as its cause. done is closed once it has.
	running context.Context
	stop    context.CancelCauseFunc
	done    chan struct{}
	// crowded says that the last commit holds so many decisions that a checkpoint is due.
	crowded atomic.Bool

	// These belong to the writer's goroutine.
	limits   Limits
	progress Progress
	// batch is the records that progress counts and that are not stored yet.
	batch      []Labelled
	batchBytes int
	// uncommitted says that a restart would miss part of progress.
	uncommitted bool

	mu       sync.Mutex
	finished Mark
	stored   uint64
}

// commitRequest asks for a commit without the decisions up to the serial forget.
type commitRequest struct {
	forget uint64
	// movedTo, if set, names an object that has those decisions.
	movedTo string
	// committed, if set, gets the commit's progress, without Stored.
	committed chan Progress
}

// Claim makes the caller the only writer of a unit, and returns how far the writer before has come.
// The unit's name must have no spaces.
func Claim(ctx context.Context, output Output, unit string, log *slog.Logger) (*Writer, Progress, error) {
	c, err := claim(ctx, output, unit, log)
	if err != nil {
		return nil, Progress{}, err
	}
	p, err := c.reached(ctx)
	if err != nil {
		return nil, Progress{}, err
	}
	w := &Writer{committer: c, entries: queue.New[Entry](queuedEntries, queuedBytes)}
	w.running, w.stop = context.WithCancelCause(context.Background())
	return w, p, nil
}

// Start publishes what is added, waiting out any outage, until Close or until another writer claims the unit.
// The entries follow p: the progress that Claim returned, or one that replaces it.
func (w *Writer) Start(p Progress) {
	p.Decisions, p.Stored = slices.Clone(p.Decisions), maps.Clone(p.Stored)
	w.progress, w.uncommitted, w.done = p, true, make(chan struct{})
	w.finish(0)
	go func() {
		defer close(w.done)
		w.stop(w.run(w.running))
	}()
}

// Close stops the writer without a last commit.
func (w *Writer) Close() {
	w.stop(nil)
	if w.done != nil {
		<-w.done
	}
}

// WaitForRoom returns when few enough entries are queued. It fails if the writer has stopped.
func (w *Writer) WaitForRoom(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.running, cancel)()
	w.waiting.Lock()
	defer w.waiting.Unlock()
	err := w.entries.WaitForRoom(ctx)
	return cmp.Or(context.Cause(w.running), err)
}

// addPiece is Add for a producer in the middle of an entry. If more may follow, it waits for room.
func (w *Writer) addPiece(ctx context.Context, entries ...Entry) error {
	w.Add(entries...)
	if !entries[len(entries)-1].More {
		return nil
	}
	return w.WaitForRoom(ctx)
}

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

// commitWithout is Commit, and drops the decisions up to a serial. It returns what the commit says.
func (w *Writer) commitWithout(ctx context.Context, serial uint64) (Progress, error) {
	if w.Stopped() {
		return Progress{}, context.Cause(w.running)
	}
	request := &commitRequest{forget: serial, committed: make(chan Progress, 1)}
	w.Add(Entry{request: request})
	select {
	case p := <-request.committed:
		return p, nil
	case <-w.running.Done():
		return Progress{}, context.Cause(w.running)
	case <-ctx.Done():
		return Progress{}, context.Cause(ctx)
	}
}

func (w *Writer) run(ctx context.Context) error {
	for due := time.Now().Add(commitInterval); ; {
		select {
		case <-w.entries.Filled():
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
		}
		w.limits = w.committer.output.Limits()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := w.publish(ctx, w.entries.Take()); err != nil {
			return err
		}
		if time.Now().Before(due) {
			continue
		}
		if w.uncommitted {
			if err := w.commit(ctx); err != nil {
				return err
			}
		}
		due = time.Now().Add(commitInterval)
	}
}

// publish uses as few batches as it can, or none for a few records.
func (w *Writer) publish(ctx context.Context, entries []Entry) error {
	var requests []*commitRequest
	records := 0
	for i := range entries {
		records += len(entries[i].Records)
		if request := entries[i].request; request != nil {
			requests = append(requests, request)
		}
	}
	unbatched := !w.limits.Atomic && records <= w.limits.Unbatched
	for _, e := range entries {
		if e.request != nil {
			continue
		}
		if err := w.publishEntry(ctx, e, unbatched); err != nil {
			return err
		}
	}
	if len(w.batch) == 0 && len(requests) == 0 {
		w.finish(0)
		return nil
	}
	for _, request := range requests {
		w.progress.forget(request.forget)
		if request.movedTo != "" && w.progress.Since == request.forget {
			w.progress.Earlier = request.movedTo
		}
	}
	if err := w.commit(ctx); err != nil {
		return err
	}
	committed := w.progress
	committed.Stored = nil
	for _, request := range requests {
		if request.committed != nil {
			request.committed <- committed
		}
	}
	return nil
}

// publishEntry stores an entry's records or adds them to the batch. It splits an entry only if that alone is too large for a batch.
func (w *Writer) publishEntry(ctx context.Context, e Entry, unbatched bool) error {
	if err := w.makeRoom(ctx, e.Records); err != nil {
		return err
	}
	w.progress.advance(e, min(mostDecisionBytes, w.limits.CommitBytes/2))
	w.uncommitted = w.uncommitted || !e.isMereSilence() // a quiet stream costs no writes
	if len(e.Records) > 0 && !w.limits.Atomic && !w.canLabel() {
		if err := w.commit(ctx); err != nil {
			return err
		}
	}
	for i, record := range e.Records {
		if err := w.makeRoom(ctx, e.Records[i:i+1]); err != nil {
			return err
		}
		next := Labelled{Record: record}
		key := w.progress.count(record, i == len(e.Records)-1 && !e.More)
		if !w.limits.Atomic {
			next.Label = w.committer.label(&w.progress, key)
		}
		w.uncommitted = true
		if !unbatched {
			w.batch = append(w.batch, next)
			w.batchBytes += len(record.JSON)
			continue
		}
		if err := w.committer.storeUnbatched(ctx, next); err != nil {
			return err
		}
		w.finish(1)
	}
	return nil
}

// canLabel reports whether labelled records may follow the last commit. A label holds only part of the progress, so
// the commit must be this writer's, hold every decision, and have the next writer look for labels.
func (w *Writer) canLabel() bool {
	last := &w.committer.last
	return last.Batch > 0 && last.Decided == w.progress.Decided && !last.Batched
}

// makeRoom stores the batch if the records would not fit in it.
func (w *Writer) makeRoom(ctx context.Context, records []engine.Record) error {
	if len(w.batch) == 0 || len(w.batch)+len(records) <= w.limits.BatchRecords && w.batchBytes+recordBytes(records) <= w.limits.BatchBytes {
		return nil
	}
	return w.commit(ctx)
}

// commit stores the batch, which may be empty, and the progress.
func (w *Writer) commit(ctx context.Context) error {
	next := commit{Progress: w.progress, Batched: w.limits.Atomic}
	next.Stored = maps.Clone(next.Stored)
	if err := w.committer.store(ctx, w.batch, next); err != nil {
		return err
	}
	w.crowded.Store(w.progress.decisionBytes() > min(crowdedBytes, w.limits.CommitBytes/4))
	w.finish(len(w.batch))
	clear(w.batch)
	w.batch, w.batchBytes, w.uncommitted = w.batch[:0], 0, false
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
	if !w.progress.isOpen() {
		w.finished = w.progress.Mark
	}
}

// Finished returns the mark up to which all records are stored, and how many this writer has stored.
func (w *Writer) Finished() (reached Mark, records uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finished, w.stored
}

// Stopped reports whether the writer was closed, interrupted or fenced off.
func (w *Writer) Stopped() bool { return w.running.Err() != nil }

// Losses yields when the output has lost something that this writer had stored.
func (w *Writer) Losses() <-chan struct{} { return w.committer.losses }

// Err returns why records cannot be stored right now, or nil.
func (w *Writer) Err() error { return w.committer.writing.Err() }
