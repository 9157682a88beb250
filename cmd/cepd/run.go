package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/heap"
	"github.com/cepd/cepd/internal/input"
	"github.com/cepd/cepd/internal/printable"
	"github.com/cepd/cepd/internal/replay"
)

// runFlags are the flags of the commands that read events from files.
type runFlags struct {
	source, end                          string
	format, encoding, delimiter, decimal string
	columns, textColumns                 []string
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --rules PATH [FILE...]",
		Short: "Match rules over files or standard input",
		Long: "Run reads events from JSON or CSV files, or from standard input if FILE is - or left out.\n" +
			"It writes records to standard output, one JSON object a line, and a summary to standard error.\n" +
			"Several files are merged by time. Silence moves time only on a pipe, and only with --idle.",
		Example: "  cepd run --rules rules/ events.jsonl\n" +
			"  cepd run --rules cold.yaml --out-of-orderness 1h readings.csv\n" +
			"  tail -f app.log | cepd run --rules rules/ --idle 1s",
		RunE: f.run,
	}
	f.addTo(cmd)
	return cmd
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	addEngineFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.source, "source", "", "`NAME` of the source whose rules and time settings apply, where there are several")
	flags.StringVar(&f.end, "end", "", "`WHERE` time stops: inf lets every deadline pass, last-event does not (default inf)")
	flags.StringVar(&f.format, "format", "", "`FORMAT` of the input: json or csv (default: by name and content)")
	flags.StringVar(&f.encoding, "encoding", "", "`NAME` of the input's encoding (default: UTF-8, UTF-16 or Windows-1252, by content)")
	flags.StringSliceVar(&f.columns, "columns", nil, "`NAMES` of the columns of a CSV that has no header, as in a,b,c")
	flags.StringSliceVar(&f.textColumns, "text-columns", nil, "`NAMES` of the CSV columns that stay text, whatever they look like")
	flags.StringVar(&f.delimiter, "delimiter", "", "`CHARACTER` between the cells of a CSV, or tab (default: by content)")
	flags.StringVar(&f.decimal, "decimal", "", "decimal `MARK` of a CSV: point or comma (default: by content)")
}

func (f *runFlags) run(cmd *cobra.Command, paths []string) error {
	defer heap.Prepare()()
	job, settings, err := f.openJob(cmd, paths, "")
	defer closeFiles(job)
	if err != nil {
		return err
	}
	if job.Engine, err = engine.New(settings); err != nil {
		return err
	}
	job.Output = cmd.OutOrStdout()
	summary, err := runJob(cmd, job)
	if err == nil || summary.Status.Messages > 0 {
		cmd.PrintErr(summary)
	}
	return jobError(job, summary, err)
}

// openJob returns a job that lacks only its engine and its output, and the settings for that engine.
// A rule's id, if given, picks the source. The job's files are to be closed after an error too.
func (f *runFlags) openJob(cmd *cobra.Command, paths []string, ruleID string) (job replay.Job, settings engine.Config, err error) {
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
		file, err := replay.Open(path, cmd.InOrStdin())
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

func closeFiles(job replay.Job) {
	for _, file := range job.Files {
		file.Close()
	}
}

func runJob(cmd *cobra.Command, job replay.Job) (replay.Summary, error) {
	signal.Ignore(syscall.SIGPIPE) // a closed output is then an error, and the summary still comes
	if isTerminal(cmd.ErrOrStderr()) && (!isTerminal(cmd.InOrStdin()) || !job.Files[0].IsPipe()) {
		progress := replay.ShowProgress(cmd.ErrOrStderr(), job.Files)
		defer progress.Stop()
		if isTerminal(job.Output) {
			job.Output = progress.Above(job.Output)
		}
	}
	return job.Run(cmd.Context())
}

// jobError returns the error, if any, with which the command of a finished job fails.
func jobError(job replay.Job, summary replay.Summary, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE): // the reader has what it wanted, as with head
		return nil
	case errors.Is(err, replay.ErrInterrupted) && slices.ContainsFunc(job.Files, (*replay.File).IsPipe): // it has no other end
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

func (f *runFlags) inputOptions() (o input.Options, err error) {
	var known bool
	formats := map[string]input.Format{"": "", "json": input.JSON, "jsonl": input.JSON, "csv": input.CSV}
	if o.Format, known = formats[strings.ToLower(f.format)]; !known {
		return o, usageErrorf("--format: write json or csv")
	}
	if o.Decimal, known = map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[f.decimal]; !known {
		return o, usageErrorf("--decimal: write point or comma")
	}
	switch d := f.delimiter; {
	case d == "tab" || d == `\t`:
		o.Delimiter = '\t'
	case len(d) == 1 && !strings.ContainsAny(d, "\"\r\n"):
		o.Delimiter = d[0]
	case d != "":
		return o, usageErrorf("--delimiter: write tab, or one ASCII character that is not a quote")
	}
	if f.encoding != "" {
		if o.Encoding, err = htmlindex.Get(f.encoding); err != nil {
			return o, usageErrorf("--encoding: unknown encoding %q; write a name such as utf-8, windows-1251 or shift_jis", f.encoding)
		}
	}
	for _, name := range f.columns {
		o.Columns = append(o.Columns, strings.TrimSpace(name))
	}
	for _, name := range f.textColumns {
		o.TextColumns = append(o.TextColumns, strings.TrimSpace(name))
	}
	return o, nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
