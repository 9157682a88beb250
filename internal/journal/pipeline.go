package journal

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
)

// maxBatchesAhead bounds the batches that are being scanned, or wait to be applied.
const maxBatchesAhead = 8

// scanning is an arrival whose messages are being scanned.
type scanning struct {
	Arrival
	// batch yields the scanned messages. It is nil if there are none.
	batch chan *engine.Batch
}

// Consume carries the messages of a reader, which starts at the journal's cursor, through scanning and matching to the
// writer. All stages run at once, and each waits when the next is full, so a slow output stops the reading.
func (j *Journal) Consume(ctx context.Context, reader Reader) error {
	var stages sync.WaitGroup
	defer stages.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reading, stopReading := context.WithCancelCause(ctx)
	arrivals := make(chan scanning, min(runtime.GOMAXPROCS(0), maxBatchesAhead))
	stages.Go(func() { stopReading(reader.Run(reading)) })
	stages.Go(func() {
		defer close(arrivals)
		for next, err := reader.Next(reading); err == nil; next, err = reader.Next(reading) {
			select {
			case arrivals <- j.scan(next):
			case <-ctx.Done():
			}
		}
	})
	return cmp.Or(j.match(ctx, arrivals), ctx.Err(), context.Cause(reading))
}

// scan prepares the messages on a goroutine of their own.
func (j *Journal) scan(a Arrival) scanning {
	s := scanning{Arrival: a}
	if len(a.Messages) > 0 {
		s.batch = make(chan *engine.Batch, 1)
		go func() { s.batch <- j.machine.Engine.Prepare(a.Messages) }()
	}
	return s
}

func (j *Journal) match(ctx context.Context, arrivals <-chan scanning) error {
	// A new reader counts silence from zero, and the engine from the last message.
	earlier := j.Machine().Mark.Silence
	for a := range arrivals {
		if a.batch != nil {
			earlier = 0
		}
		a.Silence += earlier
		if err := j.apply(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// Apply is Consume for one arrival, whose silence counts from the last message. It returns once the records are queued.
func (j *Journal) Apply(ctx context.Context, a Arrival) error { return j.apply(ctx, j.scan(a)) }

func (j *Journal) apply(ctx context.Context, a scanning) error {
	if err := cmp.Or(ctx.Err(), j.WaitForRoom(ctx)); err != nil {
		return err
	}
	switch {
	case a.Loss != nil:
		return j.reportGap(&a.Loss.Gap, &a.Loss.Next)
	case a.batch != nil:
		return j.addMessages(a.Messages, <-a.batch)
	}
	j.addSilence(a.Silence, a.Passed)
	return nil
}

func (j *Journal) addMessages(messages []engine.Message, batch *engine.Batch) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries, err := j.machine.applyMessages(messages, batch)
	j.Add(entries...)
	j.changed = true
	return err
}

func (j *Journal) addSilence(total time.Duration, passed uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	m := j.machine
	if passed > m.Mark.Passed {
		m.Mark.Passed = passed
		j.Add(Entry{Reached: m.Mark})
	}
	if e, changed := m.applySilence(total); changed {
		j.Add(e)
		j.changed = j.changed || len(e.Records) > 0
	}
}
