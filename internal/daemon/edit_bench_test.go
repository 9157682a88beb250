package daemon

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

// BenchmarkReplaceRule times a PUT to its durable reply, among 1,000 rules of which the others have 1,000,000 attempts open.
func BenchmarkReplaceRule(b *testing.B) {
	const ruleCount, attempts = 1000, 1_000_000
	ruleText := func(n int, link, condition string) string {
		return fmt.Sprintf("id: r%d\nkey: card\npattern:\n  - {begin: probe, where: shop == %[1]d}\n  - {%s: cashout, where: %s}\nwithin: 1d\n",
			n, link, condition)
	}
	var texts []string
	for n := range ruleCount {
		texts = append(texts, ruleText(n, "followedBy", "amount > 500"))
	}
	set, err := rules.Parse("bench.yaml", []byte(strings.Join(texts, "---\n")), rules.Options{})
	check(b, err)
	c := onFreePorts(b)
	c.Sources[0].Time.OutOfOrderness, c.Sources[0].Time.Idle = 0, engine.Forever
	d, _ := start(b, c, set)
	events := make([][]byte, attempts)
	for n := range events {
		events[n] = fmt.Appendf(nil, `{"ts":%d,"card":"card-%07d","shop":%d,"amount":1}`, 1_700_000_000_000+n, n, 1+n%(ruleCount-1))
	}
	sent := uint64(0)
	for some := range slices.Chunk(events, attempts/10) {
		_, err = d.host.Conn().Publish(b.Context(), "events.bench", some)
		check(b, err)
		sent += uint64(len(some))
		natstest.WaitFor(b, "the events", func() bool { return d.host.Status().Sources[0].Position == sent })
	}
	allOpen := func() bool {
		open := 0
		for _, rule := range d.host.Status().Rules {
			open += rule.Attempts
		}
		return open == attempts
	}

	for _, edit := range []struct {
		name, state string
		text        func(round int) string
	}{
		{"threshold", "kept", func(round int) string { return ruleText(0, "followedBy", fmt.Sprint("amount > ", 1000+round)) }},
		{"new-field", "kept", func(round int) string { return ruleText(0, "followedBy", fmt.Sprint("field", round, " > 1")) }},
		{"shape", "reset", func(round int) string { return ruleText(0, []string{"next", "followedBy"}[round%2], "amount > 500") }},
	} {
		b.Run(edit.name, func(b *testing.B) {
			var took []time.Duration
			for round := 0; b.Loop(); round++ {
				began := time.Now()
				reply := put(b, "http://"+d.HTTPAddr()+"/v1/rules/r0", edit.text(round))
				took = append(took, time.Since(began))
				if !strings.Contains(reply, `"state":"`+edit.state) || !strings.Contains(reply, `"changed":true`) {
					b.Fatal(reply)
				}
			}
			slices.Sort(took)
			if !allOpen() {
				b.Fatal("not all attempts are open")
			}
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}

func put(b *testing.B, url, body string) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPut, url, strings.NewReader(body))
	check(b, err)
	response, err := http.DefaultClient.Do(request)
	check(b, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(b, err)
	return string(reply)
}
