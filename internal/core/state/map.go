package state

import (
	"strings"

	"github.com/google/btree"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/wire"
)

// Map remembers, until a deadline, that something happened to a key: a match, an overflow, an id that was seen.
// Its keys belong to no worker, so only the engine's own goroutine may change it.
type Map struct {
	*keyed.Shard[Value, struct{}]
	ID uint64
	// OfAlerts says that each value has an Alert.
	OfAlerts bool
	deadline func(*Value) int64
	// order is nil until [Map.VisitAlerts] needs it.
	order *btree.BTreeG[placed]
}

// Entry is a key of a Map, with its Value as State.
type Entry = keyed.Entry[Value, struct{}]

// Value is what a Map knows of a key. Each use of a Map needs only some of the fields.
type Value struct {
	Since int64
	// Count is how much has been dropped, suppressed or published since then. OverBudget says that the state budget,
	// or the key's budget for records, has been passed.
	Count      uint64
	OverBudget bool
	// Allowed is how many matches a suppression has let through after the one that began it.
	Allowed uint32
	// Alert is set for a key that is firing.
	*Alert
}

// NewMap returns an empty map, whose entries are due at the time that deadline gives.
func NewMap(id uint64, deadline func(*Value) int64) *Map {
	return &Map{Shard: keyed.NewShard(new(keyed.Table[Value, struct{}]), struct{}{}), ID: id, deadline: deadline}
}

// Get returns a key's entry, or nil.
func (m *Map) Get(key string) *Entry { return m.Find(key, keyed.HashOf(key)) }

// Put sets a key's value.
func (m *Map) Put(key string, v Value) {
	hash := keyed.HashOf(key)
	e := m.Find(key, hash)
	if e == nil {
		m.enterOrder(m.Add(strings.Clone(key), hash, v, m.deadline(&v)))
		return
	}
	m.BeforeChange(e)
	m.leaveOrder(e)
	e.State = v
	m.enterOrder(e)
	m.Changed(e, m.deadline(&v))
}

// Reschedule works out every deadline again.
func (m *Map) Reschedule() {
	for _, e := range m.Entries() {
		m.Put(e.Key(), e.State)
	}
}

// Expire removes the entries whose deadline has come.
func (m *Map) Expire(now int64) {
	for e := m.Due(now); e != nil; e = m.Due(now) {
		m.Remove(e)
	}
}

// ValueBytes returns the logical size of a key's entry in a Map.
func ValueBytes(key string) int64 { return EntryBytes + 32 + int64(len(key)) }

// Pieces visits each entry as a piece.
func (m *Map) Pieces(visit func(Piece)) {
	for _, e := range m.Entries() {
		visit(Piece{Since: e.State.Since, Size: ValueBytes(e.Key()) + e.State.Bytes(), Key: e.Key(), Map: m.ID})
	}
}

// CopyTo copies each entry to the map that target gives for its key.
func (m *Map) CopyTo(target func(key string) *Map) {
	for _, e := range m.Entries() {
		target(e.Key()).Put(e.Key(), e.State)
	}
}

// Snapshot adds the map to an image.
func (m *Map) Snapshot(w *Writer) {
	addStore(w, m.ID, m.Shard, func(string) int { return SharedPart }, appendValue)
}

// Restore implements [Store].
func (m *Map) Restore(key string, data []byte, _ *Reader) error {
	if old := m.Get(key); old != nil {
		m.Remove(old)
	}
	if data == nil {
		return nil
	}
	r := wire.NewReader(data)
	v := readValue(r)
	if r.Require(v.Alert != nil || !m.OfAlerts) {
		m.Put(key, v)
	}
	return r.Err()
}
