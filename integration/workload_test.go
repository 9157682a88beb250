package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// workloadRules keep every sort of state: attempts, held matches, deadlines, windows, suppression, firing alerts,
// and a chain of features and rules that read rules. They can be partitioned by user.
const workloadRules = `
- id: pair
  key: user
  pattern: [{begin: first, where: type == "a"}, {followedBy: second, where: type == "b"}]
  within: 5s
- id: run
  key: user
  pattern: [{begin: many, where: type == "c", timesOrMore: 2, greedy: true}, {followedBy: last, where: type == "a"}]
  within: 20s
  skip: skipPastLastEvent
  timeouts: false
  suppress: 30s
- id: unpaid
  key: user
  pattern: [{begin: order, where: type == "order"}, {notFollowedBy: paid, where: type == "paid"}]
  within: 3s
- id: down
  key: user
  pattern: [{begin: failed, where: type == "d"}]
  resolve: type == "b"
  resolveAfter: 20s
- id: tumbling
  filter: type == "c"
  key: user
  window: {tumbling: 10s}
  aggregate: {n: count(), total: sum(amount)}
  having: n > 1
- id: busy
  key: user
  window: {sliding: 4s}
  aggregate: {n: count(), types: distinct(type)}
  having: n > 5 && types > 2
  resolve: true
- id: spend
  key: user
  feature: {over: 20s, every: 2s}
  aggregate: {n: count(), mean: avg(amount), types: {of: set(type), over: 3s}}
- id: spike
  key: user
  fields: {usual: feature("spend").mean}
  pattern: [{begin: high, where: amount > usual && type not in feature("spend").types}]
  report: false
  emit: {usual: high.usual}
- id: signals
  from: [spike, pair.timeout, down.resolved, tumbling]
  key: key
  feature: {over: 15s}
  aggregate: {kinds: distinct(rule)}
- id: risk
  from: spike
  key: key
  fields: {kinds: feature("signals").kinds}
  pattern: [{begin: first}, {followedBy: again, where: kinds > 1}]
  within: 10s
  timeouts: false
`

// relayRule has a key for each step, and so cannot be partitioned.
const relayRule = `
- id: relay
  filter: type == "d"
  pattern: [{begin: sent, key: '"u" + string(amount)'}, {followedBy: passed, key: user}]
  within: 2s
  timeouts: false
`

const workloadConfig = `
rules: [rules.yaml]
checkpoint: {interval: 50ms, minPause: 10ms}
sources: [{name: events, start: all, time: {idle: "off"}}]
`

// workload is a service's folder and NATS, and the events for them.
type workload struct {
	t      *testing.T
	dir    string
	random *rand.Rand
	// external is nil where cepd has its own NATS. store is the JetStream folder of whichever server is in use.
	external *natstest.Server
	store    string
	now      time.Time
}

func newWorkload(t *testing.T, seed uint64, external bool) *workload {
	w := &workload{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Now().AddDate(-1, 0, 0)}
	w.dir = folderWith(t, map[string]string{"rules.yaml": workloadRules + relayRule, "cepd.yaml": workloadConfig})
	w.store = filepath.Join(w.dir, "cepd-data", "nats")
	if external {
		w.external = natstest.Start(t, func(o *server.Options) { w.store = o.StoreDir })
	}
	return w
}

// launch varies what must not matter: the workers, and a limit that is never reached but makes a new generation.
func (w *workload) launch(args ...string) *process {
	if w.external != nil {
		args = append([]string{"--nats", w.external.URL}, args...)
	}
	return launchServe(w.t, w.dir, append(args, "--config", "cepd.yaml",
		"--workers", fmt.Sprint(1+w.random.IntN(4)), "--max-event-bytes", fmt.Sprint(100_000+w.random.IntN(1000)))...)
}

