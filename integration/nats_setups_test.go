package integration

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const setUpRules = `
{list: watched, values: [nobody]}
---
id: paid
key: user
within: 1h
pattern:
  - {begin: order, where: type == "order" && user in list("watched")}
  - {followedBy: payment, where: type == "paid"}
emit: {user: order.user}
`

// account returns the configuration of a server whose clients are all in one account, with these keys for JetStream.
func account(limits string) string {
	return fmt.Sprintf("accounts {A {jetstream {%s}, users [{user: a, password: a}]}}\nno_auth_user: a\n", limits)
}

// noise returns a text that does not compress, so that an object has many chunks.
func noise(words int) string {
	var text strings.Builder
	for range words {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// wantEverythingToWork uses each stream, bucket, object store and consumer that cepd makes, on a NATS that is set up in some way.
// settings are the keys of the section nats.
func wantEverythingToWork(t *testing.T, url, settings string) {
	const users = 300 // more than a batch or a pull may hold
	receiver := startWebhook(t)
	dir := folderWith(t, map[string]string{"rules.yaml": setUpRules, "cepd.yaml": fmt.Sprintf(`
nats: {%s}
rules: rules.yaml
sources: [{name: events, subjects: [events.*], create: true, partitions: {count: 2, token: 2, by: user}, time: {outOfOrderness: 0s, idle: "off"}}]
sinks: [{name: pager, url: %q, format: alertmanager}]
`, settings, receiver.url)})
	send := func(s *service, kind string, padding int) {
		events, now := make([]string, users), time.Now().UnixMilli()
		for i := range events {
			events[i] = fmt.Sprintf(`{"ts":%d,"user":"u%d","type":%q,"pad":%q}`, now, i, kind, noise(padding))
		}
		s.post("", events...)
	}
	awaitRead := func(s *service, messages uint64) {
		natstest.WaitFor(t, "the events to be matched", func() bool {
			parts := s.status().Sources
			return parts[0].Messages+parts[1].Messages == messages && parts[0].Buffered+parts[1].Buffered == 0
		})
	}

	first := startNode(t, dir, url, "first")
	var entries, values []string
	for i := range users {
		entries, values = append(entries, fmt.Sprintf(`"u%d"`, i), `"`+noise(5)+`"`), append(values, `"`+noise(40)+`"`)
	}
	first.call(http.MethodPost, "/v1/lists/watched/entries", "["+strings.Join(entries, ",")+"]", new(any))
	first.call(http.MethodPut, "/v1/lists/other", "["+strings.Join(values, ",")+"]", new(any))
	first.request(http.MethodPost, "/v1/silences", `{"rule":"paid","key":"u0","for":"1h"}`)
	send(first.service, "order", 80)
	awaitRead(first.service, users)
	first.call(http.MethodPost, "/v1/checkpoints", "", new(any))

	// The second node has nothing but what is in NATS.
	second := startNode(t, dir, url, "second")
	awaitShare(t, first, second)
	first.stop()
	awaitShare(t, second)
	streamed := second.follow("kind=match&after=0")
	send(second.service, "paid", 0)
	for read := 0; read < users; {
		read += strings.Count(streamed.line(), "data: ")
	}
	eventually(t, func() error {
		if sink := second.status().Sinks[0]; sink.Delivered != users-1 || sink.Pending > 0 {
			return fmt.Errorf("all but the silenced alert should be sent: %+v", sink)
		}
		return nil
	})
	var backtest api.Backtest
	second.call(http.MethodPost, "/v1/backtest?rule=paid", "", &backtest)
	second.call(http.MethodPut, "/v1/rules/seen", "{id: seen, key: user, warmup: 1h, feature: {over: 1h}, aggregate: {n: count()}}", new(any))
	second.awaitWarm("seen")
	_, trail := second.request(http.MethodGet, "/v1/audit?kind=silence", "")
	records := second.records("")
	others := slices.DeleteFunc(slices.Clone(records), func(r storedRecord) bool { return r.Kind == "match" })
	if len(records) != users || len(others) > 0 || backtest.Rules[0].Matches != users || !strings.Contains(trail, "silence.add") {
		t.Errorf("%d records, among them %+v; the backtest has %d matches, and the audit trail is %s", len(records), others, backtest.Rules[0].Matches, trail)
	}
	second.stop()
	for _, n := range []*node{first, second} {
		if log := n.output.String(); strings.Contains(log, "level=ERROR") || regexp.MustCompile(`failed.*(nats:|NATS)`).MatchString(log) || strings.Contains(log, "Violation") {
			t.Errorf("the log of %s has a failure", n.data)
		}
	}
}

const (
	tightServer  = "limits {max_request_batch: 50, duplicate_window: 30s, default_max_consumers: 8, batch {max_msgs: 100}}"
	tightAccount = "max_file: 128MB, max_bytes_required: true, disk_max_stream_bytes: 24MB, max_streams: 12, max_consumers: 8"
)

func TestEverythingWorksUnderEveryLimitAtOnce(t *testing.T) {
	t.Parallel()
	wantEverythingToWork(t, natstest.Start(t, natstest.Configured(t, tightServer, account(tightAccount)+"max_payload: 64KB")).URL, "")
}

func TestEverythingWorksOnTheOldestNATS(t *testing.T) {
	t.Parallel()
	server := strings.Replace(tightServer, "default_max_consumers: 8,", "", 1)
	wantEverythingToWork(t, natstest.StartOld(t, server, account(tightAccount)+"max_payload: 64KB"), "")
}

func TestEverythingWorksThroughALeafNode(t *testing.T) {
	t.Parallel()
	hub := natstest.Start(t, natstest.Configured(t, "domain: hub", `server_name: hub, max_payload: 64KB, leafnodes {listen: "127.0.0.1:-1"}`))
	leaf := natstest.Start(t, natstest.Configured(t, "domain: edge", fmt.Sprintf("server_name: edge, max_payload: 64KB, leafnodes {remotes [{url: %q}]}", hub.LeafURL())))
	atLeaf := natstest.Connect(t, leaf.URL)
	natstest.WaitFor(t, "the leaf node's link", func() bool {
		_, err := atLeaf.Conn().Request("$JS.hub.API.INFO", nil, time.Second)
		return err == nil
	})
	wantRefusal(t, leaf.URL, "nats: {domain: nowhere}", "check nats.domain")
	wantEverythingToWork(t, leaf.URL, "domain: hub")
	if info, err := atLeaf.AccountInfo(t.Context()); err != nil || info.Streams > 0 {
		t.Errorf("the leaf node's own JetStream has %+v, %v", info, err)
	}
}

func TestEverythingWorksThroughAnImport(t *testing.T) {
	t.Parallel()
	exports := `{service: "$JS.API.>", response_type: stream}, {service: "$KV.>"}`
	imports := `{service: {account: A, subject: "$JS.API.>"}, to: "shared.>"}, {service: {account: A, subject: "$KV.>"}, to: "shared.$KV.>"}`
	for _, subject := range []string{"$O.>", "cepd.out.>", "cepd.commit.>", "cepd.entries", "events.*"} {
		exports += fmt.Sprintf(", {service: %q}", subject)
		imports += fmt.Sprintf(", {service: {account: A, subject: %q}}", subject)
	}
	url := natstest.Start(t, natstest.Configured(t, "", fmt.Sprintf(
		"accounts {A {jetstream: enabled, exports [%s]}, B {users [{user: b, password: b}], imports [%s]}}\nno_auth_user: b, max_payload: 64KB", exports, imports))).URL
	wantRefusal(t, url, "nats: {apiPrefix: other}", "check nats.apiPrefix")
	wantEverythingToWork(t, url, "apiPrefix: shared")
}

// wantRefusal checks that cepd does not start, and says something.
func wantRefusal(t *testing.T, url, settings, says string) {
	t.Helper()
	p := launchServe(t, folderWith(t, map[string]string{"cepd.yaml": settings}), "--config", "cepd.yaml", "--nats", url)
	if code, log := p.exitCode(), p.output.String(); code != 1 || !strings.Contains(log, says) || strings.Contains(log, "cepd is ready") {
		t.Errorf("exit %d, want 1 and %q", code, says)
	}
}

const eightPartitions = "sources: [{name: events, subjects: [events.*], create: true, partitions: {count: 8, token: 2, by: user}}]"

func TestASetUpThatCannotWorkIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		jetStream, others, settings, says string
		stream                            jetstream.StreamConfig
	}{
		{others: account("max_file: 1MB"), says: "max_file"},
		{others: account("max_streams: 1"), says: "max_streams"},
		{others: account("max_streams: 4"), says: "max_streams"},
		{others: account("max_streams: 5"), settings: eightPartitions, says: "max_streams"},
		{others: account("max_consumers: 8"), settings: eightPartitions, says: "max_consumers is 8"},
		{others: "max_payload: 8KB", says: "max_payload"},
		{jetStream: "limits {batch {max_msgs: 1}}", says: "batch.max_msgs"},
		{stream: jetstream.StreamConfig{Retention: jetstream.InterestPolicy}, says: "interest retention"},
		{stream: jetstream.StreamConfig{MaxConsumers: 1}, says: "max_consumers"},
	} {
		server := natstest.Start(t, natstest.Configured(t, c.jetStream, c.others))
		if c.others == "" {
			c.stream.Name, c.stream.Subjects = "EVENTS", []string{"events.>"}
			stream, err := natstest.Connect(t, server.URL).CreateStream(t.Context(), c.stream)
			if err == nil {
				_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "theirs"})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		wantRefusal(t, server.URL, c.settings, c.says)
		server.Stop()
	}
}

