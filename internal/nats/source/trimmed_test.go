package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

func (f fixture) storeRecords(subject string, records int) {
	_, err := f.Publish(f.Context(), "cepd.out."+subject, slices.Repeat([][]byte{[]byte(subject[:1])}, records))
	f.check(err)
}

// trimTo returns once CEP has been trimmed to a size.
func (f fixture) trimTo(bytes int64) {
	records, err := output.OpenRecords(f.Context(), f.Conn, config.Records{MaxAge: time.Hour, MaxBytes: bytes})
	f.check(err)
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	go records.KeepTrimmed(ctx)
	natstest.WaitFor(f.T, "the trimming", func() bool {
		stream, err := f.Stream(ctx, output.RecordStream)
		return err == nil && int64(stream.CachedInfo().State.Bytes) <= bytes+500 // with what says what was trimmed
	})
}

// afterFirstRecord returns an input of records, and the cursor of a source that has read the stream's first.
func (f fixture) afterFirstRecord(subjects ...string) (Input, journal.Cursor) {
	in, err := f.FindInput(f.Context(), config.Source{Name: "records", Subjects: subjects})
	f.check(err)
	return in, journal.Cursor{Stream: in.Stream, Created: in.Created, Position: 1, Stamp: time.Now()}
}

func (f fixture) readText(r *Reader) string { return strings.Join(f.untilSilence(r), "") }

func TestASourceOfRecordsHasLostOnlyItsOwnTrimmedRecords(t *testing.T) {
	f := newFixture(t)
	f.storeRecords("late.s", 500)
	f.storeRecords("match.r", 1)
	f.storeRecords("timeout.r", 1)
	f.storeRecords("invalid.s", 500)
	f.storeRecords("match.r", 1)
	f.storeRecords("overflow.r", 1)
	f.storeRecords("shadow.r", 100)
	f.trimTo(1000)
	for subjects, want := range map[string]string{
		"cep.match.r":               "mm",
		"cep.match.r cep.timeout.q": "mm",
		"cep.match.r cep.timeout.r": "m(lost 2-502)m",
		"cep.match.r cep.late.*":    "(lost 2-500)mm",
		"cep.overflow.r":            "(lost 2-1004)",
	} {
		in, from := f.afterFirstRecord(strings.Fields(subjects)...)
		if got := f.readText(f.startReader(in, from)); got != want {
			t.Errorf("%s: read %q, want %q", subjects, got, want)
		}
		from.Position, from.Stamp = 0, time.Time{}
		if got := f.readText(f.startReader(in, from)); strings.Contains(got, "lost") {
			t.Errorf("%s: a new source read %q", subjects, got)
		}
	}
}

func TestRecordsTrimmedFromTheMiddleUnderASlowReaderAreALoss(t *testing.T) {
	f := newFixture(t)
	const backlog = 6 * batchMessages
	f.storeRecords("match.r", 1)
	f.storeRecords("invalid.s", backlog)
	f.storeRecords("match.r", 1)
	f.storeRecords("timeout.r", 100)
	in, from := f.afterFirstRecord("cep.match.r", "cep.invalid.s")
	from.Position, from.Stamp = 0, time.Time{}
	r := f.startReader(in, from)
	natstest.WaitFor(t, "the queue to fill", func() bool { return r.received.Load() >= batchMessages })
	f.trimTo(1000)
	got := f.untilSilence(r)
	if read := len(got) - 2; strings.Join(got[read:], "") != fmt.Sprintf("(lost %d-%d)m", read+1, backlog+1) {
		t.Errorf("after %d messages came %v", read, got[read:])
	}
}
