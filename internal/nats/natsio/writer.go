package natsio

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/engine"
)

const (
	// batchRecords leaves room for the commit in the server's 1,000 messages to a batch.
	batchRecords = 999
	// headerRoom is what a batch's headers, and then republishing, add to a record at most.
	headerRoom = 1024
	// commitInterval is how often progress is committed that no batch has.
	commitInterval = time.Second
	// The steps that wait for NATS end at these sizes.
	waitingSteps = 16 << 10
	waitingBytes = 4 << 20
)

// Step is the records of one message or decision. It also stands for the messages before it that had none.
type Step struct {
	Records []engine.Record
	Reached Mark
	// Decision is nil for a message.
	Decision *Decision

	request *commitRequest // set in place of the rest
}

type commitRequest struct {
	forget      uint64
	generations chan []string
}

// Writer publishes one unit's records, in order and exactly once, and the commits that say how far they go.
type Writer struct {
	committer *committer
	steps     *queue[Step]
	// journal is as far as Run has come. It is uncommitted if a restart would miss something of it.
	journal     Journal
	uncommitted bool
	crowded     atomic.Bool

	stopped chan struct{}
	err     error

	mu       sync.Mutex
	finished Mark
	stored   uint64
}

// Claim makes the caller the only writer of a unit, whose name is one subject token.
// It returns how far the writer before has come.
func (r *Records) Claim(ctx context.Context, unit string, log *slog.Logger) (*Writer, Journal, error) {
	ctx = perRequest(ctx)
	c, err := r.claim(ctx, unit, log)
	if err != nil {
		return nil, Journal{}, err
	}
	j := c.last.Journal
	if j.Mark, err = c.countLoose(ctx); err != nil {
		return nil, Journal{}, err
	}
	return &Writer{committer: c, steps: newQueue[Step](waitingSteps, waitingBytes), stopped: make(chan struct{})}, j, nil
}

// Begin says what the steps follow: the journal that Claim returned, or one that takes its place. Call it before Run.
func (w *Writer) Begin(j Journal) {
	j.Decisions = slices.Clone(j.Decisions)
	w.journal, w.uncommitted = j, true
	w.finish(0)
}

// WaitForRoom returns when few enough steps are queued. One goroutine at a time may call it.
func (w *Writer) WaitForRoom(ctx context.Context) error { return w.steps.waitForRoom(ctx) }

// Add queues steps. It never waits.
func (w *Writer) Add(steps ...Step) {
	bytes := 0
	for _, s := range steps {
		bytes += recordBytes(s.Records)
	}
	w.steps.add(bytes, steps...)
}