// burst returns a few events, a few hundred, or so many orders that the records of one entry span batches.
func (w *workload) burst() (events []string) {
	count := 1 + w.random.IntN(4)
	switch n := w.random.IntN(300); {
	case n == 0:
		for i := range 1200 {
			events = append(events, userEvent(fmt.Sprint("bulk", i), "order", w.now))
		}
		return events
	case n < 20:
		count *= 60
	}
	for range count {
		w.now = w.now.Add(10 * time.Millisecond)
		at := w.now.Add(-time.Duration(w.random.IntN(1030)) * time.Millisecond) // a few are late
		kind := []string{"a", "b", "b", "c", "c", "d", "order", "paid"}[w.random.IntN(8)]
		event := fmt.Sprintf(`{"ts":%d,"user":"u%d","type":%q,"amount":%d}`, at.UnixMilli(), w.random.IntN(100), kind, w.random.IntN(50))
		if w.random.IntN(200) == 0 {
			event = event[1:]
		}
		events = append(events, event)
	}
	return events
}

// feed publishes until stop is called. Events that a dying server drops do no harm: neither of the compared runs sees them.
func (w *workload) feed(url string) (stop func()) { return w.feedEvery(url, 3*time.Millisecond) }

// feedFor feeds at a pace that makes cepd do the write that pattern matches. Under a backlog it writes only batches.
func (w *workload) feedFor(pattern string) (stop func()) {
	if pattern == singleWrite {
		return w.feedEvery(w.external.URL, 100*time.Millisecond)
	}
	return w.feed(w.external.URL)
}

func (w *workload) feedEvery(url string, pause time.Duration) (stop func()) {
	nc, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for pace := time.Tick(pause); ctx.Err() == nil; <-pace {
			for _, event := range w.burst() {
				_ = nc.Publish("events.load", []byte(event))
			}
		}
	})
	return func() {
		cancel()
		feeding.Wait()
		nc.Close()
	}
}

// wantUninterrupted finishes the input, and compares the records with those of one run over a copy of the stored stream.
func (w *workload) wantUninterrupted() {
	t := w.t
	s := w.launch().awaitReady()
	s.post("", userEvent("last", "z", time.Now()))
	got, events := drain(s)
	s.stop()
	if w.external != nil {
		w.external.Stop()
	}
	copied := natstest.Start(t, func(o *server.Options) {
		if err := os.CopyFS(o.StoreDir, os.DirFS(w.store)); err != nil {
			t.Fatal(err)
		}
	})
	if err := natstest.Connect(t, copied.URL).DeleteStream(t.Context(), "CEP"); err != nil {
		t.Fatal(err)
	}
	want, _ := drain(startServe(t, w.dir, "--config", "cepd.yaml", "--data", "reference", "--nats", copied.URL, "--checkpoint-interval", "1h"))
	kinds := map[string]int{}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("record %d of %d is\n%s\nand of %d without a crash\n%s", i, len(got), got[i], len(want), want[i])
		}
		var r storedRecord
		if err := json.Unmarshal([]byte(got[i]), &r); err != nil {
			t.Fatal(err)
		}
		kinds[r.Kind+" "+r.Rule]++
	}
	if len(got) != len(want) || len(kinds) < 11 || kinds["match risk"] == 0 {
		t.Fatalf("%d records, and %d without a crash: %v", len(got), len(want), kinds)
	}
	t.Logf("%d events gave the same %d records: %v", events, len(got), kinds)
}

// drain waits until a service has finished its stream, and returns all that CEP holds and the last position.
func drain(s *service) (records []string, position uint64) {
	t := s.t
	js := natstest.Connect(s.t, s.natsURL)
	input, err := js.Stream(t.Context(), s.status().Sources[0].Stream)
	if err != nil {
		t.Fatal(err)
	}
	for last := input.CachedInfo().State.LastSeq; position < last; {
		position = s.awaitPosition(int(position) + 1).Position
	}
	for _, msg := range publishedRecords(t, js) {
		records = append(records, string(msg.Data()))
	}
	return records, position
}

// publishedRecords returns the messages of all the records that CEP holds.
func publishedRecords(t *testing.T, js jetstream.JetStream) (records []jetstream.Msg) {
	consumer, err := js.CreateConsumer(t.Context(), "CEP", jetstream.ConsumerConfig{FilterSubject: "cep.>", AckPolicy: jetstream.AckNonePolicy})
	if err != nil {
		t.Fatal(err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(2000))
	if err != nil {
		t.Fatal(err)
	}
	defer messages.Stop()
	for range consumer.CachedInfo().NumPending {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, msg)
	}
	return records
}
