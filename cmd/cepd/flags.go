package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/config"
)

// addEngineFlags adds the flags of every command that loads rules.
func addEngineFlags(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "configuration `FILE`")
	cmd.Flags().StringArray("rules", nil, "`PATH` of a rule file or a folder of them; may be repeated")
	addSettingFlags(cmd, false)
}

// addSettingFlags adds a flag for each setting that only a service has, or else for each of the other settings.
func addSettingFlags(cmd *cobra.Command, serveOnly bool) {
	cmd.Flags().SortFlags = false
	for _, s := range config.Settings() {
		if s.Serve == serveOnly {
			cmd.Flags().String(s.Flag, "", s.Usage)
		}
	}
}

// loadConfig returns the settings that the command's flags, the environment and the configuration file give.
func loadConfig(cmd *cobra.Command) (config.Config, error) {
	in := config.Inputs{Flags: map[string]string{}, LookupEnv: os.LookupEnv, Serve: cmd.Flags().Lookup("nats") != nil}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if paths, isList := flag.Value.(pflag.SliceValue); isList && flag.Name == "rules" {
			in.Rules = paths.GetSlice()
		} else {
			in.Flags[flag.Name] = flag.Value.String()
		}
	})
	c, err := config.Load(in)
	if _, badFlag := errors.AsType[config.FlagError](err); badFlag {
		return c, usageErrorf("%w", err)
	}
	return c, err
}

// addClientFlags adds the flags of every command that calls a running service. The token has no flag, since ps shows flags.
func addClientFlags(cmd *cobra.Command) {
	cmd.Flags().String("server", "", "`URL` of the service (default CEPD_SERVER, or http://"+config.Default().HTTP.Listen+"); its token is CEPD_TOKEN")
	cmd.Flags().String("ca", "", "PEM `FILE` with the certificates to trust for an https server (default CEPD_CA, or the system's)")
}

func newClient(cmd *cobra.Command) (*client.Client, error) {
	server := cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("CEPD_SERVER"), config.Default().HTTP.Listen)
	service, err := client.New(server, os.Getenv("CEPD_TOKEN"), cmp.Or(cmd.Flag("ca").Value.String(), os.Getenv("CEPD_CA")))
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return service, nil
}