// Commit returns once the steps added so far are stored with a commit, which no longer holds the decisions up to
// the serial forget. It returns the generations that the commit names.
func (w *Writer) Commit(ctx context.Context, forget uint64) (generations []string, err error) {
	request := &commitRequest{forget: forget, generations: make(chan []string, 1)}
	w.Add(Step{request: request})
	select {
	case generations = <-request.generations:
		return generations, nil
	case <-w.stopped:
		return nil, w.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Run publishes what is added until ctx ends, waiting out any outage.
// It fails with ErrFenced if another writer has claimed the unit.
func (w *Writer) Run(ctx context.Context) error {
	defer close(w.stopped)
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	for w.err == nil {
		select {
		case <-w.steps.filled:
			w.err = w.publish(ctx, w.steps.take())
		case <-ticker.C:
			if w.uncommitted {
				w.err = w.commit(ctx, nil)
			}
		case <-ctx.Done():
			w.err = ctx.Err()
		}
	}
	return w.err
}

func (w *Writer) publish(ctx context.Context, steps []Step) error {
	var requests []*commitRequest
	records := 0
	steps = slices.DeleteFunc(steps, func(s Step) bool {
		if records += len(s.Records); s.request != nil {
			requests = append(requests, s.request)
		}
		return s.request != nil
	})
	publish := w.publishBatches
	if records <= looseRecords && !w.committer.records.replicated.Load() {
		publish = w.publishLoose
	}
	if err := publish(ctx, steps); err != nil || len(requests) == 0 {
		return err
	}
	for _, request := range requests {
		w.journal.forget(request.forget)
	}
	if err := w.commit(ctx, nil); err != nil {
		return err
	}
	for _, request := range requests {
		request.generations <- w.journal.generations()
	}
	return nil
}

// enter moves the journal to the start of a step's records.
func (w *Writer) enter(s Step) {
	w.journal.enter(s, min(mostDecisionBytes, w.committer.records.conn.MaxPayload()/2))
	w.journal.Left = len(s.Records)
	// A quiet stream costs no writes: nothing depends on a silence until a record or a message follows it.
	w.uncommitted = w.uncommitted || len(s.Records) > 0 || s.Decision == nil || s.Decision.Silence == 0
}

func (w *Writer) publishLoose(ctx context.Context, steps []Step) error {
	for _, s := range steps {
		w.enter(s)
		if last := &w.committer.last; len(s.Records) > 0 && (last.Decided != w.journal.Decided || last.Batch == 0 || last.Batched) {
			if err := w.commit(ctx, nil); err != nil {
				return err
			}
		}
		for _, record := range s.Records {
			if err := w.committer.storeLoose(ctx, w.message(record), w.journal); err != nil {
				return err
			}
			w.journal.Left--
			w.uncommitted = true
		}
		w.finish(len(s.Records))
	}
	return nil
}

// publishBatches stores the steps in as few batches as it can, and splits only one that is too large for a batch by itself.
func (w *Writer) publishBatches(ctx context.Context, steps []Step) error {
	var b batch
	for _, s := range steps {
		if err := w.makeRoom(ctx, &b, s.Records); err != nil {
			return err
		}
		w.enter(s)
		for i, record := range s.Records {
			if err := w.makeRoom(ctx, &b, s.Records[i:i+1]); err != nil {
				return err
			}
			b.records, b.bytes = append(b.records, w.message(record)), b.bytes+len(record.JSON)
			w.journal.Left--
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
	records []*nats.Msg
	bytes   int
}

// makeRoom stores the batch if the records would not fit in it.
func (w *Writer) makeRoom(ctx context.Context, b *batch, records []engine.Record) error {
	if len(b.records) == 0 || len(b.records)+len(records) <= batchRecords && b.bytes+recordBytes(records) <= batchBytes {
		return nil
	}
	full := b.records
	*b = batch{}
	return w.commit(ctx, full)
}

func (w *Writer) commit(ctx context.Context, records []*nats.Msg) error {
	if err := w.committer.store(ctx, records, commit{Journal: w.journal}); err != nil {
		return err
	}
	w.uncommitted = false
	w.crowded.Store(w.journal.decisionBytes() > crowdedBytes)
	w.finish(len(records))
	return nil
}

func (w *Writer) message(record engine.Record) *nats.Msg {
	kind := record.Kind
	if record.Shadow {
		kind = shadowKind
	}
	limit := w.committer.records.conn.MaxPayload() - headerRoom
	return &nats.Msg{Subject: outPrefix + string(kind) + "." + record.Name, Data: truncate(record.JSON, limit)}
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
	if w.stored += uint64(records); w.journal.Left == 0 {
		w.finished = w.journal.Mark
	}
}

// Finished returns the point up to which all records are stored, and how many this writer has stored.
func (w *Writer) Finished() (reached Mark, records uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finished, w.stored
}

// Crowded reports whether commits hold so many decisions that a checkpoint should take their place.
func (w *Writer) Crowded() bool { return w.crowded.Load() }

// Losses has a token when NATS has lost something that this writer had stored.
func (w *Writer) Losses() <-chan struct{} { return w.committer.losses }

// Err returns why records cannot be stored right now, or nil.
func (w *Writer) Err() error { return w.committer.fault.Err() }
