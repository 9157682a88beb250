package pipeline

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
)

// Redistribute moves the state of a source's pipelines into new ones, one for each of configs.
func Redistribute(old []*Pipeline, configs []plan.Config, partitionOf func(by string) int) ([]*Pipeline, []record.Record, error) {
	if len(old) == 0 || len(configs) == 0 {
		return nil, nil, errors.New("redistribute: there must be engines on both sides")
	}
	m := move{partitionOf: partitionOf, buffered: make([][]*event.Event, len(configs))}
	for _, config := range configs {
		p, err := New(config)
		if err != nil {
			return nil, nil, err
		}
		m.to = append(m.to, p)
	}
	if slices.ContainsFunc(slices.Concat(old, m.to), func(p *Pipeline) bool { return !slices.EqualFunc(p.stages.Rules, old[0].stages.Rules, sameState) }) {
		return nil, nil, errors.New("redistribute: the engines have different rules")
	}
	latest := slices.MaxFunc(old, func(a, b *Pipeline) int { return cmp.Compare(a.progress.Frontier, b.progress.Frontier) })
	var records []record.Record
	for _, from := range old {
		from.watermark.Force(latest.progress.Frontier)
		rest := from.catchUp(false)
		if from.flush != nil && from.err == nil { // or the next pipeline's pieces would overtake these records
			rest, from.err = nil, from.flush(rest)
		}
		if from.err != nil {
			return nil, nil, from.err
		}
		records = append(records, rest...)
		if err := m.take(from); err != nil {
			return nil, nil, err
		}
	}
	watermark, _ := latest.watermark.MarshalBinary() // it never fails
	for i, p := range m.to {
		if err := p.watermark.UnmarshalBinary(watermark); err != nil {
			return nil, nil, err
		}
		p.arrivals, p.progress.Frontier = m.lastArrival, p.watermark.Frontier()
		p.stages.Chain.Records = m.records
		p.stages.Chain.Resume()
		p.budget.Measured = p.config.Limits.StateBytes + 1 // it is unknown, and this has it measured at the next check
		p.refill(m.buffered[i])
	}
	return m.to, records, nil
}

func sameState(a, b *stage.Rule) bool {
	return a.Rule.ID == b.Rule.ID && a.Rule.Paused == b.Rule.Paused && a.Rule.ResetReason(b.Rule.Rule) == ""
}

// move is a Redistribute under way.
type move struct {
	to          []*Pipeline
	partitionOf func(string) int
	buffered    [][]*event.Event // for each of to
	lastArrival uint64
	records     uint64 // the most that a pipeline has read
}

// renumber makes an event's position its arrival. Each pipeline counts arrivals by itself, but all share the positions.
// The arrivals of records differ between pipelines already.
func (m *move) renumber(e *event.Event) {
	if !e.IsRecord() {
		e.Arrival = plan.OrderOf(e.Position)
		m.lastArrival = max(m.lastArrival, e.Arrival)
	}
}

// target returns the index of the new pipeline for a key of count parts, of which the one at an index decides.
func (m *move) target(key string, count, at int) int {
	if parts := rule.SplitKey(nil, key, count); len(m.to) > 1 && at >= 0 && at < len(parts) {
		return m.partitionOf(parts[at])
	}
	return 0
}

func (m *move) take(from *Pipeline) error {
	partition, rules := m.to[0].config.Partition, m.to[0].config.Rules
	m.records = max(m.records, from.stages.Chain.Records)
	for _, to := range m.to {
		for i, r := range to.stages.Rules {
			r.FormerSecrets = append(r.FormerSecrets, from.stages.Rules[i].FormerSecrets.Without(r.FormerSecrets)...)
		}
		to.stages.Redact(to.Plan())
	}
	for i, r := range from.stages.Rules {
		definition := r.Rule.Definition()
		picker := func(parts, at int) func(string) *stage.Rule {
			return func(key string) *stage.Rule { return m.to[m.target(key, parts, at)].stages.Rules[i] }
		}
		byKey := picker(r.Rule.KeyParts, plan.PartInKey(partition, definition, rules))
		bySuppression := byKey
		if len(r.Rule.Suppress.By) > 0 {
			bySuppression = picker(len(definition.Suppress.By), plan.PartInSuppressBy(partition, definition, rules))
		}
		if err := r.MoveTo(byKey, bySuppression, m.renumber); err != nil {
			return err
		}
	}
	for _, to := range m.to {
		to.mergeCoverage(from)
	}
	for _, to := range m.to { // an id does not say which partition its retry will go to
		from.recentIDs.CopyTo(func(string) *state.Map { return to.recentIDs })
	}
	for ref := range from.buffered.All() {
		e := ref.WithoutSlots()
		m.renumber(e)
		target := m.target(m.to[0].Plan().PartitionText(e), 1, 0)
		m.buffered[target] = append(m.buffered[target], e)
	}
	return nil
}