func TestALimitThatRefusesANewServiceStopsNoneThatHasRun(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, natstest.Configured(t, "", account("max_consumers: 8")+"max_payload: 32KB")).URL
	natstest.CreateStream(t, natstest.Connect(t, url), "CEP", "cepd.out.>", "cepd.commit.>")
	dir := folderWith(t, map[string]string{"cepd.yaml": "rules: rules.yaml\n" + eightPartitions, "rules.yaml": everyRule})
	s := startServe(t, dir, append([]string{"--config", "cepd.yaml", "--nats", url}, promptly...)...)
	s.post("", `{"user":"ann"}`)
	wantKeys(t, s.awaitRecords("", 1), "ann")
	if log := s.output.String(); !strings.Contains(log, "max_payload") || !strings.Contains(log, "max_consumers") {
		t.Error("the log does not name both limits")
	}
}

func TestMoreRecordsThanNATSHasRoomForNeverStopTheService(t *testing.T) {
	for name, c := range map[string]struct{ jetStream, others string }{
		"a small account": {others: account("max_file: 4MB")},
		"required sizes":  {others: account("max_file: 4MB, max_bytes_required: true")},
		"a cap":           {others: account("disk_max_stream_bytes: 1MB")},
		"a small server":  {jetStream: "max_file_store: 4MB", others: account("max_bytes_required: false")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const events, rules = 220, 10 // with 5 MB of records
			url := natstest.Start(t, natstest.Configured(t, c.jetStream, c.others)).URL
			js := natstest.Connect(t, url)
			if c.jetStream != "" {
				natstest.CreateStream(t, js, "EVENTS", "events.>")
			}
			var text string
			for i := range rules {
				text += fmt.Sprintf("- {id: r%d, key: user, pattern: [{begin: it}]}\n", i)
			}
			s := startServe(t, folderWith(t, map[string]string{"rules.yaml": text}), append([]string{"--nats", url}, promptly...)...)
			flood := make([]string, events)
			for i := range flood {
				flood[i] = fmt.Sprintf(`{"user":"u%d","pad":"%2000s"}`, i, "")
			}
			s.post("", flood...)
			eventually(t, func() error {
				if source := s.status().Sources[0]; source.Records != events*rules {
					return fmt.Errorf("not every record is stored: %+v", source)
				}
				return nil
			})
			if last := s.records(fmt.Sprint("key=u", events-1)); len(last) != rules {
				t.Errorf("the last event has %d records", len(last))
			}
			// NATS enforces a cap only on a stream that states its size, so every record may be stored before the next trim.
			eventually(t, func() error {
				stream, err := js.Stream(t.Context(), "CEP")
				if err == nil && stream.CachedInfo().State.Msgs >= events*rules {
					return errors.New("no record was removed")
				}
				return err
			})
			s.stop()
		})
	}
}

