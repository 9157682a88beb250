package unit

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// maxBatchesAhead bounds the batches that are being scanned, or wait to be applied.
const maxBatchesAhead = 8

// arrival is what the reader has delivered.
type arrival struct {
	natsio.Arrival
	// prepared yields the messages once they are scanned. It is nil if there are none.
	prepared chan *engine.Batch
}

// read runs the pipeline on the source's stream, and on each that takes its place.
func (u *Unit) read(ctx context.Context) error {
	for {
		err := u.pipeline(ctx, u.intake.Load().reader)
		if errors.Is(err, natsio.ErrStreamGone) {
			err = u.reopen(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// pipeline carries messages through reading, scanning and matching to the writer, which all run at once.
// Each stage waits when the next is full, so a slow NATS stops the reading.
func (u *Unit) pipeline(ctx context.Context, reader *natsio.Reader) error {
	var stages sync.WaitGroup
	defer stages.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reading, stopReading := context.WithCancelCause(ctx)
	arrivals := make(chan arrival, min(runtime.GOMAXPROCS(0), maxBatchesAhead))
	stages.Go(func() { stopReading(reader.Run(reading)) })
	stages.Go(func() {
		defer close(arrivals)
		for next, err := reader.Next(reading); err == nil; next, err = reader.Next(reading) {
			select {
			case arrivals <- u.prepare(next):
			case <-ctx.Done():
			}
		}
	})
	return cmp.Or(u.match(ctx, arrivals), ctx.Err(), context.Cause(reading))
}

// prepare scans messages on a goroutine of their own.
func (u *Unit) prepare(next natsio.Arrival) arrival {
	a := arrival{Arrival: next}
	if len(a.Messages) > 0 {
		a.prepared = make(chan *engine.Batch, 1)
		go func() { a.prepared <- u.engine.Prepare(a.Messages) }()
	}
	return a
}

func (u *Unit) match(ctx context.Context, arrivals <-chan arrival) error {
	// A new reader counts silence from zero, and the engine from the last message.
	earlier := u.reached().Silence
	for a := range arrivals {
		err := cmp.Or(ctx.Err(), u.writer.WaitForRoom(ctx))
		switch {
		case err != nil:
		case a.Loss != nil:
			err = u.reportGap(&a.Loss.Gap, &a.Loss.Next)
		case a.prepared != nil:
			earlier, err = 0, u.takeMessages(a.Messages, <-a.prepared)
		default:
			u.takeSilence(earlier+a.Silence, a.Passed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *Unit) takeMessages(messages []engine.Message, batch *engine.Batch) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	steps, err := u.apply(messages, batch)
	u.writer.Add(steps...)
	u.changed = true
	return err
}

func (u *Unit) takeSilence(total time.Duration, passed uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if passed > u.mark.Passed {
		u.mark.Passed = passed
		u.writer.Add(natsio.Step{Reached: u.mark})
	}
	if step, changed := u.silence(total); changed {
		u.writer.Add(step)
		u.changed = u.changed || len(step.Records) > 0
	}
}

func (u *Unit) reached() natsio.Mark {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.mark
}

// reopen waits for the source to have a stream again.
func (u *Unit) reopen(ctx context.Context) error {
	for err := natsio.ErrStreamGone; err != nil; {
		if err := u.fault.Wait(ctx, err); err != nil {
			return err
		}
		var input natsio.Input
		if input, err = u.find(ctx); err == nil {
			err = u.attach(ctx, input, false)
		}
	}
	u.fault.Clear()
	return nil
}

// attach places a reader in the input. Open attempts carry over to a stream that has replaced the unit's,
// with a gap record unless the stream is a copy or the move was planned.
func (u *Unit) attach(ctx context.Context, input natsio.Input, planned bool) error {
	if from := u.reached().Cursor; !from.IsIn(input) {
		next, gap, err := u.follow(ctx, input, from, planned)
		if err == nil {
			u.log.Info("going on in another stream", "stream", input.Stream, "position", next.Position)
			err = u.reportGap(gap, &next)
		}
		if err != nil {
			return err
		}
	}
	mark := u.reached()
	reader := u.options.Conn.NewReader(input, mark.Cursor, u.log)
	if mark.Messages > 0 {
		reader.AwaitProducers()
	}
	u.intake.Store(&intake{Input: input, reader: reader, before: mark.Messages})
	return nil
}

func (u *Unit) follow(ctx context.Context, input natsio.Input, from natsio.Cursor, planned bool) (natsio.Cursor, *natsio.Gap, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	next, err := u.options.Conn.Follow(ctx, input, from)
	if err != nil || planned || next.Epoch == from.Epoch {
		return next, nil, err
	}
	gap := &natsio.Gap{First: from.Position + 1, Last: from.Position + 1}
	if input.Stream == from.Stream {
		gap.Reason = "the stream was created anew, and whatever the old one held from this position on was not read"
		return next, gap, nil
	}
	gap.Reason = "the source now reads the stream " + input.Stream + ", and whatever " + from.Stream + " holds from this position on was not read"
	next, err = u.options.Conn.FirstCursor(ctx, input, u.log)
	next.Epoch = from.Epoch + 1
	return next, gap, err
}
