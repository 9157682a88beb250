package engine

import (
	"encoding/json"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/wire"
)

// ledger remembers for a while that something happened to a key: an overflow, a match, an id that was seen.
// Unlike runs, ledgers are shared by all keys' workers, so only the engine's own goroutine changes them.
type ledger struct {
	*keyed.Shard[note, struct{}]
	id       uint64
	deadline func(*note) int64
}

type noteEntry = keyed.Entry[note, struct{}]

// note is what a ledger knows of a key.
type note struct {
	since int64
	// count is what has been dropped or held back since then.
	count uint64
	// match is the id of the alert that is firing. Its end has its labels, and is a trial if it was, so that
	// it reaches the same sinks.
	match, labels string
	shadow        bool
	// over says that the alert's end is the next output, so it is never stored.
	over bool
	// evicted says that the state budget dropped some of count.
	evicted bool
}

func (e *Engine) newStoreID() uint64 {
	e.stores++
	return e.stores
}

func (e *Engine) newLedger(deadline func(*note) int64) *ledger {
	return &ledger{Shard: keyed.NewShard(new(keyed.Table[note, struct{}]), struct{}{}), id: e.newStoreID(), deadline: deadline}
}

func (l *ledger) find(key string) *noteEntry { return l.Find(key, keyed.HashOf(key)) }

// put sets a key's note. e is the key's entry, or nil if it has none.
func (l *ledger) put(e *noteEntry, key string, n note) {
	if e == nil {
		l.Add(ownKey(key, nil), keyed.HashOf(key), n, l.deadline(&n))
		return
	}
	l.Open(e)
	e.State = n
	l.Changed(e, l.deadline(&n))
}

// retime works every deadline out anew.
func (l *ledger) retime() {
	for _, e := range l.Entries() {
		l.put(e, e.Key(), e.State)
	}
}

// forget removes the notes whose deadline has come.
func (l *ledger) forget(now int64) {
	for e := l.Due(now); e != nil; e = l.Due(now) {
		l.Remove(e)
	}
}

func noteSize(key string) int64 { return entryBytes + int64(len(key)+len(noID)) }

func (n *note) append(dst []byte) []byte {
	dst = wire.AppendText(wire.AppendUint(wire.AppendInt(dst, n.since), n.count), n.match)
	dst = wire.AppendText(dst, n.labels)
	return wire.AppendBool(wire.AppendBool(dst, n.shadow), n.evicted)
}

func decodeNote(data []byte) (note, error) {
	r := wire.NewReader(data)
	n := note{since: r.Int(), count: r.Uint(), match: r.Text(), labels: r.Text(), shadow: r.Bool(), evicted: r.Bool()}
	r.Require(n.labels == "" || json.Valid([]byte(`{"":0`+n.labels+"}")))
	return n, r.Err()
}
