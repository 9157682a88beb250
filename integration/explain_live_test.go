package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const probeRule = `{id: probe, key: card, within: 1h, skip: skipPastLastEvent,
 pattern: [{begin: small, where: amount < 2, times: 3}, {followedBy: large, where: amount > 500}]}`

// till posts payments to a service whose time moves soon after them.
type till struct {
	*service
	posted int
}

func startTill(t *testing.T, dir string, args ...string) *till {
	return &till{service: startServe(t, dir, append(args, "--out-of-orderness", "0s", "--idle", "10ms")...)}
}

// send posts events that are given as their fields, and waits until the service has read them.
func (s *till) send(at time.Time, events ...string) {
	s.t.Helper()
	var lines []string
	for _, fields := range events {
		lines = append(lines, fmt.Sprintf(`{"ts":%d,%s}`, at.UnixNano(), fields))
	}
	s.post("", lines...)
	s.posted += len(events)
	s.awaitPosition(s.posted)
}

// pay sends payments stamped ahead of the watermark, and waits until they have been matched.
func (s *till) pay(card string, amounts ...int) {
	s.t.Helper()
	s.sendNow(paymentsOf(card, amounts...)...)
}

func (s *till) sendNow(events ...string) {
	s.t.Helper()
	at := time.Now().Add(100 * time.Millisecond)
	s.send(at, events...)
	s.awaitWatermark(at.Add(-time.Nanosecond))
}

func paymentsOf(card string, amounts ...int) (events []string) {
	for _, amount := range amounts {
		events = append(events, fmt.Sprintf(`"card":%q,"amount":%d`, card, amount))
	}
	return events
}

// change makes a change of the rules, and waits until it is in force.
func (s *service) change(method, path, body string) {
	s.t.Helper()
	if code, reply := s.request(method, path, body); code >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %d %s", method, path, code, reply)
	}
	natstest.WaitFor(s.t, "the change", func() bool {
		_, status := s.request(http.MethodGet, "/v1/status", "")
		return !strings.Contains(status, `"warming":`) && !strings.Contains(status, `"changePending":true`)
	})
}

func (s *service) explain(query, draft string) (x api.Explanation) {
	s.t.Helper()
	s.call(http.MethodPost, "/v1/explain?"+query, draft, &x)
	return x
}

// story has what each moment is, and after that the kinds of its records.
func story(x api.Explanation) string {
	var words []string
	for _, m := range x.Moments {
		words = append(words, m.What)
		if len(m.Effects) > 0 && m.Effects[0].What == "warming" {
			words[len(words)-1] = "warming"
		}
		for _, text := range m.Records {
			var r storedRecord
			_ = json.Unmarshal(text, &r) // it was just decoded
			words = append(words, strings.ToUpper(r.Kind))
		}
	}
	return strings.Join(words, " ")
}

func wantStory(t *testing.T, x api.Explanation, want string, caveats ...string) {
	t.Helper()
	if got := story(x); got != want || x.Matches != strings.Count(want, "MATCH") {
		t.Errorf("%d matches in\n     %s\nwant %s\ncaveats %q", x.Matches, got, want, x.Caveats)
	}
	if !slices.EqualFunc(x.Caveats, caveats, strings.Contains) {
		t.Errorf("the caveats are %q, want %q", x.Caveats, caveats)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestAnExplanationOfALiveRuleTellsWhatHappened(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"draft.yaml": probeRule})
	s := startTill(t, dir)
	s.pay("early", 1, 1, 1, 900)
	s.change(http.MethodPut, "/v1/rules/probe", probeRule)

	// Only the silence makes these late: they are newer than any event before them.
	s.pay("other", 5)
	overtaken := time.Now().Add(100 * time.Millisecond)
	s.awaitWatermark(overtaken)
	s.send(overtaken, paymentsOf("slow", 1, 1, 1, 900)...)

	s.pay("paused", 1, 1, 1)
	s.change(http.MethodPost, "/v1/rules/probe/pause", "")
	s.pay("paused", 900)
	wantStory(t, s.explain("rule=probe&key=paused", ""), "event event event change paused", "The rule is paused")
	s.change(http.MethodPost, "/v1/rules/probe/resume", "")
	s.pay("paused", 900)

	s.pay("edited", 1, 1, 1, 300)
	s.change(http.MethodPut, "/v1/rules/probe", strings.Replace(probeRule, "500", "200", 1))
	s.pay("edited", 250)
	s.send(time.Now().Add(30*time.Minute), paymentsOf("ahead", 1)...)

	stories := map[string]string{
		"early":  "absent absent absent absent change change change change",
		"slow":   "late late late late change change change",
		"paused": "event event event change paused change event change",
		"edited": "event event event event change event MATCH",
		"ahead":  "waiting",
	}
	tell := func() {
		t.Helper()
		for card, want := range stories {
			wantStory(t, s.explain("rule=probe&key="+card, ""), want)
		}
	}
	tell()
	wantStory(t, s.explain("key=slow", probeRule), "event event event event MATCH", "This is a what-if")
	wantStory(t, s.explain("rule=probe&key=early&whatIf", ""), "event event event event MATCH", "This is a what-if")

	printed := runToEnd(t, dir, "", "explain", "--server", s.httpURL, "--rule", "probe", "--key", "paused")
	wantIn(t, printed.stdout+printed.stderr, "the rule is paused, and drops its state", "not seen by the rule: it was paused", "5 events, 0 matches")
	printed = runToEnd(t, dir, "", "explain", "--server", s.httpURL, "--rules", "draft.yaml", "--key", "paused")
	if !strings.HasPrefix(printed.stdout, "This is a what-if") || !strings.Contains(printed.stdout, "5 events, 1 match") {
		t.Errorf("a draft's explanation is %s%s", printed.stdout, printed.stderr)
	}

	t.Log("the record of changes outlasts a crash, and then a stop")
	for _, end := range []func(*process){(*process).kill, (*process).stop} {
		end(s.process)
		s.service = startTill(t, dir).service
		s.awaitPosition(s.posted)
		tell()
	}
}

