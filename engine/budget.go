package engine

import (
	"cmp"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
)

// Logical sizes. They are near the real ones, but depend on nothing that a restart or another machine would change.
const (
	entryBytes   = 128 // a key of one rule
	attemptBytes = 32  // an open attempt or a held match
	partBytes    = 32  // an event's place in the attempts that share it
	eventBytes   = 96  // an event, beside its text
)

// budget decides when the state is measured. Measuring visits all of it, so it is done only when the state may have
// outgrown its limit, and then no more often than at each sixteenth of the limit that has been added.
type budget struct {
	Measured int64 `json:"measured"` // at the last audit
	Growth   int64 `json:"growth"`   // at least what has been added since
	// Messages and Bytes have come since the budget was last looked at.
	Messages int `json:"messages"`
	Bytes    int `json:"bytes"`
}

const (
	messagesPerLook = 4096
	bytesPerLook    = 16 << 20
	budgetParts     = 16
)

// isDue counts a message, and reports whether the budget is to be looked at after it.
func (b *budget) isDue(size int) bool {
	b.Messages, b.Bytes = b.Messages+1, b.Bytes+size
	return b.Messages >= messagesPerLook || b.Bytes >= bytesPerLook
}

func (e *Engine) gatherGrowth() {
	for _, w := range e.workers {
		e.budget.Growth, w.host.growth = e.budget.Growth+w.host.growth, 0
	}
}

// enforceBudget evicts state if there is too much, and appends the records of that. The workers must have finished.
func (e *Engine) enforceBudget(records []Record, cause int) []Record {
	e.gatherGrowth()
	e.countKeys()
	b, limit := &e.budget, e.config.Limits.StateBytes
	b.Messages, b.Bytes = 0, 0
	if b.Measured+b.Growth+e.waitingBytes <= limit || b.Growth < limit/budgetParts && b.Measured <= limit {
		return records
	}
	sizes := e.measure()
	b.Measured, b.Growth = 0, 0
	for _, size := range sizes {
		b.Measured += size
	}
	if b.Measured+e.waitingBytes <= limit {
		return records
	}
	e.shrink(sizes, limit-limit/budgetParts-e.waitingBytes, cause)
	return e.finish(records, false)
}

// measure returns the size of each rule's state, and last that of the remembered ids.
func (e *Engine) measure() []int64 {
	e.recentIDs.forget(e.progress.frontier)
	shares := make([][]int64, len(e.workers))
	var group sync.WaitGroup
	for i, w := range e.workers {
		shares[i] = make([]int64, len(e.rules))
		group.Go(func() {
			for at, r := range e.rules {
				w.pieces(r, func(p piece) { shares[i][at] += p.size })
			}
		})
	}
	group.Wait()
	sizes := make([]int64, len(e.rules)+1)
	for at := range sizes {
		e.notePieces(at, func(p piece) { sizes[at] += p.size })
	}
	for _, share := range shares {
		for at, size := range share {
			sizes[at] += size
		}
	}
	return sizes
}

// piece is the least that can be evicted: an attempt of a run, a key's windows, or a note of a ledger.
type piece struct {
	since, size int64
	key         string
	worker      *worker
	run         *run
	window      *windowRun
	ledger      *ledger
	note        *noteEntry
}

func (w *worker) pieces(r *rule, visit func(piece)) {
	if r.Paused {
		return
	}
	if r.window != nil {
		for _, e := range r.runners[w.index].windows.Entries() {
			visit(piece{since: e.State.Oldest(), size: int64(entryBytes + len(e.Key()) + e.State.Size()), key: e.Key(), worker: w, window: e})
		}
		return
	}
	var events []*event.Event
	for _, run := range r.runners[w.index].runs.Entries() {
		events = events[:0]
		w.codec.Events(&run.State, func(e *event.Event) { events = append(events, e) })
		size := int64(entryBytes + len(run.Key()) + attemptBytes*(run.State.Attempts()+run.State.Held()) + partBytes*len(events))
		slices.SortFunc(events, func(a, b *event.Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
		for _, e := range slices.CompactFunc(events, func(a, b *event.Event) bool { return a.Arrival == b.Arrival }) {
			size += eventBytes + int64(len(e.Raw()))
		}
		for a := range run.State.All() {
			visit(piece{since: a.First().Time, size: size / int64(run.State.Attempts()), key: run.Key(), worker: w, run: run})
		}
	}
}

// notePieces visits the notes of the rule at an index, or past the last rule, the remembered ids.
func (e *Engine) notePieces(at int, visit func(piece)) {
	ledgers := []*ledger{e.recentIDs}
	if at < len(e.rules) {
		ledgers = []*ledger{e.rules[at].suppressed, e.rules[at].firing}
	}
	for _, l := range ledgers {
		for _, n := range l.Entries() {
			visit(piece{since: n.State.since, size: noteSize(n.Key()), key: n.Key(), ledger: l, note: n})
		}
	}
}
