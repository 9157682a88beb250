package natsio

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/engine"
)

const (
	// batchRecords leaves room for the commit in the server's 1,000 messages to a batch.
	batchRecords = 999
	// headerRoom is what a batch's headers, and then republishing, add to a record at most.
	headerRoom = 1024
	// commitInterval is how often progress is committed that brought no records.
	commitInterval = time.Second
	// The results that wait for NATS end at these sizes.
	waitingResults = 4096
	waitingBytes   = 4 << 20
)

// Progress is how far a unit has come.
type Progress struct {
	Cursor Cursor
	// Messages counts those read since the input was opened.
	Messages uint64
}

// result is the records of the steps up to a point.
type result struct {
	records []engine.Record
	reached Progress
}

// Writer publishes one unit's records, in order and exactly once, in atomic batches that end in a commit.
type Writer struct {
	committer *committer
	results   *queue[result]

	mu       sync.Mutex
	finished Progress
	stored   uint64
}

// Claim makes the caller the only writer of a unit, whose name is one subject token.
func (r *Records) Claim(ctx context.Context, unit string, log *slog.Logger) (*Writer, error) {
	c, err := r.claim(ctx, unit, log)
	if err != nil {
		return nil, err
	}
	return &Writer{committer: c, results: newQueue[result](waitingResults, waitingBytes), finished: Progress{Cursor: c.last.Cursor}}, nil
}

// Begin commits the place where reading starts, so that a restart begins there too. Run must not be running.
func (w *Writer) Begin(ctx context.Context, from Cursor) error {
	w.finish(Progress{Cursor: from}, 0)
	return w.commitProgress(ctx)
}

// Add queues the records of the steps up to reached. It waits while too many are queued.
func (w *Writer) Add(ctx context.Context, records []engine.Record, reached Progress) error {
	bytes := 0
	for _, record := range records {
		bytes += len(record.JSON)
	}
	return w.results.put(ctx, result{records, reached}, bytes)
}

// Run publishes what is added, waiting out any outage. When done is closed, it commits the rest and returns nil.
// It fails with ErrFenced if another writer has claimed the unit.
func (w *Writer) Run(ctx context.Context, done <-chan struct{}) error {
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-w.results.filled:
			err = w.publish(ctx, w.results.take())
		case <-ticker.C:
			err = w.commitProgress(ctx)
		case <-done:
			if err := w.publish(ctx, w.results.take()); err != nil {
				return err
			}
			return w.commitProgress(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// publish stores the results in as few batches as it can, and splits only one that is too large for a batch by itself.
func (w *Writer) publish(ctx context.Context, results []result) error {
	b := batch{}
	b.reached, _ = w.Finished()
	limit := w.committer.records.conn.MaxPayload() - headerRoom
	for _, r := range results {
		if !b.hasRoom(r.records) {
			if err := w.flush(ctx, &b); err != nil {
				return err
			}
		}
		for i := range r.records {
			if !b.hasRoom(r.records[i : i+1]) {
				if err := w.flush(ctx, &b); err != nil {
					return err
				}
			}
			b.add(r.records[i], limit)
		}
		b.reached, b.offset = r.reached, 0
	}
	return w.flush(ctx, &b)
}

func (w *Writer) flush(ctx context.Context, b *batch) error {
	if len(b.records) > 0 {
		if err := w.committer.store(ctx, b.records, b.reached.Cursor, b.offset); err != nil {
			return err
		}
	}
	w.finish(b.reached, len(b.records))
	b.records, b.bytes = nil, 0
	return nil
}

func (w *Writer) commitProgress(ctx context.Context) error {
	finished, _ := w.Finished()
	if finished.Cursor == w.committer.last.Cursor {
		return nil
	}
	return w.committer.store(ctx, nil, finished.Cursor, 0)
}

func (w *Writer) finish(reached Progress, records int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished, w.stored = reached, w.stored+uint64(records)
}

// Finished returns the point up to which all records are stored, and how many this writer has stored.
// Right after Claim, it is the last commit's cursor.
func (w *Writer) Finished() (reached Progress, records uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finished, w.stored
}

// Err returns why records cannot be stored right now, or nil.
func (w *Writer) Err() error { return w.committer.fault.Err() }

// batch is the records that will be stored together, and what their commit will say.
type batch struct {
	records []*nats.Msg
	bytes   int
	reached Progress
	offset  int
}

func (b *batch) hasRoom(records []engine.Record) bool {
	bytes := b.bytes
	for _, record := range records {
		bytes += len(record.JSON)
	}
	return len(b.records)+len(records) <= batchRecords && bytes <= batchBytes
}

func (b *batch) add(record engine.Record, limit int) {
	data := truncate(record.JSON, limit)
	b.records = append(b.records, &nats.Msg{Subject: outPrefix + string(record.Kind) + "." + record.Name, Data: data})
	b.bytes += len(data)
	b.offset++
}
