package operator

import (
	"cmp"
	"slices"
	"strings"
)

// The results of one time are published by rule and key, and not in the order of their events. So a worker that has had to
// stop among the tasks of one time does the rest of them by rule and key too. Otherwise it could not move its horizon
// until it had done them all, and their results might not fit in memory.

// tasksByKey is the rest of one time's tasks, as each rule has yet to be offered them.
type tasksByKey struct {
	count int // how many of the worker's tasks they are
	rules []ruleTasks
}

type ruleTasks struct {
	shard *shardBase
	tasks []Task // by key
}

// next returns the rule and the key of the next task.
func (b *tasksByKey) next() (rule, key string) {
	return b.rules[0].shard.rule.ID, b.rules[0].tasks[0].route().Key
}

// finishTime does the rest of the tasks of a time among which the worker has stopped, and reports whether it has done all.
func (w *Worker) finishTime() bool {
	if w.byKey == nil {
		w.byKey = w.restOfTime()
	}
	for b := w.byKey; b != nil && len(b.rules) > 0; b.rules = b.rules[1:] {
		for r := &b.rules[0]; len(r.tasks) > 0; {
			if w.full() {
				return false
			}
			for key := r.tasks[0].route().Key; len(r.tasks) > 0 && r.tasks[0].route().Key == key && !w.interrupted.Load(); r.tasks = r.tasks[1:] {
				w.do(&r.tasks[0], r.tasks[0].route(), r.shard)
			}
		}
	}
	if w.byKey != nil {
		w.done += w.byKey.count
		w.byKey = nil
	}
	return true
}

// restOfTime returns the tasks that have the same cause and time as the last one that was done, or nil if there are none.
func (w *Worker) restOfTime() *tasksByKey {
	b, byClass := &tasksByKey{}, map[int32][]Task{}
	for _, t := range w.Tasks[w.done:] {
		if w.done == 0 || t.Instant().Horizon() != w.Tasks[w.done-1].Instant().Horizon() {
			break
		}
		byClass[t.route().Class] = append(byClass[t.route().Class], t)
		b.count++
	}
	if b.count == 0 {
		return nil
	}
	for class, tasks := range byClass {
		slices.SortStableFunc(tasks, func(a, b Task) int { return strings.Compare(a.route().Key, b.route().Key) })
		for _, m := range w.classes[class].members {
			b.rules = append(b.rules, ruleTasks{m.shardBase, tasks})
		}
	}
	slices.SortFunc(b.rules, func(a, b ruleTasks) int { return cmp.Compare(a.shard.rule.ID, b.shard.rule.ID) })
	return b
}
