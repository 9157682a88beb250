package integration

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

var soakLength = flag.Duration("soak", 0, "how long TestSoak runs, 30m or more; give -timeout more than that")

const (
	soakTick      = 100 * time.Millisecond
	soakKeys      = 50 // new ones in each tick, of about four events each
	soakRetention = time.Minute
	// NATS caches the storage blocks that changes of rules are written to, and it takes some 1,500 changes to fill them.
	// That must happen within the first third of the run.
	soakChangeTicks = 3
	// soakGrowth is how far a figure's median in the last third of the run may pass that in the middle third.
	// A figure that grows steadily from zero would be two thirds higher.
	soakGrowth = 0.10
)

const soakConfig = `
rules: [rules]
checkpoint: {interval: 5s}
records: {maxAge: %s}
sources: [{name: events, create: true, dedupe: {by: id, for: 20s}}]
sinks:
  - {name: hook, url: "%[2]s", kinds: [match, timeout, resolved], rules: [edited, firing]}
  - {name: pager, url: "%[2]s", format: alertmanager, rules: [firing]}
`

// soakFileRules takes the threshold that each reload changes.
const soakFileRules = `
- id: cash-out
  key: card
  pattern:
    - {begin: probes, where: amount < 2, oneOrMore: true, greedy: true}
    - {followedBy: cashout, where: 'amount >= %d && shop not in list("trusted")'}
  within: 10s
  skip: skipPastLastEvent
  suppress: 20s
- id: firing
  filter: amount > 990
  key: [card, shop]
  pattern: [{begin: large}]
  resolve: amount < 0
  resolveAfter: 10s
- {id: sliding, key: card, window: {sliding: 10s}, aggregate: {total: sum(amount), shops: distinct(shop)}, having: total > 980, resolve: true}
- {id: tumbling, key: card, window: {tumbling: 5s, allowedLateness: 5s}, aggregate: {top: max(amount)}, having: top > 980}
- {id: session, key: card, window: {session: 5s}, aggregate: {total: sum(amount)}, having: total > 980, suppress: 20s}
- {id: counting, key: card, window: {count: 9, ttl: 10s}, aggregate: {n: count()}}
`

// soakAPIRule takes a threshold, whose change keeps the state, and a link, whose change resets it.
const soakAPIRule = `
key: card
pattern:
  - {begin: large, where: amount > %d}
  - {%s: refund, where: amount < 0}
within: 3s
`

// soak loads a service with ever-new keys and ever-new rules.
type soak struct {
	*service
	js  jetstream.JetStream
	dir string
}

// TestSoak checks that some metrics and the data folder's size level off.
func TestSoak(t *testing.T) {
	if *soakLength == 0 {
		t.Skip("runs with -soak 30m")
	}
	figures := []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds"}
	t.Run("embedded NATS", func(t *testing.T) {
		t.Parallel()
		startSoak(t).run(figures)
	})
	// An embedded server's pooled 8 MiB blocks come and go by more than cepd's whole heap, and would hide a leak.
	t.Run("external NATS", func(t *testing.T) {
		t.Parallel()
		startSoak(t, "--nats", natstest.Start(t).URL).run(append(figures, "go_memstats_heap_alloc_bytes"))
	})
}

func (s *soak) run(figures []string) {
	t := s.t
	samples := map[string][]float64{}
	ticker := time.NewTicker(soakTick)
	defer ticker.Stop()
	for tick, end := 0, time.Now().Add(*soakLength); time.Now().Before(end); tick++ {
		<-ticker.C
		s.publish(tick)
		if tick%soakChangeTicks == 0 {
			s.change(tick / soakChangeTicks)
		}
		if tick%20 == 0 {
			s.sample(figures, samples)
		}
		if tick%600 == 0 {
			t.Logf("%5s %s", time.Duration(tick)*soakTick, lastSamples(samples))
		}
	}
	s.wantBusy()
	for name, values := range samples {
		third := len(values) / 3
		middle, last := median(values[third:2*third]), median(values[2*third:])
		t.Logf("%s: median %.0f in the middle third, %.0f in the last; peak %.0f", name, middle, last, slices.Max(values))
		if last > middle*(1+soakGrowth) {
			t.Errorf("%s did not level off", name)
		}
	}
	s.stop()
}

