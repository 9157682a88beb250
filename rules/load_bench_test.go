package rules_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// BenchmarkStartWithAThousandRules times the way from a file's text to an engine.
func BenchmarkStartWithAThousandRules(b *testing.B) {
	const format = `id: probe-%d
filter: type == "payment"
key: user
pattern:
  - begin: small
    where: merchant == "m%[1]d-%d" && amount < %d
  - followedBy: large
    where: amount > %d
within: 30s
timeouts: false
---
`
	b.ReportAllocs()
	for round := 0; b.Loop(); round++ {
		var text strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&text, format, i, round, 5+i%50, 700+i%50) // round keeps parsed conditions from being used again
		}
		set, err := rules.Parse("many.yaml", []byte(text.String()), rules.Options{})
		if err != nil {
			b.Fatal(err)
		}
		config := engine.DefaultConfig()
		for _, d := range set.Rules {
			config.Rules = append(config.Rules, d.Rule)
		}
		if _, err := engine.New(config); err != nil {
			b.Fatal(err)
		}
		runtime.KeepAlive(set)
	}
}
