package pipeline

import (
	"slices"

	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
)

// budget decides when the state is measured. Measuring visits all of it, so it is done only when the state may have
// outgrown its limit, and then only after another sixteenth of the limit has been added. It is stored in images.
type budget struct {
	Measured int64 `json:"measured"` // the size when it was last measured
	Growth   int64 `json:"growth"`   // at least what has been added since
	// Messages and Bytes have come since the last check.
	Messages int `json:"messages"`
	Bytes    int `json:"bytes"`
}

const (
	messagesPerCheck = 4096
	bytesPerCheck    = 16 << 20
	budgetParts      = 16
)

// count counts a message, and reports whether the budget is to be checked after it.
func (b *budget) count(size int) bool {
	b.Messages++
	b.Bytes += size
	return b.Messages >= messagesPerCheck || b.Bytes >= bytesPerCheck
}

func (p *Pipeline) collectGrowth() {
	for _, s := range p.stages {
		p.budget.Growth += s.Reporter.Growth
		s.Reporter.Growth = 0
	}
}

// enforceBudget evicts state if there is too much, and appends the records of that. No task may be waiting.
func (p *Pipeline) enforceBudget(records []record.Record, cause int) []record.Record {
	p.collectGrowth()
	p.countEntries()
	b, limit := &p.budget, p.config.Limits.StateBytes
	b.Messages, b.Bytes = 0, 0
	if b.Measured+b.Growth+p.bufferedBytes <= limit || b.Growth < limit/budgetParts && b.Measured <= limit {
		return records
	}
	owners := p.measure(cause)
	b.Measured, b.Growth = 0, 0
	for _, o := range owners {
		b.Measured += o.size
	}
	if b.Measured+p.bufferedBytes <= limit {
		return records
	}
	p.shrink(owners, limit-limit/budgetParts-p.bufferedBytes, cause)
	return p.run(records, false)
}

// owner is a rule with the size of its state, or the remembered ids if rule is nil.
type owner struct {
	rule     *stage.Rule
	eviction *stage.Eviction
	size     int64
}

func (p *Pipeline) measure(cause int) (owners []owner) {
	for _, s := range p.stages {
		eviction := s.BeginEviction(cause, p.progress.Frontier)
		for i, size := range s.Measure() {
			owners = append(owners, owner{rule: s.Rules[i], eviction: eviction, size: size})
		}
	}
	var ids owner
	p.recentIDs.Expire(p.progress.Frontier)
	p.recentIDs.Pieces(func(piece state.Piece) { ids.size += piece.Size })
	return append(owners, ids)
}

// shrink evicts from the largest owner until the state is down to a target, and reports what was lost.
func (p *Pipeline) shrink(owners []owner, target int64, cause int) {
	idsBefore := p.recentIDs.Len()
	for b := &p.budget; b.Measured > max(0, target); {
		largest := &owners[0]
		for i := range owners {
			if owners[i].size > largest.size {
				largest = &owners[i]
			}
		}
		// Half at most, since another owner may be the largest by then.
		freed := p.evict(largest, min(b.Measured-target, largest.size/2+1))
		if freed == 0 {
			break
		}
		largest.size -= freed
		b.Measured -= freed
	}
	if lost := idsBefore - p.recentIDs.Len(); lost > 0 {
		p.notice(cause, &record.EvictedIDs{Count: uint64(lost), Messages: p.arrivals, Frontier: p.progress.Frontier})
	}
	for _, o := range slices.CompactFunc(owners[:len(owners)-1], func(a, b owner) bool { return a.eviction == b.eviction }) {
		o.eviction.Finish(p.arrivals)
	}
}

func (p *Pipeline) evict(o *owner, size int64) (freed int64) {
	if o.rule != nil {
		return o.eviction.Evict(o.rule, size)
	}
	var pieces []state.Piece
	p.recentIDs.Pieces(func(piece state.Piece) { pieces = append(pieces, piece) })
	pieces, freed = state.Oldest(pieces, size)
	for _, piece := range pieces {
		p.recentIDs.Remove(p.recentIDs.Get(piece.Key))
	}
	return freed
}
