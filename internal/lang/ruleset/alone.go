package ruleset

import (
	"sync"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// alone is what a review needs of one rule, as far as that depends on no other. Each part is worked out when it is first asked for.
type alone struct {
	// reader is the rule as [rule.Reader] returns it, and whole compiles it with the fields that it reads.
	reader   *rule.Compiled
	whole    func() *rule.Compiled
	warnings func() []pattern.Problem
}

func newAlone(reader *rule.Compiled) *alone {
	a := &alone{reader: reader}
	a.whole = sync.OnceValue(func() *rule.Compiled {
		const most = 1 << 20 // the rule has passed the real limits
		whole, _ := rule.Compile(reader.Given, cond.NewCompiler(event.NewSchema()), pattern.Limits{Steps: most, Count: most})
		return whole
	})
	a.warnings = sync.OnceValue(func() []pattern.Problem {
		return append(append(earlierEvents(reader.Rule), stepsInKeys(reader.Given)...), a.laterFields()...)
	})
	return a
}

// lastReview has the rules of the last review, since a service reviews all its rules at each edit of one.
type lastReview struct {
	mu   sync.Mutex
	byID map[string]*alone
}

// next returns the rules of the next review, in their order.
func (l *lastReview) next(rules []rule.Rule) []*alone {
	l.mu.Lock()
	known := l.byID
	l.mu.Unlock()
	all, byID := make([]*alone, len(rules)), make(map[string]*alone, len(rules))
	r := new(rule.Rule)
	for i := range rules {
		*r = rules[i]
		r.Version, r.Paused = 0, false // no finding depends on these, which only some callers set
		all[i] = known[r.ID]
		if all[i] == nil || !rule.IsCopy(r, &all[i].reader.Given) {
			all[i] = newAlone(rule.Reader(*r))
		}
		byID[r.ID] = all[i]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byID = byID
	return all
}
