// Package analysis answers the API's requests that look into a rule and change nothing: checking a draft, explaining,
// backtesting, and inspecting a live rule. A draft is a rule that was sent with the request. Start with [Analyzer].
package analysis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/plan"
	corerule "github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/files/heap"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/host"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

const (
	// maxChecks bounds the drafts that are loaded and tested at once. checkTimeout includes the wait for a turn.
	maxChecks    = 2
	checkTimeout = 20 * time.Second
)

// Analyzer implements api.Analysis. Its methods can be called from many goroutines.
type Analyzer struct {
	config config.Config
	host   *host.Host
	runner *backtest.Runner
	// checks has an item for each check that is running.
	checks chan struct{}
	// samples has the fields of each source.
	samples map[string]*sample
}

// New returns an analyzer for a running service.
func New(c config.Config, h *host.Host) *Analyzer {
	return &Analyzer{
		config: c, host: h, runner: backtest.NewRunner(h.Conn(), h.Processor(), heap.Available()),
		checks: make(chan struct{}, maxChecks), samples: newSamples(c.Sources),
	}
}

// Check loads a draft and runs its tests. The draft's problems are part of the result, and no error.
func (a *Analyzer) Check(ctx context.Context, d model.Draft) (check model.Check, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("the check took over %v; run long tests with cepd test", checkTimeout))
	defer cancel()
	select {
	case a.checks <- struct{}{}:
		defer func() { <-a.checks }()
	case <-ctx.Done():
		return check, context.Cause(ctx)
	}
	pacer := a.host.Processor().Join(ctx)
	defer pacer.Leave()
	state := a.host.Catalog().State()
	set, others, problems := a.load(state, d, nil)
	pacer.Rest()
	if problems != nil {
		return model.Check{Problems: problems, Fields: a.likelyFields(ctx, state, d.ID)}, nil
	}
	if unknown := a.unknownFields(ctx, state, set); len(unknown) > 0 { // loading again gives the warnings their lines
		set, others, _ = a.load(state, d, unknown)
		pacer.Rest()
	}
	known := append(state.Running(), others...)
	for _, definition := range set.Rules {
		known = append(known, definition.Rule)
	}
	check.Fields = a.fieldsFor(set.Rules[0].Rule, known)
	for _, definition := range set.Lists {
		check.Lists = append(check.Lists, effectOnList(state, definition.List))
	}
	if err := mayTry(ctx, set); err != nil {
		return check, err
	}
	for _, definition := range set.Rules {
		check.Warnings = append(check.Warnings, definition.Warnings...)
		check.Rules = append(check.Rules, effectOfSaving(state, definition.Rule))
	}
	check.Tests, err = set.Test(pace.NewContext(ctx, pacer))
	if err != nil {
		return check, context.Cause(ctx)
	}
	check.OK = !slices.ContainsFunc(check.Tests, func(t rules.TestResult) bool { return !t.Passed })
	return check, nil
}

// effectOfSaving says what saving a draft would do to the live rule's state.
func effectOfSaving(state *catalog.State, draft engine.Rule) model.CheckedRule {
	live, err := state.Rule(draft.ID)
	if err != nil || live.Problems != nil {
		return model.CheckedRule{ID: draft.ID, State: catalog.New}
	}
	old := live.EngineRule()
	draft.Paused = old.Paused
	if reason := draft.ResetReason(old); reason != "" {
		return model.CheckedRule{ID: draft.ID, State: catalog.Reset, Reason: reason}
	}
	return model.CheckedRule{ID: draft.ID, State: catalog.Kept}
}

func effectOnList(state *catalog.State, draft *engine.List) model.ListChange {
	change := model.ListChange{Name: draft.Name(), State: catalog.Changed, Size: draft.Len()}
	if live, err := state.List(draft.Name()); err != nil {
		change.State = catalog.New
	} else if live.Values.JSON() == draft.JSON() {
		change.State = catalog.Unchanged
	}
	return change
}

