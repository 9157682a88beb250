package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/daemon"
	"github.com/cepd/cepd/internal/files/heap"
	"github.com/cepd/cepd/rules"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Match rules against events from NATS",
		Long: "Serve reads events from JetStream, publishes records to cep.> and answers the HTTP API.\n" +
			"Without --nats it starts a NATS server in its own process.\n" +
			"Processes with the same --cluster share the work, and take over from each other.\n" +
			"It reads the rule files again when they change, and those and the tokens at SIGHUP.",
		Example: "  cepd serve --rules rules/\n  cepd serve --rules rules/ --nats nats://127.0.0.1:4222 --start 1h\n" +
			"  cepd serve --rules rules/ --cluster prod --nats nats://a:4222,nats://b:4222,nats://c:4222",
		Args: cobra.NoArgs,
		RunE: serve,
	}
	addSettingFlags(cmd, true)
	cmd.Flags().String("from-savepoint", "", "start in the state of this savepoint `FILE`")
	addEngineFlags(cmd)
	return cmd
}

// units returns how many engines the service has, each with a state budget of its own.
func units(c config.Config) (count int) {
	for _, s := range c.Sources {
		count += max(s.Partitions.Count, 1)
	}
	return count
}

func serve(cmd *cobra.Command, _ []string) error {
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	defer heap.Limit(c.Limits.Engine.StateBytes, units(c))()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	var from checkpoint.Savepoint
	if flag := cmd.Flags().Lookup("from-savepoint"); flag.Changed {
		from, err = readSavepoint(flag.Value.String())
		if err != nil {
			return err
		}
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	d, err := daemon.StartFrom(cmd.Context(), c, rules.Set{}, from, log)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	go func() {
		for range hangups {
			d.Reload(cmd.Context())
		}
	}()
	if err := d.Wait(); err != nil {
		return err
	}
	log.Info("cepd has stopped")
	return nil
}
