package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/rules"
)

const (
	// mostChecks bounds the drafts that are being loaded and tested at once, and checkTimeout the wait and the tests.
	mostChecks   = 2
	checkTimeout = 20 * time.Second
)

// analyst answers the API's questions about drafts and live rules.
type analyst struct {
	config  config.Config
	catalog *catalog.Catalog
	engines engines
	runner  *backtest.Runner
	checks  chan struct{}
}

func (d *Daemon) analyst(c config.Config) *analyst {
	return &analyst{config: c, catalog: d.catalog, engines: d.engines(), runner: backtest.NewRunner(d.conn), checks: make(chan struct{}, mostChecks)}
}

func (a *analyst) Check(ctx context.Context, d api.Draft) (check api.Check, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("the check took over %v; run long tests with cepd test", checkTimeout))
	defer cancel()
	select {
	case a.checks <- struct{}{}:
		defer func() { <-a.checks }()
	case <-ctx.Done():
		return check, context.Cause(ctx)
	}
	state := a.catalog.State()
	set, problems := a.load(state, d)
	if problems != nil {
		return api.Check{Problems: problems}, nil
	}
	for _, definition := range set.Rules {
		check.Warnings = append(check.Warnings, definition.Warnings...)
		check.Rules = append(check.Rules, fateOf(state, definition.Rule))
	}
	if check.Tests, err = set.Test(ctx); err != nil {
		return check, context.Cause(ctx)
	}
	check.OK = !slices.ContainsFunc(check.Tests, func(t rules.TestResult) bool { return !t.Passed })
	return check, nil
}

// fateOf says what saving a draft would do to the live rule's state.
func fateOf(state *catalog.State, draft engine.Rule) api.CheckedRule {
	live, err := state.Rule(draft.ID)
	if err != nil || live.Problems != nil {
		return api.CheckedRule{ID: draft.ID, State: catalog.New}
	}
	old := live.Meaning()
	draft.Paused = old.Paused
	if reason := draft.ResetReason(old); reason != "" {
		return api.CheckedRule{ID: draft.ID, State: catalog.Reset, Reason: reason}
	}
	return api.CheckedRule{ID: draft.ID, State: catalog.Kept}
}

func (a *analyst) Explain(ctx context.Context, query api.ExplainQuery) (api.Explanation, error) {
	state := a.catalog.State()
	drafts, lists, err := a.drafts(state, query.Draft)
	if err != nil {
		return api.Explanation{}, err
	}
	if len(drafts) > 1 {
		return api.Explanation{}, badRequest(fmt.Errorf("the body holds %d rules; pick one with ?rule=ID", len(drafts)))
	}
	if err := explain.CheckKey(drafts[0], query.Key); err != nil {
		return api.Explanation{}, badRequest(fmt.Errorf("?key=: %w", err))
	}
	watermark, err := a.engines.watermark(drafts[0], query.Key)
	if err != nil {
		return api.Explanation{}, err
	}
	source := a.config.Sources[slices.IndexFunc(a.config.Sources, func(s config.Source) bool { return s.Name == drafts[0].Source })]
	explanation, err := a.runner.Explain(ctx, a.past(state, source), backtest.Question{
		Rule: drafts[0], Lists: lists, Key: query.Key, Since: query.Since, Watermark: watermark,
		Options: explain.Options{Limit: query.Limit, Until: query.Until},
	})
	return explanation, runError(err)
}

func (a *analyst) Backtest(ctx context.Context, query api.BacktestQuery) (api.Backtest, error) {
	state := a.catalog.State()
	drafts, lists, err := a.drafts(state, query.Draft)
	if err != nil {
		return api.Backtest{}, err
	}
	sources := each(a.config.Sources, func(s config.Source) backtest.Source { return a.past(state, s) })
	result, err := a.runner.Backtest(ctx, sources, backtest.Job{
		Drafts: drafts, Lists: lists, Since: query.Since, Progress: query.Progress, Record: query.Record,
	})
	return result, runError(err)
}

func runError(err error) error {
	if errors.Is(err, backtest.ErrBusy) {
		return api.Refusal{Status: http.StatusTooManyRequests, Detail: err.Error()}
	}
	return err
}

func badRequest(err error) error {
	return api.Refusal{Status: http.StatusBadRequest, Detail: err.Error()}
}

func (a *analyst) past(state *catalog.State, s config.Source) backtest.Source {
	return backtest.Source{Settings: a.config.Engine(s, state.Set()), Input: a.engines.input(s.Name), Partitions: s.Partitions}
}

func (a *analyst) Key(_ context.Context, id string, keyOf func(parts int) []string) (live api.LiveKey, err error) {
	rule, err := liveRule(a.catalog.State(), id)
	if err != nil {
		return live, err
	}
	key := keyOf(len(rule.Key))
	if err := explain.CheckKey(rule, key); err != nil {
		return live, badRequest(err)
	}
	live, err = a.engines.inspect(rule, key)
	live.Summary = explain.KeySummary(rule, live.KeyState)
	return live, err
}

func (a *analyst) Steps(_ context.Context, id string) (rule engine.Rule, steps []engine.StepStatus, err error) {
	if rule, err = liveRule(a.catalog.State(), id); err == nil {
		steps, err = a.engines.steps(rule)
	}
	return rule, steps, err
}
