package unit

import (
	"context"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/record"
)

// FiringPage is some of a unit's firing alerts, and how many the rules that were asked for have.
type FiringPage struct {
	Alerts []record.Firing
	Total  int
}

// Firing is [pipeline.Pipeline.Firing]. With stored, it returns only once the matches of those alerts are in the stream.
func (u *Unit) Firing(ctx context.Context, rule string, query record.FiringQuery, stored bool) (FiringPage, error) {
	page, err := Read(ctx, u, func(e *engine.Engine) (page FiringPage) {
		page.Alerts, page.Total = (*pipeline.Pipeline)(e).Firing(rule, query)
		return page
	})
	if err == nil && stored && len(page.Alerts) > 0 {
		err = u.journal.Commit(ctx)
	}
	return page, err
}
