package silence

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/model"
)

type fixture struct {
	*testing.T
	*Store
	conn *connection.Conn
}

func newFixture(t *testing.T, changes ...func(*server.Options)) fixture {
	f := fixture{T: t}
	var err error
	f.conn, err = connection.Connect(t.Context(), config.NATS{URL: natstest.Start(t, changes...).URL}, slog.New(slog.DiscardHandler))
	f.check(err)
	t.Cleanup(f.conn.Close)
	f.Store = NewStore(f.createStream())
	return f
}

func (f fixture) createStream() *output.Records {
	records, err := output.OpenRecords(f.Context(), f.conn, config.Default().Records)
	f.check(err)
	return records
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) add(rule, comment string) (model.Silence, error) {
	return f.AddSilence(f.Context(), model.SilenceRequest{Rule: rule, For: "1h", Comment: comment})
}

// wantInForce asks as another process would.
func (f fixture) wantInForce(want int) {
	f.Helper()
	if got, err := NewStore(f.records).Silences(f.Context()); err != nil || len(got) != want {
		f.Fatalf("%d silences are in force (%v), want %d", len(got), err, want)
	}
}

func statusOf(err error) int {
	refusal, _ := errors.AsType[model.Refusal](err)
	return refusal.Status
}

func TestABadSilenceIsRefusedWithItsReason(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for body, want := range map[string]string{
		`{"for":"1h"}`:                      "at least one of",
		`{"for":"1h","key":"","labels":{}}`: "at least one of",
		`{"for":"1h","rule":"r","key":7}`:   "key must be",
		`{"for":"1h","rule":"r","key":[]}`:  "key must be",
		`{"for":"1h","rule":"a b"}`:         "rule must be",
		`{"for":"1h","labels":{"":"a"}}`:    "needs a name",
		`{"rule":"r"}`:                      "for is missing",
		`{"rule":"r","for":"0s"}`:           "above 0s",
		`{"rule":"r","for":"366d"}`:         "at most 365d",
		`{"rule":"r","for":"2"}`:            "needs a unit",
		`{"rule":"r","for":"1h","comment":"` + strings.Repeat("x", maxBytes) + `"}`: "over 8192 bytes",
	} {
		var request model.SilenceRequest
		f.check(json.Unmarshal([]byte(body), &request))
		if _, err := f.AddSilence(t.Context(), request); statusOf(err) != http.StatusBadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v", body, err)
		}
	}
	f.wantInForce(0)
}

func TestChangesOfSeveralProcessesAreAllKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var group errgroup.Group
	for i := range 12 {
		group.Go(func() error {
			_, err := NewStore(f.records).AddSilence(t.Context(), model.SilenceRequest{Rule: fmt.Sprint("r", i), For: "1h"})
			return err
		})
	}
	f.check(group.Wait())
	f.wantInForce(12)
}

func TestSilencesStayWithinASmallMaxPayload(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(o *server.Options) { o.MaxPayload = 64 << 10 })
	for range 10 {
		var ids []string
		added, err := f.add("r", strings.Repeat("x", 4000))
		for ; err == nil; added, err = f.add("r", strings.Repeat("x", 4000)) {
			ids = append(ids, added.ID)
		}
		if statusOf(err) != http.StatusConflict || len(ids) < 5 {
			t.Fatalf("after %d silences: %v", len(ids), err)
		}
		for _, id := range ids {
			_, err := f.EndSilence(t.Context(), id)
			f.check(err)
		}
	}
}

func TestSilencesStayWithinOneMessageHoweverManyComeAndGo(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	t.Parallel()
	f, comment := newFixture(t), strings.Repeat("x", maxBytes-200)
	for range 3 {
		var ids []string
		added, err := f.add("r", comment)
		for ; err == nil; added, err = f.add("r", comment) {
			ids = append(ids, added.ID)
		}
		if statusOf(err) != http.StatusConflict || len(ids) < maxBytesInForce/maxBytes {
			t.Fatalf("after %d silences: %v", len(ids), err)
		}
		f.check(f.change(t.Context(), func(d *document, now time.Time) error {
			for i := range d.Silences {
				d.Silences[i].End = now
			}
			return nil
		}))
	}
}

func TestSilencesOutlastTheirStreamAndAnImportHappensOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	added, err := f.add("r", "")
	f.check(err)
	f.wantInForce(1)
	f.check(f.conn.JetStream.DeleteStream(t.Context(), output.RecordStream))
	f.createStream()
	set, err := f.Read(t.Context())
	f.check(err)
	f.wantInForce(1)

	other := newFixture(t)
	other.check(other.Import(t.Context(), set.Export(), "monday"))
	other.wantInForce(1)
	_, err = other.EndSilence(t.Context(), added.ID)
	other.check(err)
	other.check(other.Import(t.Context(), set.Export(), "monday"))
	other.wantInForce(0)
	if _, err := other.EndSilence(t.Context(), added.ID); statusOf(err) != http.StatusNotFound {
		t.Errorf("a second end: %v", err)
	}
}

func TestSilencesOfFormat1OpenAndANewerFormatIsRefused(t *testing.T) {
	golden.Covers[document](t, "silences-*.json")
	if _, err := decode([]byte(`{"version":2,"silences":"of another shape"}`)); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
