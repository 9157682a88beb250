package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/rules"
)

// One payment in a hundred opens an attempt, and the next closes it.
const benchRule = `
id: cash-out
key: card
pattern:
  - {begin: probe, where: amount == 0}
  - {followedBy: cashout, where: amount == 1}
within: 1m
emit: {sent: cashout.ts}
`

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func benchRules(b *testing.B) rules.Set {
	set, err := rules.Parse("bench.yaml", []byte(benchRule), rules.Options{})
	check(b, err)
	return set
}

func payment(n int, at time.Time) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"type":"payment","card":"card-%06d","amount":%d,"merchant":"corner-shop-17","country":"DE","channel":"terminal"}`,
		at.UnixNano(), n/2%100_000, n%100)
}

// pastPayments came at 5,000 a second, so they are matched as they are read and do not all wait for the watermark.
func pastPayments(count int) [][]byte {
	const spacing = time.Second / 5000
	events, first := make([][]byte, count), time.Now().Add(-time.Duration(count)*spacing)
	for n := range events {
		events[n] = payment(n, first.Add(time.Duration(n)*spacing))
	}
	return events
}

// BenchmarkBacklog works a stored backlog off, and compares that with a consumer that only counts it.
func BenchmarkBacklog(b *testing.B) {
	const backlog = 500_000
	c := onFreePorts(b)
	c.NATS.URL, c.Sources[0].Start.All = natstest.Start(b).URL, true
	js := natstest.Connect(b, c.NATS.URL)
	stream := natstest.CreateStream(b, js, "EVENTS", "events.>")
	conn, err := connection.Connect(b.Context(), c.NATS, quiet)
	check(b, err)
	defer conn.Close()
	_, err = conn.Publish(b.Context(), "events.bench", pastPayments(backlog))
	check(b, err)

	var bare, served time.Duration
	for b.Loop() {
		bare += countAll(b, stream, backlog)
		c.Data = b.TempDir()
		began := time.Now()
		d, stop := start(b, c, benchRules(b))
		natstest.WaitFor(b, "the backlog", func() bool {
			return d.host.Status().Sources[0].Position == backlog
		})
		served += time.Since(began)
		if matches := d.host.Status().Rules[0].Matches; matches < backlog/100*9/10 {
			b.Fatalf("only %d matches", matches)
		}
		stop()
		check(b, js.DeleteStream(b.Context(), output.RecordStream))
	}
	b.ReportMetric(float64(b.N*backlog)/served.Seconds(), "events/s")
	b.ReportMetric(float64(b.N*backlog)/bare.Seconds(), "bare-events/s")
}

func countAll(b *testing.B, stream jetstream.Stream, messages int) time.Duration {
	began, done := time.Now(), make(chan struct{})
	consumer, err := stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{})
	check(b, err)
	consuming, err := consumer.Consume(func(jetstream.Msg) {
		messages--
		if messages == 0 {
			close(done)
		}
	}, jetstream.PullMaxMessages(4000))
	check(b, err)
	defer consuming.Stop()
	<-done
	return time.Since(began)
}

// BenchmarkLatency measures from publishing a match's last event to receiving its record, at 20,000 events a second.
func BenchmarkLatency(b *testing.B) { measureLatency(b, benchRules(b)) }

// BenchmarkLatencyOfAChain is BenchmarkLatency for one rule, and for an alert that passes through two more.
func BenchmarkLatencyOfAChain(b *testing.B) {
	const chain = benchRule + `report: false
---
{id: second, from: cash-out, key: key, pattern: [{begin: r}], emit: {sent: r.data.sent}, report: false}
---
{id: third, from: second, key: key, window: {sliding: 1m}, aggregate: {sent: last(data.sent)}}`
	set, err := rules.Parse("chain.yaml", []byte(chain), rules.Options{})
	check(b, err)
	b.Run("one", BenchmarkLatency)
	b.Run("three", func(b *testing.B) { measureLatency(b, set) })
}

func measureLatency(b *testing.B, set rules.Set) {
	measureLatencyBeside(b, set, func(*Daemon, <-chan struct{}) {})
}

// measureLatencyBeside runs other work beside the events, and closes its channel after the last.
func measureLatencyBeside(b *testing.B, set rules.Set, work func(*Daemon, <-chan struct{})) {
	const events, spacing = 60_000, time.Second / 20_000
	c := onFreePorts(b)
	c.Sources[0].Time.OutOfOrderness, c.Limits.Rules.FileBytes = 0, c.Limits.Rules.ListBytes // the set may have a large list
	d, _ := start(b, c, set)
	nc := natstest.Connect(b, d.NATSURL()).Conn()
	arrived := make(chan time.Duration, events)
	_, err := nc.Subscribe("cep.match.>", func(msg *nats.Msg) {
		var record struct{ Data struct{ Sent int64 } }
		if err := json.Unmarshal(msg.Data, &record); err != nil {
			b.Error(err)
		}
		arrived <- time.Since(time.Unix(0, record.Data.Sent))
	})
	check(b, err)

	var delays []time.Duration
	for b.Loop() {
		began, sent := time.Now(), make(chan struct{})
		var working sync.WaitGroup
		working.Go(func() { work(d, sent) })
		for n := range events {
			time.Sleep(time.Until(began.Add(time.Duration(n) * spacing)))
			check(b, nc.Publish("events.bench", payment(n, time.Now())))
		}
		close(sent)
		working.Wait()
		natstest.WaitFor(b, "every match", func() bool { return len(arrived) == events/100 })
		for range events / 100 {
			delays = append(delays, <-arrived)
		}
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}
