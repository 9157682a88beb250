package integration

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

type delivery struct {
	header http.Header
	body   string
}

// webhook is a receiver that keeps what it has taken. While refuseWith is set, it answers with that status instead.
type webhook struct {
	url        string
	refuseWith atomic.Int32
	mu         sync.Mutex
	taken      []delivery
}

func startWebhook(t *testing.T) *webhook {
	h := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := h.refuseWith.Load(); status != 0 {
			http.Error(w, fmt.Sprint("cannot take ", r.URL, r.Header), int(status))
		} else if body, err := io.ReadAll(r.Body); err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.taken = append(h.taken, delivery{r.Header, string(body)})
		}
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *webhook) deliveries() []delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.taken)
}

// ids returns the idempotency keys in order. One that was sent twice in a row stands once.
func (h *webhook) ids() (ids []string) {
	for _, d := range h.deliveries() {
		ids = append(ids, d.header.Get("Idempotency-Key"))
	}
	return slices.Compact(ids)
}

// awaitSink waits until the sink at an index has exactly these counts of delivered and pending records.
func (s *service) awaitSink(index int, delivered, pending uint64) (sink api.SinkStatus) {
	s.t.Helper()
	natstest.WaitFor(s.t, fmt.Sprintf("%d delivered and %d pending", delivered, pending), func() bool {
		sink = s.status().Sinks[index]
		return sink.Delivered == delivered && sink.Pending == pending
	})
	return sink
}

func TestSinksSignFilterAndFormatRecords(t *testing.T) {
	t.Parallel()
	signed, slack := startWebhook(t), startWebhook(t)
	dir := folderWith(t, map[string]string{
		"rules.yaml": everyRule + `---
{id: loud, key: user, pattern: [{begin: it}], labels: {severity: page}, emit: {note: it.type}}
---
{id: trial, key: user, pattern: [{begin: it}], labels: {severity: page}, shadow: true}
`,
		"cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
sinks:
  - {name: signed, url: %q, secret: hush, headers: {x-team: fraud}, kinds: [match, invalid], rules: [every, trial]}
  - {name: chat, url: %q, format: slack, labels: {severity: page}}
`, signed.url, slack.url),
	})
	s := startServe(t, dir, "--config", "cepd.yaml", "--out-of-orderness", "0s")
	s.post("", `{"no":"time"}`, userEvent("<!here>", "<!channel>", time.Now()))
	s.awaitSink(0, 2, 0)
	s.awaitSink(1, 1, 0)
	s.stop()

	got := signed.deliveries()
	if len(got) != 2 || !strings.Contains(got[0].body, `"kind":"invalid"`) || !strings.Contains(got[1].body, `"rule":"every"`) {
		t.Fatalf("the json sink got %v", got)
	}
	for _, d := range got {
		stamp, signature, _ := strings.Cut(strings.TrimPrefix(d.header.Get("Cepd-Signature"), "t="), ",v1=")
		mac := hmac.New(sha256.New, []byte("hush"))
		fmt.Fprint(mac, stamp+"."+d.body)
		if signature != fmt.Sprintf("%x", mac.Sum(nil)) || d.header.Get("X-Team") != "fraud" ||
			!strings.HasPrefix(d.body, `{"id":"`+d.header.Get("Idempotency-Key")+`"`) {
			t.Errorf("got %v", d)
		}
	}
	if got := slack.deliveries(); len(got) != 1 || strings.Contains(got[0].body, "<") || !strings.Contains(got[0].body, "note: &lt;!channel&gt;") {
		t.Errorf("the slack sink got %v", got)
	}
}

func TestSinkThatIsDownDelaysOnlyItselfAndResumesAfterACrash(t *testing.T) {
	t.Parallel()
	const n = 50
	up, down := startWebhook(t), startWebhook(t)
	down.refuseWith.Store(http.StatusUnauthorized)
	secretURL := strings.Replace(down.url, "//", "//ann:hush@", 1) + "/hush?hush"
	dir := folderWith(t, map[string]string{"rules.yaml": everyRule, "cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
sources: [{name: events, stream: IN, start: all, time: {outOfOrderness: 0s, idle: "off"}}]
sinks: [{name: up, url: %q}, {name: down, url: %q, secret: hush, headers: {X-Token: hush}}]
`, up.url, secretURL)})
	server := natstest.Start(t)
	js := natstest.Connect(t, server.URL)
	natstest.CreateStream(t, js, "IN", "in")
	for i := range n { // their records are the first thing that cepd makes
		natstest.Publish(t, js, "in", userEvent(fmt.Sprint("u", i), "a", time.Now()))
	}
	s := startServe(t, dir, "--config", "cepd.yaml", "--nats", server.URL)
	s.awaitSink(0, n, 0)
	s.awaitOutput(`msg="sending failed; trying again" sink=down error=".*401`)
	if sink := s.awaitSink(1, 0, n); !strings.Contains(sink.Error, "401") || sink.LastError != sink.Error || !s.status().Ready {
		t.Fatalf("%+v", s.status())
	}
	_, status := s.request(http.MethodGet, "/v1/status", "")
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	if shown := status + metrics + s.output.String(); strings.Contains(shown, "hush") || strings.Contains(shown, strings.TrimPrefix(down.url, "http://")) {
		t.Fatalf("a secret shows in %s", shown)
	}
	s.signal(os.Kill)
	s.exitCode()

	down.refuseWith.Store(0)
	s = startServe(t, dir, "--config", "cepd.yaml", "--nats", server.URL)
	s.awaitSink(0, n, 0)
	if sink := s.awaitSink(1, n, 0); sink.Error != "" || sink.Refused+sink.Lost != 0 {
		t.Fatalf("%+v", sink)
	}
	var want []string
	for _, r := range s.records("kind=match") {
		want = append(want, r.ID)
	}
	if !slices.Equal(up.ids(), want) || !slices.Equal(down.ids(), want) {
		t.Fatalf("got %v and %v, want %v", up.ids(), down.ids(), want)
	}

	down.refuseWith.Store(http.StatusBadRequest)
	natstest.Publish(t, js, "in", userEvent("refused", "a", time.Now()))
	s.awaitOutput(`msg="a record was refused for good" sink=down id=\w{32}`)
	down.refuseWith.Store(0)
	natstest.Publish(t, js, "in", userEvent("next", "a", time.Now()))
	if sink := s.awaitSink(1, n+1, 0); sink.Refused != 1 {
		t.Fatalf("%+v", sink)
	}
}

