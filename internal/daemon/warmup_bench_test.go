package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/rules"
)

// warmedRules returns rules that keep a window for each of the 100,000 cards. Each round gives them another filter.
func warmedRules(count, round int) string {
	var texts []string
	for n := range count {
		texts = append(texts, fmt.Sprintf(
			"{id: warmed-%d, warmup: 1h, filter: amount > -%d, key: card, window: {tumbling: 1h}, aggregate: {total: sum(amount + %[1]d)}, having: total < 0}", n, round+1))
	}
	return strings.Join(texts, "\n---\n")
}

// withHistory returns the settings of a service whose stream holds some payments.
func withHistory(b *testing.B, payments int) config.Config {
	c := onFreePorts(b)
	c.NATS.URL, c.Sources[0].Time.OutOfOrderness, c.Sources[0].Start.All = natstest.Start(b).URL, 0, true
	natstest.CreateStream(b, natstest.Connect(b, c.NATS.URL), "EVENTS", "events.>")
	conn, err := connection.Connect(b.Context(), c.NATS, quiet)
	check(b, err)
	defer conn.Close()
	events := make([][]byte, payments)
	for n := range events {
		events[n] = payment(n, time.Now())
	}
	_, err = conn.Publish(b.Context(), "events.bench", events)
	check(b, err)
	return c
}

// workOff starts a service, and returns once it has read the history.
func workOff(b *testing.B, c config.Config, set rules.Set, payments uint64) (*Daemon, func()) {
	d, stop := start(b, c, set)
	for part := range uint64(10) { // all of it can take longer than one wait may
		natstest.WaitFor(b, "the backlog", func() bool { return d.host.Status().Sources[0].Position >= payments*(part+1)/10 })
	}
	return d, stop
}

// warm returns the time from sending a change until it is in force.
func warm(b *testing.B, d *Daemon, text string) time.Duration {
	began := time.Now()
	if reply := put(b, "http://"+d.HTTPAddr()+"/v1/rules", text); !strings.Contains(reply, `"warming"`) {
		b.Fatal(reply)
	}
	for d.host.Status().Sources[0].Warming != nil {
		time.Sleep(20 * time.Millisecond)
	}
	return time.Since(began)
}

// BenchmarkWarmup compares working a backlog off under a rule with warming that rule from it, and with warming ten.
func BenchmarkWarmup(b *testing.B) {
	const payments = 1_000_000
	c := withHistory(b, payments)
	js := natstest.Connect(b, c.NATS.URL)
	set, err := rules.Parse("bench.yaml", []byte(warmedRules(1, 0)), rules.Options{})
	check(b, err)
	var backlog, one, ten time.Duration
	for round := 0; b.Loop(); round++ {
		c.Data = b.TempDir()
		began := time.Now()
		d, stop := workOff(b, c, set, payments)
		backlog += time.Since(began)
		one += warm(b, d, warmedRules(1, 1))
		ten += warm(b, d, warmedRules(10, 2))
		if rules := d.host.Status().Rules; len(rules) != 10 || rules[9].Keys < 100_000 {
			b.Fatalf("the rules are %+v", rules)
		}
		stop()
		check(b, js.DeleteStream(b.Context(), output.RecordStream))
		check(b, js.DeleteKeyValue(b.Context(), "CEPD_CATALOG"))
	}
	b.ReportMetric(float64(b.N*payments)/backlog.Seconds(), "backlog-events/s")
	b.ReportMetric(float64(b.N*payments)/one.Seconds(), "warming-events/s")
	b.ReportMetric(backlog.Seconds()/one.Seconds(), "warming/backlog")
	b.ReportMetric(ten.Seconds()/one.Seconds(), "ten/one")
}

// BenchmarkLatencyBesideAWarmup is BenchmarkLatency from a change until it is in force, and for as long without one.
func BenchmarkLatencyBesideAWarmup(b *testing.B) {
	latencyBeside(b, "warming", func(d *Daemon, round int) time.Duration { return warm(b, d, warmedRules(1, round)) })
}

// latencyBeside measures the delay of live alerts while a job reads the history. The job returns how long it took.
func latencyBeside(b *testing.B, name string, job func(d *Daemon, round int) time.Duration) {
	const payments, spacing = 2_000_000, time.Second / 20_000
	c := withHistory(b, payments)
	d, _ := workOff(b, c, benchRules(b), payments)
	nc := natstest.Connect(b, c.NATS.URL).Conn()
	var mu sync.Mutex
	var delays []time.Duration
	_, err := nc.Subscribe("cep.match.>", func(msg *nats.Msg) {
		var record struct{ Data struct{ Sent int64 } }
		if err := json.Unmarshal(msg.Data, &record); err != nil {
			b.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		delays = append(delays, time.Since(time.Unix(0, record.Data.Sent)))
	})
	check(b, err)
	// during sends payments for as long as work takes, and returns the delays of their matches.
	during := func(work func()) []time.Duration {
		done, began, sent := make(chan struct{}), time.Now(), 0
		go func() {
			defer close(done)
			work()
		}()
		for working := true; working || sent%100 != 0; sent++ {
			time.Sleep(time.Until(began.Add(time.Duration(sent) * spacing)))
			check(b, nc.Publish("events.bench", payment(sent, time.Now())))
			select {
			case <-done:
				working = false
			default:
			}
		}
		var all []time.Duration
		natstest.WaitFor(b, "every match", func() bool {
			mu.Lock()
			defer mu.Unlock()
			all, delays = append(all, delays...), nil
			return len(all) >= sent/100
		})
		return all
	}
	var usual, warming []time.Duration
	var took time.Duration
	for round := 0; b.Loop(); round++ {
		warming = append(warming, during(func() { took = job(d, round) })...)
		usual = append(usual, during(func() { time.Sleep(took) })...)
	}
	slices.Sort(usual)
	slices.Sort(warming)
	b.ReportMetric(usual[len(usual)*99/100].Seconds()*1000, "usual-p99-ms")
	b.ReportMetric(warming[len(warming)*99/100].Seconds()*1000, name+"-p99-ms")
	b.ReportMetric(warming[len(warming)-1].Seconds()*1000, name+"-max-ms")
	b.ReportMetric(took.Seconds(), name+"-s")
}
