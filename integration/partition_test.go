package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/partition"
)

const partitionedRules = `
- id: pair
  key: ['region ?? "none"', user]
  pattern: [{begin: first, where: type == "a"}, {followedBy: second, where: type == "b" && !misspelt}]
  within: 1h
  emit: {subject: second._subject}
- id: unpaid
  key: user
  pattern: [{begin: order, where: type == "order"}, {notFollowedBy: paid, where: type == "paid"}]
  within: 2s
`

// partitioned is a service whose source can be started with any number of partitions.
type partitioned struct {
	*service
	t   *testing.T
	dir string
	// source has the source's other settings.
	source string
	nats   *natstest.Server
	js     jetstream.JetStream
}

func newPartitioned(t *testing.T, rules, source string) *partitioned {
	t.Parallel()
	s := &partitioned{t: t, dir: folderWith(t, map[string]string{"rules.yaml": rules}), source: source, nats: natstest.Start(t)}
	s.js = natstest.Connect(t, s.nats.URL)
	natstest.CreateStream(t, s.js, "IN", "events.>", "other.>")
	return s
}

func (s *partitioned) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *partitioned) launch(count int, args ...string) *process {
	source := s.source
	if count > 0 {
		source += fmt.Sprintf(", partitions: {count: %d, token: 3, by: user}", count)
	}
	settings := "rules: [rules.yaml]\nsources: [{name: events, subjects: [events.>], " + source + "}]"
	s.check(os.WriteFile(filepath.Join(s.dir, "cepd.yaml"), []byte(settings), 0o600))
	return launchServe(s.t, s.dir, append(args, "--config", "cepd.yaml", "--nats", s.nats.URL)...)
}

func (s *partitioned) start(count int, args ...string) {
	s.service = s.launch(count, args...).awaitReady()
}

func (s *partitioned) savepoint(args ...string) {
	s.t.Helper()
	if o := runToEnd(s.t, s.dir, "", append([]string{"savepoint", "create", "state"}, args...)...); o.code != 0 {
		s.t.Fatal(o.stderr)
	}
}

// send publishes an event of one type for each of so many users.
func (s *partitioned) send(kind string, users int) {
	for n := range users {
		user := fmt.Sprint("u", n)
		natstest.Publish(s.t, s.js, "events.shop."+user, userEvent(user, kind, time.Now()))
	}
}

func (s *partitioned) mirrors() (names []string) {
	for name := range s.js.StreamNames(s.t.Context()).Name() {
		if strings.HasPrefix(name, "CEPD_PARTS_") {
			names = append(names, name)
		}
	}
	return names
}

// awaitEnd waits until every partition has finished. The stream's last messages must include some for each partition.
func (s *partitioned) awaitEnd(last uint64) {
	stream, err := s.js.Stream(s.t.Context(), "IN")
	s.check(err)
	first := stream.CachedInfo().State.LastSeq - last + 1
	natstest.WaitFor(s.t, "every partition to finish", func() bool {
		return !slices.ContainsFunc(s.status().Sources, func(p api.SourceStatus) bool { return p.Position < first || p.Pending > 0 })
	})
}

// everything returns how often each record is stored.
func (s *partitioned) everything() map[string]int {
	counts := map[string]int{}
	for after := ""; ; {
		var page struct {
			Records []json.RawMessage
			Next    string
		}
		s.call(http.MethodGet, "/v1/records?limit=1000&after="+after, "", &page)
		if len(page.Records) == 0 {
			return counts
		}
		for _, record := range page.Records {
			counts[string(record)]++
		}
		after = page.Next
	}
}

func (s *partitioned) wantReply(method, path, body string, code int, parts ...string) {
	s.t.Helper()
	got, reply := s.request(method, path, body)
	reply = strings.Join(strings.Fields(reply), "")
	for _, part := range parts {
		if got != code || !strings.Contains(reply, strings.ReplaceAll(part, " ", "")) {
			s.t.Errorf("%s %s: %d %s, want %d with %s", method, path, got, reply, code, part)
		}
	}
}

