package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/daemon"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/rules"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Validate rule files and the configuration",
		Long: "Check reads rule files, or folders of them, and reports every problem with its line and column.\n" +
			"It also warns, without failing, about rules that load but will surprise.\n" +
			"With --config it also validates that file, and without a PATH it checks the rules named there.",
		Example: "  cepd check rules/\n  cepd check --config cepd.yaml",
		RunE:    check,
	}
	addRuleFileFlags(cmd)
	return cmd
}

func check(cmd *cobra.Command, paths []string) error {
	set, err := loadRuleFiles(cmd, paths)
	if err != nil {
		return err
	}
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if c.File != "" {
		if err := c.HTTP.CheckOpen(); err != nil {
			return fmt.Errorf("%s: %w", c.File, err)
		}
	}
	ofSinks := c.SinkWarnings(set)
	printWarnings(cmd, ofSinks)
	warnings := len(ofSinks)
	for _, d := range set.Rules {
		printWarnings(cmd, d.Warnings)
		warnings += len(d.Warnings)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), checkVerdict(len(set.Rules), len(set.Lists), warnings))
	return err
}

func checkVerdict(ruleCount, lists, warnings int) string {
	verdict := quantity.Count(ruleCount, "rule", "rules")
	if lists > 0 {
		verdict += " and " + quantity.Count(lists, "list", "lists")
	}
	switch {
	case ruleCount+lists == 0:
		verdict = "the configuration is fine; it names no rules"
	case ruleCount == 1 && lists == 0:
		verdict += " is fine"
	default:
		verdict += " are fine"
	}
	if warnings > 0 {
		verdict += ", with " + quantity.Count(warnings, "warning", "warnings")
	}
	return verdict
}

// addRuleFileFlags adds the flags of the commands that read rules without running a source.
func addRuleFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringArray("list", nil, "`NAME` of a list that the service has but the files do not; it counts as empty; may be repeated")
	addEngineFlags(cmd)
}

// loadRuleFiles reads the rules that a command's arguments, flags and configuration name.
func loadRuleFiles(cmd *cobra.Command, paths []string) (rules.Set, error) {
	c, err := loadConfig(cmd)
	if err != nil {
		return rules.Set{}, err
	}
	if cmd.Flags().Changed("rules") {
		c.Rules = append(c.Rules, paths...)
	} else if len(paths) > 0 {
		c.Rules = paths
	}
	options := daemon.RuleOptions(c)
	if c.File == "" {
		if len(c.Rules) == 0 {
			return rules.Set{}, usageErrorf("nothing to %s; name a rule file or a folder, or give --config", cmd.Name())
		}
		options.Sources, options.Times[""] = nil, c.Sources[0].Time // without a configuration, any source name is accepted
	}
	names, _ := cmd.Flags().GetStringArray("list") // addRuleFileFlags has defined it
	for _, name := range names {
		list, err := engine.NewList(name, []byte("{}")) // an empty lookup table, which also serves as a list
		if err != nil {
			return rules.Set{}, usageErrorf("--list: %w", err)
		}
		options.Lists = append(options.Lists, list)
	}
	set, err := rules.Load(c.Rules, options)
	if err == nil {
		err = daemon.CheckCycles(c, set)
	}
	return set, err
}
