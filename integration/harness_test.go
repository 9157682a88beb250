// Package integration tests the built binary from outside, against real NATS servers.
package integration

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// binary is the path of cepd, built for this run.
var binary string

var prebuilt = flag.String("binary", "", "test this cepd, such as a release or a build with -race, instead of building one")

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "cepd-integration-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// These tests mostly wait, so more of them than there are cores can run at once. The command line still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	flag.Parse()
	binary = filepath.Join(dir, "cepd")
	if err := provideBinary(); err != nil {
		return err
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CEPD_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	m.Run()
	return nil
}

func provideBinary() error {
	if *prebuilt != "" {
		path, err := filepath.Abs(*prebuilt)
		return cmp.Or(err, os.Symlink(path, binary))
	}
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/cepd").CombinedOutput(); err != nil {
		return fmt.Errorf("build cepd: %w\n%s", err, output)
	}
	return nil
}

// listSources lists the module's folders. The test cache sees what a test opens, not what go build does,
// and would otherwise repeat an old result after the binary's sources have changed.
var listSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil // a folder that cannot be read holds no source
	})
})

// transcript collects a process's output while tests read it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a running cepd. It is killed with its test, and its output is shown if that failed.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	output transcript
	ended  chan struct{}
}

func startProcess(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Dir = dir
	return startCommand(t, cmd)
}

func startCommand(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if err := cmp.Or(listSources(), p.cmd.Start()); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // exitCode tells how it ended
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.signal(os.Kill)
		<-p.ended
		// A process that is killed cannot report a race by its exit code.
		if strings.Contains(p.output.String(), "WARNING: DATA RACE") {
			t.Error("cepd has a data race")
		}
		if t.Failed() {
			t.Logf("cepd %s:\n%s", strings.Join(cmd.Args[1:], " "), &p.output)
		}
	})
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) signal(s os.Signal) {
	_ = p.cmd.Process.Signal(s) // it may have ended
}

// kill ends the process as a crash would. It must not have ended by itself.
func (p *process) kill() {
	p.t.Helper()
	p.signal(os.Kill)
	<-p.ended
	if p.cmd.ProcessState.Exited() {
		p.t.Fatalf("cepd had ended with %d:\n%s", p.cmd.ProcessState.ExitCode(), &p.output)
	}
}

// exitCode waits for the process to end.
func (p *process) exitCode() int {
	p.t.Helper()
	natstest.WaitFor(p.t, "cepd to end", p.hasEnded)
	return p.cmd.ProcessState.ExitCode()
}

// stop asks the process to end, and checks that it does so cleanly.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if code := p.exitCode(); code != 0 {
		p.t.Fatalf("exit %d after SIGTERM", code)
	}
}

// awaitOutput waits for output that matches a regular expression, and returns the match and its groups.
func (p *process) awaitOutput(pattern string) (groups []string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	natstest.WaitFor(p.t, "output like "+pattern, func() bool {
		ended := p.hasEnded()
		groups = wanted.FindStringSubmatch(p.output.String())
		if groups == nil && ended {
			p.t.Fatalf("cepd ended with no output like %s", pattern)
		}
		return groups != nil
	})
	return groups
}

// service is a cepd serve that is ready.
type service struct {
	*process
	httpURL, natsURL string
	// client and token are used for requests, if set.
	client *http.Client
	token  string
}

// startServe starts cepd serve in dir, on free ports. It has its own NATS unless args have --nats.
func startServe(t *testing.T, dir string, args ...string) *service {
	t.Helper()
	return launchServe(t, dir, args...).awaitReady()
}

// launchServe is startServe without the wait.
func launchServe(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	if !slices.Contains(args, "--nats") {
		args = append(slices.Clip(args), "--nats-listen", "127.0.0.1:0")
	}
	return startProcess(t, dir, append([]string{"serve", "--http", "127.0.0.1:0"}, args...)...)
}

func (p *process) awaitReady() *service {
	p.t.Helper()
	ready := p.awaitOutput(`msg="cepd is ready" http=(\S+) nats=(\S+) `)
	return &service{process: p, httpURL: ready[1], natsURL: ready[2]}
}

// request returns the reply's status and body.
func (s *service) request(method, path, body string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.httpURL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := cmp.Or(s.client, http.DefaultClient).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(reply)
}

// call makes a request that must succeed, and decodes its reply.
func (s *service) call(method, path, body string, into any) {
	s.t.Helper()
	code, reply := s.request(method, path, body)
	if err := json.Unmarshal([]byte(reply), into); code != http.StatusOK || err != nil {
		s.t.Fatalf("%s %s: %d %s (%v)", method, path, code, reply, err)
	}
}

// post stores events through the API. An empty subject is the default one.
func (s *service) post(subject string, events ...string) {
	s.t.Helper()
	var receipt struct{ Stored int }
	s.call(http.MethodPost, "/v1/events?subject="+subject, strings.Join(events, "\n"), &receipt)
	if receipt.Stored != len(events) {
		s.t.Fatalf("stored %d of %d events", receipt.Stored, len(events))
	}
}

func (s *service) status() (status api.Status) {
	s.t.Helper()
	s.call(http.MethodGet, "/v1/status", "", &status)
	return status
}

// awaitPosition waits until the first source has finished the message at a position.
func (s *service) awaitPosition(position int) (source api.SourceStatus) {
	s.t.Helper()
	natstest.WaitFor(s.t, fmt.Sprint("position ", position), func() bool {
		source = s.status().Sources[0]
		return source.Position >= uint64(position)
	})
	return source
}

// storedRecord has the fields of a record that tests read.
type storedRecord struct {
	ID, Kind, Rule, Source, Key, Start, Time, Reason string
	Events                                           json.RawMessage
	Truncated                                        bool
}

// records returns every page of the records that a query picks.
func (s *service) records(query string) (all []storedRecord) {
	s.t.Helper()
	for after := ""; ; {
		var page struct {
			Records []storedRecord
			Next    string
		}
		s.call(http.MethodGet, "/v1/records?after="+after+"&"+query, "", &page)
		if len(page.Records) == 0 {
			return all
		}
		all = append(all, page.Records...)
		after = page.Next
	}
}

// awaitRecords waits until a query picks at least n records.
func (s *service) awaitRecords(query string, n int) (records []storedRecord) {
	s.t.Helper()
	natstest.WaitFor(s.t, fmt.Sprintf("%d records with %s", n, query), func() bool {
		records = s.records(query)
		return len(records) >= n
	})
	return records
}
