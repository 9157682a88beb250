package output

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// A server that reaches its limit stops in the middle of an atomic batch, as it does on a full disk.
func TestABatchThatNATSStoresInPartIsNotRepeated(t *testing.T) {
	const total = 500
	records := numbered(0, total)
	for i := range records {
		records[i].JSON = fmt.Appendf(records[i].JSON, "%2000s", "")
	}
	for _, writer := range []string{"goes on", "dies"} {
		t.Run(writer, func(t *testing.T) {
			var options *server.Options
			f := newFixture(t, func(o *server.Options) { options, o.JetStreamMaxStore = o, 400<<10 })
			restart := func(limit int64) {
				f.server.Stop()
				options.JetStreamMaxStore = limit
				f.server.Resume()
			}
			stored := func() [][]byte {
				var texts [][]byte
				natstest.WaitFor(t, "the records", func() bool {
					page, err := f.records.Oldest(t.Context(), Selection{}, 0, 10*total, 2*total)
					texts = page.Records
					return err == nil && len(texts) > 0
				})
				return texts
			}
			w := f.claim()
			w.Add(journal.Entry{Records: records, Reached: at(1)})
			if part := len(stored()); part == total {
				t.Fatal("the whole batch was stored")
			}
			if writer == "dies" {
				w.Close()
			}
			restart(600 << 10) // the server stores some more of the batch, and forgets the rest
			restart(1 << 30)
			if writer == "dies" {
				part := len(stored())
				var p journal.Progress
				for range 3 { // all but the last are starts that fail
					var err error
					w, p, err = journal.Claim(t.Context(), f.records.Unit("unit"), "unit", quiet)
					f.check(err)
				}
				if p.Stored["match.rule"] != part || part == total {
					t.Fatalf("%d records are stored, and the successor counts %v", part, p.Stored)
				}
				w.Start(p)
				defer w.Close()
				w.Add(journal.Entry{Records: records[part:], Reached: at(1)})
			}
			f.check(w.Commit(t.Context()))
			got := stored()
			if len(got) != total {
				t.Fatalf("%d records are stored", len(got))
			}
			for i, text := range got {
				if !bytes.Equal(text, records[i].JSON) {
					t.Fatalf("record %d is %.20s", i, text)
				}
			}
		})
	}
}
