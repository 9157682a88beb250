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
	// messagesPerRule spaces out the counting of entries, which visits every rule.
	messagesPerRule = 64
)

// count counts a message, and reports whether the budget is to be checked after it.
func (b *budget) count(size int) bool {
	b.Messages++
	b.Bytes += size
	return b.Messages >= messagesPerCheck || b.Bytes >= bytesPerCheck
}

func (p *Pipeline) collectGrowth() {
	for _, s := range p.stages.Stages {
		p.budget.Growth += s.Reporter.Growth
		s.Reporter.Growth = 0
	}
}

// enforceBudget evicts state if there is too much, and reports that. No task may be waiting.
func (p *Pipeline) enforceBudget(cause int) {
	if p.err != nil {
		return
	}
	p.collectGrowth()
	if p.arrivals-p.countedAt >= messagesPerRule*uint64(len(p.stages.Rules)) {
		p.countEntries()
	}
	b, limit := &p.budget, p.config.Limits.StateBytes
	b.Messages, b.Bytes = 0, 0
	if b.Measured+b.Growth+p.bufferedBytes <= limit || b.Growth < limit/budgetParts && b.Measured <= limit {
		return
	}
	p.recentIDs.Expire(p.progress.Frontier)
	sizes := p.measure()
	b.Measured, b.Growth = 0, 0
	for _, size := range sizes {
		b.Measured += size
	}
	if b.Measured+p.bufferedBytes <= limit {
		return
	}
	p.shrink(sizes, limit-limit/budgetParts-p.bufferedBytes, cause)
	p.run(false)
}

// measure returns the logical size of each rule's state, and last that of the remembered ids.
func (p *Pipeline) measure() []int64 {
	sizes := append(stage.Measure(p.stages.Rules, len(p.encoders)), 0)
	p.recentIDs.Pieces(func(piece state.Piece) { sizes[len(p.stages.Rules)] += piece.Size })
	return sizes
}

// shrink evicts from the largest of the sizes until the state is down to a target, and reports what was lost.
func (p *Pipeline) shrink(sizes []int64, target int64, cause int) {
	eviction, idsBefore := stage.NewEviction(cause, p.progress.Frontier), p.recentIDs.Len()
	for b := &p.budget; b.Measured > max(0, target); {
		largest := slices.Index(sizes, slices.Max(sizes))
		excess := min(b.Measured-target, sizes[largest]/2+1) // half at most, since another may be the largest by then
		var freed int64
		if largest < len(p.stages.Rules) {
			freed = eviction.Evict(p.stages.Rules[largest], excess)
		} else {
			freed = p.evictIDs(excess)
		}
		if freed == 0 {
			break
		}
		sizes[largest] -= freed
		b.Measured -= freed
	}
	if lost := idsBefore - p.recentIDs.Len(); lost > 0 {
		p.notice(cause, &record.EvictedIDs{Count: uint64(lost), Messages: p.arrivals, Frontier: p.progress.Frontier})
	}
	eviction.Finish(p.arrivals)
}

func (p *Pipeline) evictIDs(size int64) (freed int64) {
	pieces, freed := state.Oldest(p.recentIDs.Pieces, size)
	for _, piece := range pieces {
		p.recentIDs.Remove(p.recentIDs.Get(piece.Key))
	}
	return freed
}