func (s *partitioned) rule(id string) api.RuleStatus {
	rules := s.status().Rules
	return rules[slices.IndexFunc(rules, func(r api.RuleStatus) bool { return r.ID == id })]
}

func TestPartitionsAnswerAsOneSource(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s}")
	s.send("a", 3) // before the first start
	s.start(4)
	s.send("a", 20)
	natstest.Publish(t, s.js, "other.x", "not the source's")
	s.send("b", 5)
	awaitMatches := func(n int) {
		natstest.WaitFor(t, fmt.Sprint(n, " matches"), func() bool {
			_, reply := s.request(http.MethodGet, "/v1/records?kind=match", "")
			return strings.Count(reply, `"kind":"match"`) == n
		})
	}
	awaitMatches(5)
	if r := s.rule("pair"); r.Matches != 5 || r.Attempts != 15 || r.Events != 25 || !slices.Equal(r.UnseenFields, []string{"region", "misspelt"}) {
		t.Errorf("rule: %+v", r)
	}
	for i, p := range s.status().Sources {
		if p.Name != "events" || p.Stream != "IN" || *p.Partition != i || p.Messages == 0 {
			t.Errorf("partition %d: %+v", i, p)
		}
	}
	s.wantReply("GET", "/v1/records?kind=match", "", 200, `"subject":"events.shop.u4"`)
	for n := 5; n < 12; n++ {
		s.wantReply("GET", fmt.Sprint("/v1/rules/pair/keys/none/u", n), "", 200, `"open":1`)
		s.wantReply("POST", fmt.Sprint("/v1/explain?rule=pair&key=none&key=u", n-5), "", 200, fmt.Sprintf(`"u%d"`, n-5), `"invalid":0`)
	}
	s.wantReply("GET", "/v1/rules/pair/steps", "", 200, `"reached":20`, `"open":15`)
	s.wantReply("POST", "/v1/backtest?rule=pair", "", 200, `"matches":8`, `"messages":28`, `"reached":23`)
	s.wantReply("GET", "/metrics", "", 200, `cepd_source_messages_total{partition="3",source="events"}`)

	s.post("", userEvent("u10", "b", time.Now()), userEvent("u11", "b", time.Now()))
	awaitMatches(7)
	s.wantReply("GET", "/v1/records?kind=match", "", 200, `"subject":"events.http.u11"`)
	s.wantReply("POST", "/v1/events", `{"user":"u1"} {}`, 400, "event 2 gets no subject: it has no user")
	s.wantReply("POST", "/v1/events", `{"user":"a.b"}`, 400, "has a dot")
	s.wantReply("POST", "/v1/events", `{"user":"a b"}`, 400, "cannot be token 3")

	for _, subject := range []string{"events.u12", "events.shop.u13", "events.shop.u12.more"} {
		natstest.Publish(t, s.js, subject, userEvent("u12", "b", time.Now()))
	}
	awaitMatches(8)
	for _, r := range s.awaitRecords("kind=invalid", 2) {
		if !strings.Contains(r.Reason, "token 3 of an event's subject must be its user") {
			t.Errorf("invalid: %+v", r)
		}
	}
}

func TestARuleMustKeepToThePartitions(t *testing.T) {
	const byShop = "id: shops\nkey: shop\npattern: [{begin: a}]\n"
	s := newPartitioned(t, partitionedRules, "start: new")
	s.start(2)
	s.wantReply("PUT", "/v1/rules/shops", byShop, 400, `"line":2`, `"column":6`, "partitioned by user")
	s.wantReply("PUT", "/v1/rules/all", "pattern: [{begin: a}]", 400, `"line":1`, "partitioned by user")
	s.wantReply("PUT", "/v1/rules/quiet", "key: user\npattern: [{begin: a}]\nsuppress: {for: 1h, by: [a.shop]}", 400, `"line":3`, "a suppression")
	s.check(os.WriteFile(filepath.Join(s.dir, "rules.yaml"), []byte(byShop), 0o600))
	s.wantReply("POST", "/v1/reload", "", 400, `"line":2`, "partitioned by user")
	if o := runToEnd(t, s.dir, "", "check", "--config", "cepd.yaml"); o.code != 1 || !strings.Contains(o.stderr, "rules.yaml:2:6: the source is partitioned") {
		t.Errorf("check: %+v", o)
	}
	s.check(os.WriteFile(filepath.Join(s.dir, "rules.yaml"), []byte("{id: any, key: user, pattern: [{begin: a}]}"), 0o600))
	if o := runToEnd(t, s.dir, userEvent("u", "a", time.Now()), "run", "--config", "cepd.yaml"); !strings.Contains(o.stdout, `"kind":"match"`) {
		t.Errorf("a file has no subjects, yet run gave %+v", o)
	}
}

