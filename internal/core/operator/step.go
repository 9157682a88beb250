package operator

import "github.com/cepd/cepd/internal/core/plan"

// This file lets a worker's owner drive it one event or deadline at a time, in place of [Worker.Run].

// Offer offers a task's event along one route, which need not be among the event's own.
func (w *Worker) Offer(t *Task, route *plan.Route) {
	w.env.Features = w.features.For(w.classes[route.Class].Shadow)
	w.do(t, route, nil)
}

// Prefetch reads the state that tasks are about to need into the cache.
func (w *Worker) Prefetch(tasks []Task) { w.prefetcher.tasks(tasks, w.classes) }

// Due returns a time before which there is no deadline.
func (w *Worker) Due() int64 { return w.due }

// PassDeadlines passes all deadlines up to a time.
func (w *Worker) PassDeadlines(until int64) { w.passDeadlines(until, false) }

// HasResults reports whether Flush would hand any on.
func (w *Worker) HasResults() bool { return len(w.results) > 0 }

// EndBatch says that the causes of the next tasks count from 0 again.
func (w *Worker) EndBatch() {
	w.batch++
	w.setEvent(nil)
}

// End ends all state, whose deadlines have passed, because the input has ended.
func (w *Worker) End() {
	for _, m := range w.shards {
		m.end()
	}
}
