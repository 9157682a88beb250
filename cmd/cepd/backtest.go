package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/service/backtest"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

type backtestFlags struct {
	client.BacktestOptions
	json bool
}

func newBacktestCommand() *cobra.Command {
	var f backtestFlags
	cmd := &cobra.Command{
		Use:   "backtest PATH...",
		Short: "Say what draft rules would have reported on a running service's history",
		Long: "Backtest has a service run rule files, or folders of them, over the events in its stream, apart from its live rules.\n" +
			"Nothing is stored or published. Each draft is compared with the live rule of its id. Ctrl-C cancels the run.",
		Example: "  cepd backtest --since 24h rules/card-testing.yaml\n  cepd backtest --since all --records rules/ > records.jsonl",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.backtest,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Since, "since", "24h", "`WHEN` the history begins: a duration back, a time in RFC 3339, or all")
	flags.StringVar(&f.Rule, "rule", "", "`ID` of the one rule to run (default: all)")
	flags.BoolVar(&f.Records, "records", false, "write every record to standard output, and the result to standard error")
	flags.BoolVar(&f.json, "json", false, "write the result as JSON")
	addClientFlags(cmd)
	return cmd
}

func checkSince(since string) error {
	_, notDuration := quantity.Duration(since)
	_, notTime := time.Parse(time.RFC3339Nano, since)
	if notDuration != nil && notTime != nil && since != "all" {
		return usageErrorf("--since: write a duration such as 24h, a time such as 2026-01-31T09:30:00Z, or all")
	}
	return nil
}

func (f *backtestFlags) backtest(cmd *cobra.Command, paths []string) error {
	if err := checkSince(f.Since); err != nil {
		return err
	}
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	files, err := rulefiles.Find(paths)
	if err != nil {
		return err
	}
	body, err := service.Backtest(cmd.Context(), files, f.BacktestOptions)
	if err != nil {
		return err
	}
	defer body.Close()
	result, err := followBacktest(cmd, body, !f.Records || !isTerminal(cmd.OutOrStdout()))
	if cmd.Context().Err() != nil {
		return errors.New("the backtest was cancelled")
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if f.Records {
		out = cmd.ErrOrStderr()
	}
	if f.json {
		return printIndented(out, result)
	}
	return backtest.WriteText(out, result)
}

func newHistoryBar(cmd *cobra.Command, mayDraw bool) *progressbar.ProgressBar {
	return progressbar.NewOptions64(1, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionSetVisibility(mayDraw && isTerminal(cmd.ErrOrStderr())))
}

func drawProgress(bar *progressbar.ProgressBar, found string, now model.Progress) {
	if now.Total > 0 {
		bar.ChangeMax64(int64(now.Total))
		bar.Describe(fmt.Sprintf("%s: %d", found, now.Matches))
		_ = bar.Set64(int64(now.Read))
	}
}

// followBacktest writes the records as they come, and draws a progress bar if mayDraw is set and there is a terminal.
func followBacktest(cmd *cobra.Command, body io.Reader, mayDraw bool) (result model.Backtest, err error) {
	bar := newHistoryBar(cmd, mayDraw)
	records := bufio.NewWriter(cmd.OutOrStdout())
	defer func() {
		_ = bar.Clear() // errors in drawing are no reason to fail
		err = cmp.Or(err, records.Flush())
	}()
	for lines := json.NewDecoder(body); ; {
		var line model.BacktestLine
		switch err := lines.Decode(&line); {
		case err != nil:
			return result, fmt.Errorf("the reply ended before the result: %w", err)
		case line.Error != "":
			return result, errors.New(printable.Text(line.Error))
		case line.Result != nil:
			return *line.Result, nil
		case line.Progress != nil:
			drawProgress(bar, "matches", *line.Progress)
		case line.Record != nil:
			if _, err := records.Write(append(line.Record, '\n')); err != nil {
				return result, fmt.Errorf("write records: %w", err)
			}
		}
	}
}
