package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
)

func newApplyCommand() *cobra.Command {
	var options client.ApplyOptions
	var noWait bool
	cmd := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Send rule files to a running service",
		Long: "Apply sends rule files, or folders of them, as one change: all of it takes effect, or none.\n" +
			"It says for each rule whether its open attempts are kept. The rules then belong to the API.\n" +
			"If rules must first read history, it waits for that. Stopping the command does not stop them.",
		Example: "  cepd apply --dry-run rules/\n  CEPD_TOKEN=... cepd apply --prune --server https://cepd.example:8080 rules/",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, paths []string) error { return apply(cmd, paths, options, !noWait) },
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would be kept, reset and read, and change nothing")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "delete the API's rules that are not in the files")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "do not wait for a warm-up")
	addClientFlags(cmd)
	return cmd
}

func apply(cmd *cobra.Command, paths []string, options client.ApplyOptions, wait bool) error {
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	for _, path := range paths { // with --prune, a folder that is empty by mistake would delete live rules
		if files, err := rulefiles.Find([]string{path}); err == nil && len(files) == 0 {
			return fmt.Errorf("%s has no .yaml, .yml or .json file", path)
		}
	}
	files, err := rulefiles.Find(paths)
	if err != nil {
		return err
	}
	outcome, err := service.Apply(cmd.Context(), files, options)
	if err != nil {
		return err
	}
	printWarnings(cmd, outcome.Warnings)
	if err := printOutcome(cmd.OutOrStdout(), outcome); err != nil || options.DryRun || !wait {
		return err
	}
	return awaitWarmup(cmd, service, outcome.Rules)
}

// printOutcome gives a line to each rule and list that changes, and counts the others.
func printOutcome(out io.Writer, outcome model.Outcome) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	changed := 0
	row := func(cells ...string) {
		changed++
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	for _, rule := range outcome.Rules {
		if rule.Changed {
			row("rule "+rule.ID, fmt.Sprint("version ", rule.Version), rule.State+": "+rule.Reason+warmingNote(rule.Warming, outcome.DryRun))
		}
	}
	for _, list := range outcome.Lists {
		if list.State != "unchanged" {
			row("list "+list.Name, fmt.Sprint("size ", list.Size), list.State)
		}
	}
	format := "%d changed, %d unchanged\n"
	if outcome.DryRun {
		format = "%d would change, %d would not; this was a dry run\n"
	}
	fmt.Fprintf(table, format, changed, len(outcome.Rules)+len(outcome.Lists)-changed)
	if outcome.Pending != "" {
		fmt.Fprintln(table, "stored, but not in force yet:", printable.Text(outcome.Pending))
	}
	return table.Flush()
}
