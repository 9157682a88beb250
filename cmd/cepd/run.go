package main

import (
	"github.com/spf13/cobra"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/batch"
	"github.com/cepd/cepd/internal/files/heap"
)

func newRunCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "run --rules PATH [FILE...]",
		Short: "Match rules over files or standard input",
		Long: "Run reads events from files of JSON, CSV or logs, or from standard input if FILE is - or left out.\n" +
			"It writes records to standard output, one JSON object a line, and a summary to standard error.\n" +
			"Several files are merged by time. Silence moves time only on a pipe, and only with --idle.",
		Example: "  cepd run --rules rules/ events.jsonl\n" +
			"  cepd run --rules cold.yaml --out-of-orderness 1h readings.csv\n" +
			"  cepd run --rules ssh.yaml --parse syslog --time-year 2026 auth.log\n" +
			"  tail -f app.log | cepd run --rules rules/ --idle 1s",
		RunE: f.run,
	}
	f.addTo(cmd)
	return cmd
}

func (f *jobFlags) run(cmd *cobra.Command, paths []string) error {
	defer heap.Prepare()()
	job, settings, err := f.openJob(cmd, paths, "")
	defer closeFiles(job)
	if err != nil {
		return err
	}
	_, err = runToOutput(cmd, job, settings)
	return err
}

// runToOutput runs an open job, with its records on standard output and its summary on standard error.
func runToOutput(cmd *cobra.Command, job batch.Job, settings engine.Config) (summary batch.Summary, err error) {
	defer heap.Limit(settings.Limits.StateBytes, 1)()
	job.Engine, err = engine.New(settings)
	if err != nil {
		return summary, err
	}
	job.Output = cmd.OutOrStdout()
	summary, err = runJob(cmd, &job)
	if err == nil || summary.Status.Messages > 0 {
		cmd.PrintErr(summary)
	}
	return summary, jobError(job, summary, err)
}
