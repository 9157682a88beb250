package integration

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
)

var budgetMiB = flag.Int("budget", 256, "the state budgets of BenchmarkMemory, in MiB over all sources")

// The documented bound on a service's memory is memoryFactor times its state budgets, plus memoryBaseMiB.
const memoryFactor, memoryBaseMiB = 1.6, 256

// stateShape is a rule and the events that fill its state.
type stateShape struct {
	name, rule string
	sources    int
	padding    int // in each event
	perKey     int // events
	// eventBytes is about what an event adds to the logical size.
	eventBytes int
}

const waitingRule = `key: k, within: 1h, pattern: [{begin: a}, {followedBy: b, where: v < 0}]`

var stateShapes = []stateShape{
	{name: "attempts", rule: waitingRule, sources: 1, perKey: 1, eventBytes: 330},
	{name: "large-events", rule: waitingRule, sources: 1, padding: 10_000, perKey: 1, eventBytes: 10_330},
	{name: "loops", rule: `key: k, within: 1h, pattern: [{begin: a, oneOrMore: true}, {next: b, where: v < 0}]`, sources: 1, perKey: 20, eventBytes: 300},
	{name: "windows", rule: `key: k, window: {sliding: 1h}, aggregate: {n: count(), s: sum(v)}, having: n > 99`, sources: 1, perKey: 1, eventBytes: 730},
	{name: "suppression", rule: `key: k, pattern: [{begin: a}], suppress: 1h`, sources: 1, perKey: 1, eventBytes: 167},
	{name: "sources", rule: waitingRule, sources: 4, padding: 300, perKey: 1, eventBytes: 630},
}

// BenchmarkMemory fills a service's state budgets one and a half times over, with checkpoints, and
// restarts it. It fails if the peak RSS of either run is over the documented bound.
func BenchmarkMemory(b *testing.B) {
	for _, shape := range stateShapes {
		b.Run(shape.name, func(b *testing.B) {
			for b.Loop() {
				shape.measure(b)
			}
		})
	}
}

func (shape stateShape) measure(b *testing.B) {
	dir := shape.configure(b)
	s := startMeasured(b, dir)
	events, first := *budgetMiB<<20/shape.sources/shape.eventBytes*3/2, time.Now().Add(-10*time.Minute).UnixMilli()
	padding, perPost := strings.Repeat("x", shape.padding), 2<<20/(shape.padding+50)
	for sent := 0; sent < events; sent += perPost {
		var body strings.Builder
		for i := sent; i < sent+perPost; i++ {
			fmt.Fprintf(&body, `{"ts":%d,"k":%d,"v":1,"p":%q}`+"\n", first+int64(i/100), i/shape.perKey, padding)
		}
		for source := range shape.sources {
			s.call(http.MethodPost, fmt.Sprintf("/v1/events?subject=s%d.x", source), body.String(), new(struct{}))
		}
		s.awaitMessages(uint64(sent + perPost))
	}
	s.call(http.MethodPost, "/v1/checkpoints", "", new(json.RawMessage))
	if s.status().Rules[0].Dropped == 0 {
		b.Error("the budget was never full")
	}
	peak := s.stop()
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric((s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	restartPeak := startMeasured(b, dir).stop()
	b.ReportMetric(restartPeak, "restart-MiB")
	if bound := memoryFactor*float64(*budgetMiB) + memoryBaseMiB; max(peak, restartPeak) > bound {
		b.Errorf("the peak is %.0f MiB, and %.0f at the restart; the bound is %.0f", peak, restartPeak, bound)
	}
}

func (shape stateShape) configure(b *testing.B) (dir string) {
	dir = b.TempDir()
	config := fmt.Sprintf("rules: [r.yaml]\ncheckpoint: {interval: 2s}\nlimits: {stateBytes: %dMiB}\nsources:\n", *budgetMiB/shape.sources)
	var rules []string
	for i := range shape.sources {
		config += fmt.Sprintf("- {name: s%d, subjects: s%[1]d.>}\n", i)
		rules = append(rules, fmt.Sprintf("{id: r%d, source: s%[1]d, %s}", i, shape.rule))
	}
	for name, text := range map[string]string{"cepd.yaml": config, "r.yaml": strings.Join(rules, "\n---\n")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	return dir
}

// measuredService is a cepd serve whose memory is measured.
type measuredService struct {
	b   *testing.B
	cmd *exec.Cmd
	url string
}

func startMeasured(b *testing.B, dir string) *measuredService {
	s := &measuredService{b: b, cmd: exec.Command(binary, "serve", "--config", "cepd.yaml", "--out-of-orderness", "0s",
		"--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")}
	s.cmd.Dir = dir
	log, err := s.cmd.StderrPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = s.cmd.Process.Kill() })
	var seen strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &seen)); lines.Scan(); {
		if ready := regexp.MustCompile(`"cepd is ready" http=(\S+)`).FindStringSubmatch(lines.Text()); ready != nil {
			s.url = ready[1]
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return s
		}
	}
	b.Fatalf("cepd did not start: %s", &seen)
	return nil
}

func (s *measuredService) call(method, path, body string, into any) {
	request, err := http.NewRequestWithContext(s.b.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.b.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.b.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(into); err != nil || response.StatusCode != http.StatusOK {
		s.b.Fatalf("%s %s: %s, %v", method, path, response.Status, err)
	}
}

func (s *measuredService) status() (status api.Status) {
	s.call(http.MethodGet, "/v1/status", "", &status)
	return status
}

func (s *measuredService) awaitMessages(count uint64) {
	for slices.ContainsFunc(s.status().Sources, func(source api.SourceStatus) bool { return source.Messages < count }) {
		time.Sleep(20 * time.Millisecond)
	}
}

// stop stops the service, and returns its peak RSS in MiB.
func (s *measuredService) stop() float64 {
	if err := cmp.Or(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()); err != nil {
		s.b.Fatal(err)
	}
	return float64(s.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10)
}
