package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/cli/rows"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/files/batch"
	"github.com/cepd/cepd/internal/files/heap"
	"github.com/cepd/cepd/internal/lang/query"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/rules"
)

type sqlFlags struct {
	jobFlags
	output, since string
	plan          bool
}

var errIncomplete = errors.New("a limit has made the result incomplete")

func newSQLCommand() *cobra.Command {
	var f sqlFlags
	cmd := &cobra.Command{
		Use:   "sql QUERY [FILE...]",
		Short: "Run a SQL query over files, standard input or a running service's history",
		Long: "Sql runs a query over files of JSON, CSV or logs, or standard input, which are the table events. QUERY is its text, or a .sql file.\n" +
			"It writes the rows to standard output, and a summary to standard error.\n" +
			"With --rules, the query can read those rules, lists and features.\n" +
			"With --server or --since, a service runs it over the events in its stream, with its own rules and settings.",
		Example: "  cepd sql 'SELECT card, amount FROM events WHERE amount > 500' events.jsonl\n" +
			"  cepd sql --output csv totals.sql events.csv > totals.csv\n" +
			"  cepd sql --server localhost:8080 --since 1h totals.sql",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("no query; write one in quotes, as in cepd sql 'SELECT * FROM events' events.jsonl")
			}
			return nil
		},
		RunE: f.sql,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "`FORMAT` of the rows: table, json or csv (default: a table on a terminal, else JSON Lines)")
	flags.BoolVar(&f.plan, "plan", false, "print the stages that the query becomes, and read no events")
	flags.StringVar(&f.since, "since", "1h", "`WHEN` a service's history begins: a duration back, a time in RFC 3339, or all")
	addClientFlags(cmd)
	f.addTo(cmd)
	return cmd
}

func (f *sqlFlags) sql(cmd *cobra.Command, args []string) error {
	printing, err := f.printing(cmd)
	if err != nil {
		return err
	}
	text, err := readQuery(args[0])
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("server") || cmd.Flags().Changed("since") {
		return f.askService(cmd, text, args[1:], printing)
	}
	q, settings, err := f.load(cmd, text)
	if err != nil {
		return err
	}
	text.warn(cmd, q.Warnings)
	if f.plan {
		return printPlan(cmd, q.Plan.String())
	}
	printing.Columns = q.Columns()
	return f.runOnFiles(cmd, q, settings, args[1:], printing)
}

func (f *sqlFlags) printing(cmd *cobra.Command) (rows.Options, error) {
	o := rows.Options{Format: rows.Format(strings.ToLower(f.output)), Terminal: isTerminal(cmd.OutOrStdout())}
	switch o.Format {
	case rows.Table, rows.JSON, rows.CSV:
	case "", "jsonl":
		o.Format = rows.JSON
		if o.Terminal && f.output == "" {
			o.Format = rows.Table
		}
	default:
		return o, usageErrorf("--output: write table, json or csv")
	}
	return o, nil
}

// load returns the query, and the settings of an engine that runs it with the rules that it reads.
func (f *sqlFlags) load(cmd *cobra.Command, text queryText) (q query.Query, settings engine.Config, err error) {
	c, err := loadConfig(cmd)
	if err != nil {
		return q, settings, err
	}
	set, err := c.LoadRules()
	if err != nil {
		return q, settings, err
	}
	options := c.RuleOptions()
	options.Partitions = nil
	for _, d := range set.Rules {
		options.Rules = append(options.Rules, d.Rule)
	}
	for _, d := range set.Lists {
		options.Lists = append(options.Lists, d.List)
	}
	q, err = query.Load(text.text, f.source, options)
	if err != nil {
		return q, settings, text.mark(err)
	}
	f.chosen, err = chooseSource(c.Sources, q.Rule.Source)
	settings = c.Engine(f.chosen, set)
	settings.Rules = q.WithInputs(settings.Rules)
	if !cmd.Flags().Changed("max-burst-bytes") { // it protects a stream and its sinks, and here would only lose rows
		settings.Limits.BurstBytes = 0
	}
	return q, settings, err
}

func (f *sqlFlags) runOnFiles(cmd *cobra.Command, q query.Query, settings engine.Config, paths []string, printing rows.Options) error {
	defer heap.Prepare()()
	job, settings, err := f.openJobWith(cmd, paths, func() (engine.Config, error) { return settings, nil })
	defer closeFiles(job)
	if err != nil {
		return err
	}
	printing.Live = slices.ContainsFunc(job.Files, (*batch.File).IsPipe)
	var printer *rows.Printer
	job.Query, job.NewEncoder = q.Rule.ID, func(out io.Writer) batch.Encoder {
		printer = rows.NewPrinter(out, printing)
		return rowEncoder{printer, q}
	}
	summary, err := runToOutput(cmd, job, settings)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(summary.Status.Rules, func(r engine.RuleStatus) bool { return r.Dropped > 0 }):
		return errIncomplete
	}
	return printer.Lost()
}

// rowEncoder prints those of a job's records that are a query's rows.
type rowEncoder struct {
	*rows.Printer
	query query.Query
}

func (e rowEncoder) Encode(r engine.Record) error {
	if row := e.query.Row(r); row != "" {
		return e.Add(row)
	}
	return nil
}

func printPlan(cmd *cobra.Command, plan string) error {
	for line := range strings.Lines(plan) {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), printable.Text(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

// queryText is a query, and the name under which its problems are shown.
type queryText struct{ name, text string }

func readQuery(arg string) (queryText, error) {
	if !strings.HasSuffix(strings.ToLower(arg), ".sql") || sql.Mentions(strings.ToUpper(arg), "SELECT") && sql.Mentions(strings.ToUpper(arg), "FROM") {
		return queryText{"query", arg}, nil
	}
	file, err := os.Open(arg)
	if err != nil {
		return queryText{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, sql.MaxBytes+1))
	if len(text) > sql.MaxBytes {
		err = fmt.Errorf("%s is over %d KiB, which is the limit of a query", printable.Text(arg), sql.MaxBytes>>10)
	}
	return queryText{arg, string(text)}, err
}

// mark shows each of an error's problems above its line of the query, with a caret at its place.
func (q queryText) mark(err error) error {
	problems, isList := errors.AsType[rules.Problems](err)
	if !isList {
		return err
	}
	var marked []error
	for _, p := range problems {
		marked = append(marked, errors.New(q.show(p)))
	}
	return errors.Join(marked...)
}

func (q queryText) warn(cmd *cobra.Command, warnings []rules.Problem) {
	for _, w := range warnings {
		w.Message = "warning: " + w.Message
		cmd.PrintErrln(q.show(w))
	}
}

func (q queryText) show(p rules.Problem) string {
	p.File = q.name
	lines := query.Lines(q.text)
	if p.Line < 1 || p.Line > len(lines) {
		return p.String()
	}
	const context = 60 // characters on each side of the place
	line := []rune(strings.ReplaceAll(lines[p.Line-1], "\t", " "))
	at := min(max(p.Column-1, 0), len(line))
	before, after := string(line[:at]), string(line[at:])
	if at > context {
		before = "…" + string(line[at-context:at])
	}
	if len(line) > at+context {
		after = string(line[at:at+context]) + "…"
	}
	before = printable.Text(before)
	return fmt.Sprintf("%s\n  %s%s\n  %s^", p, before, printable.Text(after), strings.Repeat(" ", uniseg.StringWidth(before)))
}
