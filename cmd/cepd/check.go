package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Validate rule files and the configuration",
		Long: "Check reads rule files, or folders of them, and reports every problem with its line and column.\n" +
			"With --config it also validates that file, and without a PATH it checks the rules named there.",
		Example: "  cepd check rules/\n  cepd check --config cepd.yaml",
		RunE:    check,
	}
	addEngineFlags(cmd)
	return cmd
}

func check(cmd *cobra.Command, paths []string) error {
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("rules") {
		c.Rules = append(c.Rules, paths...)
	} else if len(paths) > 0 {
		c.Rules = paths
	}
	if len(c.Rules) == 0 && c.File == "" {
		return usageErrorf("nothing to check; name a rule file or a folder, or give --config")
	}
	set, err := rulesToCheck(c)
	if err != nil {
		return err
	}
	verdict := fmt.Sprintf("%d rules are fine", len(set.Rules))
	switch len(set.Rules) {
	case 0:
		verdict = "the configuration is fine; it names no rules"
	case 1:
		verdict = "1 rule is fine"
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict)
	return err
}

// rulesToCheck accepts any source where there is no configuration file to say which exist.
func rulesToCheck(c config.Config) (rules.Set, error) {
	if c.File == "" {
		return rules.Load(c.Rules, rules.Options{Limits: c.Limits.Rules})
	}
	return c.LoadRules()
}