func TestAQuietPartitionFindsAbsencesWhileOthersAreBusy(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s, idle: 200ms}")
	s.start(4)
	s.send("order", 8)
	natstest.WaitFor(t, "the absences", func() bool {
		s.send("noise", 1)
		natstest.Publish(t, s.js, "other.x", "not the source's")
		return s.rule("unpaid").Matches == 8
	})
}

func TestASubjectThatNeedsSeveralFiltersGetsAWarning(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "start: all")
	s.start(4)
	s.awaitOutput(`one subject with a \* for its token.* filters="events\.\* events\.\*\.\* events\.\*\.\*\.>"`)
}

func TestAMirrorThatIsCutOffIsNoSilence(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s, idle: 1s}")
	s.start(4)
	s.send("order", 8)
	natstest.WaitFor(t, "the orders", func() bool { return s.rule("unpaid").Events == 8 })
	mirror, err := s.js.Stream(t.Context(), s.mirrors()[0])
	s.check(err)
	settings := mirror.CachedInfo().Config
	settings.MaxMsgSize = 1 // it now refuses every event
	_, err = s.js.UpdateStream(t.Context(), settings)
	s.check(err)
	s.send("paid", 7)
	natstest.WaitFor(t, "the fault", func() bool { return strings.Contains(s.status().Error, "has stopped copying") })
	if records := s.records(""); len(records) > 0 {
		t.Fatalf("while the mirror was cut off: %+v", records)
	}
	s.check(s.js.DeleteStream(t.Context(), settings.Name))
	natstest.WaitFor(t, "the payments", func() bool { return s.rule("unpaid").Events == 15 })
	wantKeys(t, s.awaitRecords("", 1), "u7")
}

// repartitioned is a partitioned service under a workload, for tests that change the number of partitions.
type repartitioned struct {
	*partitioned
	random *rand.Rand
	now    time.Time
}

func newRepartitioned(t *testing.T) *repartitioned {
	s := newPartitioned(t, workloadRules, `start: all, time: {idle: "off", outOfOrderness: 1s}`)
	return &repartitioned{partitioned: s, random: rand.New(rand.NewPCG(8, 0)), now: time.Now().AddDate(-1, 0, 0)}
}

func (s *repartitioned) feed() {
	for range 300 {
		s.now = s.now.Add(30 * time.Millisecond)
		user := fmt.Sprint("u", s.random.IntN(25))
		kind := []string{"a", "b", "b", "c", "c", "d", "order", "paid"}[s.random.IntN(8)]
		event := fmt.Sprintf(`{"ts":%d,"user":%q,"type":%q,"amount":%d}`, s.now.UnixMilli()-int64(s.random.IntN(900)), user, kind, s.random.IntN(50))
		natstest.Publish(s.t, s.js, "events.shop."+user, event)
	}
}

func TestChangingThePartitions(t *testing.T) {
	s := newRepartitioned(t)
	s.start(0)
	for i, count := range []int{4, 7, 7, 0, 3} {
		s.feed()
		if i%2 == 0 { // the old units go on past the savepoint, and die at different positions
			s.savepoint("--server", s.httpURL)
			s.feed()
			s.kill()
		} else {
			s.stop()
			s.savepoint("--data", "cepd-data")
		}
		s.feed()
		if i != 2 {
			refused := s.launch(count)
			refused.awaitOutput("it last ran with .* --from-savepoint FILE")
			if refused.exitCode() != 1 {
				t.Fatal("other partitions were taken without a savepoint")
			}
			cutShort := s.launch(count, "--from-savepoint", "state")
			cutShort.awaitOutput([]string{"resuming", "starting from the savepoint"}[i%2])
			cutShort.kill()
		}
		s.start(count, "--from-savepoint", "state")
		s.feed()
		s.kill()
		s.start(count, "--from-savepoint", "state") // the flag stays, as in a unit file
		if mirrors := s.mirrors(); len(mirrors) != min(count, 1) {
			t.Errorf("with %d partitions, the mirrors are %v", count, mirrors)
		}
	}
	s.wantUndisturbed(s.stop)
}

