package stage

import (
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/state"
)

// Measure returns the logical size of each rule's state. It visits all of it.
func Measure(rules []*Rule, workers int) []int64 {
	sizes := make([]int64, len(rules))
	Each(workers, true, func(worker int) {
		for i, r := range rules {
			var size int64
			r.pieces(worker, func(p state.Piece) { size += p.Size })
			atomic.AddInt64(&sizes[i], size)
		}
	})
	return sizes
}

// pieces visits the pieces that a worker has of the rule. The first worker also gets those of its alerts.
func (r *Rule) pieces(worker int, visit func(state.Piece)) {
	if worker < len(r.shards) {
		r.shards[worker].Pieces(visit)
	}
	if worker == 0 {
		r.Suppressed.Pieces(visit)
		r.Firing.Pieces(visit)
	}
}

// Eviction is the evicting of state at one instant. It sums what each key loses, since two overflow records of one key
// and instant would have the same id.
type Eviction struct {
	now     record.Instant
	dropped map[ruleKey]uint64
}

type ruleKey struct {
	rule *Rule
	key  string
}

// NewEviction begins an eviction that the message at an index has made necessary.
func NewEviction(cause int, frontier int64) *Eviction {
	return &Eviction{now: record.Instant{Cause: cause, Time: frontier, Phase: record.AtEviction}, dropped: map[ruleKey]uint64{}}
}

// Evict drops at least so many bytes of a rule's oldest state, if it has them, and returns how many it dropped.
func (v *Eviction) Evict(r *Rule, size int64) (freed int64) {
	pieces, freed := state.Oldest(func(visit func(state.Piece)) {
		for worker := range max(1, len(r.shards)) {
			r.pieces(worker, visit)
		}
	}, size)
	inShards := map[string]int{}
	for _, p := range pieces {
		if p.Map == 0 {
			inShards[p.Key]++
		}
	}
	for _, p := range pieces {
		switch p.Map {
		case r.Firing.ID:
			r.stage.Reporter.EndAlert(r.Alerts, r.Firing.Get(p.Key), v.now, record.Evicted)
			operator.Rearm(r.shardOf(p.Key), p.Key)
		case r.Suppressed.ID:
			r.Suppressed.Remove(r.Suppressed.Get(p.Key))
			p.Key = "" // a text of suppress.by is no key of the rule
		default:
			if count := inShards[p.Key]; count > 0 {
				delete(inShards, p.Key)
				r.shardOf(p.Key).Evict(p.Key, count, v.now)
			}
		}
		v.dropped[ruleKey{r, p.Key}]++
	}
	return freed
}

// Finish adds an overflow for each key that lost state. position tells them from others of the same time.
func (v *Eviction) Finish(position uint64) {
	v.now.Serial = 1 // after the results that the eviction has caused
	for of, count := range v.dropped {
		body := &record.Overflow{Dropped: count, Limit: record.StateLimit, Position: position}
		of.rule.stage.Reporter.Add(record.Result{Instant: v.now, Rule: of.rule.Rule, Key: of.key, Body: body})
	}
}