// Explain runs one rule over the stored events of one key, and says what each event did.
// Of a live rule it tells what happened, and of a draft what would have.
func (a *Analyzer) Explain(ctx context.Context, query model.ExplainQuery) (model.Explanation, error) {
	state := a.host.Catalog().State()
	asked, err := a.drafts(ctx, state, query.Draft)
	if err != nil {
		return model.Explanation{}, err
	}
	if query.Reader != "" {
		reader, err := liveRule(state, query.Reader)
		if err != nil {
			return model.Explanation{}, err
		}
		asked.Drafts, asked.Inputs = []engine.Rule{reader}, append(asked.Inputs, asked.Drafts...)
	}
	if len(asked.Drafts) > 1 {
		return model.Explanation{}, model.BadRequest("the body holds %d rules; pick one with ?rule=ID", len(asked.Drafts))
	}
	q := backtest.Question{
		Rule: asked.Drafts[0], Inputs: asked.Inputs, Lists: asked.Lists, Key: query.Key, Since: query.Since, Lost: query.Lost,
		Options: explain.Options{Limit: query.Limit, Unfolded: query.Unfolded, Until: query.Until, Through: query.Through, Record: query.Record},
	}
	keyed := q.Rule
	if q.Lost != "" { // the key is that of the live rule's alert
		keyed, err = liveRule(state, q.Rule.ID)
	}
	if err != nil {
		return model.Explanation{}, err
	}
	if err := explain.CheckKey(keyed, q.Key); err != nil {
		return model.Explanation{}, model.BadRequest("?key=: %v", err)
	}
	// Its entries are taken before the past, which can undo later changes to them.
	source := a.backtestSource(state, a.config.Sources[slices.IndexFunc(a.config.Sources, func(s config.Source) bool { return s.Name == q.Rule.Source })])
	if len(query.Files) == 0 && !query.WhatIf && q.Lost == "" {
		q.Live, err = a.pastOf(ctx, state, q.Rule, q.Key)
	} else {
		q.Watermark, err = a.host.Watermark(ctx, keyed, q.Key)
	}
	if err != nil {
		return model.Explanation{}, err
	}
	explanation, err := a.runner.Explain(ctx, source, q)
	return explanation, runError(err)
}

// Backtest runs rules over the stored events, and sums up what they would have reported.
func (a *Analyzer) Backtest(ctx context.Context, query model.BacktestQuery) (model.Backtest, error) {
	state := a.host.Catalog().State()
	job, err := a.drafts(ctx, state, query.Draft)
	if err != nil {
		return model.Backtest{}, err
	}
	var sources []backtest.Source
	for _, s := range a.config.Sources {
		sources = append(sources, a.backtestSource(state, s))
	}
	job.Since, job.Progress, job.Record = query.Since, query.Progress, query.Record
	result, err := a.runner.Backtest(ctx, sources, job)
	return result, runError(err)
}

func runError(err error) error {
	if errors.Is(err, backtest.ErrBusy) {
		return model.Refusal{Status: http.StatusTooManyRequests, Detail: err.Error()}
	}
	return err
}

func (a *Analyzer) backtestSource(state *catalog.State, s config.Source) backtest.Source {
	settings := plan.WithEntries(a.config.Engine(s, state.Set()), a.host.Entries().InForce())
	return backtest.Source{Settings: settings, Input: a.host.Input(s.Name), Partitions: s.Partitions}
}

// Key returns what a live rule holds for a key. keyOf is told how many parts the rule's key has.
func (a *Analyzer) Key(ctx context.Context, id string, keyOf func(parts int) []string) (live model.LiveKey, err error) {
	rule, err := liveRule(a.host.Catalog().State(), id)
	if err != nil {
		return live, err
	}
	key := keyOf(corerule.KeyParts(rule))
	if err := explain.CheckKey(rule, key); err != nil {
		return live, model.BadRequest("%v", err)
	}
	live, err = a.host.Inspect(ctx, rule, key)
	live.Summary = explain.KeySummary(rule, live.KeyState)
	return live, err
}

// Steps returns a live rule, and the counters of its steps.
func (a *Analyzer) Steps(ctx context.Context, id string) (rule engine.Rule, steps []engine.StepStatus, err error) {
	rule, err = liveRule(a.host.Catalog().State(), id)
	if err == nil {
		steps, err = a.host.Steps(ctx, rule)
	}
	return rule, steps, err
}
