package recognize

import (
	"encoding/hex"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// storedRunner has a state with every part of the format: cohorts, a held match, an exclusion, and each kind of tally.
func storedRunner(t *testing.T) *runner {
	q := newQuery(t, "A {- B* -} (C | PERMUTE(D, B))+ A | C")
	q.byNumber().Skip, q.SkipTo, q.Within = sql.ToLast, setOf("A"), time.Minute
	q.conditions[0] = func(x int64, _ func(int) event.Value) bool { return x <= 2 }
	distinct := aggregateOf(window.Stddev, "C")
	distinct.Distinct = true
	for _, r := range []Reading{
		distinct, aggregateOf(window.Max, "B"), {Func: Collect, Variables: setOf("C")},
		{Func: First, Variables: setOf("B")}, {Variables: setOf("B"), Offset: 1, Back: 1},
	} {
		q.Reads[3] = append(q.Reads[3], q.add(r))
	}
	return newRunner(t, q).offerAll(5, 1, 2, 2, 2, 2, 3, 3)
}

func TestStoredForm(t *testing.T) {
	const file = "testdata/state-1.golden"
	r := storedRunner(t)
	data, find := r.encode()
	if *update {
		if err := os.WriteFile(file, []byte(hex.EncodeToString(data)+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, _ := os.ReadFile(file)
	stored, _ := hex.DecodeString(strings.TrimSpace(string(text)))
	if !slices.Equal(data, stored) {
		t.Fatalf("the stored form differs from %s, so it needs a new version", file)
	}
	if _, err := Decode(r.program, wire.NewReader(append([]byte{version + 1}, data[1:]...)), find); !errors.Is(err, errNewerVersion) {
		t.Errorf("a newer version gives %v", err)
	}
	r.restore(t)
	requireMatches(t, r.offerAll(1).end(), "2:A-B-B-B-BCCA")
}

// TestDamagedStateIsRefusedOrSafe changes each byte in turn. What still decodes must run.
func TestDamagedStateIsRefusedOrSafe(t *testing.T) {
	r := storedRunner(t)
	data, find := r.encode()
	for at := range data {
		if _, err := Decode(r.program, wire.NewReader(data[:at]), find); err == nil {
			t.Fatalf("the first %d bytes decode", at)
		}
		for _, changed := range []byte{0, 1, 2, data[at] + 1, data[at] - 1, 0x7f, 0xff} {
			damaged := slices.Clone(data)
			damaged[at] = changed
			var err error
			r.state, err = Decode(r.program, wire.NewReader(damaged), find)
			if err == nil {
				r.state.Open(r.program, func(Open) bool { return true })
				r.state.CountOpen(func(int, int) {})
				r.machine.Observer, r.row.Arrival = func(Note) bool { return true }, 8
				r.offerAll(2, 4, 1).end()
			}
		}
	}
}
