package plan

import (
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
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
	_, problems := d.compile(cond.NewChecker())
	return problems
}

func (d Dedupe) compile(compiler *cond.Compiler) (*cond.Expr, []pattern.Problem) {
	if d == (Dedupe{}) {
		return nil, nil
	}
	by, problems := rule.CompileSetting(d.By, compiler, "by")
	if by != nil && len(by.Lists()) > 0 {
		problems = append(problems, pattern.Problem{Path: []string{"by"}, Message: "an id cannot come from a list or a lookup table"})
	}
	if d.For <= 0 {
		problems = append(problems, pattern.Problem{Path: []string{"for"}, Message: "say how long an id is remembered, as in for: 10m"})
	}
	return by, problems
}