func startSoak(t *testing.T, args ...string) *soak {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	t.Cleanup(receiver.Close)
	s := &soak{dir: t.TempDir()}
	s.write(t, "cepd.yaml", fmt.Sprintf(soakConfig, soakRetention, receiver.URL))
	s.write(t, "rules/seed.yaml", "{id: seed, pattern: [{begin: never, where: amount < 0}]}")
	s.service = startServe(t, s.dir, append(args, "--config", "cepd.yaml")...)
	s.js = natstest.Connect(t, s.natsURL)
	stream, err := s.js.Stream(t.Context(), s.status().Sources[0].Stream)
	if err != nil {
		t.Fatal(err)
	}
	settings := stream.CachedInfo().Config
	settings.MaxAge, settings.Duplicates = soakRetention, soakRetention
	if _, err := s.js.UpdateStream(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	return s
}

// write replaces a file atomically, since the service watches it.
func (s *soak) write(t *testing.T, name, text string) {
	path, draft := filepath.Join(s.dir, name), filepath.Join(s.dir, "draft")
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, path)} {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// publish sends the events of keys that were never seen, with one retry, one late event and one invalid one.
func (s *soak) publish(tick int) {
	now := time.Now().UnixMilli()
	events := []string{fmt.Sprintf(`{"ts":%d,"card":"late%d","amount":1}`, now-3000, tick), `{"card":"timeless"}`}
	for key := tick * soakKeys; key < (tick+1)*soakKeys; key++ {
		for i, amount := range []int{1, 1, 1, key * 7 % 1000} {
			events = append(events, fmt.Sprintf(`{"ts":%d,"id":"%d-%d","card":"c%[2]d","shop":"s%[4]d","amount":%[5]d}`, now, key, i, key/3, amount))
		}
	}
	for _, event := range append(events, events[2]) {
		if err := s.js.Conn().Publish("events.soak", []byte(event)); err != nil {
			s.t.Fatal(err)
		}
	}
}

// change makes the round's change to the running service.
func (s *soak) change(round int) {
	var reply struct{}
	switch cycle := round / 6; round % 6 {
	case 0:
		s.call(http.MethodPut, "/v1/lists/trusted", fmt.Sprintf("[s%d, s%d]", round, round+1), &reply)
	case 1:
		s.write(s.t, "rules/soak.yaml", fmt.Sprintf(soakFileRules, 900+cycle%50))
		s.call(http.MethodPost, "/v1/reload", "", &reply)
	case 2:
		s.edit(cycle, 950, map[bool]string{true: "new", false: "reset"}[cycle == 0])
	case 3:
		s.edit(cycle, 960+cycle%30, "kept")
	case 4:
		s.call(http.MethodPut, fmt.Sprint("/v1/rules/passing-", cycle), fmt.Sprintf(soakAPIRule, 990, "next"), &reply)
		if cycle > 0 {
			s.call(http.MethodDelete, fmt.Sprint("/v1/rules/passing-", cycle-1), "", &reply)
		}
	case 5:
		s.call(http.MethodPost, "/v1/checkpoints", "", &reply)
		s.call(http.MethodGet, "/v1/records?newest=true&limit=10", "", &reply)
	}
}

func (s *soak) edit(cycle, threshold int, want string) {
	var change api.RuleChange
	link := []string{"next", "followedBy"}[cycle%2]
	s.call(http.MethodPut, "/v1/rules/edited", fmt.Sprintf(soakAPIRule, threshold, link), &change)
	if change.State != want {
		s.t.Fatalf("the edit's state is %s, want %s", change.State, want)
	}
}

func (s *soak) sample(figures []string, samples map[string][]float64) {
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	for _, name := range figures {
		samples[name] = append(samples[name], s.metric(metrics, name))
	}
	var bytes int64
	_ = filepath.WalkDir(filepath.Join(s.dir, "cepd-data"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil // files come and go during the walk
	})
	samples["data_folder_bytes"] = append(samples["data_folder_bytes"], float64(bytes))
}

// metric returns the value of the first series whose name and labels begin with prefix.
func (s *soak) metric(metrics, prefix string) float64 {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(prefix) + `\S* (\S+)$`).FindStringSubmatch(metrics)
	if found == nil {
		s.t.Fatalf("no metric %s", prefix)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return value
}

// wantBusy checks that the figures come from a service that did all its jobs.
func (s *soak) wantBusy() {
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	for _, name := range []string{
		"cepd_source_messages_total", "cepd_source_records_total", "cepd_source_duplicate_events_total", "cepd_source_checkpoints_total",
		`cepd_rule_matches_total{rule="cash-out"`, `cepd_rule_matches_total{rule="tumbling"`, `cepd_rule_matches_total{rule="session"`,
		`cepd_rule_resolved_total{rule="sliding"`, `cepd_sink_delivered_total{sink="hook"`, `cepd_sink_delivered_total{sink="pager"`,
	} {
		value := s.metric(metrics, name)
		s.t.Logf("%s %.0f", name, value)
		if value == 0 {
			s.t.Errorf("%s is 0", name)
		}
	}
}

func lastSamples(samples map[string][]float64) string {
	var figures []string
	for name, values := range samples {
		figures = append(figures, fmt.Sprintf("%s=%.0f", name, values[len(values)-1]))
	}
	slices.Sort(figures)
	return strings.Join(figures, " ")
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
