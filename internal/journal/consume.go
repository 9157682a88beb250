package journal

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
)

const (
	// maxBatchesAhead bounds the batches that are being scanned, or wait to be applied.
	maxBatchesAhead = 8
	// stopGrace is how long the engine has to finish its call at a stop, before it is interrupted.
	stopGrace = 2 * time.Second
)

// scanning is an arrival whose messages are being scanned.
type scanning struct {
	Arrival
	// batch yields the scanned messages. It is nil if there are none.
	batch chan *engine.Batch
}

// Consume carries the messages of a reader, which starts at the journal's cursor, through scanning and matching to the
// writer. All stages run at once, and each waits when the next is full, so a slow output stops the reading.
// A call of the engine that outlasts ctx by stopGrace interrupts the journal.
func (j *Journal) Consume(ctx context.Context, reader Reader) error {
	var stages sync.WaitGroup
	defer stages.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(j.running, stop)()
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
	err := j.match(ctx, arrivals)
	return cmp.Or(context.Cause(j.running), err, ctx.Err(), context.Cause(reading))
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
	applied := make(chan struct{})
	defer close(applied)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-applied:
		case <-time.After(stopGrace):
			j.Interrupt()
		}
	})()
	if err := cmp.Or(j.WaitForRoom(ctx), ctx.Err()); err != nil {
		return err
	}
	j.busySince.Store(new(time.Now()))
	defer j.busySince.Store(nil)
	switch {
	case a.Loss != nil:
		return j.reportGap(&a.Loss.Gap, &a.Loss.Next)
	case a.batch == nil:
		return j.addSilence(a.Silence, a.Passed)
	}
	select {
	case batch := <-a.batch:
		return j.addMessages(a.Messages, batch)
	case <-j.running.Done():
		return context.Cause(j.running)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *Journal) addMessages(messages []engine.Message, batch *engine.Batch) error {
	return j.withMachine(func(m *Machine) error {
		err := m.applyMessages(messages, batch, j.feed.Load().through(j.emit, m, messages))
		if err != nil { // the engine is somewhere within the batch
			j.stop(err)
		}
		return err
	})
}

func (j *Journal) addSilence(total time.Duration, passed uint64) error {
	return j.withMachine(func(m *Machine) error {
		if passed > m.Mark.Passed {
			m.Mark.Passed = passed
			j.Add(Entry{Reached: m.Mark})
		}
		return m.applySilence(total, j.emit)
	})
}
