package main

import (
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/files/batch"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// openJob returns a job that lacks only its engine and its output, and the settings for that engine.
// The rule's id, if given, picks the source. The caller must call closeFiles, even after an error.
func (f *jobFlags) openJob(cmd *cobra.Command, paths []string, ruleID string) (batch.Job, engine.Config, error) {
	return f.openJobWith(cmd, paths, func() (engine.Config, error) { return f.engineConfig(cmd, ruleID) })
}

// openJobWith is openJob for the settings that load returns.
func (f *jobFlags) openJobWith(cmd *cobra.Command, paths []string, load func() (engine.Config, error)) (job batch.Job, settings engine.Config, err error) {
	job.Input, err = f.inputOptions()
	if err != nil {
		return job, settings, err
	}
	if err := f.checkEnd(); err != nil {
		return job, settings, err
	}
	job.EndAtLastEvent = f.end == "last-event"
	settings, err = load()
	if err != nil {
		return job, settings, err
	}
	settings.FixedRules = true
	// Files have no subjects: each file is a lane, and there are no partitions.
	settings.Time.Lanes, settings.Partition = nil, engine.Partition{}
	job.Input.Limits, job.Input.Format = settings.Limits, f.fileFormat()
	// A document in a file may have any size, so the reader takes it apart.
	job.Input.EventsAt, settings.Input.EventsAt = settings.Input.EventsAt, ""
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return job, settings, usageErrorf("standard input can be read only once")
	}
	if len(paths) == 0 {
		if isTerminal(cmd.InOrStdin()) {
			return job, settings, usageErrorf("no input; name a file, pipe events in, or give - to type them")
		}
		paths = []string{"-"}
	}
	columns, err := f.columnsOf(len(paths))
	if err != nil {
		return job, settings, err
	}
	for i, path := range paths {
		file, err := batch.Open(path, cmd.InOrStdin())
		if err != nil {
			return job, settings, err
		}
		file.Columns = columns[i]
		job.Files = append(job.Files, file)
		settings.Files = append(settings.Files, file.Name)
	}
	// The wall clock moves time only on a pipe, so that a run over files is repeatable.
	job.Silence = len(job.Files) == 1 && job.Files[0].IsPipe() && cmd.Flags().Changed("idle")
	if !job.Silence {
		settings.Time.Idle = engine.Forever
	}
	return job, settings, nil
}

func (f *jobFlags) checkEnd() error {
	if !slices.Contains([]string{"", "inf", "last-event"}, f.end) {
		return usageErrorf("--end: write inf or last-event")
	}
	return nil
}

func closeFiles(job batch.Job) {
	for _, file := range job.Files {
		file.Close()
	}
}

// runJob changes the job's Output while a progress bar shares the terminal with it.
func runJob(cmd *cobra.Command, job *batch.Job) (batch.Summary, error) {
	signal.Ignore(syscall.SIGPIPE) // a closed output is then an error, and the summary is still printed
	if isTerminal(cmd.ErrOrStderr()) && (!isTerminal(cmd.InOrStdin()) || !job.Files[0].IsPipe()) {
		progress := batch.ShowProgress(cmd.ErrOrStderr(), job.Files)
		defer progress.Stop()
		if isTerminal(job.Output) {
			plain := job.Output
			job.Output = progress.Above(plain)
			defer func() { job.Output = plain }()
		}
	}
	return job.Run(cmd.Context())
}

// jobError decides whether a finished job makes its command fail, and with which error.
func jobError(job batch.Job, summary batch.Summary, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE): // the reader has closed the pipe, as head does
		return nil
	case errors.Is(err, batch.ErrInterrupted) && slices.ContainsFunc(job.Files, (*batch.File).IsPipe): // Ctrl-C is the normal end of a pipe
		return nil
	case err != nil:
		return errors.New(printable.Text(err.Error()))
	case summary.AllInvalid() && job.Input.Format == "" && strings.Contains(summary.FirstInvalid, "not JSON: unexpected"):
		return errors.New("every event is invalid; lines of text need --parse, --format logfmt or --format text")
	case summary.AllInvalid():
		return errors.New("every event is invalid")
	}
	return nil
}

// engineConfig returns the settings and the rules of the chosen source.
func (f *jobFlags) engineConfig(cmd *cobra.Command, ruleID string) (engine.Config, error) {
	c, err := loadConfig(cmd)
	if err != nil {
		return engine.Config{}, err
	}
	if len(c.Rules) == 0 {
		return engine.Config{}, usageErrorf("no rules; name a rule file or a folder with --rules")
	}
	set, err := c.LoadRules()
	if err != nil {
		return engine.Config{}, err
	}
	name := f.source
	for _, d := range set.Rules {
		if name == "" && d.Rule.ID == ruleID {
			name = d.Rule.Source
		}
	}
	source, err := chooseSource(c.Sources, name)
	if err != nil {
		return engine.Config{}, err
	}
	f.chosen = source
	settings := c.Engine(source, set)
	if len(settings.Rules) == 0 {
		return engine.Config{}, fmt.Errorf("found no rule for the source %s in %q", source.Name, c.Rules)
	}
	for _, d := range set.Rules {
		if d.Rule.Source == source.Name && len(d.Warnings) > 0 {
			printWarnings(cmd, inExpressions(d))
		}
	}
	return settings, nil
}

// inExpressions returns the warnings that explain why a rule may match nothing. The others are left to cepd check.
func inExpressions(d rules.Definition) []rules.Problem {
	found := rule.Checked(d.Rule).Warnings
	return slices.DeleteFunc(slices.Clone(d.Warnings), func(w rules.Problem) bool {
		return !slices.ContainsFunc(found, func(p pattern.Problem) bool { return p.Message == w.Message })
	})
}

func chooseSource(sources []config.Source, name string) (config.Source, error) {
	var names []string
	for _, s := range sources {
		if s.Name == name || name == "" && len(sources) == 1 {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return config.Source{}, usageErrorf("--source: name the source that the input stands for: %s", strings.Join(names, " or "))
}