func TestAnExplanationSaysWhereTheReplayAndTheRecordsDiffer(t *testing.T) {
	t.Parallel()
	s := startTill(t, t.TempDir())
	s.change(http.MethodPut, "/v1/rules", `{list: watched, values: [a]}
---
{id: seen, key: card, pattern: [{begin: x, where: card in list("watched")}]}`)
	s.pay("a", 1)
	s.pay("b", 1)
	s.change(http.MethodPut, "/v1/lists/watched", `["b"]`)
	wantStory(t, s.explain("rule=seen&key=a", ""), "event recorded MATCH", "The list watched changed", "published 1 record that the replay does not make")
	x := s.explain("rule=seen&key=b", "")
	wantStory(t, x, "event", "The list watched changed", "makes 1 record that the rule did not publish")
	if effects := x.Moments[0].Effects; effects[len(effects)-1].What != "unpublished" {
		t.Errorf("the effects are %+v", effects)
	}
}

func TestAnExplanationBeginsWhereTheServiceBeganToRead(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	js := natstest.Connect(t, server.URL)
	natstest.CreateStream(t, js, "EVENTS", "events.>")
	stored := time.Now()
	for _, fields := range paymentsOf("a", 1, 1, 1, 900) {
		natstest.Publish(t, js, "events.in", fmt.Sprintf(`{"ts":%d,%s}`, stored.UnixNano(), fields))
	}
	s := startTill(t, folderWith(t, map[string]string{"rules.yaml": probeRule}), "--nats", server.URL, "--rules", "rules.yaml")
	if x := s.explain("rule=probe&key=a", ""); x.History.Messages != 4 || !strings.HasPrefix(story(x), "absent absent absent absent") ||
		slices.Contains(x.Notes, "There are no events to explain.") {
		t.Errorf("before its first event the service explains %+v", x)
	}
	s.posted = 4
	s.send(stored.Add(-time.Millisecond), paymentsOf("a", 1, 1, 1, 900)...) // older than those, yet in time for the service
	s.pay("b", 5)
	wantStory(t, s.explain("rule=probe&key=a", ""), "absent absent absent absent change event event event event MATCH")
}

// changingRules have a %d that an edit changes. The filter's resets its rule.
var changingRules = map[string]string{
	"pair":  `{id: pair, key: k, within: 60ms, suppress: 40ms, pattern: [{begin: a, where: v < %d}, {followedBy: b, where: v > 6}]}`,
	"quiet": `{id: quiet, key: k, filter: v != %d, within: 30ms, resolve: v == 0, pattern: [{begin: a, where: v > 4}, {notFollowedBy: b}]}`,
	"busy":  `{id: busy, key: k, window: {tumbling: 50ms, allowedLateness: 30ms}, aggregate: {total: sum(v)}, having: total > %d}`,
	"twice": `{id: twice, from: [pair], key: key, window: {sliding: 1h}, aggregate: {n: count()}, having: n * 2 >= %d}`,
}

func TestExplanationsHaveExactlyThePublishedRecords(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"whole": "", "in partitions": ", partitions: {count: 2, token: 2, by: k}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := `sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 10ms, idle: 5ms}, dedupe: {by: n, for: 1s}` + source + `}]`
			s := startServe(t, folderWith(t, map[string]string{"cepd.yaml": config}), "--config", "cepd.yaml")
			random, ids := rand.New(rand.NewPCG(3, 4)), []string{"pair", "quiet", "busy", "twice"}
			for step := range 80 {
				key := fmt.Sprint("k", random.IntN(3))
				for range 1 + random.IntN(3) {
					at := time.Now().Add(-time.Duration(random.IntN(25)) * time.Millisecond)
					s.post("events."+key, fmt.Sprintf(`{"ts":%d,"n":%d,"k":%q,"v":%d}`, at.UnixNano(), random.IntN(2000), key, random.IntN(10)))
				}
				if step%15 == 14 {
					s.awaitWatermark(time.Now().Add(20 * time.Millisecond))
				}
				switch id := ids[step/4%len(ids)]; {
				case step%4 != 3:
				case step < 16 || random.IntN(2) == 0:
					s.change(http.MethodPut, "/v1/rules/"+id, fmt.Sprintf(changingRules[id], 2+random.IntN(4)))
				default:
					s.change(http.MethodPost, "/v1/rules/"+id+[]string{"/pause", "/resume", "/resume"}[random.IntN(3)], "")
				}
			}
			// How far apart the events above are depends on the machine, but these make every rule report.
			for _, id := range ids {
				s.change(http.MethodPost, "/v1/rules/"+id+"/resume", "")
			}
			first := time.Now().Add(time.Second)
			var last []string
			for i, v := range []int{1, 9, 1, 9, 1, 9} {
				last = append(last, fmt.Sprintf(`{"ts":%d,"k":"k0","v":%d}`, first.Add(time.Duration(i)*25*time.Millisecond).UnixNano(), v))
			}
			s.post("events.k0", last...)
			s.awaitWatermark(first.Add(250 * time.Millisecond))
			for _, id := range ids {
				compareWithPublished(s, id)
			}
		})
	}
}

