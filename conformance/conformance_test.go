package conformance_test

import (
	"slices"
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestStoredAnswers(t *testing.T) {
	t.Parallel()
	failures := 0
	for _, c := range loadCases(t) {
		for _, fixed := range []bool{false, true} {
			config := c.config(t)
			config.FixedRules = fixed
			records := run(t, config, c.messages())
			for kind, want := range map[engine.Kind][]result{engine.Match: c.Matches, engine.Timeout: c.Timeouts} {
				got, want := canonical(t, resultsOf(t, records, kind)), canonical(t, want)
				if slices.Equal(got, want) {
					continue
				}
				failures++
				if failures <= 6 {
					t.Errorf("%s: %s\nrule   %s\nevents %s\nwant   %s\ngot    %s", c.Name, kind, c.Rule, c.Events, want, got)
				}
			}
		}
	}
	if failures > 0 {
		t.Errorf("%d answers differ", failures)
	}
}