func TestACheckpointThatNATSHasNoRoomForFailsAndLeavesTheRoom(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, natstest.Configured(t, "", account("max_bytes_required: true, disk_max_stream_bytes: 1MB"))).URL
	dir := folderWith(t, map[string]string{"cepd.yaml": "checkpoint: {interval: 1h}", "rules.yaml": strings.Replace(pairRule, "2s", "1h", 1)})
	n := startNode(t, dir, url, "data", promptly...)
	n.checkpoint()
	for part := range 4 { // each is read before the next pushes it out of its stream
		events := make([]string, 20)
		for i := range events {
			events[i] = fmt.Sprintf(`{"user":"u%d-%d","type":"a","pad":%q}`, part, i, noise(800))
		}
		n.post("", events...)
		n.awaitPosition(len(events) * (part + 1))
	}
	code, reply := n.request(http.MethodPost, "/v1/checkpoints", "")
	if status := n.status().Sources[0].Checkpoints; code == http.StatusOK || status.Failed == 0 || !strings.Contains(status.Error, "max_bytes") {
		t.Errorf("got %d %s, and the status %+v", code, reply, status)
	}
	store, err := natstest.Connect(t, url).Stream(t.Context(), "OBJ_CEPD_CHECKPOINTS")
	if err != nil || store.CachedInfo().State.Bytes > 256<<10 {
		t.Errorf("the store has %+v, %v", store.CachedInfo().State, err)
	}
}

