package operator

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/record"
)

// MaxResults is how many results a worker makes before it lets the reporter catch up. It bounds memory, and changes
// no record. Tests lower it.
var MaxResults = 1 << 14

// Run does the tasks and passes the deadlines that the frontier has reached. If the input has ended, it ends all state.
// It stops early once it has made many results, and goes on when it is called again. It returns its horizon,
// which no later result is before. That is record.End if it has finished.
func (w *Worker) Run(ended bool) (horizon record.Horizon) {
	if !w.unfinished {
		w.batch++
	}
	w.unfinished = !w.work()
	w.setEvent(nil)
	horizon = record.End
	if !w.unfinished {
		if ended {
			w.End()
		}
		return horizon
	}
	if w.done < len(w.Tasks) {
		horizon = w.Tasks[w.done].Instant().Horizon()
	}
	if w.byKey != nil {
		horizon.Rule, horizon.Key = w.byKey.next()
	}
	if deadline := w.progress.At(w.due, record.AtDeadline).Horizon(); w.due <= w.progress.Frontier && deadline.Before(horizon) {
		return deadline
	}
	return horizon
}

// work reports whether it has finished.
func (w *Worker) work() bool {
	if w.unfinished && (!w.catchUp() || !w.finishTime()) {
		return false
	}
	return w.doTasks() && w.passDeadlines(w.progress.Frontier, true)
}

// maxValueBytes is MaxResults for large values. Once the reporter has begun a suppression, no more are made.
const maxValueBytes = 1 << 20

func (w *Worker) full() bool {
	return len(w.results) >= MaxResults || w.valueBytes >= maxValueBytes || w.interrupted.Load()
}

// doTasks reports whether it has done all.
func (w *Worker) doTasks() bool {
	for first := w.done; w.done < len(w.Tasks); w.done++ {
		t := &w.Tasks[w.done]
		if w.full() {
			return false
		}
		if (w.done-first)%prefetchBatch == 0 {
			w.prefetcher.tasks(w.Tasks[w.done:min(len(w.Tasks), w.done+prefetchBatch)], w.classes)
		}
		w.do(t, t.route(), nil)
	}
	clear(w.Tasks)
	w.Tasks, w.done = w.Tasks[:0], 0
	return true
}

// endsItsTime reports whether the current task is surely its key's last of a time that has passed. It looks only a little ahead.
func (w *Worker) endsItsTime(t *Task) bool {
	const farthest = 16
	if w.done >= len(w.Tasks) || t != &w.Tasks[w.done] || t.Time >= w.progress.Frontier || w.explains != nil {
		return false
	}
	for i, later := range w.Tasks[w.done+1:] {
		if later.Time != t.Time {
			break
		}
		if i == farthest || later.route().Hash == w.route.Hash && later.route().Class == w.route.Class {
			return false
		}
	}
	return true
}

// catchUp passes the deadlines up to the next task in order of time, so that the horizon moves even if it has to stop.
// It reports whether it has passed all.
func (w *Worker) catchUp() bool {
	until := w.progress.Frontier
	if w.done < len(w.Tasks) {
		until = w.Tasks[w.done].Time
	}
	for w.due <= until {
		if w.full() {
			return false
		}
		w.passDeadlines(min(until, nanos.Add(w.due, int64(time.Minute))), false)
	}
	return true
}

// passDeadlines passes the deadlines up to a time, in no particular order, and reports whether it has passed all.
// It collects due entries across shards, so that they can be prefetched together.
func (w *Worker) passDeadlines(until int64, mayStop bool) bool {
	if w.due > until {
		return true
	}
	defer clear(w.expiring[:])
	due, ahead := w.expiring[:0], 0
	for i, earliest := range w.dues {
		if earliest > until {
			continue
		}
		if ahead == 0 && len(w.shards) > fewShards {
			ahead = w.prefetchDue(i, until)
		}
		ahead--
		m := w.shards[i]
		for due = m.appendDue(due, until); len(due) == cap(due); due = m.appendDue(due[:0], until) {
			w.expire(due, until)
			if mayStop && w.full() {
				return false
			}
		}
	}
	w.expire(due, until)
	w.due = nanos.Never
	for i := range w.dues {
		if w.dues[i] <= until {
			w.dues[i] = w.shards[i].earliest()
		}
		w.due = min(w.due, w.dues[i])
	}
	return true
}

// prefetchDue loads the next shards that may have a deadline up to a time, from an index on, and returns how many they are.
func (w *Worker) prefetchDue(from int, until int64) int {
	p := &w.prefetcher
	for i := from; i < len(w.dues) && len(p.shards) < prefetchBatch; i++ {
		if w.dues[i] <= until {
			p.shards = append(p.shards, w.shards[i].Shard)
		}
	}
	defer p.loadShards()
	return len(p.shards)
}

func (w *Worker) expire(due []entry, frontier int64) {
	w.prefetcher.due(due)
	for _, e := range due {
		e.expire(frontier)
	}
}
