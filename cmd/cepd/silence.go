package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
)

type silenceOptions struct {
	request     model.SilenceRequest
	key, labels []string
}

func newSilenceCommand() *cobra.Command {
	var options silenceOptions
	cmd := &cobra.Command{
		Use:   "silence",
		Short: "Keep the sinks of a running service from sending some alerts for a time",
		Long: "Silence has the sinks pass over the records that have the rule, the key and all the labels that are given.\n" +
			"It prints the silence's id. What still fires at the silence's end is sent then.",
		Example: "  cepd silence --rule host-down --key web-1 --for 2h --comment 'new disk'\n  cepd silence list\n  cepd silence end ID",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return addSilence(cmd, options) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.request.Rule, "rule", "", "`ID` of the rule")
	flags.StringArrayVar(&options.key, "key", nil, "the `KEY`; repeat it for each part of a key of several")
	flags.StringArrayVar(&options.labels, "label", nil, "a label, as `NAME=VALUE`; may be repeated")
	flags.StringVar(&options.request.For, "for", "", "how long it lasts, as a `DURATION` such as 2h")
	flags.StringVar(&options.request.Comment, "comment", "", "`TEXT` that tells others why")
	_ = cmd.MarkFlagRequired("for") // it is defined above
	cmd.MarkFlagsOneRequired("rule", "key", "label")
	list := &cobra.Command{Use: "list", Short: "List the silences in force", Args: cobra.NoArgs, RunE: listSilences}
	list.Flags().Bool("json", false, "print a line of JSON for each silence")
	end := &cobra.Command{Use: "end ID...", Short: "End silences now", Args: cobra.MinimumNArgs(1), RunE: endSilences}
	for _, each := range []*cobra.Command{cmd, list, end} {
		addClientFlags(each)
	}
	cmd.AddCommand(list, end)
	return cmd
}

func addSilence(cmd *cobra.Command, options silenceOptions) error {
	request := options.request
	// An unset shell variable must not widen the silence.
	if cmd.Flag("rule").Changed && request.Rule == "" || slices.Equal(options.key, []string{""}) {
		return usageErrorf("--rule and --key cannot be empty; leave one out to silence any")
	}
	if len(options.key) > 0 {
		request.Key = model.KeyJSON(options.key, false)
	}
	request.Labels = map[string]string{}
	for _, label := range options.labels {
		name, value, found := strings.Cut(label, "=")
		if _, repeated := request.Labels[name]; !found || repeated {
			return usageErrorf("--label %q: write NAME=VALUE, once for each name", label)
		}
		request.Labels[name] = value
	}
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	added, err := service.AddSilence(cmd.Context(), request)
	if err != nil {
		return err
	}
	warnOfUnknownRule(cmd, service, added.Rule)
	cmd.PrintErrln("silenced until", added.End.Format(time.RFC3339))
	_, err = fmt.Fprintln(cmd.OutOrStdout(), printable.Text(added.ID))
	return err
}

func listSilences(cmd *cobra.Command, _ []string) error {
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	inForce, err := service.Silences(cmd.Context())
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSONLines(cmd.OutOrStdout(), inForce)
	}
	return printSilences(cmd.OutOrStdout(), inForce)
}

func printSilences(out io.Writer, inForce []model.Silence) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(inForce) == 0 {
		fmt.Fprintln(table, "no silence is in force")
	} else {
		fmt.Fprintln(table, "ID\tRULE\tKEY\tLABELS\tUNTIL\tCOMMENT")
	}
	for _, s := range inForce {
		var labels []string
		for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
			labels = append(labels, name+"="+s.Labels[name])
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", printable.Text(s.ID), cmp.Or(printable.Text(s.Rule), "-"), shownKey(s.Key),
			cmp.Or(printable.Short(strings.Join(labels, " ")), "-"), s.End.Format(time.RFC3339), printable.Short(s.Comment))
	}
	return table.Flush()
}

func endSilences(cmd *cobra.Command, ids []string) error {
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := service.EndSilence(cmd.Context(), id); err != nil {
			return err
		}
		cmd.PrintErrln("ended", printable.Text(id))
	}
	return nil
}
