package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/lang/query"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

// QueryJob describes a query over a source's history.
type QueryJob struct {
	model.SQLQuery
	Query query.Query
	// Begin is called once the run has its turn and the history is open. If any of these returns an error, the run ends with it.
	Begin    func() error
	Progress func(model.Progress) error
	Row      func(json.RawMessage) error
}

var errRowLimit = errors.New("there are more rows than were asked for")

type queryRun struct {
	QueryJob
	job     *runningJob
	history *history
	engines *engines
	// ending is set once time goes on past the newest event. open counts the rows from then on, given or not.
	ending bool
	open   uint64
	// atLimit is set at the first row past the limit.
	atLimit bool
}

// Query runs a query, with the live rules and features that it reads.
func (r *Runner) Query(ctx context.Context, src Source, job QueryJob) (result model.SQLResult, err error) {
	turn, err := r.takeTurn(ctx)
	if err != nil {
		return result, err
	}
	defer turn.end()
	run := &queryRun{QueryJob: job, job: &runningJob{Job: Job{Progress: job.Progress}, turn: turn}}
	settings := src.settings(job.Query.WithInputs(src.Settings.Rules), nil)
	run.history, err = turn.openHistory(ctx, src, job.Since, settings, []string{job.Query.Rule.ID}, 0)
	if err == nil {
		run.engines, err = turn.newEngines(run.history, src.Partitions, settings, run.take)
	}
	if err == nil {
		err = job.Begin()
	}
	if err != nil {
		return result, err
	}
	run.job.progress.Total = run.history.Total
	err = run.history.read(ctx, func(messages []engine.Message, early bool) error {
		if err := run.engines.process(ctx, split(src.Partitions, messages), early); err != nil {
			return err
		}
		if run.engines.stopped != nil {
			return io.EOF
		}
		return run.job.advance(len(messages))
	})
	if err == nil {
		err = run.engines.end(ctx)
	}
	if err == nil && !run.atLimit {
		run.ending = true
		err = run.engines.each(ctx, func(_ int, e *engine.Engine) ([]engine.Record, error) { return e.End(), nil })
	}
	if err != nil && !errors.Is(err, errRowLimit) {
		return result, err
	}
	return run.report(), nil
}

func (run *queryRun) take(records []engine.Record) error {
	given := &run.job.progress.Matches
	for _, r := range records {
		run.job.turn.pacer.Rest()
		row := run.Query.Row(r)
		switch {
		case row == "":
			continue
		case run.ending && run.EndAtLastEvent:
		case run.Limit > 0 && *given == run.Limit:
			run.atLimit = true
			return errRowLimit
		default:
			if err := run.Row(json.RawMessage(row)); err != nil {
				return err
			}
			*given++
		}
		if run.ending {
			run.open++
		}
	}
	return run.job.advance(0)
}

func (run *queryRun) report() model.SQLResult {
	status, before := run.engines.status()
	result := model.SQLResult{History: run.history.describe(status, before), Rows: run.job.progress.Matches}
	note := func(format string, args ...any) { result.Notes = append(result.Notes, fmt.Sprintf(format, args...)) }
	if run.atLimit {
		note("The query stopped at its limit of %s, and has more.", quantity.Count(run.Limit, "row", "rows"))
	}
	if stopped := run.engines.stopped; stopped != nil {
		note("The query stopped early: %v. Its rows %s Filter earlier, or shorten its windows and WITHIN.", stopped, completeUpTo(run.engines.complete))
	}
	switch {
	case run.open == 0:
	case run.EndAtLastEvent:
		note("Windows and matches that are still open at the newest event are left out. If no more events came, they would give %s.", quantity.Count(run.open, "row", "rows"))
	default:
		result.Open = run.open
		note("The last %s of windows or matches that are still open at the newest event, and may differ once more events come.",
			strings.TrimPrefix(quantity.Count(run.open, "row is", "rows are"), "1 "))
	}
	if run.history.beginsInside() && result.History.Messages > 0 && slices.ContainsFunc(run.Query.Plan.Parts, (*sql.Part).HasState) {
		note("The query began at %s, so its first windows, frames and matches lack the events before that.", timeText(run.history.start))
	}
	result.Notes = slices.Concat(result.Notes, run.history.caveats(), run.history.notes(), explain.SourceNotes(status), lateNotes(result.History))
	for _, s := range status.Rules {
		result.Incomplete = result.Incomplete || s.Dropped > 0
		if s.ID != run.Query.Rule.ID {
			result.Notes = append(result.Notes, explain.InputNotes(status, s)...)
			continue
		}
		for _, text := range explain.RuleNotes(status, s) {
			note("%s", strings.Replace(text, "The rule ", "The query ", 1))
		}
		if s.Dropped > 0 {
			note("Limits dropped %s, so rows may be missing or wrong.", quantity.Count(s.Dropped, "attempt, window or row", "attempts, windows or rows"))
		}
	}
	result.Incomplete = result.Incomplete || run.atLimit || run.engines.stopped != nil
	result.Notes = append([]string{}, result.Notes...) // never null
	return result
}