func TestSinkThatIsBlockedNamesTheRecordAndGoesOnWithoutIt(t *testing.T) {
	t.Parallel()
	receiver := startWebhook(t)
	server := natstest.Start(t)
	receiver.refuseWith.Store(http.StatusInternalServerError)
	dir := folderWith(t, map[string]string{"rules.yaml": everyRule, "cepd.yaml": fmt.Sprintf("sinks: [{name: hook, url: %q}]", receiver.url)})
	args := append([]string{"--config", "cepd.yaml", "--nats", server.URL}, promptly...)
	s := startServe(t, dir, args...)
	s.post("", `{"user":"poison"}`, `{"user":"ann"}`)
	records := s.awaitRecords("", 2)

	named := s.awaitOutput(`sink=hook error="(record ` + records[0].ID + ` at position (\d+): the receiver answered 500.*)"`)
	if sink := s.awaitSink(0, 0, 2); sink.Error != named[1] {
		t.Errorf("the status has %+v", sink)
	}
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	for _, want := range []string{`cepd_sink_up{sink="hook"} 0`, `cepd_sink_pending_records{sink="hook"} 2`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	position, _ := strconv.ParseUint(named[2], 10, 64)
	stream, err := natstest.Connect(t, server.URL).Stream(t.Context(), "CEP")
	if err == nil {
		err = stream.DeleteMsg(t.Context(), position)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.stop()
	receiver.refuseWith.Store(0)
	if sink := startServe(t, dir, args...).awaitSink(0, 1, 0); sink.Lost != 1 || !slices.Equal(receiver.ids(), []string{records[1].ID}) {
		t.Errorf("got %v, and %+v", receiver.ids(), sink)
	}
}
