// Package operator keeps rules' state by key, and turns events and deadlines into results.
//
// An [Operator] is the logic of one kind of rule on one key's state: pattern.go, window.go and feature.go have one each.
// A [Shard] does the rest for all kinds: it finds a key's state, orders deadlines and takes snapshots.
// A [Worker] has a shard of each rule, with the keys of its key groups.
//
// Package engine exports KeyState and its parts, and StepStatus, so their exported fields are promised.
package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Operator is a kind of rule. S is its state for one key, and the zero S is a key with no state.
//
// Each worker has one operator of each kind. The operator learns the rule, the key, the instant and the event from the
// worker's [call], and adds its results there.
type Operator[S any] interface {
	// Offer gives a state the task's event. Deadlines up to the event's time have been passed.
	// mayStart is false if the event meets none of the rule's Interest.Starts.
	Offer(s *S, t *Task, mayStart bool) (changed bool)
	// Expire passes a state's next deadline.
	Expire(s *S)
	// End empties a state with no deadline left, because the input has ended.
	End(s *S)
	// Summary is asked for around every other call, and must be quick.
	Summary(s *S) Summary

	// Pieces visits the parts of a state that can be evicted one by one, with their times and logical sizes.
	Pieces(s *S, visit func(since, size int64))
	// Evict drops a state's oldest pieces.
	Evict(s *S, pieces int)

	// Encoder returns a function that encodes the states of the rule as it is now. It runs beside the worker,
	// so it must not use the operator.
	Encoder() state.Encoder[S]
	// Decode reads an encoded state. find returns an event that the encoder saved, or nil.
	Decode(data []byte, find func(arrival uint64) *event.Event) (S, error)

	// Inspect describes a state, which may be empty.
	Inspect(s *S, into *KeyState)
	// CountOpen counts a state's open attempts by the step that they have reached.
	CountOpen(s *S, steps []StepStatus)

	// Refit returns what each state must go through after an edit that keeps state, or nil if that is nothing.
	Refit(old *rule.Compiled) func(*S)
	// Prefetch starts to load what Offer or Expire is about to read, one pointer further at each call, and reports
	// whether it wants another. It changes no result, and may do nothing.
	Prefetch(s *S, p *prefetcher) (more bool)
}

// Summary is what a shard needs to know of a state.
type Summary struct {
	// Deadline is when Expire is next due, or nanos.Never.
	Deadline int64
	// Empty says that the state can be dropped.
	Empty bool
	// Attempts and Held are for the rule's status.
	Attempts, Held int32
}

// operators are a worker's operators.
type operators struct {
	pattern   Operator[patternState]
	window    Operator[windowState]
	feature   Operator[featureState]
	frame     Operator[frameState]
	match     Operator[matchState]
	selection Operator[stateless]
}

func newOperators(c *call) operators {
	return operators{
		pattern: newPatternOperator(c), window: newWindowOperator(c), feature: newFeatureOperator(c),
		frame: newFrameOperator(c), match: newMatchOperator(c), selection: selectOperator{c},
	}
}

// newShard returns a shard that runs a rule on the operator of its kind.
func (o operators) newShard(base shardBase, class *class) Shard {
	switch base.rule.Program.(type) {
	case *rule.PatternProgram:
		return newShard(o.pattern, base, class)
	case *rule.WindowProgram:
		return newShard(o.window, base, class)
	case *rule.FrameProgram:
		return newShard(o.frame, base, class)
	case *rule.MatchProgram:
		return newShard(o.match, base, class)
	case *rule.SelectProgram:
		return newShard(o.selection, base, class)
	case *rule.FeatureProgram:
		return newShard(o.feature, base, class)
	}
	panic("rule " + base.rule.ID + " is of a kind that has no operator")
}
