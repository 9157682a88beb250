package integration

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// promptly makes a source match each event as soon as the next one has come, or after a moment of silence.
var promptly = []string{"--rules", "rules.yaml", "--time-mode", "ingestion", "--out-of-orderness", "0s", "--idle", "100ms"}

func TestServeFiresNoAbsenceForAnOutage(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": unpaidRule}), "--rules", "rules.yaml", "--nats", nats.URL)
	ordered := time.Now()
	s.post("", userEvent("payer", "order", ordered), userEvent("debtor", "order", ordered))
	s.awaitPosition(2)
	nats.Stop()
	natstest.WaitFor(t, "cepd to be unready", func() bool { return !s.status().Ready })
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if code, reply := s.request(http.MethodGet, path, ""); code != want {
			t.Errorf("%s during the outage: %d %s", path, code, reply)
		}
	}
	if code, reply := s.request(http.MethodPost, "/v1/events", "{}"); code != http.StatusServiceUnavailable {
		t.Errorf("an event during the outage: %d %s", code, reply)
	}
	// If this counted as silence, time would pass the deadline: 1s each of idle, outOfOrderness and within.
	natstest.WaitFor(t, "the deadline to be long past", func() bool { return time.Since(ordered) > 4*time.Second })
	nats.Resume()
	natstest.WaitFor(t, "cepd to be ready", func() bool { return s.status().Ready })
	s.post("", userEvent("payer", "paid", ordered.Add(500*time.Millisecond)))
	s.awaitPosition(3)
	s.post("", userEvent("anyone", "other", time.Now()))
	s.awaitPosition(4)
	wantKeys(t, s.records(""), "debtor")
}

func TestServeStoresEachRecordOnceWhenNATSRestartsUnderLoad(t *testing.T) {
	t.Parallel()
	const rounds, burst = 3, 3000
	nats := natstest.Start(t)
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": everyRule}), append([]string{"--nats", nats.URL}, promptly...)...)
	var want []string
	for range rounds {
		events := make([]string, burst)
		for i := range events {
			want = append(want, fmt.Sprintf("u%05d", len(want)))
			events[i] = fmt.Sprintf(`{"user":%q}`, want[len(want)-1])
		}
		s.post("", events...)
		nats.Stop() // with records still on their way
		natstest.WaitFor(t, "cepd to be unready", func() bool { return !s.status().Ready })
		nats.Resume()
		natstest.WaitFor(t, "cepd to be ready", func() bool { return s.status().Ready })
	}
	natstest.WaitFor(t, "every record", func() bool { return s.status().Sources[0].Records >= rounds*burst })
	if got := keysOf(s.records("limit=1000")); !slices.Equal(got, want) {
		t.Errorf("got %d records, want each of %d once and in order", len(got), len(want))
	}
}

func TestServeResumesAfterItsCommit(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	js := natstest.Connect(t, nats.URL)
	natstest.CreateStream(t, js, "MINE", "events.>")
	natstest.Publish(t, js, "events.x", `{"user":"old"}`, `{"user":"old"}`)
	dir := folderWith(t, map[string]string{"rules.yaml": everyRule})
	args := append([]string{"--nats", nats.URL}, promptly...)

	s := startServe(t, dir, args...)
	s.awaitOutput(`passing over .* events=2\n`)
	s.post("", `{"user":"before"}`)
	s.awaitRecords("", 1)
	s.stop()
	natstest.Publish(t, js, "events.x", `{"user":"while down"}`)
	wantKeys(t, startServe(t, dir, append(args, "--start", "all")...).awaitRecords("", 2), "before", "while down")
}

func TestServeStopsDuringAnOutageAndReadsTheRestAgain(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	dir := folderWith(t, map[string]string{"rules.yaml": everyRule})
	args := []string{"--nats", nats.URL, "--rules", "rules.yaml"}
	s := startServe(t, dir, args...)
	s.post("", slices.Repeat([]string{"{}"}, 5000)...) // each is invalid, so none waits for the watermark
	nats.Stop()
	s.stop()
	nats.Resume()
	s = startServe(t, dir, args...)
	s.awaitPosition(5000)
	ids := map[string]bool{}
	for _, r := range s.records("limit=1000") {
		ids[r.ID] = true
	}
	if len(ids) != 5000 {
		t.Errorf("%d of 5000 events have a record", len(ids))
	}
}

func TestServeStopsWhenAnotherTakesOver(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"rules.yaml": everyRule})
	args := append([]string{"--nats", natstest.Start(t).URL}, promptly...)
	first := startServe(t, dir, args...)
	second := startServe(t, dir, append(args, "--data", "second")...)
	second.post("", `{"user":"once"}`)
	if code := first.exitCode(); code != 1 {
		t.Errorf("the fenced process ended with %d", code)
	}
	first.awaitOutput("cepd: source events: another cepd has taken over")
	wantKeys(t, second.awaitRecords("", 1), "once")
}

func TestServeFollowsARecreatedStream(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": everyRule}), promptly...)
	s.post("", `{"user":"a"}`, `{"user":"b"}`)
	s.awaitRecords("", 2)
	if err := natstest.Connect(t, s.natsURL).DeleteStream(t.Context(), s.status().Sources[0].Stream); err != nil {
		t.Fatal(err)
	}
	s.awaitOutput("created anew")
	s.post("", `{"user":"a"}`)
	records := s.awaitRecords("kind=match", 3)
	wantGap(t, s, "created anew")
	wantKeys(t, records, "a", "b", "a")
	if records[0].ID == records[2].ID {
		t.Error("records of two streams have one id")
	}
}

func TestServeSaysInOneLineWhyItCannotStart(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	running := natstest.Start(t)
	plain := natstest.Start(t, func(o *server.Options) { o.JetStream = false })
	stopped := natstest.Start(t)
	dir := folderWith(t, map[string]string{
		"uncovered.yaml": "sources: [{name: orders, subjects: [orders.>]}]",
		"cycle.yaml":     "sources: [{name: alerts, subjects: [cep.>]}]",
	})
	startServe(t, dir, "--data", "busy")
	stopped.Stop()
	const free = "127.0.0.1:0"
	for _, c := range []struct{ args, want string }{
		{"--http " + taken.Addr().String() + " --nats-listen " + free, "address already in use; choose another address with --http"},
		{"--nats-listen " + taken.Addr().String(), "address already in use; choose another address with --nats-listen"},
		{"--nats " + strings.Replace(stopped.URL, "//", "//me:hunter2@", 1), "cannot connect to NATS at " + stopped.URL},
		{"--nats " + plain.URL, "JetStream is off"},
		{"--nats " + running.URL + " --config uncovered.yaml", "no stream covers orders.>; create one, or set create: true"},
		{"--nats " + running.URL + " --config cycle.yaml", "alerts -> alerts"},
		{"--nats " + running.URL + " --out-of-orderness inf", "a stream has none"},
		{"--nats-listen " + free + " --data busy", "another cepd is using it"},
	} {
		p := startProcess(t, dir, append([]string{"serve", "--http", free}, strings.Fields(c.args)...)...)
		code := p.exitCode()
		said := p.output.String()
		if code != 1 || strings.Count(said, "\n") != 1 || !strings.Contains(said, c.want) || strings.Contains(said, "hunter2") {
			t.Errorf("%s: exit %d with %q; want one line with %q", c.args, code, said, c.want)
		}
	}
}
