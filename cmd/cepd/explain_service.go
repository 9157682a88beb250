package main

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/service/explain"
)

var (
	serviceOnlyFlags = []string{"server", "ca", "since", "record", "lost", "reader", "what-if"}
	// sharedFlags mean the same for files and for a service.
	sharedFlags = []string{"rule", "rules", "key", "until", "limit", "through", "unfold", "json"}
)

type serviceExplainFlags struct {
	since, record, lost, reader string
	whatIf                      bool
}

func (f *serviceExplainFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	addClientFlags(cmd)
	flags.StringVar(&f.since, "since", "24h", "`WHEN` a service's history begins: a duration back, a time in RFC 3339, or all")
	flags.StringVar(&f.record, "record", "", "`ID` of a service's record, which is listed with its whole attempt")
	flags.StringVar(&f.lost, "lost", "", "`ID` of an alert that a backtest of the drafts has lost; --key is the alert's")
	flags.StringVar(&f.reader, "reader", "", "`ID` of a live rule that reads the drafts, to explain in their place")
	flags.BoolVar(&f.whatIf, "what-if", false, "explain a service's live rule as if today's version had always run")
}

// asksService reports whether the command names a service, or names a rule and nothing to find it in.
func asksService(cmd *cobra.Command, paths []string) bool {
	local := len(paths) > 0 || changedFlag(cmd, []string{"rules", "config"}) != "" || os.Getenv("CEPD_RULES") != "" || os.Getenv("CEPD_CONFIG") != ""
	return cmd.Flags().Changed("server") || !local && cmd.Flags().Changed("rule")
}

// changedFlag returns the first of some flags that was given, or "".
func changedFlag(cmd *cobra.Command, names []string) string {
	if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
		return names[at]
	}
	return ""
}

func (f *explainFlags) askService(cmd *cobra.Command, paths []string) (err error) {
	const mostMoments = 1000
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(serviceOnlyFlags, flag.Name) && !slices.Contains(sharedFlags, flag.Name) {
			err = usageErrorf("--%s is for files; a service explains with its own settings", flag.Name)
		}
	})
	drafts, _ := cmd.Flags().GetStringArray("rules") // the flag exists
	switch {
	case err != nil:
		return err
	case len(paths) > 0:
		return usageErrorf("a service explains its own events; name no file, and give drafts with --rules")
	case f.rule == "" && len(drafts) == 0:
		return usageErrorf("--rule: name the live rule to explain")
	case f.limit < 1 || f.limit > mostMoments:
		return usageErrorf("--limit: a service lists 1 to %d moments at a time; --through goes further back", mostMoments)
	}
	if err := checkSince(f.service.since); err != nil {
		return err
	}
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	files, err := rulefiles.Find(drafts)
	if err != nil {
		return err
	}
	if len(drafts) > 0 && len(files) == 0 {
		return fmt.Errorf("found no rule file in %q", drafts)
	}
	result, err := service.Explain(cmd.Context(), files, url.Values{
		"rule": {f.rule}, "key": f.key, "since": {f.service.since}, "until": {f.until}, "limit": {strconv.Itoa(f.limit)},
		"through": {f.through}, "unfold": {strconv.FormatBool(f.unfold)},
		"record": {f.service.record}, "lost": {f.service.lost}, "reader": {f.service.reader}, "whatIf": {strconv.FormatBool(f.service.whatIf)},
	})
	if err != nil {
		return err
	}
	if f.json {
		return printIndented(cmd.OutOrStdout(), result)
	}
	return explain.WriteText(cmd.OutOrStdout(), result)
}