// awaitWatermark waits until the first source has passed a time. It has no watermark until it has taken an event.
func (s *service) awaitWatermark(until time.Time) {
	s.t.Helper()
	natstest.WaitFor(s.t, fmt.Sprint("the watermark ", until), func() bool {
		watermark := s.status().Sources[0].Watermark
		return watermark != nil && watermark.After(until)
	})
}

func compareWithPublished(s *service, rule string) {
	compared := 0
	for _, key := range []string{"k0", "k1", "k2"} {
		x := s.explain("limit=1000&rule="+rule+"&key="+key, "")
		var got, want []string
		for _, m := range x.Moments {
			for _, text := range m.Records {
				var r storedRecord
				_ = json.Unmarshal(text, &r) // it was just decoded
				got = append(got, r.Kind+" "+r.Time+" "+r.ID)
			}
		}
		for _, r := range s.records("rule=" + rule + "&key=" + key) {
			want = append(want, r.Kind+" "+r.Time+" "+r.ID)
		}
		if diff := cmp.Diff(want, got); diff != "" || strings.Contains(strings.Join(x.Caveats, ""), "replay") {
			s.t.Errorf("rule %s, key %s: %q (-published +explained):\n%s", rule, key, x.Caveats, diff)
		}
		compared += len(want)
	}
	if compared == 0 {
		s.t.Errorf("rule %s has published nothing", rule)
	}
}

const deployRule = `{id: deploy, key: card, filter: amount > 0, within: 1h, skip: skipPastLastEvent,
 pattern: [{begin: deploy, where: amount == 1}, {followedBy: failure, where: amount == 500}]}`

// busyKey gives a key an attempt, and hundreds of events that change nothing between its two events.
func busyKey(s *till, card string) {
	s.pay(card, slices.Concat([]int{1}, slices.Repeat([]int{0, 0, 7}, 300), []int{500})...)
}

func TestALongExplanationIsFoldedAndCanBeWalkedBack(t *testing.T) {
	t.Parallel()
	const noisy = `{id: noisy, key: card, within: 1h, timeouts: false,
 pattern: [{begin: a, where: amount > 0}, {notFollowedBy: n, where: a.amount == 7}, {followedBy: b, where: amount == a.amount + 499}]}`
	s := startTill(t, folderWith(t, map[string]string{"rules.yaml": deployRule + "\n---\n" + noisy}), "--rules", "rules.yaml")
	busyKey(s, "web")
	x := s.explain("rule=deploy&key=web", "")
	at := slices.IndexFunc(x.Moments, func(m api.Moment) bool { return m.Fold != nil && m.Fold.Count > 800 })
	if x.Omitted > 0 || len(x.Moments) > 20 || x.Moments[0].Position != 1 || x.Events != 902 || x.Matches != 1 || at < 0 {
		t.Fatalf("%d omitted before %s", x.Omitted, story(x))
	}
	opened := s.explain("rule=deploy&key=web&unfold&limit=3&through="+x.Moments[at].Fold.Last, "")
	if story(opened) != "filtered filtered event" || opened.Moments[2].Position != 901 {
		t.Errorf("the fold ends with %+v", opened.Moments)
	}

	t.Log("every third event starts an attempt of the other rule, so that nothing is folded")
	var positions []uint64
	for through, pages := "", 0; through != "" || pages == 0; pages++ {
		page := s.explain("rule=noisy&key=web&limit=400&through="+through, "")
		for _, m := range slices.Backward(page.Moments) {
			positions = append(positions, m.Position)
		}
		through = page.Earlier
	}
	if len(positions) != 902 || positions[0] != 902 || len(slices.Compact(positions)) != 902 {
		t.Errorf("the pages have %d events: %v", len(positions), positions)
	}

	match := s.awaitRecords("rule=noisy", 1)[0]
	x = s.explain("rule=noisy&key=web&limit=5&record="+match.ID, "")
	if story(x) != "event folded event event event event event MATCH" || x.Moments[0].Position != 1 || x.Moments[1].Fold.Count != 896 {
		t.Errorf("a record is explained as %s", story(x))
	}
}
