package batch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// heapAtFirstWrite is a writer that measures the live heap when the first records reach it.
type heapAtFirstWrite struct {
	io.Writer
	bytes uint64
}

func (w *heapAtFirstWrite) Write(text []byte) (int, error) {
	if w.bytes == 0 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		w.bytes = stats.HeapAlloc
	}
	return w.Writer.Write(text)
}

func TestTheRecordsOfOneDeadlineAreWrittenInPieces(t *testing.T) {
	set, err := rules.Parse("r.yaml", []byte(`{id: r, within: 1m, pattern: [{begin: a, oneOrMore: true}, {next: b, where: n == 2}]}`), rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	change := func(c *engine.Config) { c.Rules, c.Limits.BurstBytes = []engine.Rule{set.Rules[0].Rule}, 0 }
	const count = 300 // their timeouts take 135 MB
	line := fmt.Sprintf(`{"ts":%d,"p":%q}`, firstMilli, strings.Repeat("x", 3000))
	got := sha256.New()
	out := &heapAtFirstWrite{Writer: got}
	if _, err := newJob(t, change, out, strings.NewReader(strings.Repeat(line+"\n", count))).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if out.bytes > 80<<20 {
		t.Errorf("it held %d MiB", out.bytes>>20)
	}

	whole, want := newJob(t, change, nil, strings.NewReader("")).Engine, sha256.New()
	for i := range count {
		if _, err := whole.Process([]engine.Message{{Data: []byte(line), Position: uint64(i + 1)}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range whole.End() {
		fmt.Fprintf(want, "%s\n", r.JSON)
	}
	if string(got.Sum(nil)) != string(want.Sum(nil)) {
		t.Error("the records differ from those of one call")
	}
}
