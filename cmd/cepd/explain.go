package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/heap"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/text/printable"
)

type explainFlags struct {
	jobFlags
	rule, until string
	key         []string
	limit       int
	json        bool
	// through and unfold go back to what a limit or a fold has left out.
	through string
	unfold  bool
	service serviceExplainFlags
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain [--rules PATH] --rule ID --key KEY [FILE...]",
		Short: "Say what a rule does with each event of one key, and why",
		Long: "Explain reads events as run does, and lists each event and deadline of one key in order,\n" +
			"with what it did to each attempt and the records that came of it.\n\n" +
			"With --server, or with neither rules nor files, it asks a running service what its live rule did.\n" +
			"With --server and --rules, it asks what those drafts would have done with the service's events.",
		Example: "  cepd explain --rules rules/ --rule card-testing --key c1 events.jsonl\n" +
			"  cepd explain --rules login.yaml --key ann --key 10.0.0.7 logins.csv\n" +
			"  cepd explain --server localhost:8080 --rule card-testing --key c1 --since 1h",
		RunE: f.explain,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.rule, "rule", "", "`ID` of the rule, where there are several")
	flags.StringArrayVar(&f.key, "key", nil, "`KEY` to explain; repeat it for each part of a key that has several")
	flags.StringVar(&f.until, "until", "", "event `TIME`, in RFC 3339, after which nothing is listed")
	flags.IntVar(&f.limit, "limit", 1000, "list the latest `N` events and deadlines; 0 lists all, but not on a service")
	flags.StringVar(&f.through, "through", "", "`ID` of the moment after which nothing is listed")
	flags.BoolVar(&f.unfold, "unfold", false, "list each event of a run that changes nothing")
	flags.BoolVar(&f.json, "json", false, "write the explanation as JSON")
	f.service.addTo(cmd)
	f.addTo(cmd)
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, paths []string) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if asksService(cmd, paths) {
		return f.askService(cmd, paths)
	}
	if name := changedFlag(cmd, serviceOnlyFlags); name != "" {
		return usageErrorf("--%s is for a running service; name one with --server", name)
	}
	job, settings, err := f.openJob(cmd, paths, f.rule)
	defer closeFiles(job)
	if err != nil {
		return err
	}
	rule, err := chooseRule(settings.Rules, f.rule)
	if err != nil {
		return err
	}
	if err := explain.CheckKey(rule, f.key); err != nil {
		return usageErrorf("--key: %s", printable.Text(err.Error()))
	}
	defer heap.Limit(settings.Limits.StateBytes, 1)()
	job.Output = cmd.OutOrStdout()
	var out explanationWriter = explain.NewTextWriter(jobOutput{&job})
	if f.json {
		spooled := &jsonExplanation{out: job.Output}
		defer spooled.close()
		out = spooled
	}
	if options.Limit == 0 {
		options.Each = out.Add
	}
	explainer, err := explain.New(settings, rule, f.key, options)
	if err != nil {
		return err
	}
	job.Engine = explainer.Engine
	summary, err := runJob(cmd, &job)
	if err != nil && summary.Status.Messages == 0 {
		return jobError(job, summary, err)
	}
	result := explainer.Finish()
	result.Notes = append(result.Notes, summary.Notes...)
	if result.Truncated {
		result.Notes = append(result.Notes, "--limit 0 lists every moment and record, and --until TIME ends the list early.")
	}
	if summary.Status.Invalid > 0 {
		result.Notes = append(result.Notes, "cepd run gives the reason for each invalid event.")
	}
	return jobError(job, summary, cmp.Or(err, out.Finish(result)))
}

func (f *explainFlags) options() (explain.Options, error) {
	if f.limit < 0 {
		return explain.Options{}, usageErrorf("--limit: write a number of moments, or 0 for all")
	}
	until, err := time.Parse(time.RFC3339Nano, f.until)
	if err != nil && f.until != "" {
		return explain.Options{}, usageErrorf("--until: write a time such as 2026-01-31T09:30:00Z")
	}
	return explain.Options{Limit: f.limit, Unfolded: f.unfold, Until: until, Through: f.through}, nil
}

func chooseRule(rules []engine.Rule, id string) (engine.Rule, error) {
	const maxNamed = 20
	var ids []string
	for _, r := range rules {
		if r.ID == id || id == "" && len(rules) == 1 {
			return r, nil
		}
		ids = append(ids, r.ID)
	}
	if len(ids) > maxNamed {
		ids = append(ids[:maxNamed], fmt.Sprintf("and %d more", len(ids)-maxNamed))
	}
	if id == "" {
		return engine.Rule{}, usageErrorf("--rule: name one of %s", strings.Join(ids, ", "))
	}
	return engine.Rule{}, usageErrorf("--rule: there is no rule %q; the rules are %s", id, strings.Join(ids, ", "))
}
