// Package stage runs the stages of a plan. In the first, workers offer their keys' events to the rules' operators side by
// side, and a reporter then puts their results in order and decides which are published. The [Chain] runs the others.
// Start at [Set.Run].
//
// Package engine exports RuleStatus, so its fields are promised.
package stage

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Stage is a set of running rules.
type Stage struct {
	// Rules is sorted by id.
	Rules    []*Rule
	Reporter *record.Reporter

	ids     *state.IDs
	workers []*operator.Worker
	owners  [keyed.Groups]*operator.Worker
	// horizons has what each worker's last run returned, and horizon the earliest of those.
	horizons []record.Horizon
	horizon  record.Horizon
	// classes has the counters of each class's filter and key, by its name.
	classes map[string]*rule.Counters
}

// Rule is a running rule. It lasts as long as its id does.
type Rule struct {
	*record.Alerts
	// StoreID names the state of the rule's shards in images.
	StoreID uint64
	// FormerSecrets are masked because the rule's state may hold them, though its inputs and fields no longer give them.
	FormerSecrets redact.Paths
	stage         *Stage

	// A paused rule has no shards and no class.
	shards        []operator.Shard // by worker
	class         *plan.Class
	classCounters *rule.Counters
	// offset turns the counters of its class and shards, which began at other times than the rule, into its own.
	offset rule.Counters
	// earlierErrors, earlierDropped and earlierMixed are its counts when its present version began.
	earlierErrors, earlierDropped, earlierMixed uint64
	// pastCPU is the time that its earlier shards took.
	pastCPU  time.Duration
	expected expectation
}

func newStage(workers int, progress *record.Progress, ids *state.IDs, interrupted *atomic.Bool) *Stage {
	s := &Stage{Reporter: record.NewReporter(progress, ids), ids: ids, horizon: record.End, horizons: make([]record.Horizon, workers)}
	for range workers {
		s.workers = append(s.workers, operator.NewWorker(progress, interrupted))
	}
	for group := range s.owners {
		s.owners[group] = s.workers[group%len(s.workers)]
	}
	return s
}

// shardOf returns the shard that has a key, or nil if the rule is paused.
func (r *Rule) shardOf(key string) operator.Shard {
	if r.shards == nil {
		return nil
	}
	return r.shards[keyed.GroupOf(key)%len(r.shards)]
}

// Assign queues a task for the worker that owns a key group.
func (s *Stage) Assign(group int16, t operator.Task) {
	w := s.owners[group]
	w.Tasks = append(w.Tasks, t)
}

// minParallelTasks is the work below which starting goroutines costs more than it saves.
const minParallelTasks = 256

// run does the queued tasks, passes the deadlines that are due, and appends the results that are to be published, in order.
// If there are many it appends the first of them, and the stage's horizon is not yet record.End.
func (s *Stage) run(dst []*record.Result, ended bool) []*record.Result {
	tasks := 0
	for _, w := range s.workers {
		tasks += len(w.Tasks)
	}
	Each(len(s.workers), tasks >= minParallelTasks || ended, func(i int) {
		// A worker that is ahead waits, or its results would pile up.
		if s.horizon == record.End || !s.horizon.Before(s.horizons[i]) {
			s.horizons[i] = s.workers[i].Run(ended)
		}
	})
	s.horizon = record.End
	for i, w := range s.workers {
		w.Flush(s.Reporter)
		if s.horizons[i].Before(s.horizon) {
			s.horizon = s.horizons[i]
		}
	}
	dst, s.horizon = s.Reporter.Report(dst, s.horizon)
	return dst
}

// Each calls do with each index below n, and waits for all the calls. If parallel is set, they run side by side.
func Each(n int, parallel bool, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		if parallel && i < n-1 {
			group.Go(func() { do(i) })
		} else {
			do(i)
		}
	}
	group.Wait()
}
