package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestCheckAndExitCodes(t *testing.T) {
	inFolderWith(t, fstest.MapFS{
		"etc/cepd.yaml":    {Data: []byte("rules: rules\nsources: [{name: pay, subjects: pay.>}]")},
		"etc/rules/a.yaml": {Data: []byte("id: a\nsource: pay\npattern: [{begin: s}]")},
		"loop.yaml":        {Data: []byte("sources: [{name: again, subjects: [cep.match.b]}]")},
		"open.yaml":        {Data: []byte("http: {listen: ':8080'}")},
		"empty.yaml":       {},
		"b.yaml":           {Data: []byte("id: b\npattern: [{begin: s}, {next: t}]\nwithin: 1m")},
		"list.yaml":        {Data: []byte("{list: l, values: [1]}")},
		"tested.yaml":      {Data: []byte("id: t\npattern: [{begin: s, where: x in list('l')}]\ntests: [{events: [{at: 0s, x: 1}], expect: [{kind: match}]}]")},
		"bad.yaml":         {Data: []byte("id: c\nwithin: 5\npatern: [{begin: s}]")},
	})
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
		{"check --config open.yaml", exitFailure, "open.yaml: the HTTP API on :8080 would be open to the network"},
		{"apply --scope a-* b.yaml", exitMisuse, "--scope narrows --prune"},
		{"apply --prune --scope= b.yaml", exitMisuse, "--scope: write an id"},
		{"check --config empty.yaml etc/rules", exitFailure, `unknown source "pay"`},
		{"check --config loop.yaml b.yaml", exitFailure, "would read records that come of its own"},
		{"check --config b.yaml", exitFailure, `b.yaml:1:1: unknown key "id"`},
		{"check bad.yaml", exitFailure, "cepd: 2 problems\nbad.yaml:2:9: within: a duration needs a unit"},
		{"check gone.yaml", exitFailure, "cepd: gone.yaml: cannot read it"},
		{"check --max-steps 1 b.yaml", exitFailure, "over the limit of 1"},
		{"check --max-steps none b.yaml", exitMisuse, "--max-steps: write a whole number"},
		{"check", exitMisuse, "nothing to check"},
		{"check tested.yaml list.yaml", 0, "1 rule and 1 list are fine\n"},
		{"check tested.yaml", exitFailure, `there is no list "l"`},
		{"check --list l tested.yaml", 0, "1 rule is fine\n"},
		{"test tested.yaml list.yaml b.yaml", 0, "no tests in: b\n1 test passed\n"},
		{"test -v --rule t tested.yaml list.yaml", 0, "tested.yaml:3: ok t: test 1\n    {\"id\":"},
		{"test --rule x b.yaml", exitMisuse, `no rule "x"`},
		{"test bad.yaml", exitFailure, "2 problems"},
		{"test", exitMisuse, "nothing to test"},
		{"check --colour", exitMisuse, "See 'cepd check --help'"},
		{"chek", exitMisuse, "unknown command"},
		{"version", 0, "cepd " + buildVersion() + "\n"},
		{"--version", 0, "cepd " + buildVersion() + "\n"},
		{"version extra", exitMisuse, "extra"},
	} {
		code, stdout, stderr := cepd(t, c.args, "")
		said, other := stdout, stderr
		if c.code != 0 {
			said, other = other, said
		}
		if code != c.code || !strings.Contains(said, c.want) || other != "" {
			t.Errorf("cepd %s: exit %d, %q and %q; want exit %d and %q", c.args, code, stdout, stderr, c.code, c.want)
		}
	}
}

// runOnFile runs a command on one file, and returns its exit code and all that it prints.
func runOnFile(t *testing.T, command, name, text string) (int, string) {
	t.Helper()
	inFolderWith(t, fstest.MapFS{name: {Data: []byte(text)}})
	var output strings.Builder
	root := newRootCommand()
	root.SetOut(&output)
	root.SetErr(&output)
	return execute(t.Context(), root, []string{command, name}), output.String()
}

func TestWarningsDoNotFailACheck(t *testing.T) {
	code, output := runOnFile(t, "check", "a.yaml", "id: a\npattern: [{begin: s}, {next: t}]")
	if code != 0 || !strings.HasPrefix(output, "a.yaml:2:1: warning: ") || !strings.HasSuffix(output, "1 rule is fine, with 1 warning\n") {
		t.Errorf("exit %d:\n%s", code, output)
	}
}

func TestControlCharactersInATestStayText(t *testing.T) {
	_, output := runOnFile(t, "test", "a.yaml", `{id: a, pattern: [{begin: s}], tests: [{name: "\e[2J", events: [{at: 0s}], expect: []}]}`)
	if !strings.Contains(output, `FAIL a: \x1b[2J`) {
		t.Errorf("got %q", output)
	}
}

func TestCheckWarnsOfASinkWhoseRuleIsMissing(t *testing.T) {
	inFolderWith(t, fstest.MapFS{
		"cepd.yaml": {Data: []byte("rules: r.yaml\nsinks:\n  - {name: s, url: 'http://localhost:1', rules: [host-down, host-dwon, quiet, other]}")},
		"r.yaml":    {Data: []byte("- {id: host-down, pattern: [{begin: s}]}\n- {id: quiet, report: false, pattern: [{begin: s}]}")},
	})
	var output strings.Builder
	root := newRootCommand()
	root.SetOut(&output)
	root.SetErr(&output)
	code := execute(t.Context(), root, []string{"check", "--config", "cepd.yaml"})
	for _, want := range []string{`cepd.yaml:3:61: `, `did you mean "host-down"?`, `"quiet", which reports no matches`, `"other", which is not in these files`} {
		if code != 0 || !strings.Contains(output.String(), want) || strings.Contains(output.String(), `rule "host-down"`) {
			t.Errorf("exit %d with %q, want %q", code, &output, want)
		}
	}
}
