package batch

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/rules"
)

const paidRule = `
id: paid
key: user
pattern:
  - {begin: order, where: type == "order"}
  - {followedBy: payment, where: type == "payment"}
within: 200ms
`

func newJob(t testing.TB, change func(*engine.Config), output io.Writer, contents ...io.Reader) Job {
	t.Helper()
	set, err := rules.Parse("paid.yaml", []byte(paidRule), rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config := engine.DefaultConfig()
	config.Rules, config.Time.OutOfOrderness = []engine.Rule{set.Rules[0].Rule}, 0
	job := Job{Output: output, Input: input.Options{Limits: config.Limits}}
	for i, content := range contents {
		job.Files = append(job.Files, &File{Name: fmt.Sprint("file", i), content: content, size: -1})
		config.Files = append(config.Files, job.Files[i].Name)
	}
	if change != nil {
		change(&config)
	}
	job.Engine, err = engine.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

const firstMilli = 1700000000000

func eventLine(ms int, kind string, user int) string {
	return fmt.Sprintf(`{"ts":%d,"type":%q,"user":%d}`+"\n", firstMilli+int64(ms), kind, user)
}

// events has an event of one kind for each user, 10 ms apart.
func events(kind string, offset, users int) string {
	var text strings.Builder
	for user := range users {
		text.WriteString(eventLine(10*user+offset, kind, user))
	}
	return text.String()
}

func kindAndKey(t *testing.T, line string) string {
	t.Helper()
	var r struct{ Kind, Key string }
	if err := json.Unmarshal([]byte(line), &r); err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return r.Kind + " " + r.Key
}

func expectRecords(t *testing.T, output string, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(output) {
		got = append(got, kindAndKey(t, line))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("records (-want +got):\n%s", diff)
	}
}

func TestFilesAreMergedByTimeWhateverTheReads(t *testing.T) {
	const users = 10_000
	orders, payments := events("order", 0, users), events("payment", 5, users)
	smallBuffer := func(c *engine.Config) { c.Limits.BufferBytes = 4096 }
	var outputs [2]strings.Builder
	for i, wrap := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.HalfReader} {
		job := newJob(t, smallBuffer, &outputs[i], wrap(strings.NewReader(payments)), strings.NewReader(""), wrap(strings.NewReader(orders)))
		summary, err := job.Run(t.Context())
		if s := summary.Status; err != nil || s.Rules[0].Matches != users || s.Late+s.Forced != 0 {
			t.Fatalf("%v: %s", err, summary)
		}
	}
	if got := outputs[0].String(); got != outputs[1].String() || strings.Count(got, "\n") != users {
		t.Error("the outputs differ, or lack records")
	}
}

func TestEndOfInput(t *testing.T) {
	text := eventLine(0, "order", 1) + eventLine(500, "order", 2)
	failure := errors.New("bad disk")
	for name, c := range map[string]struct {
		atLastEvent bool
		last        error
		want        []string
	}{
		"every deadline passes": {false, nil, []string{"timeout 1", "timeout 2"}},
		"at the last event":     {true, nil, []string{"timeout 1"}},
		"at an error":           {false, failure, []string{"timeout 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var output strings.Builder
			var content io.Reader = strings.NewReader(text)
			if c.last != nil {
				content = io.MultiReader(content, iotest.ErrReader(c.last))
			}
			job := newJob(t, nil, &output, content)
			job.EndAtLastEvent = c.atLastEvent
			if _, err := job.Run(t.Context()); !errors.Is(err, c.last) {
				t.Errorf("got error %v, want %v", err, c.last)
			}
			expectRecords(t, output.String(), c.want...)
		})
	}
}

func TestPipeIsAnsweredWhileOpen(t *testing.T) {
	now := int(time.Now().UnixMilli() - firstMilli) // silence waits a minute behind old events
	for want, text := range map[string]string{
		"match 1":   eventLine(0, "order", 1) + eventLine(1, "payment", 1) + eventLine(2, "order", 2),
		"timeout 1": eventLine(now, "order", 1), // by silence alone
	} {
		in, feed := io.Pipe()
		records, out := io.Pipe()
		job := newJob(t, func(c *engine.Config) { c.Time.Idle = time.Millisecond }, out, in)
		job.Silence = want == "timeout 1"
		ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
		go func() {
			_, err := job.Run(ctx)
			out.CloseWithError(err)
		}()
		if _, err := io.WriteString(feed, text); err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewReader(records)
		if line, err := lines.ReadString('\n'); err != nil || ctx.Err() != nil || kindAndKey(t, line) != want {
			t.Errorf("got %q, %v; want %s", line, err, want)
		}
		interrupt()
		if rest, err := io.ReadAll(lines); len(rest) > 0 || !errors.Is(err, ErrInterrupted) {
			t.Errorf("after the interrupt: %q, %v", rest, err)
		}
		feed.Close()
	}
}

func TestClosedOutputStopsAnOpenInput(t *testing.T) {
	open, feed := io.Pipe()
	defer feed.Close()
	records, out := io.Pipe()
	records.CloseWithError(syscall.EPIPE)
	job := newJob(t, nil, out, io.MultiReader(strings.NewReader(events("order", 0, 100)), open))
	if _, err := job.Run(t.Context()); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("got %v", err)
	}
}

// cancelling is an output that ends a context once it is written to.
type cancelling context.CancelFunc

func (c cancelling) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}

