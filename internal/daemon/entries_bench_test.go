package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

func cardsAsJSON(prefix string, count int) []byte {
	cards := make([]string, count)
	for n := range cards {
		cards[n] = fmt.Sprint(prefix, n)
	}
	text, _ := json.Marshal(cards)
	return text
}

// rulesWithList returns the rule of the other benchmarks, with a filter that reads a list of some size.
func rulesWithList(b *testing.B, size int) rules.Set {
	list, err := engine.NewList("trusted", cardsAsJSON("own-", size))
	check(b, err)
	set, err := rules.Parse("bench.yaml", []byte(benchRule+`filter: card not in list("trusted")`), rules.Options{Lists: []*engine.List{list}})
	check(b, err)
	set.Lists = []rules.ListDefinition{{List: list, File: "trusted.json"}}
	return set
}

func putEntry(b *testing.B, d *Daemon, n int) {
	if reply := put(b, fmt.Sprintf("http://%s/v1/lists/trusted/entries/new-%d?for=24h", d.HTTPAddr(), n), ""); !strings.Contains(reply, `"state":"added"`) {
		b.Error(reply)
	}
}

// BenchmarkAddEntry times a PUT to its reply, by which the entry is stored and in force.
func BenchmarkAddEntry(b *testing.B) {
	for _, c := range []struct{ values, entries int }{{100, 0}, {1_000_000, 0}, {1_000_000, 80_000}} {
		b.Run(fmt.Sprintf("values=%d,entries=%d", c.values, c.entries), func(b *testing.B) {
			settings := onFreePorts(b)
			settings.Limits.Rules.FileBytes = settings.Limits.Rules.ListBytes
			d, _ := start(b, settings, rulesWithList(b, c.values))
			if c.entries > 0 {
				_, err := d.host.Entries().ImportEntries(b.Context(), "trusted", cardsAsJSON("earlier-", c.entries), time.Hour)
				check(b, err)
			}
			var took []time.Duration
			for n := 0; b.Loop(); n++ {
				began := time.Now()
				putEntry(b, d, n%20_000)
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}

// BenchmarkLatencyBesideEntries is BenchmarkLatency on a list of 1,000,000: alone, and while one client adds entries without a pause.
func BenchmarkLatencyBesideEntries(b *testing.B) {
	set := rulesWithList(b, 1_000_000)
	b.Run("usual", func(b *testing.B) { measureLatency(b, set) })
	b.Run("adding", func(b *testing.B) {
		calls := 0
		measureLatencyBeside(b, set, func(d *Daemon, done <-chan struct{}) {
			for ; ; calls++ {
				select {
				case <-done:
					return
				default:
					putEntry(b, d, calls)
				}
			}
		})
		b.ReportMetric(float64(calls)/float64(b.N), "calls")
	})
}
