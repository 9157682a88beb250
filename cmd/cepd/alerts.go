package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

const alertsPerRequest = 1000

func newAlertsCommand() *cobra.Command {
	var query model.AlertQuery
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "alerts",
		Short:   "List what is firing in a running service",
		Long:    "Alerts lists every key that a rule is firing for, the newest first.",
		Example: "  cepd alerts\n  cepd alerts --rule host-down --key web-1 --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return listAlerts(cmd, query, asJSON) },
	}
	cmd.Flags().StringVar(&query.Rule, "rule", "", "only the alerts of the rule with this `ID`")
	cmd.Flags().StringArrayVar(&query.Key, "key", nil, "only the alerts of this `KEY`; repeat it for each part of a key of several")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each alert")
	addClientFlags(cmd)
	return cmd
}

func listAlerts(cmd *cobra.Command, query model.AlertQuery, asJSON bool) error {
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	var alerts []model.Alert
	query.Limit = alertsPerRequest
	for more := true; more; more = query.After != "" {
		page, err := service.Alerts(cmd.Context(), query)
		if err != nil {
			return err
		}
		alerts, query.After = append(alerts, page.Alerts...), page.Next
	}
	if len(alerts) == 0 {
		warnOfUnknownRule(cmd, service, query.Rule)
	}
	if asJSON {
		return printJSONLines(cmd.OutOrStdout(), alerts)
	}
	return printAlerts(cmd.OutOrStdout(), alerts)
}

func printAlerts(out io.Writer, alerts []model.Alert) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(alerts) > 0 {
		fmt.Fprintln(table, "RULE\tKEY\tSINCE\tSTATE\tWHY")
	}
	silenced := 0
	for _, a := range alerts {
		state := "firing"
		if a.Shadow {
			state = "shadow"
		} else if a.Silenced {
			state, silenced = "silenced", silenced+1
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable.Text(a.Rule), shownKey(a.Key), a.Since.Format(time.RFC3339), state,
			printable.Short(cmp.Or(a.Message, string(a.Data), a.Description)))
	}
	fmt.Fprintf(table, "%s firing, %d silenced\n", quantity.Count(len(alerts), "alert is", "alerts are"), silenced)
	return table.Flush()
}

func shownKey(key json.RawMessage) string {
	return cmp.Or(printable.Short(strings.Join(model.KeyParts(key), ", ")), "-")
}

func printJSONLines[T any](out io.Writer, items []T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	return nil
}

// warnOfUnknownRule keeps a misspelt id from passing for a rule that is quiet.
func warnOfUnknownRule(cmd *cobra.Command, service *client.Client, id string) {
	if id == "" {
		return
	}
	if ids, err := service.RuleIDs(cmd.Context()); err == nil && !slices.Contains(ids, id) {
		cmd.PrintErrf("warning: the service has no rule %q\n", id)
	}
}