func TestTheDeadlinesAfterTheInputCanBeInterrupted(t *testing.T) {
	set, err := rules.Parse("r.yaml", []byte("{id: r, key: user, pattern: [{begin: a}], resolve: false, resolveAfter: 365d, remind: 100ms}"), rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	job := newJob(t, func(c *engine.Config) {
		c.Rules, c.Time.OutOfOrderness = []engine.Rule{set.Rules[0].Rule}, time.Hour // so that the first record comes after the input
	}, cancelling(cancel), strings.NewReader(eventLine(0, "order", 1)))
	if _, err := job.Run(ctx); !errors.Is(err, errEndInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestSortingMoreThanTheBufferFails(t *testing.T) {
	sorted := func(c *engine.Config) { c.Time.OutOfOrderness, c.Limits.BufferBytes = engine.Forever, 4096 }
	job := newJob(t, sorted, io.Discard, strings.NewReader(events("order", 0, 100)))
	if _, err := job.Run(t.Context()); !errors.Is(err, engine.ErrBufferFull) {
		t.Errorf("got %v", err)
	}
}

func TestSummary(t *testing.T) {
	s := Summary{
		Elapsed: 2 * time.Second, FirstInvalid: "line 3: \x1b[2J", Notes: []string{"a note"},
		Status: engine.Status{Messages: 10, Late: 2, Invalid: 1, Duplicates: 3, Forced: 1, Rules: []engine.RuleStatus{
			{ID: "a", Matches: 1, Timeouts: 2, NilKeys: 1, UnseenFields: []string{"amuont"}},
			{ID: "b", Timeouts: 1, Dropped: 5, Errors: 2, LastError: "text > number", LastErrorEvent: "{\n}"},
			{ID: "c", Unreported: true, Matches: 7, Timeouts: 7, SilentInputs: []string{"a"}},
			{ID: "d", Errors: 1, LastError: "in having", MixedTypes: 2, MixedTypesAdvice: []string{"one", "two"}, AmbiguousFields: []string{"id"}},
		}, UnseenFields: map[string][]string{"dedupe.by": {"idd"}}},
	}
	want := `10 events, 1 match, 3 timeouts, 2 late, 1 invalid in 2.00 s (5 events/s)
a note
first invalid event, at line 3: \x1b[2J
late events reach only windows with allowedLateness; a larger --out-of-orderness, or inf, takes them in
dedupe dropped 3 retries
a full buffer forced the watermark forward 1 time; raise --max-buffer-bytes
no event has had idd, which dedupe.by names; check the spelling, since an event without an id is never dropped
rule a: no event had amuont; check the spelling
rule a: passed over 1 event with no key
rule b: 2 condition errors; the last: text > number, on {\n}
rule b: dropped 5 attempts or windows; raise --max-attempts or --max-state-bytes, as its overflow records say
rule c: got nothing from a, as a shadow rule feeds only shadow rules
rule d: 1 condition error; the last: in having
rule d: met mixed types 2 times (mixedTypes): one; also, two
rule d: an event had both id and event.id, and the rule reads the first; for the second, write event.event.id
`
	if diff := cmp.Diff(want, s.String()); diff != "" {
		t.Error(diff)
	}
}

func TestATextInDoubleQuotesIsExplained(t *testing.T) {
	s := Summary{
		rules:  []engine.Rule{{ID: "q", SQL: `SELECT * FROM events WHERE outcome = "Lost"`}},
		Status: engine.Status{Messages: 1, Rules: []engine.RuleStatus{{ID: "q", UnseenFields: []string{"Lost"}}}},
	}
	if got := s.String(); !strings.Contains(got, "no event had Lost; check the spelling, or write 'Lost' for a text") {
		t.Error(got)
	}
}

func TestAPathThroughAListIsExplained(t *testing.T) {
	s := Summary{Status: engine.Status{Messages: 1, Rules: []engine.RuleStatus{{ID: "a", UnseenFields: []string{"resources.type"}}}}}
	if got := s.String(); !strings.Contains(got, "no event had resources.type; check the spelling, or write any(") {
		t.Error(got)
	}
}

func TestProgressMakesWayForRecords(t *testing.T) {
	var terminal strings.Builder
	file := &File{content: strings.NewReader("abcd"), size: 4}
	if _, err := file.Read(make([]byte, 2)); err != nil {
		t.Fatal(err)
	}
	p := ShowProgress(&terminal, []*File{file})
	p.draw()
	fmt.Fprintln(p.Above(&terminal), "record")
	p.Stop()
	if got := terminal.String(); !strings.Contains(got, "50%") || !strings.Contains(got, "\rrecord\n") {
		t.Errorf("got %q", got)
	}
}

func BenchmarkRun(b *testing.B) {
	const users = 100_000
	text := events("order", 0, users)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := newJob(b, nil, io.Discard, strings.NewReader(text)).Run(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFilesPassARepeatedHourTogether(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const users = 4 * 60
	var orders, payments, output strings.Builder
	for user := range users {
		const line, layout = `{"ts":%q,"type":%q,"user":%d}` + "\n", "2006-01-02 15:04:05.000"
		at := time.Date(2025, time.October, 25, 23, user, 0, 0, time.UTC).In(berlin)
		fmt.Fprintf(&orders, line, at.Format(layout), "order", user)
		fmt.Fprintf(&payments, line, at.Add(time.Millisecond).Format(layout), "payment", user)
	}
	inBerlin := func(c *engine.Config) { c.Time.Zone = berlin.String() }
	job := newJob(t, inBerlin, &output, strings.NewReader(orders.String()), strings.NewReader(payments.String()))
	summary, err := job.Run(t.Context())
	if s := summary.Status; err != nil || s.Rules[0].Matches != users || s.Late != 0 {
		t.Errorf("%v: %s", err, summary)
	}
}
