package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/trace"
)

// eviction sums what is dropped at one instant, since two records of one key could not be told apart.
type eviction struct {
	now     instant
	ids     int
	dropped map[ruleKey]int
}

type ruleKey struct {
	rule *rule
	key  string
}

// shrink evicts from the largest of measure's sizes until the state is down to a target, and reports that.
func (e *Engine) shrink(sizes []int64, target int64, cause int) {
	v := eviction{now: instant{cause: cause, time: e.progress.frontier, phase: atEviction}, dropped: map[ruleKey]int{}}
	for b := &e.budget; b.Measured > max(0, target); {
		largest := slices.Index(sizes, slices.Max(sizes))
		// Half at most, since another may be the largest by then.
		freed := e.evict(largest, min(b.Measured-target, sizes[largest]/2+1), &v)
		if freed == 0 {
			break
		}
		sizes[largest], b.Measured = sizes[largest]-freed, b.Measured-freed
	}
	if v.ids > 0 {
		e.reporter.idsEvicted(cause, v.ids)
	}
	// The serial puts a key's overflow after what its eviction has caused, whatever the map's order.
	v.now.serial = 1
	for of, count := range v.dropped {
		e.reporter.outputs = append(e.reporter.outputs,
			output{instant: v.now, rule: of.rule, key: of.key, kind: Overflow, dropped: count, evicted: true, position: e.arrivals})
	}
}

// oldest returns the oldest pieces of one of measure's sizes that together have at least a size.
func (e *Engine) oldest(at int, size int64) (pieces []piece, total int64) {
	gather := func(p piece) { pieces = append(pieces, p) }
	if at < len(e.rules) {
		for _, w := range e.workers {
			w.pieces(e.rules[at], gather)
		}
	}
	e.notePieces(at, gather)
	ledgerID := func(p piece) uint64 {
		if p.ledger == nil {
			return 0
		}
		return p.ledger.id
	}
	slices.SortFunc(pieces, func(a, b piece) int {
		if a.since != b.since {
			return cmp.Compare(a.since, b.since)
		}
		return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(ledgerID(a), ledgerID(b)))
	})
	for i, p := range pieces {
		if total += p.size; total >= size {
			return pieces[:i+1], total
		}
	}
	return pieces, total
}

// evict drops the oldest pieces of one of measure's sizes, and returns their size.
func (e *Engine) evict(at int, size int64, v *eviction) int64 {
	pieces, freed := e.oldest(at, size)
	if at == len(e.rules) {
		for _, p := range pieces {
			p.ledger.Remove(p.note)
		}
		v.ids += len(pieces)
		return freed
	}
	r := e.rules[at]
	attempts := map[*run]int{}
	for _, p := range pieces {
		attempts[p.run]++
	}
	for _, p := range pieces {
		switch {
		case p.window != nil:
			p.worker.evictWindow(p.window, v.now)
		case p.run != nil:
			if count := attempts[p.run]; count > 0 {
				delete(attempts, p.run)
				p.worker.trim(p.run, count, v.now)
			}
		case p.ledger == r.firing:
			e.reporter.endAlert(e.reporter.ownOutput(r, p.key, v.now), p.note)
		default:
			p.ledger.Remove(p.note)
			p.key = "" // suppress.by is not the rule's key
		}
		v.dropped[ruleKey{r, p.key}]++
	}
	return freed
}

// trim drops a run's oldest attempts.
func (w *worker) trim(r *run, count int, now instant) {
	w.open(r)
	w.at(now, trace.Deadline)
	w.machine.Trim(r.Owner().rule.program, &r.State, r.State.Attempts()-count)
	w.close(r, true)
}
