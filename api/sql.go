package api

import (
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/service/model"
)

type (
	// SQLQuery asks for the rows of a query over a source's history.
	SQLQuery = model.SQLQuery
	// SQLLine is one line of the reply of POST /v1/sql.
	SQLLine = model.SQLLine
	// SQLPlan is what is known of a query before it runs.
	SQLPlan = model.SQLPlan
	// SQLResult sums up a query that has run.
	SQLResult = model.SQLResult
)

// Queries runs SQL over the stored events. It changes nothing and publishes nothing.
type Queries interface {
	// SQL gives write each line of the reply but an error, and ends if write fails.
	SQL(ctx context.Context, query SQLQuery, write func(SQLLine) error) error
}

func (h handlers) routeQueries(routes routes) {
	routes.needing(access.Edit).With(parameters("since", "source", "end", "limit", "plan")).Post("/v1/sql", answer(h.sql))
}

func (h handlers) sql(w http.ResponseWriter, r *http.Request) error {
	p := readParameters(r)
	end := p.query.Get("end")
	query := SQLQuery{
		Source: p.query.Get("source"), Since: p.since(), EndAtLastEvent: end == "last-event",
		Limit: uint64(p.limit(math.MaxInt32, math.MaxInt32)), PlanOnly: p.flag("plan"),
	}
	p.require(slices.Contains([]string{"", "inf", "last-event"}, end), "end must be inf or last-event")
	if p.err != nil {
		return p.err
	}
	text, err := readBody(w, r, sql.MaxBytes, "move values to a list, or split the query into rules that read one another")
	if err != nil {
		return err
	}
	query.Text = string(text)
	run := h.beginRun(w, r)
	err = run.end(h.Queries.SQL(run.ctx, query, func(line SQLLine) error { return writeLine(run, line, line.Row == nil) }))
	if err == nil || run.lines == nil {
		return err
	}
	_ = writeLine(run, SQLLine{Error: err.Error()}, true) // if this fails, the client has gone
	return nil
}
