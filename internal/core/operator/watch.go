package operator

// This file lets a worker's owner look in while it runs. It wraps the operators, so a worker that is not watched pays nothing.

// Watch has the worker call look before it gives a key an event or a deadline. growth is at least the bytes that the
// worker has added since the last call. look may measure the state and interrupt the worker. A new plan needs a new call.
func (w *Worker) Watch(look func(growth int64)) {
	by := &watcher{worker: w, look: look}
	for _, m := range w.shards {
		m.Shard.(interface{ watch(by *watcher) }).watch(by)
	}
}

type watcher struct {
	worker *Worker
	look   func(growth int64)
	// began is the worker's total when the operator was last called, and growth what that call added.
	began, growth int64
}

func (t *watcher) before() {
	w := t.worker
	shard, key := w.shard, w.key
	t.look(t.growth)
	w.setKey(shard, key) // measuring visits other keys
	t.began = w.growth + w.resultBytes()
}

func (t *watcher) after() { t.growth = t.worker.growth + t.worker.resultBytes() - t.began }

// resultBytes is about the memory of the results that wait for the reporter. All those of one time wait together.
func (w *Worker) resultBytes() int64 {
	const perResult, perTrace = 512, 1024 // with the reporter's copy
	if w.explains != nil {
		return perTrace * int64(len(w.results))
	}
	return perResult * int64(len(w.results))
}

// Overhead is about the memory that the worker holds beside its state: results, and the room in which it measures
// its largest key.
func (w *Worker) Overhead() int64 {
	const measuringPerLink = 64
	return w.resultBytes() + measuringPerLink*int64(cap(w.operators.pattern.(*patternOperator).events))
}

func (s *shard[S]) watch(by *watcher) {
	if old, ok := s.operator.(watched[S]); ok {
		s.operator = old.Operator
	}
	s.operator = watched[S]{s.operator, by}
}

type watched[S any] struct {
	Operator[S]
	by *watcher
}

func (o watched[S]) Offer(s *S, t *Task, mayStart bool) (changed bool) {
	o.by.before()
	defer o.by.after()
	return o.Operator.Offer(s, t, mayStart)
}

func (o watched[S]) Expire(s *S) {
	o.by.before()
	defer o.by.after()
	o.Operator.Expire(s)
}

func (o watched[S]) End(s *S) {
	o.by.before()
	defer o.by.after()
	o.Operator.End(s)
}
