package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

// Each event is a record. Those of the rule down are alerts that go on firing.
const searchRules = `
- {id: down, key: host, pattern: [{begin: it, where: type == "down"}], resolve: type == "up", message: "{{key}} is down"}
- {id: seen, key: host, pattern: [{begin: it, where: type == "seen"}]}
`

// BenchmarkSearch asks over HTTP for a page of firing alerts, and for the 10 records of a key, which lie all over the stream.
// Half of the stored records are firing alerts.
func BenchmarkSearch(b *testing.B) {
	for _, stored := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(stored), func(b *testing.B) {
			get, first := serveRecords(b, stored)
			keys := stored / 20
			for _, c := range []struct {
				name  string
				path  func(n int) string
				items int
			}{
				{"key", func(n int) string { return fmt.Sprint("/v1/records?key=seen-", n*7919%keys) }, 10},
				{"minute", func(int) string {
					return "/v1/records?since=" + first.Add(time.Minute).Format(time.RFC3339) + "&until=" + first.Add(2*time.Minute-time.Second).Format(time.RFC3339)
				}, 60},
				{"alerts", func(int) string { return "/v1/alerts" }, 100},
			} {
				b.Run(c.name, func(b *testing.B) {
					began := time.Now()
					get(b, c.path(0))
					firstTook := time.Since(began)
					for n := 0; b.Loop(); n++ {
						if items := get(b, c.path(n)); items != c.items {
							b.Fatalf("%s gives %d items", c.path(n), items)
						}
					}
					b.ReportMetric(firstTook.Seconds()*1000, "first-ms")
				})
			}
		})
	}
}

// serveRecords starts a service that has made so many records, one a second from the time first.
// get returns how many records or alerts a path gives.
func serveRecords(b *testing.B, stored int) (get func(*testing.B, string) int, first time.Time) {
	c := onFreePorts(b)
	c.NATS.URL, c.Sources[0].Start.All, c.Sources[0].Time.OutOfOrderness = natstest.Start(b).URL, true, 0
	natstest.CreateStream(b, natstest.Connect(b, c.NATS.URL), "EVENTS", "events.>")
	conn, err := connection.Connect(b.Context(), c.NATS, quiet)
	check(b, err)
	defer conn.Close()
	first = time.Now().Add(-30 * 24 * time.Hour).Truncate(time.Second).UTC()
	events := make([][]byte, stored)
	for n := range events {
		kind, host := "down", n
		if n%2 == 1 {
			kind, host = "seen", n/2%(stored/20)
		}
		events[n] = fmt.Appendf(nil, `{"ts":%d,"type":%q,"host":"%[2]s-%d"}`, first.Unix()+int64(n), kind, host)
	}
	_, err = conn.Publish(b.Context(), "events.bench", events)
	check(b, err)
	set, err := rules.Parse("bench.yaml", []byte(searchRules), rules.Options{})
	check(b, err)
	d, _ := start(b, c, set)
	for d.host.Status().Sources[0].Position < uint64(stored) {
		time.Sleep(100 * time.Millisecond)
	}
	return func(b *testing.B, path string) int {
		response, err := http.Get("http://" + d.HTTPAddr() + path)
		check(b, err)
		defer response.Body.Close()
		var page struct {
			Records, Alerts []json.RawMessage
			Detail          string
		}
		check(b, json.NewDecoder(response.Body).Decode(&page))
		if response.StatusCode != http.StatusOK {
			b.Fatalf("%s: %s: %s", path, response.Status, page.Detail)
		}
		return len(page.Records) + len(page.Alerts)
	}, first
}
