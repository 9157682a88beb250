package engine

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
)

// ErrBufferFull means that an input to be sorted as a whole does not fit in Limits.BufferBytes.
var ErrBufferFull = errors.New("the buffer is full")

// Process prepares and applies messages.
func (e *Engine) Process(messages []Message) ([]Record, error) { return e.Apply(e.Prepare(messages)) }

// Apply takes the next batch of the input, and returns the records that it causes.
// Its only error is [ErrBufferFull], after which the engine is of no more use.
func (e *Engine) Apply(b *Batch) ([]Record, error) {
	if b.plan != e.plan.Load() {
		b = e.Prepare(b.messages)
	}
	for _, t := range b.tallies {
		t.class.tally.add(t.tally)
	}
	var records []Record
	for i := range b.items {
		m, it := &b.messages[i], &b.items[i]
		e.arrivals, e.messages, e.stalled = e.arrivals+1, e.messages+1, false
		if it.ticket.arrival != nil {
			it.ticket.event.Arrival = e.arrivals
		}
		if it.again != 0 {
			e.settleRepeatedHour(it)
		}
		switch {
		case it.invalid:
			e.invalid++
			e.watermark.Interrupt()
			e.reporter.invalid(i, m, b.invalid[i])
		case b.ids != nil && e.isDuplicate(b.ids[i], it.time):
			e.duplicates++
			if e.tracer != nil {
				e.traceUnoffered(trace.Duplicate, instant{cause: i, time: e.progress.frontier}, it.ticket.arrival)
			}
			e.watermark.Interrupt()
		default:
			if err := e.admit(i, m, it); err != nil {
				return nil, err
			}
		}
		if e.budget.isDue(it.size) {
			records = e.enforceBudget(e.finish(records, false), i)
		}
	}
	return e.finish(records, false), nil
}

// settleRepeatedHour takes the second moment that a local stamp can mean, if the first is too old for a straggler.
// Lanes can be hours apart, so the others have a say only over an event that arrives at about its second moment.
func (e *Engine) settleRepeatedHour(it *item) {
	const straggling = int64(10 * time.Minute)
	second, newest := it.time+int64(it.again)*int64(time.Minute), e.watermark.NewestOf(int(it.lane))
	if it.stamp != buffer.NoStamp && it.stamp <= second+straggling {
		if it.stamp < second-straggling {
			return // that moment is yet to come
		}
		newest = e.watermark.Newest()
	}
	if newest <= it.time+straggling {
		return
	}
	if it.time = second; it.ticket.arrival != nil {
		it.ticket.event.Time = second
	}
}

// admit puts an event in the buffer, and hands those that the watermark has reached to their workers.
func (e *Engine) admit(cause int, m *Message, it *item) error {
	frontier := e.watermark.Frontier()
	if it.time < frontier && e.config.Time.Mode == IngestionTime {
		it.time = frontier // a stream's stamps can step back
	}
	e.watermark.Observe(int(it.lane), it.time, it.stamp)
	if it.time < frontier {
		e.late++
		e.reporter.late(cause, m, it.time, frontier-1)
		if e.tracer != nil {
			e.traceUnoffered(trace.Late, instant{cause: cause, time: frontier}, it.ticket.arrival)
		}
		e.updateWindows(cause, it.ticket.arrival, frontier)
	} else if t := it.ticket; t.arrival != nil {
		if t.event.Time = it.time; e.waitsLong(it.time) {
			t.arrival = t.apart()
		}
		e.buffer(it.time, t)
	}
	if e.watermark.Frontier() > frontier || it.time == frontier {
		e.release(cause)
	}
	for most := min(e.config.Limits.BufferBytes, e.config.Limits.StateBytes/2); e.waitingBytes > most; {
		if e.config.Time.OutOfOrderness == Forever && len(e.config.Files) > 0 {
			flag := "--max-buffer-bytes"
			if most < e.config.Limits.BufferBytes {
				flag = "--max-state-bytes"
			}
			return fmt.Errorf("%w: sorting the input takes over %d bytes; raise %s, or bound --out-of-orderness",
				ErrBufferFull, most, flag)
		}
		earliest, _ := e.waiting.Earliest()
		e.watermark.Force(earliest)
		e.forced++
		e.release(cause)
	}
	return nil
}

// waitsLong reports whether an event is so far ahead that it will outlast its neighbours in the buffer.
func (e *Engine) waitsLong(at int64) bool {
	frontier := e.watermark.Frontier()
	return frontier != buffer.Dawn && at-int64(time.Second) > nanos.Add(frontier, int64(e.config.Time.OutOfOrderness))
}

func (e *Engine) buffer(time int64, t ticket) {
	e.waiting.Push(time, t)
	e.waitingBytes += int64(t.size)
}

func (e *Engine) release(cause int) {
	frontier := e.watermark.Frontier()
	e.progress.reach(frontier, cause)
	for {
		time, t, ok := e.waiting.Pop(frontier)
		if !ok {
			return
		}
		e.waitingBytes -= int64(t.size)
		if t.group != notOneRoute {
			e.assign(t.group, task{arrival: t.arrival, cause: cause, time: time})
			continue
		}
		if e.tracer != nil && len(t.routes) == 0 {
			e.traceUnoffered(trace.Filtered, instant{cause: cause, time: time}, t.arrival)
		}
		for i, r := range t.routes {
			e.assign(r.group, task{arrival: t.arrival, routeAt: int32(i), cause: cause, time: time})
		}
	}
}

// updateWindows hands a late event, which may be nil, to the windows that allow lateness.
func (e *Engine) updateWindows(cause int, a *arrival, frontier int64) {
	for i := 0; a != nil && i < len(a.routes); i++ {
		if r := a.routes[i]; r.class.takesLate {
			e.assign(r.group, task{arrival: a, routeAt: int32(i), cause: cause, time: frontier, late: true})
		}
	}
}

func (e *Engine) assign(group int16, t task) {
	w := e.owners[group]
	w.tasks = append(w.tasks, t)
}

// fewestParallelTasks is the work below which starting goroutines costs more than it saves.
const fewestParallelTasks = 256

// finish has the workers do their tasks and pass their deadlines, and appends the records in their one order.
func (e *Engine) finish(records []Record, ended bool) []Record {
	tasks := 0
	for _, w := range e.workers {
		tasks += len(w.tasks)
	}
	var group sync.WaitGroup
	for i, w := range e.workers {
		if i < len(e.workers)-1 && (tasks >= fewestParallelTasks || ended) {
			group.Go(func() { w.work(ended) })
		} else {
			w.work(ended)
		}
	}
	group.Wait()
	for _, w := range e.workers {
		e.reporter.take(&w.outputs)
	}
	records = e.reporter.report(records)
	e.progress.marks = e.progress.marks[:0]
	return records
}
