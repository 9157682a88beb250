package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
)

// Redistribute moves the state of a source's engines into new ones, one for each of configs, and so changes how the
// source is partitioned. partitionOf returns the index in configs for a text of their Partition.By.
//
// The old engines must have the rules of configs, and have been given all their messages up to one position of the
// source and none after it. They are of no more use afterwards. They are first brought up to the latest of their
// watermarks, and the records of that are returned.
func Redistribute(old []*Engine, configs []Config, partitionOf func(by string) int) ([]*Engine, []Record, error) {
	if len(old) == 0 || len(configs) == 0 {
		return nil, nil, errors.New("redistribute: there must be engines on both sides")
	}
	m := move{partitionOf: partitionOf, partition: configs[0].Partition}
	for _, config := range configs {
		e, err := New(config)
		if err != nil {
			return nil, nil, err
		}
		m.to = append(m.to, e)
	}
	sameRule := func(a, b *rule) bool { return a.ID == b.ID && a.Paused == b.Paused && a.ResetReason(b.Rule) == "" }
	if slices.ContainsFunc(slices.Concat(old, m.to), func(e *Engine) bool { return !slices.EqualFunc(e.rules, old[0].rules, sameRule) }) {
		return nil, nil, errors.New("redistribute: the engines have different rules")
	}
	latest := slices.MaxFunc(old, func(a, b *Engine) int { return cmp.Compare(a.progress.frontier, b.progress.frontier) })
	var records []Record
	for _, from := range old {
		from.watermark.Force(latest.progress.frontier)
		records = append(records, from.catchUp(false)...)
		m.rules(from)
		m.shared(from)
	}
	err := m.finish(latest)
	return m.to, records, err
}

// move is a Redistribute under way. Arrivals are counted by each engine, so events are numbered anew by their
// positions, which all parts of a source have in common.
type move struct {
	to          []*Engine
	partition   Partition
	partitionOf func(string) int
	waiting     []*event.Event
	lastArrival uint64
	err         error
}

func (m *move) renumber(e *event.Event) {
	e.Arrival, m.lastArrival = e.Position, max(m.lastArrival, e.Position)
}

// target returns the engine for a key that was joined from count parts, of which the one at an index decides.
func (m *move) target(key string, count, at int) *Engine {
	if parts := appendKeyParts(nil, key, count); len(m.to) > 1 && at >= 0 && at < len(parts) {
		return m.to[m.partitionOf(parts[at])]
	}
	return m.to[0]
}

func (m *move) rules(from *Engine) {
	for at, r := range from.rules {
		inKey := m.partition.inKey(r.Rule)
		byKey := func(key string) *rule { return m.target(key, len(r.key), inKey).rules[at] }
		bySuppression := byKey
		if inBy := m.partition.inSuppressBy(r.Rule); len(r.suppressBy) > 0 {
			bySuppression = func(key string) *rule { return m.target(key, len(r.suppressBy), inBy).rules[at] }
		}
		r.overflows.moveTo(func(key string) *ledger { return byKey(key).overflows })
		r.firing.moveTo(func(key string) *ledger { return byKey(key).firing })
		r.suppressed.moveTo(func(key string) *ledger { return bySuppression(key).suppressed })
		for i, rn := range r.runners {
			m.runner(from.workers[i], rn, func(key string) (*worker, *runner) {
				e := m.target(key, len(r.key), inKey)
				w := e.owners[groupOf(key)]
				return w, e.rules[at].runners[w.index]
			})
		}
	}
}

func (l *ledger) moveTo(target func(key string) *ledger) {
	for _, n := range l.Entries() {
		to := target(n.Key())
		to.put(to.find(n.Key()), n.Key(), n.State)
	}
}

func (m *move) runner(from *worker, rn *runner, target func(key string) (*worker, *runner)) {
	if rn.windows != nil {
		for _, e := range rn.windows.Entries() {
			w, to := target(e.Key())
			m.err = cmp.Or(m.err, w.restoreWindow(to, e.Key(), e.State.append(rn.rule.window, nil)))
		}
		return
	}
	events := map[uint64]*event.Event{}
	for _, r := range rn.runs.Entries() {
		clear(events)
		from.codec.Events(&r.State, func(e *event.Event) {
			m.renumber(e)
			events[e.Arrival] = e.Bare() // its slots are those of the old engine
		})
		w, to := target(r.Key())
		state, err := w.codec.Decode(to.rule.program, from.codec.Append(nil, &r.State, func(*event.Event) {}),
			func(arrival uint64) (*event.Event, bool) { return events[arrival], events[arrival] != nil })
		if m.err = cmp.Or(m.err, err); err == nil {
			w.add(to, ownKey(r.Key(), nil), keyed.HashOf(r.Key()), state)
		}
	}
}

func (m *move) shared(from *Engine) {
	for _, to := range m.to { // an id does not say where its retry will go
		from.recentIDs.moveTo(func(string) *ledger { return to.recentIDs })
	}
	for t := range from.waiting.All() {
		e := t.event.Bare()
		m.renumber(e)
		m.waiting = append(m.waiting, e)
	}
}

func (m *move) finish(latest *Engine) error {
	slices.SortFunc(m.waiting, func(a, b *event.Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
	p := m.to[0].plan.Load().preparer()
	defer p.release()
	for _, e := range m.waiting {
		var text string
		if p.env.Event = e; p.partitionBy != nil {
			text, _, _ = p.partitionBy.Key(&p.env)
		}
		m.target(text, 1, 0).buffer(e.Time, ticketOf(&arrival{event: *e}))
	}
	watermark, _ := latest.watermark.MarshalBinary() // it has no errors
	for _, e := range m.to {
		m.err = cmp.Or(m.err, e.watermark.UnmarshalBinary(watermark))
		e.arrivals, e.progress.frontier = m.lastArrival, e.watermark.Frontier()
		e.budget.Measured = e.config.Limits.StateBytes + 1 // unknown, so that it is measured soon
		e.reroute(e.plan.Load())
	}
	return m.err
}
