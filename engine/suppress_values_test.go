package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// A worker lists no values for a match that it knows will be suppressed, which depends on the batching.
func TestMatchesBetweenSuppressionsHaveTheirValues(t *testing.T) {
	const rule = "{id: r, key: k, window: {sliding: 1h}, aggregate: {all: set(v), n: count()}, emit: {size: len(all)}, suppress: %s}"
	var messages []engine.Message
	for i := range 250 {
		fields := fmt.Sprintf(`"k":1,"v":"%s%d"`, strings.Repeat("x", 200), i)
		messages = append(messages, engine.Message{Data: eventAt(time.Duration(i)*time.Second, fields), Position: uint64(i + 1)})
	}
	for suppress, want := range map[string]string{
		"100s":                        "1 101 201",
		"{for: 100s, allow: 2}":       "1 2 101 102 201 202",
		"{for: 1h, by: ['n >= 120']}": "1 120",
	} {
		for _, size := range []int{1, 7, len(messages)} {
			f := newFeeder(t, configOf(t, fmt.Sprintf(rule, suppress)))
			var records []engine.Record
			for at := 0; at < len(messages); at += size {
				more, err := f.Process(messages[at:min(at+size, len(messages))])
				must(t, err)
				records = append(records, more...)
			}
			expect(t, strings.NewReplacer(`{"size":`, "", "}", "", "\n", " ").Replace(pick(t, records, "data")), want)
		}
	}
}
