package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// inFolderWith makes a temporary folder with these files the working directory.
func inFolderWith(t *testing.T, files fstest.MapFS) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
}

// cepd runs a command line, whose arguments are split at spaces.
func cepd(t *testing.T, args, stdin string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	code = execute(t.Context(), root, strings.Fields(args))
	return code, out.String(), errOut.String()
}
