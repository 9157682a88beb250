package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/demo"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch the example rules find fraud and outages in made-up traffic",
		Long: "Demo runs the service and its NATS server on a temporary folder, publishes made-up payments and host metrics,\n" +
			"and shows the alerts of the example rules. Where a usual port is taken, it picks a free one.\n" +
			"It reads no configuration, and removes its data when it stops.",
		Args: cobra.NoArgs,
		RunE: runDemo,
	}
}

func runDemo(cmd *cobra.Command, _ []string) error {
	// A closed terminal or pipe must not kill the process before it has removed its folder.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()

	colour := isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return demo.Run(ctx, cmd.OutOrStdout(), colour, log)
}
