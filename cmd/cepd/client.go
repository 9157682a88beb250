package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/internal/cli/client"
	"github.com/cepd/cepd/internal/config"
)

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