func TestAnEventThatIsDeletedUnreadIsOneGap(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.stop()
	natstest.Publish(t, p.js, "events.x", "{}", "{}")
	p.check(p.stream("CEPD_IN_events").DeleteMsg(t.Context(), 3))
	p.wantOneGapAcrossAKill("removed from the stream before they were read")
}

func TestCloudEventsOverNATSAreDecodedOnce(t *testing.T) {
	t.Parallel()
	s := serveSources(t, `{id: all, key: '_headers["ce-subject"] + " " + _headers["ce-datacontenttype"]', pattern: [{begin: it}]}`,
		`[{name: events, time: {outOfOrderness: 0s, idle: "off"}}]`)
	js := natstest.Connect(t, s.natsURL)
	headers := binaryHeaders(0)
	headers["ce-subject"] = []string{"Zo%C3%AB%2541"}
	if _, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "events.cloud", Header: headers, Data: []byte("{}")}); err != nil {
		t.Fatal(err)
	}
	s.postAs(headers, "{}")
	s.postAs(binaryHeaders(1), "{}")
	wantKeys(t, s.awaitRecords("", 2)[:2], "Zoë%41 application/json", "Zoë%41 application/json")
}

func TestTheConsumerOfARecordStreamLeavesWithItsReader(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": everyRule}), promptly...)
	js := natstest.Connect(t, s.natsURL)
	followers := func() (found []*jetstream.ConsumerInfo) {
		stream, err := js.Stream(t.Context(), "CEP")
		if err != nil {
			t.Fatal(err)
		}
		for info := range stream.ListConsumers(t.Context()).Info() {
			if slices.Equal(info.Config.FilterSubjects, []string{"cep.match.every"}) {
				found = append(found, info)
			}
		}
		return found
	}
	response, err := s.send(http.MethodGet, "/v1/records/stream?kind=match&rule=every", "")
	if err != nil {
		t.Fatal(err)
	}
	feed := &recordFeed{t: t, lines: bufio.NewReader(response.Body)}
	s.post("", `{"user":"ann"}`)
	feed.want("ann")
	// A reader that vanishes without a word pulls no more, and its consumer expires. One that was only slow goes on.
	open := followers()
	if len(open) != 1 || open[0].Config.InactiveThreshold > 3*time.Second {
		t.Fatalf("the consumers are %+v", open)
	}
	if err := js.DeleteConsumer(t.Context(), "CEP", open[0].Name); err != nil {
		t.Fatal(err)
	}
	s.post("", `{"user":"bob"}`)
	feed.want("bob")
	response.Body.Close()
	natstest.WaitFor(t, "the consumer to go", func() bool { return len(followers()) == 0 })
}
