package main

import (
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cepd/cepd/rules"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func printIndented(w io.Writer, reply any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // events appear as they came in
	encoder.SetIndent("", "  ")
	return encoder.Encode(reply)
}

func printWarnings(cmd *cobra.Command, warnings []rules.Problem) {
	for _, w := range warnings {
		w.Message = "warning: " + w.Message
		cmd.PrintErrln(w)
	}
}
