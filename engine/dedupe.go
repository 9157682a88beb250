package engine

import (
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/pattern"
)

// Dedupe drops and counts an event whose id was in an earlier one. The zero value drops nothing.
type Dedupe struct {
	// By is the expression that gives an event's id. An event without one is never dropped.
	By string
	// For is how long an id is remembered: until the watermark is this far past its first event.
	For time.Duration
}

// Validate returns every problem with the settings. A problem's Path is by or for.
func (d Dedupe) Validate() []pattern.Problem {
	_, problems := d.compile(cond.NewCompiler(event.NewSchema()))
	return problems
}

func (d Dedupe) compile(compiler *cond.Compiler) (*cond.Expr, []pattern.Problem) {
	if d == (Dedupe{}) {
		return nil, nil
	}
	c := ruleCompiler{compiledRule: &compiledRule{}, compiler: compiler}
	by := c.value(d.By, cond.Scope{}, "by")
	if len(c.lists) > 0 {
		c.report([]string{"by"}, "an id cannot come from a list or a lookup table")
	}
	if d.For <= 0 {
		c.report([]string{"for"}, "say how long an id is remembered, as in for: 10m")
	}
	return by, c.problems
}

// isDuplicate reports whether an id has been seen, and remembers it.
func (e *Engine) isDuplicate(id string, time int64) bool {
	if id == "" {
		return false
	}
	e.recentIDs.forget(e.progress.frontier)
	if e.recentIDs.find(id) != nil {
		return true
	}
	e.recentIDs.put(nil, id, note{since: max(time, e.progress.frontier)})
	e.budget.Growth += noteSize(id)
	return false
}
