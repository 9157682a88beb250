package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

const (
	entriesPerRequest = 1000
	maxImportBytes    = 32 << 20
)

// listOptions are the flags of all the list commands.
type listOptions struct {
	length, data, from string
	reset, asJSON      bool
	query              model.EntryQuery
}

func newListCommand() *cobra.Command {
	var o listOptions
	withClient := func(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("for") && o.length == "" { // an unset shell variable must not make an entry last for good
				return errors.New("--for is empty; give a duration such as 24h, or leave it out")
			}
			service, err := newClient(cmd)
			if err != nil {
				return err
			}
			return run(cmd, service, args)
		}
	}
	add := &cobra.Command{
		Use:   "add LIST [VALUE...]",
		Short: "Put values in a list, for a time or for good",
		Long: "Add makes an entry for each value. An entry lies over the list's own values, so it works on a file's list,\n" +
			"and outlasts a reload and an apply. Adding a value again replaces its entry.",
		Example: "  cepd list add blocked-cards 4111111111111111 --for 24h\n  cepd list add blocked-cards --from cards.txt\n" +
			`  cepd list add limits shop-7 --value '{"daily": 500}'`,
		Args: cobra.MinimumNArgs(1),
		RunE: withClient(o.add),
	}
	add.Flags().StringVar(&o.length, "for", "", "end the entries after this `DURATION`")
	add.Flags().StringVar(&o.data, "value", "", "the `JSON` that a lookup table is to give for each")
	add.Flags().StringVar(&o.from, "from", "", "add those of this `FILE`, or of - for standard input: one a line, or a JSON array or object")
	add.MarkFlagsMutuallyExclusive("value", "from")

	remove := &cobra.Command{
		Use:     "remove LIST VALUE...",
		Short:   "Take values out of a list",
		Long:    "Remove drops the entry of a value that was added, and hides one that is the list's own.",
		Example: "  cepd list remove blocked-cards 4111111111111111\n  cepd list remove hosts web-3 --for 2h\n  cepd list remove hosts web-3 --reset",
		Args:    cobra.MinimumNArgs(2),
		RunE: withClient(func(cmd *cobra.Command, service *client.Client, args []string) error {
			return editEach(cmd, args[1:], func(value string) (model.Entry, error) {
				return service.RemoveEntry(cmd.Context(), args[0], value, o.length, o.reset)
			})
		}),
	}
	remove.Flags().StringVar(&o.length, "for", "", "hide the list's own values only for this `DURATION`")
	remove.Flags().BoolVar(&o.reset, "reset", false, "only drop the entries, so that the list's own values decide again")
	remove.MarkFlagsMutuallyExclusive("for", "reset")

	show := &cobra.Command{
		Use:     "show [LIST]",
		Short:   "Show a list's values and entries, or all lists",
		Example: "  cepd list show\n  cepd list show blocked-cards --search 4111\n  cepd list show blocked-cards --entries --limit 0 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE:    withClient(o.show),
	}
	show.Flags().StringVar(&o.query.Search, "search", "", "only the values that contain this `TEXT`, in any case")
	show.Flags().BoolVar(&o.query.OnlyEntries, "entries", false, "only the values that have an entry")
	show.Flags().IntVar(&o.query.Limit, "limit", entriesPerRequest, "show at most `N` values; 0 means all")
	show.Flags().BoolVar(&o.asJSON, "json", false, "print a line of JSON for each")

	cmd := &cobra.Command{Use: "list", Short: "Add to, remove from and show the lists of a running service", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, sub := range []*cobra.Command{add, remove, show} {
		addClientFlags(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func (o *listOptions) add(cmd *cobra.Command, service *client.Client, args []string) error {
	list, values := args[0], args[1:]
	if (o.from == "") == (len(values) == 0) {
		return errors.New("give either values or --from")
	}
	if o.from == "" {
		return editEach(cmd, values, func(value string) (model.Entry, error) {
			return service.AddEntry(cmd.Context(), list, value, o.length, []byte(o.data))
		})
	}
	content, err := readImport(cmd, o.from)
	if err != nil {
		return err
	}
	imported, err := service.ImportEntries(cmd.Context(), list, content, o.length)
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "added %s to %s%s\n", quantity.Count(imported.Added, "value", "values"), printable.Text(list), until(imported.Expires))
	}
	return err
}

// readImport returns the values of a file as JSON.
func readImport(cmd *cobra.Command, path string) ([]byte, error) {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	content, err := io.ReadAll(io.LimitReader(in, maxImportBytes+1))
	if err != nil || len(content) > maxImportBytes {
		return nil, cmp.Or(err, fmt.Errorf("%s is over %d MiB", path, maxImportBytes>>20))
	}
	if !utf8.Valid(content) {
		return nil, fmt.Errorf("%s is not UTF-8", path)
	}
	content = bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))
	if bytes.HasPrefix(content, []byte("[")) || bytes.HasPrefix(content, []byte("{")) {
		return content, nil
	}
	values := []string{}
	for line := range strings.Lines(string(content)) {
		if value := strings.TrimSpace(line); value != "" {
			values = append(values, value)
		}
	}
	return json.Marshal(values)
}

