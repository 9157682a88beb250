package integration

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

// replaceFile saves as a careful editor does: by renaming a dot-file.
func replaceFile(t *testing.T, dir, name, text string) {
	t.Helper()
	path, draft := filepath.Join(dir, name), filepath.Join(dir, ".draft")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, path)); err != nil {
		t.Fatal(err)
	}
}

// treeWith returns a temporary folder that holds the files, given by path.
func treeWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		replaceFile(t, dir, name, text)
	}
	return dir
}

func (s *service) awaitReload(what string, wanted func(*api.LoadStatus) bool) {
	s.t.Helper()
	natstest.WaitFor(s.t, what, func() bool { return wanted(s.status().Reload) })
}

func TestRuleFilesAreWatchedAndABadStateOfThemChangesNothing(t *testing.T) {
	t.Parallel()
	dir := treeWith(t, map[string]string{"rules/r.yaml": cashOutRule("r", 500)})
	s := startLive(t, dir, "--rules", "rules")
	s.post("", charge(0, "c1", 1))
	s.awaitPosition(1)
	if code, reply := s.request(http.MethodPut, "/v1/rules/r", cashOutRule("r", 1)); code != http.StatusConflict || !strings.Contains(reply, "rules/r.yaml") {
		t.Errorf("a PUT of a file's rule gave %d %s", code, reply)
	}

	replaceFile(t, dir, "rules/r.yaml", strings.NewReplacer("10m", "10", "== 1", "==").Replace(cashOutRule("r", 100)))
	s.awaitReload("both problems", func(r *api.LoadStatus) bool { return !r.OK && len(r.Problems) == 2 })
	var refusal struct{ Problems []rules.Problem }
	code, reply := s.request(http.MethodPost, "/v1/reload", "")
	if err := json.Unmarshal([]byte(reply), &refusal); err != nil || code != http.StatusBadRequest || len(refusal.Problems) != 2 ||
		refusal.Problems[1] != (rules.Problem{File: "rules/r.yaml", Line: 8, Column: 9, Message: refusal.Problems[1].Message}) {
		t.Errorf("a reload gave %d %s", code, reply)
	}
	if _, metrics := s.request(http.MethodGet, "/metrics", ""); !strings.Contains(metrics, "\ncepd_reload_successful 0\n") {
		t.Errorf("the metrics hide the failure:\n%s", metrics)
	}
	if err := os.RemoveAll(filepath.Join(dir, "rules")); err != nil {
		t.Fatal(err)
	}
	s.awaitReload("the missing folder", func(r *api.LoadStatus) bool { return !r.OK && len(r.Problems) == 1 && r.Problems[0].File == "rules" })

	replaceFile(t, dir, "rules/r.yaml", cashOutRule("r", 100))
	s.awaitReload("the mended file", func(r *api.LoadStatus) bool { return r.OK })
	s.post("", charge(2, "c1", 150))
	if got := s.matchedBy(2); got != "r 2 c1" {
		t.Errorf("matches: %s", got)
	}
	replaceFile(t, dir, "rules/r.yaml", cashOutRule("renamed", 100))
	natstest.WaitFor(t, "the rule's end", func() bool { return s.statusOf(http.MethodGet, "/v1/rules/r", "") == http.StatusNotFound })
}

func TestSIGHUPReloadsAndNeverStops(t *testing.T) {
	t.Parallel()
	s := startLive(t, folderWith(t, map[string]string{"r.yaml": cashOutRule("r", 500)}), "--rules", "r.yaml")
	before := s.status().Reload.Time
	s.signal(syscall.SIGHUP)
	s.awaitReload("a reload", func(r *api.LoadStatus) bool { return r.OK && r.Time.After(before) })

	s = startLive(t, t.TempDir())
	s.signal(syscall.SIGHUP)
	s.awaitOutput("no rule files")
	s.stop()
}

func TestBadRuleFilesStopOnlyAFirstStart(t *testing.T) {
	t.Parallel()
	const bad = "id: r\npattern: 7\n"
	dir := folderWith(t, map[string]string{"r.yaml": bad})
	for range 2 {
		p := startProcess(t, dir, "serve", "--rules", "r.yaml", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
		if p.exitCode() != 1 || !strings.Contains(p.output.String(), "r.yaml:2:10: ") {
			t.Fatalf("exit %d", p.exitCode())
		}
	}
	replaceFile(t, dir, "r.yaml", cashOutRule("r", 500))
	s := startLive(t, dir, "--rules", "r.yaml")
	s.post("", charge(0, "c1", 1), charge(1, "c2", 1))
	s.awaitPosition(2)
	s.crash()

	replaceFile(t, dir, "r.yaml", bad)
	s = startLive(t, dir, "--rules", "r.yaml")
	s.post("", charge(3, "c1", 600))
	if got, status := s.matchedBy(3), s.status(); got != "r 1 c1" || status.Reload.OK || !status.Ready {
		t.Errorf("matches: %s; status: %+v", got, status)
	}
	s.stop()

	replaceFile(t, dir, "r.yaml", cashOutRule("r", 100))
	s = startLive(t, dir, "--rules", "r.yaml")
	s.post("", charge(5, "c2", 150))
	if got := s.matchedBy(4); got != "r 1 c1, r 2 c2" {
		t.Errorf("matches: %s", got)
	}
}

func TestSavepointsCarryTheRulesToAnotherNATS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startLive(t, dir)
	s.call(http.MethodPut, "/v1/lists/l", "[1]", new(api.ListChange))
	s.wantChange("1 new", http.MethodPut, "/v1/rules/r", cashOutRule("r", 500))
	s.wantChange("2 kept", http.MethodPut, "/v1/rules/r", cashOutRule("r", 100))
	s.post("", charge(0, "c1", 1))
	s.awaitPosition(1)
	_, running := s.request(http.MethodPost, "/v1/savepoints", "")
	s.stop()
	replaceFile(t, dir, "running", running)
	if got := runToEnd(t, dir, "", "savepoint", "create", "stopped", "--data", "cepd-data"); got.code != 0 {
		t.Fatalf("%+v", got)
	}
	for _, name := range []string{"running", "stopped"} {
		moved := t.TempDir()
		savepoint := filepath.Join(dir, name)
		s = startLive(t, moved, "--from-savepoint", savepoint)
		s.post("", charge(2, "c1", 150))
		if got := s.matchedBy(1); got != "r 2 c1" || s.statusOf(http.MethodGet, "/v1/lists/l", "") != http.StatusOK {
			t.Errorf("from the %s service: %s", name, got)
		}
		s.wantChange("3 kept", http.MethodPut, "/v1/rules/r", cashOutRule("r", 200))
		s.crash()
		if rule := startLive(t, moved, "--from-savepoint", savepoint).liveRule("r"); rule.Version != 3 {
			t.Errorf("a restart with the same flags went back to %+v", rule)
		}
	}
}

