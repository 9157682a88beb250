package pipeline

import "github.com/cepd/cepd/internal/core/record"

// Firing returns a page of the firing alerts of one rule, or for an empty id of all, and how many those rules have in all.
// A rule that reports nothing has no alerts.
func (p *Pipeline) Firing(ruleID string, query record.FiringQuery) (page []record.Firing, total int) {
	query.Shadows = ruleID != ""
	for _, r := range p.stages.Rules {
		if r.Rule.NoReport || ruleID != "" && r.Rule.ID != ruleID || r.Firing.Len() == 0 {
			continue
		}
		page = r.MergeFiring(page, query)
		if query.Shadows || !r.Rule.Shadow {
			total += r.Firing.Len()
		}
	}
	return page, total
}
