package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// How many of compatEvents the release had been sent when it took its savepoint, and when it was killed.
const (
	sentAtSavepoint = 200
	sentAtKill      = 300
)

// century is the retention of every stream, so that nothing in the golden data folder ages out.
const century = 36500 * 24 * time.Hour

const upgradeConfig = `
rules: [rules.yaml, more.yaml]
records: {maxAge: 36500d}
checkpoint: {interval: 1h}
limits: {attempts: 20}
sources:
  - ` + compatSource + `
  - {name: split, subjects: [split.*], create: true, start: all, partitions: {count: 2, token: 2, by: user}, time: {outOfOrderness: 0s, idle: "off"}}
  - {name: clock, subjects: [clock], create: true, start: all, time: {mode: ingestion, outOfOrderness: 0s, idle: 50ms}}
sinks:
  - {name: hook, url: %q, kinds: [match, resolved, timeout, late, invalid, overflow, gap]}
  - {name: pager, url: %q, format: alertmanager, rules: [%s]}
`

// pagedRules go to Alertmanager. They make only matches that fire, and resolved records.
var pagedRules = []string{"unpaid", "busy", "pair-by-secret"}

const upgradeRules = `
- {id: split-pair, source: split, key: user, pattern: [{begin: first, where: type == "a"}, {followedBy: second, where: type == "b"}], within: 1h}
- {id: silent, source: clock, pattern: [{begin: it}, {notFollowedBy: another}], within: 100ms}
`

// uploadedRule is stored in NATS alone, as is its list.
const uploadedRule = `{source: events, key: user, within: 1m, timeouts: false,
  pattern: [{begin: first, where: user in list("watched") && type == "order"}, {followedBy: second, where: amount > %d}]}`

// upgrade is a service that the release begins and the tree carries on, with the receivers of its sinks.
type upgrade struct {
	*service
	js          jetstream.JetStream
	hook, pager *webhook
	// inherited counts the paged alerts that came firing with a savepoint, and so have no match in this NATS.
	inherited int
}

func startUpgrade(t *testing.T, dir string, args ...string) *upgrade {
	u := &upgrade{hook: startWebhook(t), pager: startWebhook(t)}
	replaceFile(t, dir, "rules.yaml", projectFile(t, "integration/testdata/compat/rules.yaml"))
	replaceFile(t, dir, "more.yaml", upgradeRules)
	replaceFile(t, dir, "cepd.yaml", fmt.Sprintf(upgradeConfig, u.hook.url, u.pager.url, strings.Join(pagedRules, ", ")))
	u.service = startServe(t, dir, append(args, "--config", "cepd.yaml")...)
	u.js = natstest.Connect(t, u.natsURL)
	// A node is ready before it runs its units.
	natstest.WaitFor(t, "every unit and sink", func() bool {
		status := u.status()
		return status.Ready && len(status.Sources) == 4 && len(status.Sinks) == 2
	})
	return u
}

// publish returns once the service has finished the events.
func (u *upgrade) publish(source, subject string, events ...string) {
	u.t.Helper()
	var last *jetstream.PubAck
	for _, event := range events {
		var err error
		last, err = u.js.Publish(u.t.Context(), subject, []byte(event))
		must(u.t, err)
	}
	natstest.WaitFor(u.t, "the events of "+source, func() bool {
		return slices.ContainsFunc(u.status().Sources, func(s api.SourceStatus) bool { return s.Name == source && s.Position >= last.Sequence })
	})
}

// publishToPartitions sends one user's event at a time, which gives the records of the partitions a fixed order.
func (u *upgrade) publishToPartitions(kind string, second int64, users ...string) {
	for _, user := range users {
		before := len(u.records("rule=split-pair"))
		at := time.Unix(1_700_000_000+second, 0)
		second += 2
		u.publish("split", "split."+user, userEvent(user, kind, at), userEvent(user, "z", at.Add(time.Second)))
		if kind == "b" {
			u.awaitRecords("rule=split-pair", before+1)
		}
	}
}

// awaitSinks waits until each sink has counted as delivered exactly the records that it picks.
func (u *upgrade) awaitSinks() {
	u.t.Helper()
	records := u.published()
	u.awaitSink(0, uint64(len(publicIDs(records))), 0)
	paged := slices.DeleteFunc(records, func(r publishedRecord) bool { return !slices.Contains(pagedRules, r.Rule) })
	u.awaitSink(1, uint64(len(paged)+u.inherited), 0)
}

// publishedRecord is a record as CEP holds it.
type publishedRecord struct {
	ID, Kind, Rule, Match string
	Firing, Shadow        bool
	subject, text         string
}

