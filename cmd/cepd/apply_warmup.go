package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

const (
	warmupPoll = 200 * time.Millisecond
	// warmupPatience is how long apply waits for a warm-up that fails, or for a service that does not answer.
	warmupPatience = 30 * time.Second
)

func warmingNote(w *model.Warming, dryRun bool) string {
	switch {
	case w == nil:
		return ""
	case dryRun:
		return "; would read " + quantity.Count(w.Total, "event", "events") + " to warm up"
	}
	return "; warming from " + quantity.Count(w.Total, "event", "events")
}

// awaitWarmup draws a progress bar until the rules of a change are in force, and then says what they cover.
func awaitWarmup(cmd *cobra.Command, service *client.Client, changes []model.RuleChange) error {
	warms := slices.ContainsFunc(changes, func(c model.RuleChange) bool { return c.Warming != nil })
	if !warms {
		if status, err := service.Status(cmd.Context()); err == nil { // the change is in force whatever this says
			return printCoverage(cmd.OutOrStdout(), status, changes)
		}
		return nil
	}
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionSetDescription("warming"), progressbar.OptionSetVisibility(isTerminal(cmd.ErrOrStderr())))
	for well := time.Now(); ; {
		status, err := service.Status(cmd.Context())
		waiting := false
		var slowest model.Warming
		if err == nil {
			slowest, waiting, err = slowestWarmup(status, changes)
		}
		switch {
		case err == nil && !waiting:
			_ = bar.Clear() // errors in drawing are no reason to fail
			return printCoverage(cmd.OutOrStdout(), status, changes)
		case errors.Is(err, client.ErrForbidden):
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "the warm-up goes on; a token needs the right read to wait for it")
			return err
		case err == nil:
			well = time.Now()
			bar.ChangeMax64(int64(max(slowest.Total, slowest.Read+1))) // a full bar is drawn no more
			_ = bar.Set64(int64(slowest.Read))
		case time.Since(well) > warmupPatience:
			_ = bar.Clear()
			return fmt.Errorf("the change is stored, and the service goes on trying to warm it up: %w", err)
		}
		if err := retry.Sleep(cmd.Context(), warmupPoll); err != nil {
			_ = bar.Clear()
			return fmt.Errorf("the change is stored, and its warm-up goes on: %w", err)
		}
	}
}

// slowestWarmup fails if the status cannot tell, as while a source moves to another node.
func slowestWarmup(status model.Status, changes []model.RuleChange) (slowest model.Warming, waiting bool, err error) {
	for _, r := range status.Rules {
		if r.Warming == nil || !slices.ContainsFunc(changes, func(c model.RuleChange) bool { return c.ID == r.ID }) {
			continue
		}
		if r.Warming.Error != "" {
			return slowest, true, fmt.Errorf("rule %s: %s", printable.Text(r.ID), printable.Text(r.Warming.Error))
		}
		if !waiting || r.Warming.Progress < slowest.Progress {
			slowest, waiting = *r.Warming, true
		}
	}
	if i := slices.IndexFunc(status.Sources, func(s model.SourceStatus) bool { return s.Stream == "" }); i >= 0 {
		return slowest, true, fmt.Errorf("source %s: %s", printable.Text(status.Sources[i].Name), printable.Text(status.Sources[i].Error))
	}
	return slowest, waiting, nil
}

// printCoverage has a line for each rule that was warming, or that does not report yet.
func printCoverage(out io.Writer, status model.Status, changes []model.RuleChange) error {
	for _, c := range changes {
		at := slices.IndexFunc(status.Rules, func(r model.RuleStatus) bool { return r.ID == c.ID })
		var r model.RuleStatus
		if at >= 0 {
			r = status.Rules[at]
		}
		var line string
		switch {
		case c.Warming == nil && (!c.Changed || !r.Uncovered) || c.State == "deleted":
			continue
		case r.Version != c.Version || r.Paused != c.Paused:
			line = "was replaced by a later change"
		case r.Uncovered && r.ReportsFrom.IsZero():
			line = "has no history, and reports nothing until its warmup has passed after the first event"
		case r.Uncovered:
			line = "is covered since " + r.CoveredSince.Format(time.RFC3339) + ", and reports nothing until " + r.ReportsFrom.Format(time.RFC3339)
		case r.CoveredSince.IsZero():
			line = "is in force"
		default:
			line = "is in force, and covered since " + r.CoveredSince.Format(time.RFC3339)
		}
		if _, err := fmt.Fprintln(out, "rule", c.ID, line); err != nil {
			return err
		}
	}
	return nil
}
