package state

import (
	"github.com/google/btree"
)

// Place orders firing alerts, the newest first. No two alerts have the same.
type Place struct {
	Since   int64
	MatchID string
}

// Before reports whether p comes first.
func (p Place) Before(other Place) bool {
	return p.Since > other.Since || p.Since == other.Since && p.MatchID < other.MatchID
}

type placed struct {
	Place
	entry *Entry
}

func placeOf(e *Entry) placed { return placed{Place{e.State.Since, e.State.MatchID}, e} }

// VisitAlerts visits the firing alerts after a place in order, until visit returns false.
// The map keeps that order only from the first call on, so a rule whose alerts nobody lists pays nothing for it.
func (m *Map) VisitAlerts(after Place, visit func(Place, *Entry) bool) {
	const degree = 16
	if m.order == nil {
		m.order = btree.NewG(degree, func(a, b placed) bool { return a.Before(b.Place) })
		for _, e := range m.Entries() {
			m.enterOrder(e)
		}
	}
	m.order.AscendGreaterOrEqual(placed{Place: after}, func(p placed) bool { return p.Place == after || visit(p.Place, p.entry) })
}

func (m *Map) enterOrder(e *Entry) {
	if m.order != nil {
		m.order.ReplaceOrInsert(placeOf(e))
	}
}

func (m *Map) leaveOrder(e *Entry) {
	if m.order != nil {
		m.order.Delete(placeOf(e))
	}
}

// Remove forgets an entry.
func (m *Map) Remove(e *Entry) {
	m.leaveOrder(e)
	m.Shard.Remove(e)
}