// editEach says what has become of each value, and stops at the first that is refused.
func editEach(cmd *cobra.Command, values []string, edit func(value string) (model.Entry, error)) error {
	for _, value := range values {
		e, err := edit(value)
		if err != nil {
			return err
		}
		var outcome string
		switch {
		case e.State == "added" && e.Own && !e.Expires.IsZero():
			outcome = "is in %s" + until(e.Expires) + ", and after that as one of the list's own values"
		case e.State == "added":
			outcome = "is in %s" + until(e.Expires)
		case e.State == "hidden":
			outcome = "is hidden in %s" + until(e.Expires)
		case e.Own:
			outcome = "is in %s as one of its own values"
		default:
			outcome = "is no longer in %s"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s "+outcome+"\n", printable.Text(e.Value), printable.Text(e.List))
	}
	return nil
}

func until(expires time.Time) string {
	if expires.IsZero() {
		return ""
	}
	return " until " + expires.Format(time.RFC3339)
}

func (o *listOptions) show(cmd *cobra.Command, service *client.Client, args []string) error {
	if len(args) == 0 {
		return o.showLists(cmd, service)
	}
	query, total := o.query, 0
	query.List = args[0]
	var entries []model.Entry
	for more := true; more; more = query.After != "" && len(entries) != o.query.Limit {
		query.Limit = entriesPerRequest
		if o.query.Limit != 0 {
			query.Limit = min(query.Limit, o.query.Limit-len(entries))
		}
		page, err := service.Entries(cmd.Context(), query)
		if err != nil {
			return err
		}
		entries, total, query.After = append(entries, page.Entries...), page.Total, page.Next
	}
	if query.After != "" {
		defer cmd.PrintErrf("these are the first %d of %d; see others with --search, --entries or --limit\n", len(entries), total)
	}
	if o.asJSON {
		return printJSONLines(cmd.OutOrStdout(), entries)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "VALUE\tSTATE\tUNTIL\tBY\tDATA")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable.Text(e.Value), printable.Text(e.State), cmp.Or(strings.TrimPrefix(until(e.Expires), " until "), "-"),
			cmp.Or(printable.Short(e.By), "-"), cmp.Or(printable.Short(string(e.Data)), "-"))
	}
	return table.Flush()
}

func (o *listOptions) showLists(cmd *cobra.Command, service *client.Client) error {
	if o.query.Search != "" || o.query.OnlyEntries {
		return errors.New("--search and --entries need the name of a list")
	}
	lists, err := service.Lists(cmd.Context())
	if err != nil {
		return err
	}
	if o.asJSON {
		return printJSONLines(cmd.OutOrStdout(), lists)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LIST\tMEMBERS\tENTRIES\tOWNER\tREAD BY")
	for _, l := range lists {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\n", printable.Text(l.Name), l.Members, l.Entries, printable.Text(cmp.Or(l.File, l.Owner)),
			cmp.Or(printable.Short(strings.Join(l.Readers, ", ")), "-"))
	}
	return table.Flush()
}