func TestChangingAClustersPartitions(t *testing.T) {
	s := newRepartitioned(t)
	var nodes []*node
	startBoth := func(count int, folders [2]string, args ...string) {
		nodes = nil
		for _, data := range folders {
			nodes = append(nodes, awaitNode(s.launch(count, append(args, "--cluster", "test", "--data", data)...), data))
		}
		awaitShare(t, nodes...)
		s.service = nodes[1].service
	}
	stopBoth := func() {
		nodes[0].stop()
		nodes[1].stop()
	}
	startBoth(4, [2]string{"a", "b"})
	for _, change := range []struct {
		count   int
		folders [2]string // the first folder's node makes the change. It is empty, then the other node's, then has old units of the same names
	}{{7, [2]string{"c", "b"}}, {0, [2]string{"b", "c"}}, {4, [2]string{"a", "c"}}} {
		s.feed()
		s.savepoint("--server", s.httpURL)
		s.feed()
		stopBoth()
		s.feed()
		refused := s.launch(change.count, "--cluster", "test", "--data", "refused")
		refused.awaitOutput("it last ran with .* --from-savepoint FILE")
		if refused.exitCode() != 1 {
			t.Fatal("other partitions were taken without a savepoint")
		}
		startBoth(change.count, change.folders, "--from-savepoint", "state")
		s.wantCheckpointsOf(partition.Units("events", config.Partitions{Count: change.count}), change.folders)
	}
	s.feed()
	s.wantUndisturbed(stopBoth)
}

// wantCheckpointsOf checks that NATS has the checkpoints of just these units, and that the folders have no others.
func (s *partitioned) wantCheckpointsOf(units []string, folders [2]string) {
	store, err := s.js.ObjectStore(s.t.Context(), "CEPD_CHECKPOINTS")
	s.check(err)
	files, err := store.List(s.t.Context())
	s.check(err)
	held := map[string]bool{}
	for _, file := range files {
		held[path.Dir(file.Name)] = true
	}
	shared := len(held)
	for _, data := range folders {
		entries, _ := os.ReadDir(filepath.Join(s.dir, data, "checkpoints")) // a node that stands by may have none
		for _, entry := range entries {
			held[entry.Name()] = true
		}
	}
	if got := slices.Sorted(maps.Keys(held)); !slices.Equal(got, units) || shared != len(units) {
		s.t.Errorf("there are checkpoints of %v, %d of them in NATS; want %v", got, shared, units)
	}
}

// wantUndisturbed compares the records, ids included, with those of a run that was never stopped or partitioned.
func (s *repartitioned) wantUndisturbed(stop func()) {
	t := s.t
	const lastEvents = 25
	for n := range lastEvents {
		natstest.Publish(t, s.js, fmt.Sprint("events.shop.u", n), userEvent(fmt.Sprint("u", n), "z", s.now.Add(time.Hour)))
	}
	s.awaitEnd(lastEvents)
	got := s.everything()
	stop()
	s.check(s.js.DeleteStream(t.Context(), "CEP"))
	s.start(0, "--data", "reference")
	s.awaitEnd(1)
	want := s.everything()
	if len(want) < 1000 || !maps.Equal(got, want) {
		t.Errorf("%d records, and %d undisturbed", len(got), len(want))
		logDifference(t, "extra", got, want)
		logDifference(t, "missing", want, got)
	}
}

func logDifference(t *testing.T, label string, these, those map[string]int) {
	shown := 0
	for record, n := range these {
		if n > those[record] && shown < 5 {
			shown++
			t.Logf("%s (%d times against %d): %.400s", label, n, those[record], record)
		}
	}
}
