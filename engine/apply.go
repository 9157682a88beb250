package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/trace"
	"github.com/cepd/cepd/nfa"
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
			return fmt.Errorf("%w: sorting the input takes over %d bytes; raise --max-buffer-bytes, or bound --out-of-orderness",
				ErrBufferFull, most)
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
	return frontier != buffer.Dawn && at-int64(time.Second) > later(frontier, int64(e.config.Time.OutOfOrderness))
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

// Silence says that the input has been confirmed silent for total since its last message, which after Time.Idle
// moves the watermark. Calling it once with the largest total gives the same records as calling it often.
func (e *Engine) Silence(total time.Duration) []Record {
	stallAfter := e.config.Time.StallAfter
	if stallAfter == 0 || total < stallAfter {
		e.watermark.Silence(total)
		return e.catchUp(false)
	}
	e.watermark.Silence(stallAfter)
	records := e.catchUp(false)
	if !e.stalled {
		e.stalled = true
		records = append(records, e.reporter.stalled())
	}
	return records
}

// EndFile says that one of Config.Files has ended while others go on, so that it no longer holds the watermark back.
func (e *Engine) EndFile(file int) []Record {
	e.watermark.EndLane(file)
	return e.catchUp(false)
}

// End says that no event will follow. Every deadline passes.
func (e *Engine) End() []Record {
	e.watermark.Force(nfa.Never - 1)
	return e.catchUp(true)
}

// EndAtLastEvent says that the input was cut off. Time stops at the newest event, and later deadlines do not pass.
func (e *Engine) EndAtLastEvent() []Record {
	newest := e.watermark.Newest()
	for a := range e.waiting.All() {
		newest = max(newest, a.event.Time) // it may be ahead of its stamp
	}
	e.watermark.Force(newest)
	return e.catchUp(false)
}

func (e *Engine) catchUp(ended bool) []Record {
	e.release(0)
	return e.finish(nil, ended)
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

// progress is how the frontier moved in the call under way. Workers pass deadlines when it suits them, and look
// up afterwards which message caused each.
type progress struct {
	frontier int64
	marks    []mark
}

type mark struct {
	frontier int64
	cause    int
}

func (p *progress) reach(frontier int64, cause int) {
	if frontier > p.frontier {
		p.frontier = frontier
		p.marks = append(p.marks, mark{frontier, cause})
	}
}

// causeOf returns the message at which the frontier reached a deadline.
func (p *progress) causeOf(deadline int64) int {
	at, _ := slices.BinarySearchFunc(p.marks, deadline, func(m mark, deadline int64) int {
		if m.frontier < deadline {
			return -1
		}
		return 1
	})
	if at == len(p.marks) {
		return 0
	}
	return p.marks[at].cause
}

// Watermark returns the time up to which all events have been matched, or the zero time before any has.
func (e *Engine) Watermark() time.Time {
	if e.progress.frontier == buffer.Dawn {
		return time.Time{}
	}
	return time.Unix(0, e.progress.frontier-1).UTC()
}
