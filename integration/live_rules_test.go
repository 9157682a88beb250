package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// cashOutRule matches a charge of 1 that is followed by one of at least a threshold.
func cashOutRule(id string, threshold int) string {
	return fmt.Sprintf("id: %s\nkey: card\npattern:\n  - begin: probe\n    where: amount == 1\n"+
		"  - followedBy: cashout\n    where: amount >= %d # the threshold\nwithin: 10m\n", id, threshold)
}

func charge(second int, card string, amount int) string {
	return fmt.Sprintf(`{"ts":%d,"card":%q,"amount":%d}`, 1_700_000_000+second, card, amount)
}

// startLive starts a service in which an event is matched as it comes, and only events move time.
func startLive(t *testing.T, dir string, args ...string) *service {
	t.Helper()
	return startServe(t, dir, append(args, "--out-of-orderness", "0s", "--idle", "off")...)
}

func (s *service) crash() {
	s.t.Helper()
	s.signal(os.Kill)
	s.exitCode()
}

// wantChange makes a request about one rule, and checks its version and state, as in "2 kept".
func (s *service) wantChange(want, method, path, body string) (change api.RuleChange) {
	s.t.Helper()
	s.call(method, path, body, &change)
	if fmt.Sprint(change.Version, " ", change.State) != want || change.Reason == "" {
		s.t.Fatalf("%s %s: got %+v, want %s", method, path, change, want)
	}
	return change
}

func (s *service) liveRule(id string) (rule api.Rule) {
	s.t.Helper()
	s.call(http.MethodGet, "/v1/rules/"+id+"/status", "", &rule)
	return rule
}

// matchedBy returns "rule version key" for each match, once the message at a position is finished.
func (s *service) matchedBy(position int) string {
	s.t.Helper()
	s.awaitPosition(position)
	var page struct {
		Records []struct {
			Rule, Key string
			Version   int
		}
	}
	s.call(http.MethodGet, "/v1/records?kind=match", "", &page)
	var matches []string
	for _, r := range page.Records {
		matches = append(matches, fmt.Sprint(r.Rule, " ", r.Version, " ", r.Key))
	}
	return strings.Join(matches, ", ")
}

// send makes a request with headers, given in pairs. It can be called from any goroutine.
func (s *service) send(method, path, body string, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.httpURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return http.DefaultClient.Do(request)
}

func (s *service) statusOf(method, path, body string, header ...string) int {
	response, err := s.send(method, path, body, header...)
	if err != nil {
		s.t.Error(err)
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	return response.StatusCode
}

func TestAThresholdEditKeepsAttemptsAndAChangeOfShapeResetsOneRule(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	for _, id := range []string{"lowered", "reshaped", "untouched"} {
		s.wantChange("1 new", http.MethodPut, "/v1/rules/"+id, cashOutRule(id, 500))
	}
	s.post("", charge(0, "c1", 1))
	s.awaitPosition(1)
	s.wantChange("2 kept", http.MethodPut, "/v1/rules/lowered", cashOutRule("lowered", 100))
	s.wantChange("2 reset", http.MethodPut, "/v1/rules/reshaped", strings.Replace(cashOutRule("reshaped", 100), "followedBy", "followedByAny", 1))
	s.post("", charge(2, "c1", 150), charge(3, "c1", 600))
	if got := s.matchedBy(3); got != "lowered 2 c1, untouched 1 c1" {
		t.Errorf("matches: %s", got)
	}
	if code, text := s.request(http.MethodGet, "/v1/rules/lowered", ""); code != http.StatusOK || text != cashOutRule("lowered", 100) {
		t.Errorf("GET gave %d %s", code, text)
	}
}

func TestAcknowledgedChangesSurviveAKillEachAtItsOwnPosition(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startLive(t, dir, "--checkpoint-interval", "1h")
	s.call(http.MethodPut, "/v1/lists/trusted", `["c1"]`, new(api.ListChange))
	listed := strings.Replace(cashOutRule("listed", 100), " # the", ` && card not in list("trusted") # the`, 1)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/listed", listed)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/edited", cashOutRule("edited", 500))
	s.wantChange("1 new", http.MethodPut, "/v1/rules/paused", cashOutRule("paused", 500))
	// A replay that took the changes too early would let this 150 end both attempts.
	s.post("", charge(0, "c1", 1), charge(1, "c1", 150))
	s.awaitPosition(2)
	s.wantChange("2 kept", http.MethodPut, "/v1/rules/edited", cashOutRule("edited", 100))
	s.call(http.MethodPut, "/v1/lists/trusted", `[]`, new(api.ListChange))
	s.wantChange("1 reset", http.MethodPost, "/v1/rules/paused/pause", "")
	s.crash()

	s = startLive(t, dir)
	s.post("", charge(3, "c1", 600), charge(4, "c2", 1))
	if got := s.matchedBy(4); got != "edited 2 c1, listed 1 c1" {
		t.Errorf("matches: %s", got)
	}
	if rule := s.liveRule("paused"); !rule.Paused || !rule.Health.Paused || rule.Health.Attempts != 0 {
		t.Errorf("the paused rule: %+v %+v", rule, rule.Health)
	}
	s.wantChange("1 new", http.MethodPost, "/v1/rules/paused/resume", "")
	s.wantChange("3 kept", http.MethodPut, "/v1/rules/edited", cashOutRule("edited", 200))
}