func TestRulesThatNATSHasLostComeFromTheDataFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startLive(t, dir, "--nats", natstest.Start(t).URL)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/r", cashOutRule("r", 500))
	s.stop()
	startLive(t, dir, "--nats", natstest.Start(t).URL).wantChange("2 kept", http.MethodPut, "/v1/rules/r", cashOutRule("r", 100))
}

func TestApply(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/a", cashOutRule("a", 500))
	s.wantChange("1 new", http.MethodPut, "/v1/rules/old", cashOutRule("old", 500))
	dir := treeWith(t, map[string]string{
		"rules/a.yaml": strings.Replace(cashOutRule("a", 100), "amount == 1", `amount in list("tiny")`, 1),
		"rules/l.json": `{"list": "tiny", "values": [1, 2]}`, "bad/b.yaml": "id: b\npattern: 7\n", "empty/README": "",
	})
	const changes = `rule a +version 2 +kept: .*\nrule old +version 1 +deleted: .*\nlist tiny +size 2 +new\n`
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"rules bad", `^cepd: bad/b.yaml:2:10: `, 1},
		{"--prune rules empty", `empty has no `, 1},
		{"--prune --dry-run rules", changes + `3 would change, 0 would not`, 0},
		{"--prune rules", changes + `3 changed, 0 unchanged`, 0},
		{"rules", `^0 changed, 2 unchanged\n$`, 0},
		{"--server http://user:secret@127.0.0.1 rules", `^cepd: the server must be a URL like \S+ with any token in CEPD_TOKEN\nSee `, 2},
	} {
		got := runToEnd(t, dir, "", append([]string{"apply", "--server", s.httpURL}, strings.Fields(c.args)...)...)
		if got.code != c.code || !regexp.MustCompile(c.want).MatchString(got.stdout+got.stderr) {
			t.Errorf("%s: %+v", c.args, got)
		}
	}
}

func TestApplyTestsWithoutTheReadersThatItPrunes(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	const feature = "{id: f, key: k, feature: {over: 1h}, aggregate: {before: count()}}"
	s.wantChange("1 new", http.MethodPut, "/v1/rules/f", feature)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/old", `{key: k, pattern: [{begin: a, where: feature("f").before > 1}]}`)
	dir := folderWith(t, map[string]string{
		"f.yaml":   strings.Replace(feature, "before", "after", 1),
		"bad.yaml": "{id: bad, key: k, pattern: [{begin: a}], tests: [{events: [{at: 0s, k: u}], expect: []}]}",
	})
	for _, c := range [][2]string{{"f.yaml", "old reads this one"}, {"--prune f.yaml bad.yaml", "FAIL bad"}, {"--prune f.yaml", "2 changed"}} {
		got := runToEnd(t, dir, "", append([]string{"apply", "--server", s.httpURL}, strings.Fields(c[0])...)...)
		if !strings.Contains(got.stdout+got.stderr, c[1]) {
			t.Errorf("%s: %+v", c[0], got)
		}
	}
}

func TestApplyOverTLSWithAToken(t *testing.T) {
	t.Parallel()
	certPEM, keyPEM, _ := selfSigned(t)
	dir := folderWith(t, map[string]string{
		"cert.pem": certPEM, "key.pem": keyPEM, "r.yaml": cashOutRule("r", 100),
		"cepd.yaml": "http: {token: s3cret, tls: {cert: cert.pem, key: key.pem}}",
	})
	s := startLive(t, dir, "--config", "cepd.yaml")
	for _, c := range []struct{ token, ca, want string }{
		{"s3cret", "", "certificate"}, {"s3cret-not", "cert.pem", "set CEPD_TOKEN"}, {"s3cret", "cert.pem", "1 changed"},
	} {
		cmd := exec.CommandContext(t.Context(), binary, "apply", "r.yaml")
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "CEPD_SERVER="+s.httpURL, "CEPD_TOKEN="+c.token, "CEPD_CA="+c.ca)
		output, err := cmd.CombinedOutput()
		if !strings.Contains(string(output), c.want) || strings.Contains(string(output)+s.output.String(), "s3cret") {
			t.Errorf("%+v: %s (%v)", c, output, err)
		}
	}
}
