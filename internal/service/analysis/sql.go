package analysis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/lang/query"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// SQL runs a query over the stored events, and gives write each line of the reply.
func (a *Analyzer) SQL(ctx context.Context, asked model.SQLQuery, write func(model.SQLLine) error) error {
	state := a.host.Catalog().State()
	q, acrossPartitions, err := a.loadQuery(ctx, state, asked)
	if err != nil {
		return err
	}
	source := a.config.Sources[slices.IndexFunc(a.config.Sources, func(s config.Source) bool { return s.Name == q.Rule.Source })]
	if acrossPartitions {
		q.Warnings = append(q.Warnings, rules.Problem{Message: fmt.Sprintf(
			"the source %s is partitioned by %s and the query is not, so it runs over all partitions with one watermark, and cannot be saved as a rule",
			source.Name, source.Partitions.Part(0).By)})
		source.Partitions = config.Partitions{}
	}
	begin := func() error {
		return write(model.SQLLine{Query: &model.SQLPlan{Source: source.Name, Columns: q.Columns(), Plan: q.Plan.String(), Warnings: q.Warnings}})
	}
	if asked.PlanOnly {
		return begin()
	}
	result, err := a.runner.Query(ctx, a.backtestSource(state, source), backtest.QueryJob{
		SQLQuery: asked, Query: q, Begin: begin,
		Progress: func(now model.Progress) error { return write(model.SQLLine{Progress: &now}) },
		Row:      func(row json.RawMessage) error { return write(model.SQLLine{Row: row}) },
	})
	if err != nil {
		return runError(err)
	}
	return write(model.SQLLine{Result: &result})
}

// loadQuery also accepts a query that only its source's partitions keep from being a rule.
func (a *Analyzer) loadQuery(ctx context.Context, state *catalog.State, asked model.SQLQuery) (q query.Query, acrossPartitions bool, err error) {
	select {
	case a.checks <- struct{}{}:
		defer func() { <-a.checks }()
	case <-ctx.Done():
		return q, false, context.Cause(ctx)
	}
	options := a.config.RuleOptions()
	options.Lists, options.Rules = state.ListValues(), state.Running()
	q, err = query.Load(asked.Text, asked.Source, options)
	if err != nil && slices.ContainsFunc(a.config.Sources, func(s config.Source) bool { return s.Partitions.Count > 0 }) {
		options.Partitions, acrossPartitions = nil, true
		q, err = query.Load(asked.Text, asked.Source, options)
	}
	if problems, failed := errors.AsType[rules.Problems](err); failed {
		return q, false, model.Refusal{Status: http.StatusBadRequest, Detail: "the query does not load", Problems: problems}
	}
	return q, acrossPartitions, nil
}
