package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// featureState is one key's running aggregates.
type featureState = window.FeatureState

// featureOperator keeps features up to date. It makes no results: rules read its states through a [FeatureReader].
type featureOperator struct {
	aggregator
	machine *window.Machine
}

func newFeatureOperator(c *call) *featureOperator {
	o := &featureOperator{aggregator: aggregator{call: c}}
	o.machine = window.NewMachine(o)
	return o
}

func (o *featureOperator) program() *rule.FeatureProgram {
	return o.rule.Program.(*rule.FeatureProgram)
}

func (o *featureOperator) Offer(s *featureState, t *Task, _ bool) (changed bool) {
	if s.Empty() {
		o.growth += state.EntryBytes + int64(len(o.key))
	}
	o.at(t.Instant(), trace.Event)
	program := o.program()
	o.growth += int64(o.machine.Add(program.Feature, s, t.Time, o.readInputs(program.Aggregates)))
	if o.tracer != nil {
		o.tracer.add(trace.Effect{What: trace.Updated, Values: showValues(o.rule, program.Aggregates, valuesOf(program, s))})
	}
	return true
}

func (o *featureOperator) Expire(s *featureState) { *s = featureState{} }

func (o *featureOperator) End(s *featureState) { *s = featureState{} }

func (o *featureOperator) Summary(s *featureState) Summary {
	return Summary{Deadline: s.Deadline(), Empty: s.Empty()}
}

// Pieces dates a key by its deadline, so that the keys which have been silent longest go first.
func (o *featureOperator) Pieces(s *featureState, visit func(since, size int64)) {
	visit(s.Deadline(), int64(state.EntryBytes+len(o.key)+s.Size()))
}

func (o *featureOperator) Evict(s *featureState, _ int) { *s = featureState{} }

func (o *featureOperator) Encoder() state.Encoder[featureState] {
	feature := o.program().Feature
	return func(dst []byte, s *featureState, _ state.SaveEvent) []byte { return s.AppendBinary(feature, dst) }
}

func (o *featureOperator) Decode(data []byte, _ func(uint64) *event.Event) (featureState, error) {
	r := wire.NewReader(data)
	s, err := window.DecodeFeature(o.program().Feature, r)
	if err != nil {
		return s, err
	}
	r.Require(!s.Empty() && !r.More())
	return s, r.Err()
}

// Inspect moves a copy on to the present, since a replay would not repeat a change to the state itself.
func (o *featureOperator) Inspect(s *featureState, into *KeyState) {
	var now featureState
	if !s.Empty() {
		now, _ = o.Decode(s.AppendBinary(o.program().Feature, nil), nil)
		now.Advance(o.program().Feature, o.shard.worker.progress.Frontier)
	}
	into.Values = showValues(o.rule, o.program().Aggregates, valuesOf(o.program(), &now))
}

func (o *featureOperator) CountOpen(*featureState, []StepStatus) {}

func (o *featureOperator) Refit(*rule.Compiled) func(*featureState) { return nil }

func (o *featureOperator) Prefetch(s *featureState, p *prefetcher) bool { return s.Prefetch(p.depth) }

// Test and Gone implement window.Host, but a feature has no windows.

func (o *featureOperator) Test(*window.Test) (reported bool) { return false }

func (o *featureOperator) Gone(int64) {}
