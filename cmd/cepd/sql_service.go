package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"syscall"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/cli/rows"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

// askService has a running service run the query over its history.
func (f *sqlFlags) askService(cmd *cobra.Command, text queryText, paths []string, printing rows.Options) error {
	if err := cmp.Or(refuseFileOptions(cmd, paths), checkSince(f.since), f.checkEnd()); err != nil {
		return err
	}
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	body, err := service.SQL(cmd.Context(), text.text, client.SQLOptions{Since: f.since, Source: f.source, End: f.end, Plan: f.plan})
	if err != nil {
		return text.mark(err)
	}
	defer body.Close()
	lines := json.NewDecoder(body)
	var first model.SQLLine
	if err := lines.Decode(&first); err != nil || first.Query == nil {
		return errors.New("the service does not answer as cepd does")
	}
	text.warn(cmd, first.Query.Warnings)
	if f.plan {
		return printPlan(cmd, first.Query.Plan)
	}
	printing.Columns = first.Query.Columns
	signal.Ignore(syscall.SIGPIPE)
	switch err := followQuery(cmd, lines, printing); {
	case errors.Is(err, syscall.EPIPE): // the reader has closed the pipe, as head does
		return nil
	case cmd.Context().Err() != nil:
		return errors.New("the query was cancelled, so rows may be missing")
	default:
		return err
	}
}

func refuseFileOptions(cmd *cobra.Command, paths []string) (err error) {
	if len(paths) > 0 {
		return usageErrorf("a query reads files or a service's history, not both; leave out the files, or --server and --since")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"server", "ca", "since", "source", "end", "output", "plan"}, flag.Name) {
			err = usageErrorf("--%s is for files; a service has its own rules and settings", flag.Name)
		}
	})
	return err
}

// followQuery prints the rows as they come, and then the summary.
func followQuery(cmd *cobra.Command, lines *json.Decoder, printing rows.Options) error {
	bar := newHistoryBar(cmd, true)
	printer := rows.NewPrinter(aboveBar{bar, cmd.OutOrStdout()}, printing)
	result, err := readRows(lines, printer, bar)
	_ = bar.Clear() // errors in drawing are no reason to fail
	if err := cmp.Or(err, printer.Close()); err != nil {
		return err
	}
	read := result.History
	cmd.PrintErrf("%s, %s, %d late, %d invalid\n",
		quantity.Count(read.Messages, "event", "events"), quantity.Count(result.Rows, "row", "rows"), read.Late, read.Invalid)
	for _, note := range result.Notes {
		cmd.PrintErrln(printable.Text(note))
	}
	if result.Incomplete {
		return errIncomplete
	}
	return printer.Lost()
}

func readRows(lines *json.Decoder, printer *rows.Printer, bar *progressbar.ProgressBar) (result model.SQLResult, err error) {
	for err == nil {
		var line model.SQLLine
		switch failure := lines.Decode(&line); {
		case failure != nil:
			err = fmt.Errorf("the reply ended early, so rows may be missing: %w", failure)
		case line.Error != "":
			err = errors.New(printable.Text(line.Error))
		case line.Result != nil:
			return *line.Result, nil
		case line.Row != nil:
			err = printer.Add(string(line.Row))
		case line.Progress != nil:
			err = printer.Flush()
			drawProgress(bar, "rows", *line.Progress)
		}
	}
	return result, err
}

// aboveBar takes a progress bar off the terminal before each write.
type aboveBar struct {
	bar *progressbar.ProgressBar
	out io.Writer
}

func (a aboveBar) Write(text []byte) (int, error) {
	_ = a.bar.Clear()
	return a.out.Write(text)
}