func (u *upgrade) published() (records []publishedRecord) {
	for _, msg := range publishedRecords(u.t, u.js) {
		record := publishedRecord{subject: msg.Subject(), text: string(msg.Data())}
		must(u.t, json.Unmarshal(msg.Data(), &record))
		records = append(records, record)
	}
	return records
}

// publicIDs returns the ids of the records that a sink may send.
func publicIDs(records []publishedRecord) (ids []string) {
	for _, r := range records {
		if !r.Shadow {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func linesOf(records []publishedRecord) string {
	var lines strings.Builder
	for _, r := range records {
		fmt.Fprintln(&lines, r.subject, r.text)
	}
	return lines.String()
}

// runUntilKilled runs the release until it has every sort of state, and kills it.
// The newest checkpoint is a delta. After it come a silence, an edit of a rule and more events, which must all be replayed.
func runUntilKilled(t *testing.T, name, dir string, args ...string) {
	events := compatEvents()
	u := startUpgrade(t, dir, args...)
	for info := range u.js.ListStreams(t.Context()).Info() {
		// The only bucket with an age is that of the leases, which must run out.
		if settings := info.Config; settings.MaxAge > 0 && settings.MaxAge < century && !strings.HasPrefix(settings.Name, "KV_") {
			settings.MaxAge = century
			settings.MaxBytes = 16 << 20 // a server reserves this much, and the next machine's disk may be small
			_, err := u.js.UpdateStream(t.Context(), settings)
			must(t, err)
		}
	}
	u.call(http.MethodPut, "/v1/lists/watched", `["u1", "u2", "u3"]`, new(any))
	u.wantChange("1 new", http.MethodPut, "/v1/rules/uploaded", fmt.Sprintf(uploadedRule, 40))
	u.publish("events", "events.x", events[:sentAtSavepoint-20]...)
	u.publishToPartitions("a", 0, "ann", "bob", "cy", "dee")
	u.checkpoint()
	u.publish("events", "events.x", events[sentAtSavepoint-20:sentAtSavepoint]...)
	if got := runToEnd(t, dir, "", "savepoint", "create", "savepoint", "--server", u.httpURL); got.code != 0 {
		t.Fatal(got.stderr)
	}
	u.checkpoint()

	u.awaitSinks()
	u.hook.refuseWith.Store(http.StatusServiceUnavailable)
	u.pager.refuseWith.Store(http.StatusServiceUnavailable)
	writeGolden(t, name+"-delivered.txt", strconv.Itoa(len(u.hook.ids())))
	u.publish("clock", "clock", "{}")
	u.awaitRecords("rule=silent", 1)
	u.publish("events", "events.x", events[sentAtSavepoint:sentAtKill-50]...)
	u.wantChange("2 kept", http.MethodPut, "/v1/rules/uploaded", fmt.Sprintf(uploadedRule, 45))
	u.publish("events", "events.x", events[sentAtKill-50:sentAtKill]...)
	u.publishToPartitions("b", 10, "ann")
	natstest.WaitFor(t, "both sinks to fail", func() bool {
		return !slices.ContainsFunc(u.status().Sinks, func(s api.SinkStatus) bool { return s.Error == "" })
	})
	u.kill()
}

// finish sends the rest of the events, and then one so much later that it ends every attempt, window and alert.
func (u *upgrade) finish(sent int) {
	u.publish("events", "events.x", compatEvents()[sent:]...)
	u.publishToPartitions("b", 20, "bob", "cy", "dee")
	u.publish("events", "events.x", userEvent("last", "z", time.Date(2025, time.April, 1, 0, 0, 0, 0, time.UTC)))
	u.awaitSinks()
}

func TestCompatStoredState(t *testing.T) {
	t.Parallel()
	if recording() {
		dir := t.TempDir()
		runUntilKilled(t, "alone", dir)
		packGolden(t, "alone.zip", dir)
	}
	t.Run("data folder", func(t *testing.T) {
		wantCarriedOn(t, "alone", "folder", startUpgrade(t, unpackGolden(t, "alone.zip")))
	})
	t.Run("savepoint on the same NATS", func(t *testing.T) {
		dir := unpackGolden(t, "alone.zip")
		must(t, os.RemoveAll(filepath.Join(dir, "cepd-data", "checkpoints")))
		wantCarriedOn(t, "alone", "savepoint", startUpgrade(t, dir, "--from-savepoint", "savepoint"))
	})
	t.Run("savepoint on another NATS", func(t *testing.T) {
		dir := unpackGolden(t, "alone.zip")
		var got outputs
		got.addRun(t, dir, "savepoint", "inspect", "savepoint")
		u := startUpgrade(t, dir, "--data", "elsewhere", "--from-savepoint", "savepoint")
		if !recording() { // the release does not give Alertmanager the alerts of a savepoint
			u.inherited = len(slices.DeleteFunc(u.alerts(""), func(a api.Alert) bool { return !slices.Contains(pagedRules, a.Rule) }))
			u.awaitSinks()
		}
		u.finish(sentAtSavepoint)
		// Each new stream gives other ids, so those are numbered. The ids of the release's alerts stay.
		records := u.published()
		var numbers []string
		for i, r := range records {
			numbers = append(numbers, r.ID, strconv.Itoa(i))
		}
		got.add("the records", strings.NewReplacer(numbers...).Replace(asReleased(linesOf(records))))
		got.wantAsReleased(t, "moved")
	})
}

// The node that takes over has an empty data folder, so all its state comes from NATS.
func TestCompatStoredStateOfACluster(t *testing.T) {
	t.Parallel()
	if recording() {
		store := t.TempDir()
		nats := natstest.Start(t, func(o *server.Options) { o.StoreDir = store })
		runUntilKilled(t, "cluster", t.TempDir(), "--cluster", "test", "--nats", nats.URL)
		nats.Stop()
		packGolden(t, "cluster.zip", store)
	}
	store := unpackGolden(t, "cluster.zip")
	nats := natstest.Start(t, func(o *server.Options) { o.StoreDir = store })
	wantCarriedOn(t, "cluster", "cluster", startUpgrade(t, t.TempDir(), "--cluster", "test", "--nats", nats.URL))
}

// wantCarriedOn checks a service that has started on the NATS of a killed release. Its own golden files have the given name.
func wantCarriedOn(t *testing.T, killed, name string, u *upgrade) {
	old := u.published()
	u.awaitSinks()
	for _, id := range firingIn(old) {
		natstest.WaitFor(t, "the firing alert "+id, func() bool {
			return slices.ContainsFunc(u.pager.deliveries(), func(d delivery) bool { return strings.Contains(d.body, id) })
		})
	}
	u.finish(sentAtKill)
	records := u.published()

	seen := map[string]bool{}
	for _, r := range records {
		if seen[r.ID] || r.Kind == "gap" {
			t.Errorf("a repeat or a gap: %s", r.text)
		}
		seen[r.ID] = true
	}
	if before, after := firingIn(old), firingIn(records); len(before) == 0 || len(after) > 0 {
		t.Errorf("the alerts %v were firing at the kill, and %v still are", before, after)
	}
	delivered, err := strconv.Atoi(readGolden(t, killed+"-delivered.txt"))
	must(t, err)
	var sent []string
	for _, d := range u.hook.deliveries() {
		sent = append(sent, d.header.Get("Idempotency-Key"))
	}
	if want := publicIDs(records)[delivered:]; !slices.Equal(sent, want) {
		t.Errorf("the webhook got %d records, and not exactly the %d that it was owed", len(sent), len(want))
	}

	var got outputs
	got.add("the records", linesOf(records))
	got.add("the ended alerts", u.endedAlerts())
	_, versions := u.request(http.MethodGet, "/v1/rules/uploaded/versions", "")
	got.add("the uploaded rule's versions", versions)
	got.wantAsReleased(t, name)
}

// firingIn returns the ids of the paged matches that fire and have not been resolved.
func firingIn(records []publishedRecord) (ids []string) {
	for _, r := range records {
		if r.Firing && slices.Contains(pagedRules, r.Rule) {
			ids = append(ids, r.ID)
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == r.Match })
	}
	return ids
}

// whyEnded matches what is put before the summary and the description of an alert that ends without a recovery.
var whyEnded = regexp.MustCompile(`^(Not recovered \(\w+\): |Ended: |The alert ended.*\n)`)

// endedAlerts lists the alerts that Alertmanager was told to end. Their annotations show that the sink remembered the match.
// It leaves out why they ended, which the release did not say.
func (u *upgrade) endedAlerts() string {
	var lines strings.Builder
	for _, d := range u.pager.deliveries() {
		var alerts []struct {
			Labels, Annotations map[string]string
			EndsAt              time.Time
		}
		must(u.t, json.Unmarshal([]byte(d.body), &alerts))
		for _, a := range alerts {
			if a.EndsAt.Before(time.Now()) || a.Annotations["reason"] != "" {
				delete(a.Annotations, "reason")
				for _, name := range []string{"summary", "description"} {
					a.Annotations[name] = whyEnded.ReplaceAllString(a.Annotations[name], "")
				}
				fmt.Fprintf(&lines, "%q %q\n", a.Labels, a.Annotations)
			}
		}
	}
	return lines.String()
}
