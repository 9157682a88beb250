package api

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/rules"
)

const (
	defaultSince   = "24h"
	defaultMoments = 200
	maxMoments     = 1000
)

// Both also match a parameter that is left out.
var (
	explainedMoment = regexp.MustCompile(`^(\d{1,20}(-\d{1,20}){1,2})?$`)
	explainedRecord = regexp.MustCompile(`^([0-9a-f]{32})?$`)
)

// Analysis looks into rules, live or drafts. It changes nothing and publishes nothing.
type Analysis interface {
	// Check loads a draft and runs its tests. The draft's problems are part of the result, and no error.
	Check(ctx context.Context, draft Draft) (Check, error)
	Explain(ctx context.Context, query ExplainQuery) (Explanation, error)
	Backtest(ctx context.Context, query BacktestQuery) (Backtest, error)
	// Key returns what a live rule holds for a key. keyOf is told how many parts the rule's key has.
	Key(ctx context.Context, id string, keyOf func(parts int) []string) (LiveKey, error)
	// Steps returns a live rule, and the counters of its steps.
	Steps(ctx context.Context, id string) (engine.Rule, []engine.StepStatus, error)
}

func (h handlers) routeAnalysis(routes routes) {
	reading, trying := routes.needing(access.Read), routes.trying()
	routes.needing(access.Edit).With(parameters("rule", "without")).Post("/v1/check", answerJSON(h.check))
	trying.With(parameters("rule", "since", "until", "limit", "key", "through", "unfold", "record", "lost", "reader", "whatIf")).
		Post("/v1/explain", answerJSON(h.explain))
	trying.With(parameters("rule", "since", "progress", "records")).Post("/v1/backtest", answer(h.backtest))
	reading.With(parameters()).Get("/v1/rules/{id}/steps", answerJSON(h.getSteps))
	reading.With(parameters()).Get("/v1/rules/{id}/keys/*", answerJSON(h.getKeyInPath))
	reading.With(parameters("key")).Get("/v1/rules/{id}/keys", answerJSON(h.getKeyInQuery))
}

// readDraft returns p's error, if it has one, without reading the body.
func (h handlers) readDraft(w http.ResponseWriter, r *http.Request, p *parameterReader) (draft Draft, err error) {
	draft.ID = p.ruleID()
	if p.err != nil {
		return draft, p.err
	}
	draft.Files, err = readFiles(w, r, h.RuleFileBytes)
	draft.Files = slices.DeleteFunc(draft.Files, func(f rules.File) bool { return len(f.Data) == 0 })
	return draft, err
}

// readTried is readDraft for a route that also takes a live rule.
func (h handlers) readTried(w http.ResponseWriter, r *http.Request, p *parameterReader) (Draft, error) {
	draft, err := h.readDraft(w, r, p)
	if err != nil {
		return draft, err
	}
	return draft, access.From(r.Context()).Require(rightToTry(len(draft.Files) > 0))
}

func (h handlers) check(w http.ResponseWriter, r *http.Request) (Check, error) {
	draft, err := h.readDraft(w, r, readParameters(r))
	if err != nil {
		return Check{}, err
	}
	draft.Without = strings.FieldsFunc(r.URL.Query().Get("without"), func(r rune) bool { return r == ',' })
	check, err := h.Analysis.Check(r.Context(), draft)
	check.Problems, check.Warnings = orEmpty(check.Problems), orEmpty(check.Warnings)
	check.Rules, check.Tests = orEmpty(check.Rules), orEmpty(check.Tests)
	return check, err
}

func (h handlers) explain(w http.ResponseWriter, r *http.Request) (explanation Explanation, err error) {
	p := readParameters(r)
	query := ExplainQuery{
		Key: p.query["key"], Since: p.since(), Until: p.until(), Limit: p.limit(defaultMoments, maxMoments),
		Through: p.query.Get("through"), Unfolded: p.flag("unfold"), Record: p.query.Get("record"), Lost: p.query.Get("lost"),
		Reader: p.query.Get("reader"), WhatIf: p.flag("whatIf"),
	}
	p.require(explainedMoment.MatchString(query.Through), "through must be the id of a moment")
	p.require(explainedRecord.MatchString(query.Record) && explainedRecord.MatchString(query.Lost), "record and lost must be the id of a record: 32 hex digits")
	p.require(query.Record == "" || query.Lost == "", "give record or lost, not both")
	query.Draft, err = h.readTried(w, r, p)
	if err != nil {
		return explanation, err
	}
	run := h.beginRun(w, r)
	explanation, err = h.Analysis.Explain(run.ctx, query)
	return explanation, run.end(err)
}

func (h handlers) getSteps(_ http.ResponseWriter, r *http.Request) (diagram, error) {
	rule, steps, err := h.Analysis.Steps(r.Context(), chi.URLParam(r, "id"))
	return diagramOf(rule, steps), err
}

func (h handlers) getKeyInQuery(_ http.ResponseWriter, r *http.Request) (LiveKey, error) {
	return h.Analysis.Key(r.Context(), chi.URLParam(r, "id"), func(int) []string { return r.URL.Query()["key"] })
}

// getKeyInPath takes one segment of the path for each part of the key. The last part gets the rest, with any slashes.
func (h handlers) getKeyInPath(_ http.ResponseWriter, r *http.Request) (LiveKey, error) {
	// chi's parameter is unescaped for some paths and not for others.
	const segmentsBefore = 5
	escaped := strings.SplitN(r.URL.EscapedPath(), "/", segmentsBefore+1)[segmentsBefore]
	return h.Analysis.Key(r.Context(), chi.URLParam(r, "id"), func(parts int) []string {
		key := strings.SplitN(escaped, "/", max(parts, 1))
		for i := range key {
			key[i], _ = url.PathUnescape(key[i]) // EscapedPath is well formed
		}
		return key
	})
}
