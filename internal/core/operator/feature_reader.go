package operator

import (
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/window"
)

// FeatureReader lets expressions read features. However many rules read a value for an event, it is worked out once.
// A feature must take an event only after all its readers have.
type FeatureReader struct {
	plan.Features
	slots []*featureSlot // nil for a feature that is paused

	event *event.Event
	now   int64
	round uint64 // counts the events
}

// featureSlot is a running feature, with the keys that were last read of it.
type featureSlot struct {
	shard      *shard[featureState]
	keyFields  []rule.Field
	env        cond.Env // for its own key
	own, other featureValues
}

// NewFeatureReader returns a reader for a plan's rules. shardOf gives a feature's only shard, or nil if it is paused.
func NewFeatureReader(p *plan.Plan, shardOf func(id string) Shard) *FeatureReader {
	r := &FeatureReader{}
	r.Live, r.Shadow = liveFeatures{r}, r
	for _, c := range p.Classes {
		for _, reader := range c.Rules {
			for _, use := range reader.Features {
				r.add(use.Slot, shardOf(use.Name), p.Lists)
			}
		}
	}
	return r
}

func (r *FeatureReader) add(slot int, of Shard, lists *cond.Lists) {
	r.slots = append(r.slots, make([]*featureSlot, max(0, slot+1-len(r.slots)))...)
	if of == nil || r.slots[slot] != nil {
		return
	}
	s := of.(*shard[featureState])
	program := s.rule.Program.(*rule.FeatureProgram)
	r.slots[slot] = &featureSlot{
		shard: s, keyFields: rule.FieldsReadBy(s.rule.Exprs.Fields, s.rule.KeyExprs()...),
		env: cond.Env{Lists: lists, Features: r.For(s.rule.Shadow)}, own: *valuesOf(program, nil), other: *valuesOf(program, nil),
	}
}

// SetEvent has the reads that follow give the values before an event, which is offered at a time.
func (r *FeatureReader) SetEvent(e *event.Event, now int64) {
	r.event, r.now = e, now
	r.round++
}

// readable returns nil for a feature that is paused, or has not covered its warm-up.
func (r *FeatureReader) readable(slot int) *featureSlot {
	if s := r.slots[slot]; s != nil && s.shard.rule.Alerts.Covers(r.now) {
		return s
	}
	return nil
}

// Own implements cond.Features.
func (r *FeatureReader) Own(slot int) cond.Aggregates {
	s := r.readable(slot)
	if s == nil {
		return nil
	}
	if s.own.round != r.round {
		s.own.round, s.own.state = r.round, nil
		if key, ok := s.ownKey(r.event); ok {
			s.own.set(key, s.find(key, r.now))
		}
	}
	if s.own.state == nil {
		return nil
	}
	return &s.own
}

// ownKey passes over errors, which the feature counts if the event is for it.
func (s *featureSlot) ownKey(e *event.Event) (key string, ok bool) {
	s.env.Event, s.env.Computed = e, s.env.Computed[:0]
	for _, field := range s.keyFields {
		_ = s.env.Compute(field.Name, field.Value)
	}
	key, ok, _ = rule.KeyOf(s.shard.rule.Exprs.Keys[0].Parts, &s.env)
	return key, ok
}

// Parts implements cond.Features.
func (r *FeatureReader) Parts(slot int) (count int, isList, running bool) {
	if s := r.readable(slot); s != nil {
		return s.shard.rule.KeyParts, s.shard.rule.KeyIsList, true
	}
	return 0, false, false
}

// Of implements cond.Features.
func (r *FeatureReader) Of(slot int, parts []string) cond.Aggregates {
	s, key := r.slots[slot], rule.JoinKey(parts)
	if s.other.round != r.round || s.other.key != key {
		s.other.round = r.round
		s.other.set(key, s.find(key, r.now))
	}
	return &s.other
}

// noState is that of a key with no events. Reading it changes nothing.
var noState featureState

// find returns a key's state, without what is too old at a time.
func (s *featureSlot) find(key string, now int64) *featureState {
	entries, feature := s.shard.entries, s.own.program.Feature
	e := entries.Find(key, keyed.HashOf(key))
	if e == nil || e.State.Deadline() <= now {
		return &noState
	}
	if e.State.Stale(feature, now) {
		entries.BeforeChange(e)
		e.State.Advance(feature, now)
		if e.State.Empty() {
			entries.Remove(e)
			return &noState
		}
		entries.Changed(e, e.State.Deadline())
	}
	return &e.State
}

// liveFeatures hides shadow features.
type liveFeatures struct{ *FeatureReader }

func (r liveFeatures) hides(slot int) bool {
	return r.slots[slot] != nil && r.slots[slot].shard.rule.Shadow
}

func (r liveFeatures) Own(slot int) cond.Aggregates {
	if r.hides(slot) {
		return nil
	}
	return r.FeatureReader.Own(slot)
}

func (r liveFeatures) Parts(slot int) (count int, isList, running bool) {
	count, isList, running = r.FeatureReader.Parts(slot)
	return count, isList, running && !r.hides(slot)
}

// featureValues works out each aggregate of one key when it is first read.
type featureValues struct {
	program *rule.FeatureProgram
	round   uint64
	key     string
	state   *featureState
	values  []event.Value
	known   []bool
	lastSet featureSet
}

func valuesOf(program *rule.FeatureProgram, s *featureState) *featureValues {
	return &featureValues{program: program, state: s, values: make([]event.Value, len(program.Names)), known: make([]bool, len(program.Names))}
}

func (v *featureValues) set(key string, s *featureState) {
	v.key, v.state = key, s
	clear(v.known)
}

func (v *featureValues) Names() []string { return v.program.Names }

func (v *featureValues) Value(i int) event.Value {
	if !v.known[i] {
		v.values[i], v.known[i] = v.state.Value(v.program.Feature, i), true
	}
	return v.values[i]
}

func (v *featureValues) Set(i int) cond.Set {
	if v.program.Aggregates[i].Func != window.Set {
		return nil
	}
	v.lastSet = featureSet{v, i}
	return &v.lastSet
}

type featureSet struct {
	of    *featureValues
	index int
}

func (s *featureSet) Has(key string) bool { return s.of.state.Has(s.of.program.Feature, s.index, key) }

func (s *featureSet) Len() int { return s.of.state.Len(s.of.program.Feature, s.index) }
