package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/rules"
)

func newTestCommand() *cobra.Command {
	var only []string
	var verbose bool
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the tests in rule files",
		Long: "Test gives each rule the events of its tests, and compares its records with those expected.\n" +
			"It needs no server, and a source's settings play no part. With --config and no PATH it reads the rules named there.",
		Example: "  cepd test rules/\n  cepd test --rule card-testing --verbose rules/",
		RunE:    func(cmd *cobra.Command, paths []string) error { return runTests(cmd, paths, only, verbose) },
	}
	cmd.Flags().StringArrayVar(&only, "rule", nil, "test only the rule with this `ID`; may be repeated")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show every test and its whole records")
	addRuleFileFlags(cmd)
	return cmd
}

func runTests(cmd *cobra.Command, paths, only []string, verbose bool) error {
	set, err := loadRuleFiles(cmd, paths)
	if err != nil {
		return err
	}
	for _, id := range only {
		if !slices.ContainsFunc(set.Rules, func(d rules.Definition) bool { return d.Rule.ID == id }) {
			return usageErrorf("--rule: the files have no rule %q", id)
		}
	}
	if len(only) > 0 {
		set.Rules = slices.DeleteFunc(set.Rules, func(d rules.Definition) bool { return !slices.Contains(only, d.Rule.ID) })
	}
	results, err := set.Test(cmd.Context())
	if err != nil {
		return err
	}
	return reportTests(cmd.OutOrStdout(), set, results, verbose)
}

func reportTests(out io.Writer, set rules.Set, results []rules.TestResult, verbose bool) error {
	var lines, untested []string
	failed, tested := 0, map[string]bool{}
	for _, r := range results {
		tested[r.Rule] = true
		if !r.Passed {
			failed++
		}
		if verbose || !r.Passed || len(r.Notes) > 0 {
			lines = append(lines, describeTest(r, verbose)...)
		}
	}
	for _, d := range set.Rules {
		if !tested[d.Rule.ID] {
			untested = append(untested, d.Rule.ID)
		}
	}
	if len(untested) > 0 {
		lines = append(lines, "no tests in: "+strings.Join(untested, ", "))
	}
	if failed == 0 {
		lines = append(lines, quantity.Count(len(results), "test", "tests")+" passed")
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, printable.Text(line)); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, quantity.Count(len(results), "test", "tests"))
	}
	return nil
}

func describeTest(r rules.TestResult, verbose bool) []string {
	verdict := "FAIL"
	if r.Passed {
		verdict = "ok"
	}
	lines := []string{fmt.Sprintf("%s:%d: %s %s: %s", r.File, r.Line, verdict, r.Rule, r.Name)}
	for _, difference := range r.Differences {
		lines = append(lines, "    "+difference)
	}
	for _, note := range r.Notes {
		lines = append(lines, "    note: "+note)
	}
	if verbose {
		for _, record := range r.Records {
			lines = append(lines, "    "+string(record))
		}
	}
	return lines
}
