package sink

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/silence"
)

// fixture is a NATS server with the stream of records, and a receiver.
type fixture struct {
	*receiver
	t       *testing.T
	server  *natstest.Server
	js      jetstream.JetStream
	conn    *connection.Conn
	records *output.Records
	service Service
	rules   *runningRules
}

// runningRules stands for the units, with the alerts that a test says are firing.
type runningRules struct {
	mu     sync.Mutex
	firing []model.Alert
	err    error
}

func (r *runningRules) set(err error, firing ...model.Alert) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.firing, r.err = firing, err
}

func (*runningRules) Describe(string) (string, bool) { return "", true }

func (r *runningRules) StoredAlerts(context.Context, model.AlertQuery) (model.AlertPage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return model.AlertPage{Alerts: r.firing}, r.err
}

var quiet = slog.New(slog.DiscardHandler)

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, receiver: newReceiver(t), server: natstest.Start(t), rules: &runningRules{}}
	f.js = natstest.Connect(t, f.server.URL)
	conn, err := connection.Connect(t.Context(), config.NATS{URL: f.server.URL}, quiet)
	must(t, err)
	f.conn = conn
	t.Cleanup(f.conn.Close)
	f.createStream()
	return f
}

func (f *fixture) createStream() {
	f.t.Helper()
	records, err := output.OpenRecords(f.t.Context(), f.conn, config.Records{MaxAge: time.Hour})
	must(f.t, err)
	f.records = records
	f.service = Service{Records: records, Index: records.Index(f.t.TempDir()), Silences: silence.NewStore(records), Rules: f.rules}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withDefaults fills settings in as the configuration does.
func withDefaults(settings config.Sink, url string) config.Sink {
	settings.Name, settings.URL, settings.Format = cmp.Or(settings.Name, "hook"), cmp.Or(settings.URL, url), cmp.Or(settings.Format, "json")
	settings.Timeout = cmp.Or(settings.Timeout, 20*time.Second)
	if settings.Kinds == nil {
		settings.Kinds = []string{"match", "resolved"}
	}
	return settings
}

func (f *fixture) open(settings config.Sink) *Sink {
	f.t.Helper()
	s, err := Open(f.t.Context(), withDefaults(settings, f.URL), f.service, quiet)
	if err != nil {
		f.t.Fatal(err)
	}
	s.resendInterval = 50 * time.Millisecond
	return s
}

// run starts a sink, and returns a function that stops it.
func (f *fixture) run(s *Sink) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.t.Errorf("Run: %v", err)
		}
	})
	f.t.Cleanup(stop)
	return stop
}

// store adds a record, given without its braces, id and kind.
func (f *fixture) store(kind, id, fields string) {
	f.t.Helper()
	natstest.Publish(f.t, f.js, "cepd.out."+kind+".r", fmt.Sprintf(`{"id":%q,"kind":%q,%s}`, id, kind, fields))
}

func (f *fixture) matches(ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		f.store("match", id, `"rule":"r","key":"k"`)
	}
}

func (f *fixture) purge(options ...jetstream.StreamPurgeOpt) {
	f.t.Helper()
	stream, err := f.js.Stream(f.t.Context(), output.RecordStream)
	if err == nil {
		err = stream.Purge(f.t.Context(), options...)
	}
	if err != nil {
		f.t.Fatal(err)
	}
}

type figures struct{ delivered, refused, lost, pending uint64 }

func (f *fixture) await(s *Sink, want figures) (status model.SinkStatus) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Logf("status: %+v", status)
		}
	}()
	natstest.WaitFor(f.t, fmt.Sprintf("%+v", want), func() bool {
		status = s.Status()
		return want == figures{status.Delivered, status.Refused, status.Lost, status.Pending}
	})
	return status
}

type request struct {
	*http.Request
	id, body string
	at       time.Time
}

// receiver is a webhook that keeps its requests.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
	answer   func(http.ResponseWriter, request)
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		got := request{in, in.Header.Get("Idempotency-Key"), string(body), time.Now()}
		r.mu.Lock()
		r.requests = append(r.requests, got)
		answer := r.answer
		r.mu.Unlock()
		if answer != nil {
			answer(w, got)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) answerWith(answer func(http.ResponseWriter, request)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *receiver) answerStatus(status int) {
	r.answerWith(func(w http.ResponseWriter, _ request) { w.WriteHeader(status) })
}

func (r *receiver) received() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// ids returns the ids of the records that were sent, once for each try.
func (r *receiver) ids() (ids []string) {
	for _, got := range r.received() {
		if got.id != "" {
			ids = append(ids, got.id)
		}
	}
	return ids
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("m", i))
	}
	return ids
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func recordFrom(t *testing.T, text string) record {
	t.Helper()
	r := readRecord(output.TailEntry{Record: []byte(strings.TrimSpace(text))})
	if !r.isValid() {
		t.Fatalf("not a record: %s", text)
	}
	return r
}
