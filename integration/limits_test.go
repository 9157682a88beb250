package integration

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
)

var measureLimits = flag.Bool("limits", false, "also try the slow inputs past the limits, and measure growth below them")

const (
	memoryCap  = 512 << 20
	smallRule  = "id: a\npattern: [{begin: a}]\n"
	smallEvent = `{"ts":1700000000}` + "\n"
)

// cost is what a run of cepd took. Processor time does not depend on how busy the machine is.
type cost struct {
	processor time.Duration
	peakBytes int64
}

func (c cost) String() string {
	return fmt.Sprintf("%v and %d MiB", c.processor.Round(10*time.Millisecond), c.peakBytes>>20)
}

// measure runs cepd with r.yaml as the given rule file.
func measure(t *testing.T, ruleFile string, input io.Reader, args ...string) (outcome, cost) {
	t.Helper()
	needLinux(t)
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = folderWith(t, map[string]string{"r.yaml": ruleFile}), input, &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var c cost
	for peak := peakMemory(cmd.Process); peak > 0; peak = peakMemory(cmd.Process) {
		c.peakBytes = peak
		time.Sleep(2 * time.Millisecond)
	}
	_ = cmd.Wait() // the exit code tells how it ended
	c.processor = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, c
}

// peakMemory returns the most that a process has had resident, or 0 once it has ended.
// Wait's figure is no use: a child inherits the peak of the test process that forked it.
func peakMemory(p *os.Process) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(line, &bytes)
	return bytes << 10
}

func wantWithinCap(t *testing.T, c cost) {
	t.Helper()
	t.Log(c)
	if c.peakBytes > memoryCap {
		t.Errorf("it took over %d MiB", memoryCap>>20)
	}
}

// numbered joins n copies of a format, each with its number.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(format, "№", strconv.Itoa(i)))
	}
	return b.String()
}

// endless reads as its text, over and over.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func filler(text string, bytes int64) io.Reader {
	return io.LimitReader(&endless{text: strings.Repeat(text, 1<<16)}, bytes)
}

// scaled returns the size of an input that is just past a limit, or with -limits the worst that a file can hold.
func scaled(quick, worst int) int {
	if *measureLimits {
		return worst
	}
	return quick
}

func TestLimitsRefuseRuleFiles(t *testing.T) {
	repeat := strings.Repeat
	for name, c := range map[string]struct{ file, want string }{
		"size":         {repeat("#", 4<<20+1), "over the limit of 4194304 bytes"},
		"values":       {"[" + repeat("a,", 600_000), "over 524288 keys and items"},
		"documents":    {"list: l\nvalues: [" + repeat("a,", scaled(1000, 500_000)) + "]\n---\n" + repeat("a,", 524_000), "over 524288 keys and items"},
		"nesting":      {repeat("[", 101) + repeat("]", 101), "nested over 100 deep"},
		"open braces":  {repeat("{", 524_000), "flatten"},
		"braces":       {"[" + repeat(repeat("{", 40)+repeat("}", 40)+",", 51_000) + "]", "over 524288 keys and items"},
		"aliases":      {aliasBomb(), "the aliases stand for more text"},
		"steps":        {"id: a\npattern: [{begin: a}" + numbered(",{next: s№}", scaled(256, 174_000)) + "]", "limit of 256"},
		"more steps":   {"id: a\npattern: [{begin: a}" + numbered(",{next: s№}", 40_000) + "]", "far over the limit of 256 steps"},
		"count":        {"id: a\npattern: [{begin: a, times: 1000001}]", "limits.count"},
		"expression":   {smallRule + "filter: a" + repeat(" || a", scaled(14_000, 800_000)), "longer than 64 KiB"},
		"its depth":    {smallRule + "filter: " + repeat("(", 30_000) + "a" + repeat(")", 30_000), "nest"},
		"expressions":  {smallRule + "key: [" + numbered(repeat("a№+", 400)+"1,", scaled(300, 1000)) + "]", "over 512 KiB together"},
		"regexps":      {smallRule + "key: [" + numbered(`'a matches "№`+repeat(".{999}", 19)+`"',`, 1000) + "]", "over 512 KiB together"},
		"large rules":  {numbered("id: r№\npattern: [begin: a]\nkey: ["+numbered("'a matches `^№\\pL{400}$`',", scaled(5, 30))+"]\n---\n", 1000), "compile to over 192 MiB together"},
		"broken keys":  {smallRule + "key: [" + repeat("+,", scaled(1001, 524_000)) + "]", "expressions, over the limit of 1000"},
		"emit":         {smallRule + "emit: {" + numbered("k№: 1,", scaled(1001, 260_000)) + "}", "expressions, over the limit of 1000"},
		"suppress by":  {smallRule + "suppress: {for: 1m, by: [" + repeat("b,", 1001) + "]}", "expressions, over the limit of 1000"},
		"aggregates":   {"id: a\nwindow: {sliding: 1m}\naggregate: {" + numbered("k№: sum(k№),", scaled(1001, 170_000)) + "}", "expressions, over the limit of 1000"},
		"empty rules":  {"[" + repeat("{},", scaled(32_769, 262_000)) + "]", "over 32768 rules and lists"},
		"bare ids":     {numbered("id: r№\n---\n", scaled(1001, 250_000)), "more problems than these 1000"},
		"last of many": {numbered("id: r№\npattern: [begin: a]\n---\n", scaled(100, 32_767)) + "id: a", "no pattern"},
		"many rules":   {numbered("id: r№\npattern: [begin: a]\n---\n", scaled(0, 70_000)) + "[" + repeat("a,", 32_769) + "]", "over 32768 rules and lists"},
		"unknown keys": {"{" + numbered("k№,", scaled(1001, 520_000)) + "}", "more problems than these 1000"},
	} {
		t.Run(name, func(t *testing.T) {
			got, took := measure(t, c.file, nil, "check", "r.yaml")
			wantWithinCap(t, took)
			if got.code != 1 || !strings.Contains(got.stderr, c.want) {
				t.Errorf("exit %d, and no %q in: %.500s", got.code, c.want, got.stderr)
			}
		})
	}
}

