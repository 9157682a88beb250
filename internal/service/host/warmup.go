package host

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
)

func describeWarming(w *journal.Warming) *model.Warming {
	return &model.Warming{Read: w.Read, Total: w.Total, Progress: float64(w.Read) / float64(max(1, w.Total)), Error: errorText(w.Err)}
}

// markWarming gives each rule that waits for a warm-up the progress of its slowest unit. It adds those that do not run yet.
func markWarming(rules []model.RuleStatus, reports map[string]report) []model.RuleStatus {
	for _, r := range reports {
		for _, u := range r.Units {
			for _, id := range u.WarmingRules {
				at := slices.IndexFunc(rules, func(r model.RuleStatus) bool { return r.ID == id && r.Source == u.Name })
				if at < 0 {
					at, rules = len(rules), append(rules, model.RuleStatus{ID: id, Source: u.Name})
				}
				slowest, other := *u.Warming, *cmp.Or(rules[at].Warming, u.Warming)
				if other.Progress < slowest.Progress {
					slowest, other = other, slowest
				}
				slowest.Error = cmp.Or(slowest.Error, other.Error)
				rules[at].Warming = &slowest
			}
		}
	}
	return rules
}

// addWarming says which rules of a change that the units have taken wait for a warm-up.
func (h *Host) addWarming(outcome *model.Outcome) {
	if len(outcome.Rules) == 0 || !slices.ContainsFunc(h.catalog.State().Rules(), func(r *catalog.Rule) bool { return rule.NeedsHistory(r.EngineRule()) }) {
		return // which spares most changes the cost of a status
	}
	warming := map[string]*model.Warming{}
	for _, r := range h.Status().Rules {
		warming[r.ID] = cmp.Or(warming[r.ID], r.Warming)
	}
	for i := range outcome.Rules {
		outcome.Rules[i].Warming = warming[outcome.Rules[i].ID]
	}
}

// foreseeWarming is the catalog's Foresee.
func (h *Host) foreseeWarming(ctx context.Context, before, after *catalog.State, outcome *model.Outcome) error {
	for _, s := range h.config.Sources {
		settings := h.config.Engine(s, after.Set())
		targets := rule.ToWarm(h.config.Engine(s, before.Set()).Rules, settings.Rules)
		if len(targets) == 0 {
			continue
		}
		extent, err := h.locateHistory(ctx, h.slotsOf(s.Name)[0].source, journal.Lookback(settings, targets))
		if err != nil {
			return sourceError(s.Name, err)
		}
		for i, change := range outcome.Rules {
			if slices.Contains(targets, change.ID) {
				outcome.Rules[i].Warming = &model.Warming{Total: extent.Messages}
			}
		}
	}
	return nil
}

// locateHistory finds what a warm-up of a source would read now.
func (h *Host) locateHistory(ctx context.Context, s config.Source, lookback time.Duration) (journal.Extent, error) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	input, err := h.findInput(ctx, s)
	if err != nil {
		return journal.Extent{}, err
	}
	end, err := h.conn.Source(input, h.log).End(ctx)
	if err != nil {
		return journal.Extent{}, err
	}
	var watermark time.Time
	for _, u := range h.Status().Sources {
		if u.Name == s.Name && u.Watermark != nil && (watermark.IsZero() || u.Watermark.Before(watermark)) {
			watermark = *u.Watermark
		}
	}
	return h.conn.Past(s.Name, func() source.Input { return input }).Locate(ctx, end, watermark, lookback)
}
