package pipeline

import (
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/record"
)

// Guard holds pipelines that only try rules to one limit on memory, also within a call.
//
// The state budget cannot do that. It is checked between messages, so that a replay evicts the same state, and one
// message can release any number of events, each of which can lengthen thousands of attempts. So a guard evicts nothing:
// it interrupts its pipelines. They must have one worker each, and run on one goroutine.
type Guard struct {
	limit     int64
	rest      func()
	pipelines []*Pipeline
	// measured is the memory when it was last measured, and growth at least what has been added since.
	measured, growth int64
	err              *MemoryError
}

// MemoryError says that a guard has stopped its pipelines.
type MemoryError struct {
	Limit int64
	// Rule had the most state.
	Rule string
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("rule %s needs more than the %d MiB of memory that it may take here", e.Rule, e.Limit>>20)
}

// NewGuard returns a guard with no pipelines. They call rest between any two events or deadlines.
func NewGuard(limit int64, rest func()) *Guard { return &Guard{limit: limit, rest: rest} }

// Add puts a pipeline under the guard. Call it again whenever the pipeline's rules have changed.
func (g *Guard) Add(p *Pipeline) {
	if !slices.Contains(g.pipelines, p) {
		g.pipelines = append(g.pipelines, p)
	}
	for _, s := range p.stages.Stages {
		s.Watch(g.look)
	}
}

// Interrupt interrupts all the pipelines. Any goroutine may call it, once they have been added.
func (g *Guard) Interrupt() {
	for _, p := range g.pipelines {
		p.Interrupt()
	}
}

// Err returns a [*MemoryError] if the limit was passed, or else the first error of a pipeline.
func (g *Guard) Err() error {
	if g.err != nil {
		return g.err
	}
	for _, p := range g.pipelines {
		if p.err != nil {
			return p.err
		}
	}
	return nil
}

func (g *Guard) look(growth int64) {
	const leastShare = 4 // measuring visits all state, and growth overstates most of it many times
	g.rest()
	g.growth += growth
	if g.measured+g.growth > g.limit && g.growth > g.limit/leastShare && !g.pipelines[0].interrupted.Load() {
		g.measure()
	}
}

func (g *Guard) measure() {
	g.measured, g.growth = 0, 0
	byRule, largest := map[string]int64{}, ""
	for _, p := range g.pipelines {
		for i, size := range p.measure() {
			g.measured += size
			if i == len(p.stages.Rules) {
				break
			}
			id := p.stages.Rules[i].Rule.Given.ID
			byRule[id] += size
			if byRule[id] >= byRule[largest] {
				largest = id
			}
		}
		g.measured += p.bufferedBytes
		for _, s := range p.stages.Stages {
			g.measured += s.Overhead()
		}
	}
	if g.measured > g.limit {
		g.err = &MemoryError{Limit: g.limit, Rule: largest}
		g.Interrupt()
	}
}

// Unreported returns how much a limit has dropped of a rule that no overflow record has told of yet.
func (p *Pipeline) Unreported(ruleID string, limit record.Limit) uint64 {
	return p.stages.Rule(ruleID).Unreported(limit)
}
