// Command cepd finds patterns in streams of events. Each subcommand has a file of its name, and newRootCommand lists them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // --time-zone works on machines without a zone database

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/rules"
)

const (
	exitFailure = 1
	exitMisuse  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, newRootCommand(), os.Args[1:]))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "cepd",
		Short:         "cepd finds patterns in streams of events",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("cepd {{.Version}}\n")
	root.AddCommand(
		newDemoCommand(),
		newRunCommand(),
		newSQLCommand(),
		newExplainCommand(),
		newBacktestCommand(),
		newServeCommand(),
		newSavepointCommand(),
		newListCommand(),
		newApplyCommand(),
		newAlertsCommand(),
		newSilenceCommand(),
		newCheckCommand(),
		newTestCommand(),
		newVersionCommand(),
	)
	addCompletions(root)
	return root
}

// execute runs the command that args name, prints its error and returns the exit code.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	// Cobra's usage errors have no type, so any error before a command starts counts as misuse.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("cepd:", describe(err))
	if _, misuse := errors.AsType[usageError](err); misuse || !started {
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return exitMisuse
	}
	return exitFailure
}

// describe puts a count before a list of problems, so that each problem's line starts with file:line:column, as editors expect.
func describe(err error) string {
	text := strings.TrimSpace(err.Error())
	_, isList := errors.AsType[rules.Problems](err) // the configuration's problems have this type too
	if lines := strings.Count(text, "\n") + 1; lines > 1 && isList {
		return fmt.Sprintf("%d problems\n%s", lines, text)
	}
	return text
}

// usageError is a mistake on the command line.
type usageError struct{ error }

// usageErrorf returns an error that makes cepd exit with exitMisuse.
func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}
