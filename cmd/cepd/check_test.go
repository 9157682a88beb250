package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestCheckAndExitCodes(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		"etc/cepd.yaml":    {Data: []byte("rules: rules\nsources: [{name: pay, subjects: pay.>}]")},
		"etc/rules/a.yaml": {Data: []byte("id: a\nsource: pay\npattern: [{begin: s}]")},
		"empty.yaml":       {},
		"b.yaml":           {Data: []byte("id: b\npattern: [{begin: s}, {next: t}]")},
		"bad.yaml":         {Data: []byte("id: c\nwithin: 5\npatern: [{begin: s}]")},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args string
		code int
		want string // on standard output after success, else on standard error
	}{
		{"check b.yaml", 0, "1 rule is fine\n"},
		{"check etc/rules b.yaml", 0, "2 rules are fine\n"},
		{"check --rules etc/rules b.yaml", 0, "2 rules are fine\n"},
		{"check --config etc/cepd.yaml", 0, "1 rule is fine\n"},
		{"check --config empty.yaml", 0, "names no rules"},
		{"check --config empty.yaml etc/rules", exitFailure, `unknown source "pay"`},
		{"check --config b.yaml", exitFailure, `b.yaml:1:1: unknown key "id"`},
		{"check bad.yaml", exitFailure, "cepd: 2 problems\nbad.yaml:2:9: within: a duration needs a unit"},
		{"check gone.yaml", exitFailure, "cepd: gone.yaml: cannot read it"},
		{"check --max-steps 1 b.yaml", exitFailure, "over the limit of 1"},
		{"check --max-steps none b.yaml", exitMisuse, "--max-steps: write a whole number"},
		{"check", exitMisuse, "nothing to check"},
		{"check --colour", exitMisuse, "See 'cepd check --help'"},
		{"chek", exitMisuse, "unknown command"},
		{"version", 0, "cepd " + buildVersion() + "\n"},
		{"--version", 0, "cepd " + buildVersion() + "\n"},
		{"version extra", exitMisuse, "extra"},
	} {
		var stdout, stderr strings.Builder
		root := newRootCommand()
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		code := execute(t.Context(), root, strings.Fields(c.args))
		said, other := stdout.String(), stderr.String()
		if c.code != 0 {
			said, other = other, said
		}
		if code != c.code || !strings.Contains(said, c.want) || other != "" {
			t.Errorf("cepd %s: exit %d, %q and %q; want exit %d and %q", c.args, code, &stdout, &stderr, c.code, c.want)
		}
	}
}
