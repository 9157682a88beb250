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
	"github.com/cepd/cepd/internal/files/batch"
	"github.com/cepd/cepd/internal/text/printable"
)

// openJob returns a job that lacks only its engine and its output, and the settings for that engine.
// A rule's id, if given, picks the source. The job's files are to be closed after an error too.
func (f *runFlags) openJob(cmd *cobra.Command, paths []string, ruleID string) (job batch.Job, settings engine.Config, err error) {
	if job.Input, err = f.inputOptions(); err != nil {
		return job, settings, err
	}
	if !slices.Contains([]string{"", "inf", "last-event"}, f.end) {
		return job, settings, usageErrorf("--end: write inf or last-event")
	}
	if settings, err = f.engineConfig(cmd, ruleID); err != nil {
		return job, settings, err
	}
	job.Input.Limits, job.EndAtLastEvent = settings.Limits, f.end == "last-event"
	if paths, err = inputPaths(cmd, paths); err != nil {
		return job, settings, err
	}
	for _, path := range paths {
		file, err := batch.Open(path, cmd.InOrStdin())
		if err != nil {
			return job, settings, err
		}
		job.Files, settings.Files = append(job.Files, file), append(settings.Files, file.Name)
	}
	// The clock has no say over files, so that a run can be repeated.
	live := len(job.Files) == 1 && job.Files[0].IsPipe()
	if job.Silence = live && cmd.Flags().Changed("idle"); !job.Silence {
		settings.Time.Idle = engine.Forever
	}
	return job, settings, nil
}

func closeFiles(job batch.Job) {
	for _, file := range job.Files {
		file.Close()
	}
}

func runJob(cmd *cobra.Command, job batch.Job) (batch.Summary, error) {
	signal.Ignore(syscall.SIGPIPE) // a closed output is then an error, and the summary still comes
	if isTerminal(cmd.ErrOrStderr()) && (!isTerminal(cmd.InOrStdin()) || !job.Files[0].IsPipe()) {
		progress := batch.ShowProgress(cmd.ErrOrStderr(), job.Files)
		defer progress.Stop()
		if isTerminal(job.Output) {
			job.Output = progress.Above(job.Output)
		}
	}
	return job.Run(cmd.Context())
}

// jobError returns the error, if any, with which the command of a finished job fails.
func jobError(job batch.Job, summary batch.Summary, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE): // the reader has what it wanted, as with head
		return nil
	case errors.Is(err, batch.ErrInterrupted) && slices.ContainsFunc(job.Files, (*batch.File).IsPipe): // it has no other end
		return nil
	case err != nil:
		return errors.New(printable.Text(err.Error()))
	case summary.AllInvalid():
		return errors.New("every event is invalid")
	}
	return nil
}

func inputPaths(cmd *cobra.Command, paths []string) ([]string, error) {
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return nil, usageErrorf("standard input can be read only once")
	}
	if len(paths) > 0 {
		return paths, nil
	}
	if isTerminal(cmd.InOrStdin()) {
		return nil, usageErrorf("no input; name a file, pipe events in, or give - to type them")
	}
	return []string{"-"}, nil
}

// engineConfig returns the settings and the rules of the chosen source.
func (f *runFlags) engineConfig(cmd *cobra.Command, ruleID string) (engine.Config, error) {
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
	settings := c.Engine(source, set)
	if len(settings.Rules) == 0 {
		return engine.Config{}, fmt.Errorf("found no rule for the source %s in %q", source.Name, c.Rules)
	}
	settings.FixedRules = true
	// Files have no subjects: each is a lane itself, and none is partitioned.
	settings.Time.Lanes, settings.Partition = nil, engine.Partition{}
	return settings, nil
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
