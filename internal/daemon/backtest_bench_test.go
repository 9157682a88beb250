package daemon

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

// backtest returns how long the backtest of an edit of benchRule takes, which runs both versions.
func backtest(b *testing.B, d *Daemon) time.Duration {
	began, draft := time.Now(), strings.Replace(benchRule, "1m", "2m", 1)
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, "http://"+d.HTTPAddr()+"/v1/backtest", strings.NewReader(draft))
	check(b, err)
	response, err := http.DefaultClient.Do(request)
	check(b, err)
	defer response.Body.Close()
	if reply, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(reply), `"gained":0`) {
		b.Fatal(string(reply), err)
	}
	return time.Since(began)
}

// BenchmarkBacktest compares a backtest on an idle service with working the same backlog off.
func BenchmarkBacktest(b *testing.B) {
	const payments = 1_000_000
	c := withHistory(b, payments)
	js := natstest.Connect(b, c.NATS.URL)
	var backlog, tested time.Duration
	for b.Loop() {
		c.Data = b.TempDir()
		began := time.Now()
		d, stop := workOff(b, c, benchRules(b), payments)
		backlog += time.Since(began)
		tested += backtest(b, d)
		stop()
		check(b, js.DeleteStream(b.Context(), output.RecordStream))
	}
	b.ReportMetric(float64(b.N*payments)/tested.Seconds(), "backtest-events/s")
	b.ReportMetric(backlog.Seconds()/tested.Seconds(), "backtest/backlog")
}

// BenchmarkLatencyBesideABacktest is BenchmarkLatency during a backtest, and for as long without one.
func BenchmarkLatencyBesideABacktest(b *testing.B) {
	latencyBeside(b, "backtest", func(d *Daemon, _ int) time.Duration { return backtest(b, d) })
}