func TestOfEditsRacingUnderOneETagOneWins(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	etag := s.wantChange("1 new", http.MethodPut, "/v1/rules/r", cashOutRule("r", 500)).ETag
	codes := make([]int, 4)
	var racers sync.WaitGroup
	for i := range codes {
		racers.Go(func() {
			codes[i] = s.statusOf(http.MethodPut, "/v1/rules/r", cashOutRule("r", 100+i), "If-Match", etag)
		})
	}
	racers.Wait()
	winner := slices.Index(codes, http.StatusOK)
	slices.Sort(codes)
	if !slices.Equal(codes, []int{200, 412, 412, 412}) || s.liveRule("r").Text != cashOutRule("r", 100+winner) {
		t.Errorf("got %v, and the rule is %+v", codes, s.liveRule("r"))
	}
}

func TestALongExpressionIsCutOffAndStallsNoOtherRule(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/plain", cashOutRule("plain", 100))
	s.wantChange("1 new", http.MethodPut, "/v1/rules/endless",
		`pattern: [{begin: a, where: "all(xs, {all(xs, {all(xs, {all(xs, {all(xs, {# == 0})})})})})"}]`)
	heavy := `{"ts":1700000001,"xs":[` + strings.Repeat("0,", 999) + `0]}`
	s.post("", charge(0, "c1", 1), heavy, charge(2, "c1", 150))
	if got := s.matchedBy(3); !strings.Contains(got, "plain 1 c1") {
		t.Errorf("matches: %s", got)
	}
	if health := s.liveRule("endless").Health; health.Errors != 1 || !strings.Contains(health.LastError, "cut off") {
		t.Errorf("health: %+v", health)
	}
}

func TestAnUploadThatWouldMakeASourceReadItsOwnRecordsIsRefused(t *testing.T) {
	t.Parallel()
	s := startLive(t, folderWith(t, map[string]string{
		"cepd.yaml": "sources: [{name: events, subjects: [events.>]}, {name: alerts, subjects: [cep.match.first]}]",
	}), "--config", "cepd.yaml")
	s.wantChange("1 new", http.MethodPut, "/v1/rules/first", "{source: events, pattern: [{begin: a}]}")
	code, reply := s.request(http.MethodPut, "/v1/rules/first", "{source: alerts, pattern: [{begin: a}]}")
	if upload := s.status().Upload; code != http.StatusConflict || !strings.Contains(reply, "alerts -> alerts") || upload.OK {
		t.Errorf("got %d %s, and the status %+v", code, reply, upload)
	}
}

func TestReloadsUnderLoadLeaveAnUntouchedRulesRecordsAsTheyAre(t *testing.T) {
	t.Parallel()
	const reloads, perReload = 200, 100
	broker := natstest.Start(t)
	js := natstest.Connect(t, broker.URL)
	natstest.CreateStream(t, js, "EVENTS", "events.>")
	files := map[string]string{"rules/untouched.yaml": cashOutRule("untouched", 90), "rules/busy.yaml": cashOutRule("busy", 50)}
	start := func(dir string) *service {
		return startServe(t, dir, "--rules", "rules", "--nats", broker.URL, "--start", "all", "--idle", "off", "--out-of-orderness", "30s")
	}
	untouchedRecords := func(s *service) (records []string) {
		s.awaitPosition(reloads * perReload)
		for page := (api.RecordPage{}); ; {
			s.call(http.MethodGet, fmt.Sprint("/v1/records?rule=untouched&limit=1000&after=", page.Next), "", &page)
			if len(page.Records) == 0 {
				s.stop()
				return records
			}
			for _, record := range page.Records {
				records = append(records, string(record))
			}
		}
	}

	dir := treeWith(t, files)
	s := start(dir)
	for round := range reloads {
		for n := round * perReload; n < (round+1)*perReload; n++ { // up to 20 s out of order, so that events wait across reloads
			if _, err := js.PublishAsync("events.load", []byte(charge(n-n*7%21, fmt.Sprint("c", n*31%97), []int{1, 0, 60, 5, 0, 0, 7}[n%7]+n%53/52*90))); err != nil {
				t.Fatal(err)
			}
		}
		// Edits of every kind, in a rule that shares its key and its first condition with the untouched one.
		busy := []string{
			cashOutRule("busy", round),
			strings.Replace(cashOutRule("busy", 50), "amount >=", fmt.Sprintf("field%d == nil && amount >=", round), 1),
			strings.Replace(cashOutRule("busy", 50), "followedBy", "next", 1),
			cashOutRule("another", 50),
		}[round%4]
		replaceFile(t, dir, "rules/busy.yaml", busy)
		s.call(http.MethodPost, "/v1/reload", "", new(json.RawMessage))
	}
	disturbed := untouchedRecords(s)

	for _, stream := range []string{"CEP", "KV_CEPD_CATALOG"} {
		if err := js.DeleteStream(t.Context(), stream); err != nil {
			t.Fatal(err)
		}
	}
	calm := untouchedRecords(start(treeWith(t, files)))
	all := strings.Join(calm, "")
	if diff := cmp.Diff(calm, disturbed); diff != "" || strings.Count(all, `"kind":"match"`) < 100 || strings.Count(all, `"kind":"timeout"`) < 100 {
		t.Errorf("%d records (-calm +disturbed):\n%.4000s", len(calm), diff)
	}
}
