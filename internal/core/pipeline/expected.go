package pipeline

import (
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/stage"
)

// expectedKeys is what the pipeline knows of the rules that have ExpectedKeys. None of it need be stored.
type expectedKeys struct {
	used bool
	// stale says that the rules' state may not agree with their lists, since those are new or the state has been moved in.
	stale bool
	// members has, by id, the numbers of keys that unwatchedKeys has counted.
	members map[string]int
}

func newExpectedKeys(rules []rule.Rule) expectedKeys {
	used := slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.ExpectedKeys != "" })
	return expectedKeys{used: used, stale: true, members: map[string]int{}}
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

// unwatchedKeys returns how many keys a rule will expect once time has begun to move, or 0 if it has.
func (p *Pipeline) unwatchedKeys(r *stage.Rule) int {
	if r.Rule.ExpectedKeys == "" || p.progress.Frontier != nanos.Dawn {
		return 0
	}
	if _, counted := p.expected.members[r.Rule.ID]; !counted {
		p.expected.members[r.Rule.ID] = len(r.Members(p.Plan()))
	}
	return p.expected.members[r.Rule.ID]
}
