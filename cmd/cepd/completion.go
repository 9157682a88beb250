package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cepd/cepd/rules"
)

// flagWords are the values to offer for a flag. Some flags take other values too.
var flagWords = map[string][]string{
	"time-mode":        {"event", "ingestion"},
	"time-unit":        {"s", "ms", "us", "ns"},
	"out-of-orderness": {"0s", "1s", "1m", "inf"},
	"idle":             {"1s", "1m", "off"},
	"stall-after":      {"1m", "off"},
	"max-future":       {"1h", "off"},
	"start":            {"new", "all", "1h"},
	"since":            {"1h", "24h", "7d", "all"},
	"end":              {"inf", "last-event"},
	"format":           {"json", "csv"},
	"output":           {"table", "json", "csv"},
	"encoding":         {"utf-8", "utf-16le", "utf-16be", "windows-1252"},
	"delimiter":        {"tab"},
	"decimal":          {"point", "comma"},
}

var completeYAML = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)

// addCompletions tells shells what each argument and flag below cmd can be. It goes by their placeholders in the help, such as FILE.
func addCompletions(cmd *cobra.Command) {
	switch {
	case strings.Contains(cmd.Use, "FILE"): // any file will do, as shells assume
	case strings.Contains(cmd.Use, "PATH"):
		cmd.ValidArgsFunction = completeYAML
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.NoOptDefVal == "" {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, completeFlag(flag)))
		}
	})
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func completeFlag(flag *pflag.Flag) cobra.CompletionFunc {
	switch value, _ := pflag.UnquoteUsage(flag); {
	case flag.Name == "rule":
		return completeRuleID
	case flag.Name == "config" || value == "PATH":
		return completeYAML
	case value == "FILE":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case value == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return cobra.FixedCompletions(flagWords[flag.Name], cobra.ShellCompDirectiveNoFileComp)
}

// completeRuleID offers the rules that the command line has named so far. If they do not load, it offers none.
func completeRuleID(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	c, _ := loadConfig(cmd)
	if strings.HasSuffix(strings.TrimSuffix(cmd.Use, "]"), "PATH...") {
		c.Rules = append(c.Rules, args...)
	}
	set, _ := rules.Load(c.Rules, rules.Options{})
	for _, d := range set.Rules {
		ids = append(ids, d.Rule.ID)
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