func aliasBomb() string {
	text := "- &a0 [x, x]\n"
	for i := range 80 {
		text += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestLimitsMakeEventsInvalidAndSpareTheNext(t *testing.T) {
	huge := int64(scaled(2<<20, 1<<30))
	between := func(before string, middle io.Reader, after string) io.Reader {
		return io.MultiReader(strings.NewReader(before), middle, strings.NewReader(after))
	}
	for name, c := range map[string]struct {
		input io.Reader
		want  string
	}{
		"size":        {between(smallEvent+`{"a":"`, filler("x", huge), "\"}\n"+smallEvent), "1048576"},
		"in an array": {between("["+smallEvent+`,{"a":"`, filler("x", huge), `"},`+smallEvent+"]"), "1048576"},
		"in CSV":      {between("ts,a\n1700000000,b\n1700000000,", filler("x", huge), "\n1700000000,b\n"), "1048576"},
		"depth":       {between(smallEvent+`{"a":`, filler("[", 500_000), strings.Repeat("]", 500_000)+"}\n"+smallEvent), "64"},
		"columns":     {between("ts,a\n1700000000,b\n", filler("1,", 500_000), "\n1700000000,b\n"), "cells"},
	} {
		t.Run(name, func(t *testing.T) {
			got, took := measure(t, smallRule, c.input, "run", "--rules", "r.yaml")
			wantWithinCap(t, took)
			records := got.byKind(t)
			reason := quoted(t, got.stdout, `"reason":"(.*?)"`)[0]
			if len(records["invalid"]) != 1 || len(records["match"]) != 2 || !strings.Contains(reason, c.want) {
				t.Errorf("the reason is %q, and the summary: %s", reason, got.stderr)
			}
		})
	}
}

func TestLimitsStopEndlessGzip(t *testing.T) {
	for _, text := range []string{"x", "\n", " ", "[", "\x00"}[:scaled(1, 5)] {
		var member bytes.Buffer
		packer := gzip.NewWriter(&member)
		if _, err := io.Copy(packer, filler(text, 1<<20)); err != nil || packer.Close() != nil {
			t.Fatal("cannot pack", err)
		}
		got, took := measure(t, smallRule, &endless{text: member.String()}, "run", "--rules", "r.yaml")
		wantWithinCap(t, took)
		if got.code != 1 || !strings.Contains(got.stderr, "the gzip data unpacks to over 64 MiB") {
			t.Errorf("%q without end: exit %d: %.500s", text, got.code, got.stderr)
		}
	}
}

func TestLimitsRefuseRequests(t *testing.T) {
	needLinux(t)
	s := startServe(t, t.TempDir())
	for _, c := range []struct {
		method, path string
		body         io.Reader
		status       int
		want         string
	}{
		{http.MethodPost, "/v1/events", filler(smallEvent, 1<<40), 413, "over 33554432 bytes"},
		{http.MethodPost, "/v1/events", strings.NewReader(`{"a":"` + strings.Repeat("x", 2<<20) + `"}`), 413, "bytes"},
		{http.MethodPut, "/v1/rules/a", filler("#", 1<<40), 413, "limits.ruleFileBytes"},
		{http.MethodPut, "/v1/lists/a", filler("1,", 1<<40), 413, "limits.listBytes"},
		{http.MethodPut, "/v1/lists/a", filler("- a\n", 31<<20), 400, "send the list as JSON"},
		{http.MethodPut, "/v1/lists/a", filler("- a\n", 4<<20), 400, "over 524288 keys and items"},
		{http.MethodPut, "/v1/lists/a", strings.NewReader("[" + strings.Repeat("1,", scaled(1<<20, 15<<20)) + "1]"), 400, "over 1048576 entries"},
		{http.MethodPost, "/v1/events", filler("{}", int64(scaled(1<<20, 32<<20))), 413, "over 500000 events"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, s.httpURL+c.path, c.body)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		reply, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != c.status || !strings.Contains(string(reply), c.want) {
			t.Errorf("%s %s: %d %.500s", c.method, c.path, response.StatusCode, reply)
		}
	}
	dir := folderWith(t, map[string]string{"huge.yaml": ""})
	if err := os.Truncate(filepath.Join(dir, "huge.yaml"), 2<<30); err != nil {
		t.Fatal(err)
	}
	got, took := measure(t, "", nil, "apply", "--server", s.httpURL, filepath.Join(dir, "huge.yaml"))
	wantWithinCap(t, took)
	if got.code != 1 || !strings.Contains(got.stderr, "the body is over") {
		t.Errorf("apply: %+v", got)
	}
	s.post("", smallEvent)
	stopWithinCap(s)
}

func TestLimitsHoldForTheDensestUploads(t *testing.T) {
	if !*measureLimits {
		t.Skip("runs with -limits")
	}
	needLinux(t)
	tested := smallRule + "tests:\n- expect: []\n  events: [" + strings.Repeat("at: 0,", 262_000) + "]"
	for name, c := range map[string]struct {
		path, body string
		status     int
	}{
		"test events": {"/v1/rules/a", tested, http.StatusOK},
		"rules":       {"/v1/rules", numbered("id: r№\npattern: [begin: a]\n---\n", 32_767), http.StatusOK},
		"bare keys":   {"/v1/rules", "list: l\nvalues: {" + numbered("№,", 524_000) + "}", http.StatusBadRequest},
		"YAML list":   {"/v1/lists/l", "[" + numbered("k№,", 520_000) + "]", http.StatusOK},
		"JSON list":   {"/v1/lists/l", "[" + numbered(`"0123456789012345678901№",`, 1<<20-1) + "1]", http.StatusOK},
		"JSON table":  {"/v1/lists/l", "{" + numbered(`"012345№":"012345№",`, 1<<20-1) + `"":1}`, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			s := startServe(t, t.TempDir())
			if status, reply := s.request(http.MethodPut, c.path, c.body); status != c.status {
				t.Errorf("%d %.500s", status, reply)
			}
			stopWithinCap(s)
		})
	}
}

func stopWithinCap(s *service) {
	s.t.Helper()
	peak := peakMemory(s.cmd.Process)
	s.stop()
	wantWithinCap(s.t, cost{s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime(), peak})
}

// Each job is run at a size and at ten times that. A cost that grows with the square would be a hundredfold.
func TestLimitsCostGrowsWithTheJob(t *testing.T) {
	if !*measureLimits {
		t.Skip("runs with -limits")
	}
	const pair = "key: k\npattern: [{begin: a}, {followedBy: b, where: v < 0}]\nwithin: 1h\ntimeouts: false\n"
	event := `{"ts":1700000000,"k":"k№","v":№}` + "\n"
	for name, job := range map[string]func(times int) (ruleFile, events string){
		"open keys": func(n int) (string, string) { return "id: a\n" + pair, numbered(event, 50_000*n) },
		"event size": func(n int) (string, string) {
			return "id: a\n" + pair, numbered(`{"ts":1700000000,"k":1,"x":[`+strings.Repeat("1,", 40_000*n)+"1]}\n", 100)
		},
		"window": func(n int) (string, string) {
			return "id: a\nwindow: {sliding: 1d}\naggregate: {n: distinct(k)}\nhaving: n < 0", numbered(event, 50_000*n)
		},
		"rules": func(n int) (string, string) {
			return numbered("id: r№\nfilter: v == №\n"+pair+"---\n", 1000*n), numbered(event, 1000*n)
		},
		"list": func(n int) (string, string) {
			return "id: a\nfilter: k in list('l')\n" + pair + "---\nlist: l\nvalues: [" + numbered("k№,", 40_000*n) + "]", smallEvent
		},
		"lists": func(n int) (string, string) {
			return numbered("id: r№\nfilter: k in list('l№')\n"+pair+"---\nlist: l№\nvalues: [a]\n---\n", 100*n), smallEvent
		},
	} {
		t.Run(name, func(t *testing.T) {
			var costs []cost
			for _, times := range []int{1, 10} {
				ruleFile, events := job(times)
				got, took := measure(t, ruleFile, strings.NewReader(events), "run", "--rules", "r.yaml")
				got.byKind(t)
				costs = append(costs, took)
			}
			t.Log(costs[0], "then", costs[1])
			if costs[1].processor > 20*costs[0].processor || costs[1].peakBytes > 12*costs[0].peakBytes {
				t.Error("the cost grew faster than the job")
			}
		})
	}
}

func TestLimitsTableHasEverySetting(t *testing.T) {
	table := projectFile(t, "docs/limits.md")
	for _, s := range config.Settings() {
		if !strings.HasPrefix(s.Flag, "max-") || s.Flag == "max-future" {
			continue
		}
		byDefault := quoted(t, s.Usage, `\(default (.*)\)`)[0]
		if !regexp.MustCompile("`--" + s.Flag + "` \\| " + byDefault + " ").MatchString(strings.ReplaceAll(table, ",", "")) {
			t.Errorf("no row has --%s and its default, %s", s.Flag, byDefault)
		}
	}
}
