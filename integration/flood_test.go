package integration

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// smallRecords has a pager, and a stream CEP that 2,000 records fill.
func smallRecords(t *testing.T, pager *webhook) (dir string) {
	return folderWith(t, map[string]string{"rules.yaml": everyRule, "cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
records: {maxBytes: 1MiB}
sources: [{name: events, subjects: [events.>], create: true, time: {outOfOrderness: 0s}}]
sinks: [{name: pager, url: %q}]`, pager.url)})
}

func alarms(n int) (events []string) {
	at := time.Now()
	for i := range n {
		events = append(events, userEvent(fmt.Sprint("u", i), "alarm", at))
	}
	return events
}

func TestJunkPushesNoAlertOut(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T, dir string) *service{
		"embedded": func(t *testing.T, dir string) *service { return startServe(t, dir, "--config", "cepd.yaml") },
		"cluster": func(t *testing.T, dir string) *service {
			url := natstest.Start(t).URL
			first := startNode(t, dir, url, "a")
			startNode(t, dir, url, "b")
			return first.service
		},
	} {
		t.Run(name, func(t *testing.T) {
			const alerts, junk = 200, 20_000
			pager := startWebhook(t)
			pager.refuseWith.Store(http.StatusServiceUnavailable)
			s := start(t, smallRecords(t, pager))
			s.post("", alarms(alerts)...)
			s.awaitSink(0, 0, alerts)
			s.post("", slices.Repeat([]string{`{"no":"time"}`}, junk)...)
			s.awaitPosition(alerts + junk)
			natstest.WaitFor(t, "the junk to be trimmed", func() bool { return len(s.records("kind=invalid")) < junk/4 })
			pager.refuseWith.Store(0)
			sink := s.awaitSink(0, alerts, 0)
			if matches, gaps := s.records("kind=match"), s.records("kind=gap"); len(matches) != alerts || sink.Lost > 0 || len(gaps) > 0 {
				t.Errorf("%d matches are left, with the gaps %v and the sink %+v", len(matches), gaps, sink)
			}
		})
	}
}

func TestAlertsThatOverflowTheStreamGiveAGapWhileThePagerIsDown(t *testing.T) {
	t.Parallel()
	const alerts = 5000
	pager := startWebhook(t)
	pager.refuseWith.Store(http.StatusServiceUnavailable)
	s := startServe(t, smallRecords(t, pager), "--config", "cepd.yaml")
	s.post("", alarms(alerts)...)
	s.awaitPosition(alerts)
	s.awaitRecords("kind=gap", 1)
	if sink := s.status().Sinks[0]; sink.Lost == 0 || sink.Lost+sink.Pending > alerts {
		t.Errorf("%+v", sink)
	}
}

func TestStalledReadersOfLargeRecordsCostOthersNothing(t *testing.T) {
	t.Parallel()
	const records, readers = 12, 80 // each reader has more to get than its socket holds
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/r", everyEventRule)
	var keys []string
	for n := range records {
		keys = append(keys, fmt.Sprint("c", n))
		s.post("", strings.Replace(charge(n, keys[n], 1), "{", `{"pad":"`+strings.Repeat("x", 900_000)+`",`, 1))
	}
	s.awaitPosition(records)
	for i := range readers {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.httpURL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "GET %s?after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n", []string{"/v1/records", "/v1/records/stream"}[min(i%8, 1)])
	}
	s.follow("after=0").want(keys...)
	if got := keysOf(s.records("")); !slices.Equal(got, keys) {
		t.Errorf("the pages have %v", got)
	}
	if log := s.output.String(); strings.Contains(log, "NATS") || strings.Contains(log, "failed") {
		t.Error(log)
	}
}
