package pipeline

import (
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/rule"
)

// expectedKeys is what the pipeline knows of the rules that have ExpectedKeys. None of it need be stored.
type expectedKeys struct {
	used bool
	// stale says that the rules' state may not agree with their lists, since those are new or the state has been moved in.
	stale bool
}

func newExpectedKeys(rules []rule.Rule) expectedKeys {
	return expectedKeys{used: slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.ExpectedKeys != "" }), stale: true}
}

// expectKeys has the rules expect the members of their lists, before the frontier moves to a time. That waits for the
// watermark to reach the input's earliest event, and then counts from there, whichever event came first.
func (p *Pipeline) expectKeys(frontier int64) {
	if frontier == nanos.Dawn || frontier < p.earliest && p.earliest != nanos.Never {
		return
	}
	now := max(p.progress.Frontier, min(p.earliest, frontier))
	if p.expected.used && now > p.progress.Frontier {
		p.run(false) // late events may be waiting
	}
	p.stages.Expect(p.Plan(), now)
	p.expected.stale = false
}
