package stage

import (
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/state"
)

// Measure returns the logical size of each rule's state. It visits all of it.
func (s *Stage) Measure() []int64 {
	shares := make([][]int64, len(s.workers))
	Each(len(s.workers), true, func(worker int) {
		shares[worker] = make([]int64, len(s.Rules))
		for i, r := range s.Rules {
			if r.shards != nil {
				r.shards[worker].Pieces(func(p state.Piece) { shares[worker][i] += p.Size })
			}
		}
	})
	sizes := make([]int64, len(s.Rules))
	for i, r := range s.Rules {
		r.alertPieces(func(p state.Piece) { sizes[i] += p.Size })
		for _, share := range shares {
			sizes[i] += share[i]
		}
	}
	return sizes
}

func (r *Rule) alertPieces(visit func(state.Piece)) {
	r.Suppressed.Pieces(visit)
	r.Firing.Pieces(visit)
}

// Eviction is the evicting of state at one instant. It sums what each key loses, since two overflow records of one key
// and instant would have the same id.
type Eviction struct {
	stage   *Stage
	now     record.Instant
	dropped map[ruleKey]uint64
}

type ruleKey struct {
	rule *record.Rule
	key  string
}

// BeginEviction begins an eviction that the message at an index has made necessary.
func (s *Stage) BeginEviction(cause int, frontier int64) *Eviction {
	return &Eviction{stage: s, now: record.Instant{Cause: cause, Time: frontier, Phase: record.AtEviction}, dropped: map[ruleKey]uint64{}}
}

// Evict drops at least so many bytes of a rule's oldest state, if it has them, and returns how many it dropped.
func (v *Eviction) Evict(r *Rule, size int64) (freed int64) {
	var pieces []state.Piece
	collect := func(p state.Piece) { pieces = append(pieces, p) }
	for _, shard := range r.shards {
		shard.Pieces(collect)
	}
	r.alertPieces(collect)
	pieces, freed = state.Oldest(pieces, size)
	inShards := map[string]int{}
	for _, p := range pieces {
		if p.Map == 0 {
			inShards[p.Key]++
		}
	}
	for _, p := range pieces {
		switch p.Map {
		case r.Firing.ID:
			v.stage.Reporter.EndAlert(r.Alerts, r.Firing.Get(p.Key), v.now, record.ByLoss)
		case r.Suppressed.ID:
			r.Suppressed.Remove(r.Suppressed.Get(p.Key))
			p.Key = "" // a text of suppress.by is no key of the rule
		default:
			if count := inShards[p.Key]; count > 0 {
				delete(inShards, p.Key)
				r.shardOf(p.Key).Evict(p.Key, count, v.now)
			}
		}
		v.dropped[ruleKey{r.Rule, p.Key}]++
	}
	return freed
}

// Finish adds an overflow for each key that lost state. position tells them from others of the same time.
func (v *Eviction) Finish(position uint64) {
	v.now.Serial = 1 // after the results that the eviction has caused
	for of, count := range v.dropped {
		body := &record.Overflow{Dropped: count, Evicted: true, Position: position}
		v.stage.Reporter.Add(record.Result{Instant: v.now, Rule: of.rule, Key: of.key, Body: body})
	}
}
