package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

const (
	pairRule = `
id: pair
key: user
pattern:
  - {begin: first, where: type == "a"}
  - {followedBy: second, where: type == "b"}
within: 2s
`
	unpaidRule = `
id: unpaid
key: user
pattern:
  - {begin: order, where: type == "order"}
  - {notFollowedBy: paid, where: type == "paid"}
within: 1s
`
	// everyRule reports each event.
	everyRule = "id: every\nkey: user\npattern: [{begin: it}]\n"
)

func userEvent(user, kind string, at time.Time) string {
	return fmt.Sprintf(`{"ts":%d,"user":%q,"type":%q}`, at.UnixMilli(), user, kind)
}

func keysOf(records []storedRecord) []string {
	keys := make([]string, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	return keys
}

func wantKeys(t *testing.T, records []storedRecord, want ...string) {
	t.Helper()
	if got := keysOf(records); !slices.Equal(got, want) {
		t.Fatalf("got records for %v, want %v", got, want)
	}
}

func TestServeMatchesDisorderedEventsAsRunDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Now().Add(-time.Hour)
	var sorted []string
	for i := range 3000 {
		at := start.Add(time.Duration(i) * 10 * time.Millisecond)
		sorted = append(sorted, userEvent(fmt.Sprint("u", random.IntN(60)), string("abc"[random.IntN(3)]), at))
	}
	shuffled := slices.Clone(sorted)
	for half := range slices.Chunk(shuffled, 50) { // half a second each
		random.Shuffle(len(half), func(i, j int) { half[i], half[j] = half[j], half[i] })
	}
	dir := folderWith(t, map[string]string{"rules.yaml": pairRule})
	var want []storedRecord
	for line := range strings.Lines(runToEnd(t, dir, strings.Join(sorted, "\n"), "run", "--rules", "rules.yaml").stdout) {
		var r storedRecord
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		want = append(want, r)
	}

	s := startServe(t, dir, "--rules", "rules.yaml", "--idle", "off")
	js := natstest.Connect(t, s.natsURL)
	natstest.Publish(t, js, "events.test", append(shuffled, userEvent("last", "c", time.Now()))...)
	source := s.awaitPosition(len(sorted) + 1)
	got := s.records("")
	if len(want) < 500 || len(got) != len(want) {
		t.Fatalf("serve has %d records, run has %d", len(got), len(want))
	}
	for i := range want {
		got[i].ID, want[i].ID = "", ""
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("record %d: serve has %+v, run has %+v", i, got[i], want[i])
		}
	}
	rule := s.status().Rules[0]
	if source.Pending != 0 || source.Messages != 3001 || source.Records != uint64(len(want)) || rule.Matches+rule.Timeouts != source.Records {
		t.Errorf("the status has %+v and %+v", source, rule)
	}
	s.stop()
}

func TestServeReportsAnAbsenceOnAQuietStream(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": unpaidRule}), "--rules", "rules.yaml")
	js := natstest.Connect(t, s.natsURL)
	alerts, err := js.Conn().SubscribeSync("cep.>")
	if err != nil || js.Conn().Flush() != nil {
		t.Fatal("cannot subscribe: ", err)
	}
	now := time.Now()
	s.post("", userEvent("payer", "order", now), userEvent("debtor", "order", now), userEvent("payer", "paid", now.Add(time.Millisecond)))
	wantKeys(t, s.awaitRecords("kind=match&rule=unpaid", 1), "debtor")
	if waited := time.Since(now); waited < time.Second {
		t.Errorf("the absence was reported after %v, before its deadline", waited)
	}
	if alert, err := alerts.NextMsg(time.Minute); err != nil || alert.Subject != "cep.match.unpaid" {
		t.Errorf("a plain subscriber got %v, %v", alert, err)
	}
}

func TestServeKeepsSourcesApart(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{
		"cepd.yaml": `
rules: [rules.yaml]
sources:
  - {name: shop, subjects: [shop.>], time: {outOfOrderness: 0s}}
  - {name: hosts, subjects: [hosts.*], time: {mode: ingestion, outOfOrderness: 0s}}
  - {name: alerts, subjects: [cep.match.host], time: {mode: ingestion, outOfOrderness: 0s}}`,
		"rules.yaml": `
- {id: shop, source: shop, key: user, pattern: [{begin: it}]}
- {id: host, source: hosts, key: user, pattern: [{begin: it}]}
- {id: chained, source: alerts, key: rule, pattern: [{begin: it}]}`,
	}), "--config", "cepd.yaml")
	s.post("shop.eu.orders", userEvent("ann", "a", time.Now()), `{"user":"timeless"}`)
	s.post("hosts.db", `{"user":"root"}`)
	wantKeys(t, s.awaitRecords("rule=chained", 1), "host")
	wantKeys(t, s.awaitRecords("rule=shop", 1), "ann")
	wantKeys(t, s.awaitRecords("rule=host", 1), "root")
	if invalid := s.records("kind=invalid"); len(invalid) != 1 || invalid[0].Source != "shop" {
		t.Errorf("invalid records: %+v", invalid)
	}
	for _, subject := range []string{"", "other.x", "hosts.a.b", "shop.*", "shop.a%20b", "cep.match.host", "shop." + strings.Repeat("x", 5000)} {
		if code, reply := s.request(http.MethodPost, "/v1/events?subject="+subject, "{}"); code != http.StatusBadRequest {
			t.Errorf("subject %.20q: %d %s", subject, code, reply)
		}
	}
}

func TestServeMergesSubjectsOfSeveralStreams(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	js := natstest.Connect(t, server.URL)
	natstest.CreateStream(t, js, "A", "a.>")
	natstest.CreateStream(t, js, "B", "b.>")
	natstest.Publish(t, js, "a.x", userEvent("earlier", "a", time.Now()))
	dir := folderWith(t, map[string]string{"cepd.yaml": "sources: [{name: both, subjects: [a.>, b.x]}]", "rules.yaml": everyRule})
	args := []string{"--config", "cepd.yaml", "--rules", "rules.yaml", "--nats", server.URL}
	startServe(t, dir, args...).stop()
	now := time.Now()
	natstest.Publish(t, js, "b.y", userEvent("other", "b", now))
	natstest.Publish(t, js, "b.x", userEvent("second", "b", now.Add(time.Millisecond)))
	natstest.Publish(t, js, "a.x", userEvent("first", "a", now))
	wantKeys(t, startServe(t, dir, args...).awaitRecords("", 2), "first", "second")
}

func TestServeCutsDownARecordTooLargeForNATS(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": pairRule}), "--rules", "rules.yaml", "--idle", "off")
	start := time.Now().Add(-time.Minute)
	padded := func(event string, size int) string { return `{"pad":"` + strings.Repeat("x", size) + `",` + event[1:] }
	if code, reply := s.request(http.MethodPost, "/v1/events", padded(userEvent("u", "a", start), 1<<20)); code != http.StatusRequestEntityTooLarge {
		t.Errorf("an event over the limit: %d %s", code, reply)
	}
	s.post("", padded(userEvent("u", "a", start), 700_000), padded(userEvent("u", "b", start.Add(time.Second)), 700_000),
		userEvent("u", "c", time.Now()))
	if r := s.awaitRecords("kind=match", 1)[0]; !r.Truncated || r.Key != "u" || r.ID == "" || !strings.Contains(string(r.Events), `"type":"b"`) {
		t.Errorf("truncated %v, key %q, id %q", r.Truncated, r.Key, r.ID)
	}
}
