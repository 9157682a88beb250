package daemon

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/natsio"
)

// maxStepsAhead bounds the batches that are being scanned, or wait to be applied.
const maxStepsAhead = 8

var errUnflushed = errors.New("NATS did not take the last records in time")

// pipeline carries one stream's messages through reading, scanning, matching and writing, which all run at once.
// Each stage waits when the next is full, so a slow NATS stops the reading.
type pipeline struct {
	input  natsio.Input
	reader *natsio.Reader
	writer *natsio.Writer
	// reached is after the last step that was applied.
	reached natsio.Progress

	// mu is held for all use of the engine but Prepare.
	mu     sync.Mutex
	engine *engine.Engine
}

// step is what the engine is given next. Its records depend on nothing but the order of the steps.
type step struct {
	natsio.Arrival
	// prepared yields the messages once they are scanned. It is nil for silence.
	prepared chan *engine.Batch
}

// run returns when ctx ends or a stage fails. What has been read by then is still matched and written, if that can be done.
func (p *pipeline) run(ctx context.Context) error {
	writing, stopWriting := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopWriting(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, func() { stopWriting(errUnflushed) }) })()
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)

	steps := make(chan step, min(runtime.GOMAXPROCS(0), maxStepsAhead))
	applied := make(chan struct{})
	var stages sync.WaitGroup
	stages.Go(func() { stopReading(p.reader.Run(reading)) })
	stages.Go(func() {
		defer close(steps)
		p.prepare(reading, steps)
	})
	stages.Go(func() {
		defer close(applied)
		stopReading(p.apply(writing, steps))
	})
	if err := p.writer.Run(writing, applied); err != nil {
		stopWriting(err)
		stopReading(err)
	}
	stages.Wait()
	return cmp.Or(context.Cause(writing), ctx.Err(), context.Cause(reading))
}

// prepare scans each batch of messages on a goroutine of its own.
func (p *pipeline) prepare(ctx context.Context, steps chan<- step) {
	for {
		arrival, err := p.reader.Next(ctx)
		if err != nil {
			return
		}
		s := step{Arrival: arrival}
		if len(s.Messages) > 0 {
			s.prepared = make(chan *engine.Batch, 1)
			go func() { s.prepared <- p.engine.Prepare(s.Messages) }()
		}
		select {
		case steps <- s:
		case <-ctx.Done():
			return
		}
	}
}

func (p *pipeline) apply(ctx context.Context, steps <-chan step) error {
	for s := range steps {
		records, err := p.applyStep(s)
		if err == nil && (len(records) > 0 || len(s.Messages) > 0) {
			err = p.writer.Add(ctx, records, p.reached)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) applyStep(s step) ([]engine.Record, error) {
	if s.prepared == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.engine.Silence(s.Silence), nil
	}
	last := s.Messages[len(s.Messages)-1]
	p.reached.Cursor.Position, p.reached.Cursor.Stamp = last.Position, last.Stamp.UTC()
	p.reached.Messages += uint64(len(s.Messages))
	batch := <-s.prepared
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.engine.Apply(batch)
}

func (p *pipeline) engineStatus() engine.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.engine.Status()
}
