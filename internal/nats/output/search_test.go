package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// put stores a record, given without its braces and id.
func (f fixture) put(subject, id, fields string) {
	f.Helper()
	_, err := f.JetStream.Publish(f.Context(), outPrefix+subject, fmt.Appendf(nil, `{"id":%q,%s}`, id, fields))
	f.check(err)
}

// wantFound pages through a search in both directions.
func (f fixture) wantFound(x *Index, s Search, want string) {
	f.Helper()
	for _, newest := range []bool{false, true} {
		var ids []string
		s.After, s.UpTo, s.Limit, s.Newest = 0, math.MaxUint64, 2, newest
		for {
			page, err := x.Search(f.Context(), s)
			f.check(err)
			if len(page.Records) == 0 {
				break
			}
			var ofPage []string
			for _, data := range page.Records {
				var r struct{ ID string }
				f.check(json.Unmarshal(data, &r))
				ofPage = append(ofPage, r.ID)
			}
			if newest {
				ids, s.UpTo = slices.Concat(ofPage, ids), page.Previous
			} else {
				ids, s.After = slices.Concat(ids, ofPage), page.Next
			}
		}
		if got := strings.Join(ids, " "); got != want {
			f.Fatalf("%+v: found %q, want %q", s, got, want)
		}
	}
}

func TestASearchFindsExactlyAKeysRecordsAndASpanOfTime(t *testing.T) {
	f := newFixture(t)
	x := f.records.Index(t.TempDir())
	f.put("match.r", "a", `"key":"c1","time":"2026-01-01T10:00:00Z"`)
	f.put("match.r", "b", `"key":"c10","time":"2026-01-01T10:00:01Z","data":{"key":"c1"}`)
	f.put("timeout.q", "c", `"key":"c\u0031","time":"2026-01-01T09:00:00Z"`)
	f.put("late.r", "d", `"time":"2026-01-01T10:00:00.000000001Z"`)
	f.wantFound(x, Search{Key: []string{"c1"}}, "a c")
	for _, junk := range []string{"", "7", `["key"]`, `{"key":`, `{"key":{"a":1},"id":7}`} {
		_, err := f.JetStream.Publish(t.Context(), outPrefix+"match.r", []byte(junk))
		f.check(err)
	}
	for i := range 3 * withoutConsumer {
		f.put("match.r", fmt.Sprint("n", i), `"key":"other","time":"2025-01-01T00:00:00Z"`)
	}
	f.put("match.q", "e", `"key":["c1","x"],"time":"2026-01-01T11:00:00Z"`)
	f.put("reminder.r", "f", `"key":"c1","match":"a","time":"2026-01-01T11:00:00Z"`)
	f.put("resolved.r", "g", `"key":"c1","match":"a","time":"2026-01-01T12:00:00Z"`)

	ten := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	f.wantFound(x, Search{Key: []string{"c1"}}, "a c f g")
	f.wantFound(x, Search{Key: []string{"c1", "x"}}, "e")
	f.wantFound(x, Search{Key: []string{"c"}}, "")
	f.wantFound(x, Search{Key: []string{"c1"}, Selection: Selection{Rule: "q"}}, "c")
	f.wantFound(x, Search{Key: []string{"c1"}, Since: ten, Until: ten.Add(time.Hour)}, "a f")
	f.wantFound(x, Search{Match: "a"}, "f g")
	f.wantFound(x, Search{Match: "a", Selection: Selection{Kind: "resolved"}}, "g")
	f.wantFound(x, Search{Since: ten, Until: ten}, "a")
	f.wantFound(x, Search{Since: ten, Until: ten.Add(time.Second)}, "a b d")
	f.wantFound(x, Search{Since: ten, Until: ten.Add(time.Second), Selection: Selection{Rule: "r"}}, "a b")
	for id, stored := range map[string]bool{"a": true, "d": true, "f": true, "z": false} {
		if record, err := x.Record(t.Context(), id); err != nil || strings.HasPrefix(string(record), `{"id":"`+id+`"`) != stored {
			t.Errorf("record %s: %s, %v", id, record, err)
		}
	}
}

func TestTheIndexFollowsTheStreamThroughRestartsLossesAndRemovals(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	f := newFixture(t)
	folder, k := t.TempDir(), Search{Key: []string{"k"}}
	files := func() []string {
		paths, err := filepath.Glob(filepath.Join(folder, "*", "*"))
		f.check(err)
		return paths
	}
	padding := `"key":"other","data":"` + strings.Repeat("x", 1_000_000) + `"`
	for _, id := range []string{"a", "b"} { // each begins a file
		f.put("match.r", id, `"key":"k"`)
		for range 34 {
			f.put("match.r", "large", padding)
		}
	}
	f.put("match.r", "c", `"key":"k"`)
	x := f.records.Index(folder)
	f.wantFound(x, k, "a b c")
	f.wantFound(f.records.Index(folder), k, "a b c")

	f.check(os.Remove(files()[0]))
	x = f.records.Index(folder)
	f.wantFound(x, k, "a b c")

	stream, err := f.records.stream(t.Context())
	f.check(err)
	f.check(stream.Purge(t.Context(), jetstream.WithPurgeSequence(50)))
	go x.KeepUp(t.Context())
	natstest.WaitFor(t, "the first file to go", func() bool { return len(files()) == 1 })
	f.wantFound(x, k, "c")

	f.check(f.JetStream.DeleteStream(t.Context(), RecordStream))
	f.check(f.records.setUp(t.Context()))
	f.put("match.r", "d", `"key":"k"`)
	f.wantFound(x, k, "d")
	if len(files()) > 0 {
		t.Fatalf("left of the earlier stream: %v", files())
	}
}

func TestAPullThatIsFilledToTheByteIsFollowedByAnother(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"a", "b"} {
		f.put("match.r", id, `"key":"k"`)
	}
	stream, err := f.records.stream(t.Context())
	f.check(err)
	size := 0
	for range 2 { // the first consumer only measures the record
		p, err := f.records.openPuller(t.Context(), stream, []string{RecordSubjects}, 0)
		f.check(err)
		f.check(p.ask(t.Context(), pullMessages, cmp.Or(size, pullBytes)))
		first, err := p.next(t.Context())
		f.check(err)
		size = first.Size()
		_, err = p.next(t.Context())
		f.check(err)
		p.close()
	}
}
