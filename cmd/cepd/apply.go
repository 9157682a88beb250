package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/rules"
)

func newApplyCommand() *cobra.Command {
	var options client.ApplyOptions
	var noWait, skipTests bool
	cmd := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Send rule files to a running service",
		Long: "Apply sends rule files, or folders of them, as one change: all of it takes effect, or none.\n" +
			"It first runs the rules' tests, and changes nothing if one fails.\n" +
			"It shows how the files differ from the service, and whose changes in the console or the API they undo.\n" +
			"It says for each rule whether its open attempts are kept. The rules then belong to the API.\n" +
			"If rules must first read history, it waits for that. Stopping the command does not stop them.",
		Example: "  cepd apply --dry-run rules/\n  CEPD_TOKEN=... cepd apply --prune --server https://cepd.example:8080 rules/",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, paths []string) error { return apply(cmd, paths, options, !skipTests, !noWait) },
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the differences and what would be kept, reset and read, and change nothing")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "delete the API's rules that are not in the files, as far as the token may")
	cmd.Flags().StringArrayVar(&options.Scope, "scope", nil, "prune only the ids that fit this `PATTERN`, such as 'fraud-*'; may be repeated")
	cmd.Flags().BoolVar(&skipTests, "skip-tests", false, "do not run the rules' tests")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "do not wait for a warm-up")
	addClientFlags(cmd)
	return cmd
}

func apply(cmd *cobra.Command, paths []string, options client.ApplyOptions, test, wait bool) error {
	for _, pattern := range options.Scope {
		if err := access.CheckPattern(pattern); err != nil {
			return usageErrorf("--scope: %w", err)
		}
	}
	if options.Scope != nil && !options.Prune {
		return usageErrorf("--scope narrows --prune; give that too")
	}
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
	if test {
		if err := testOnService(cmd, service, files, options); err != nil {
			return err
		}
	}
	outcome, err := service.Apply(cmd.Context(), files, options)
	if err != nil {
		return err
	}
	printWarnings(cmd, outcome.Warnings)
	if err := printDifferences(cmd.OutOrStdout(), outcome); err != nil {
		return err
	}
	if err := printOutcome(cmd.OutOrStdout(), outcome); err != nil || options.DryRun || !wait {
		return err
	}
	return awaitWarmup(cmd, service, outcome.Rules)
}

// testOnService runs the files' tests where the lists and rules that they read are.
func testOnService(cmd *cobra.Command, service *client.Client, files []string, options client.ApplyOptions) error {
	const wayRound = "nothing was changed; --skip-tests applies the files without their tests"
	check, err := checkOnService(cmd, service, files, nil)
	if err != nil {
		options.DryRun = true
		outcome, refused := service.Apply(cmd.Context(), files, options)
		if _, bad := errors.AsType[rules.Problems](refused); bad && len(check.Problems) > 0 {
			return nil // the upload reports them, and then the service's status has them too
		}
		if refused != nil || len(outcome.Rules) == 0 { // files with only lists have no tests
			return refused
		}
		if pruned := deletedRules(outcome); pruned != nil && len(check.Problems) > 0 { // they may read what the files change
			check, err = checkOnService(cmd, service, files, pruned)
		}
	}
	if err != nil {
		return fmt.Errorf("the tests could not be run: %s\n%s", err.Error(), wayRound)
	}
	failed := slices.DeleteFunc(slices.Clone(check.Tests), func(r rules.TestResult) bool { return r.Passed })
	for _, result := range failed {
		for _, line := range describeTest(result, false) {
			fmt.Fprintln(cmd.ErrOrStderr(), printable.Text(line))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %s failed, so %s", len(failed), quantity.Count(len(check.Tests), "test", "tests"), wayRound)
	}
	return nil
}

// checkOnService also fails if the files do not load.
func checkOnService(cmd *cobra.Command, service *client.Client, files, without []string) (model.Check, error) {
	check, err := service.Check(cmd.Context(), files, without)
	if err == nil && len(check.Problems) > 0 {
		err = rules.Problems(check.Problems)
	}
	return check, err
}

func deletedRules(outcome model.Outcome) (ids []string) {
	for _, rule := range outcome.Rules {
		if rule.State == "deleted" {
			ids = append(ids, rule.ID)
		}
	}
	return ids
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
