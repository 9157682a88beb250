package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/api"
)

// recordFeed is an open GET /v1/records/stream.
type recordFeed struct {
	t     *testing.T
	lines *bufio.Reader
	id    string
}

// follow returns once the stream has begun.
func (s *service) follow(query string, header ...string) *recordFeed {
	s.t.Helper()
	response, err := s.send(http.MethodGet, "/v1/records/stream?"+query, "", header...)
	if err != nil || response.Header.Get("Content-Type") != "text/event-stream" {
		s.t.Fatalf("got %v, %v", response, err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	feed := &recordFeed{t: s.t, lines: bufio.NewReader(response.Body)}
	feed.line()
	return feed
}

func (f *recordFeed) line() string {
	f.t.Helper()
	line, err := f.lines.ReadString('\n')
	if err != nil {
		f.t.Fatal(err)
	}
	if id, isID := strings.CutPrefix(line, "id: "); isID {
		f.id = strings.TrimSpace(id)
	}
	return line
}

// want reads the next records. It gives up after three keep-alives without a record.
func (f *recordFeed) want(keys ...string) {
	f.t.Helper()
	for _, key := range keys {
		data, isData := "", false
		for lines := 0; !isData && lines < 8; lines++ {
			data, isData = strings.CutPrefix(f.line(), "data: ")
		}
		var record storedRecord
		if err := json.Unmarshal([]byte(data), &record); err != nil || record.Key != key {
			f.t.Fatalf("got %.200q (%v), want the key %s", data, err, key)
		}
	}
}

const everyEventRule = "{key: card, pattern: [{begin: a, where: amount > 0}]}"

func TestTheStreamOfRecordsFollowsFiltersAndResumes(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/real", everyEventRule)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/trial", "{shadow: true, key: card, pattern: [{begin: a, where: amount > 1}]}")
	s.post("", charge(0, "before", 1))
	s.awaitPosition(1)
	matches, shadows := s.follow("kind=match"), s.follow("kind=shadow&rule=trial")
	opened := matches.id
	s.post("", charge(2, "first", 1), charge(3, "second", 2), charge(4, "third", 1))
	matches.want("first")
	shadows.want("second")
	s.follow("kind=match&after=0", "Last-Event-ID", matches.id).want("second", "third")
	s.follow("rule=real", "Last-Event-ID", opened).want("first")
	s.follow("after=0").want("before", "first", "second", "second", "third")
	s.stop()
}

func TestAReaderThatStallsHoldsNothingUpAndLosesNothing(t *testing.T) {
	t.Parallel()
	const events = 400 // 25 MB of records, far more than sockets hold
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/r", everyEventRule)
	stalled := s.follow("")
	var keys, load []string
	for n := range events {
		keys = append(keys, fmt.Sprint("c", n))
		load = append(load, strings.Replace(charge(n, keys[n], 1), "{", `{"pad":"`+strings.Repeat("x", 64<<10)+`",`, 1))
	}
	s.post("", load...)
	s.awaitPosition(events)
	stalled.want(keys...)
}

func TestTheNewestRecordsComeInPagesThatGoBack(t *testing.T) {
	t.Parallel()
	s := startLive(t, t.TempDir())
	s.wantChange("1 new", http.MethodPut, "/v1/rules/all", everyEventRule)
	s.wantChange("1 new", http.MethodPut, "/v1/rules/some", "{key: card, pattern: [{begin: a, where: amount in 10..32}]}")
	var load []string
	for n := range 100 {
		load = append(load, charge(n, fmt.Sprint("c", n), n))
	}
	s.post("", load...)
	s.awaitPosition(100)
	for _, filter := range []string{"", "rule=some", "kind=gap"} {
		var backward []storedRecord
		for before := ""; before != "0"; {
			var page struct {
				Records  []storedRecord
				Previous string
			}
			s.call(http.MethodGet, "/v1/records?newest=true&limit=7&before="+before+"&"+filter, "", &page)
			backward = append(page.Records, backward...)
			before = page.Previous
		}
		if forward := s.records(filter); !slices.EqualFunc(forward, backward, func(a, b storedRecord) bool { return a.ID == b.ID }) {
			t.Errorf("%s: forward %v, backward %v", filter, keysOf(forward), keysOf(backward))
		}
	}
	var anew api.RecordPage
	s.call(http.MethodGet, "/v1/records?after=999999&rule=some", "", &anew)
	if len(anew.Records) != 23 {
		t.Errorf("a cursor of an earlier stream gives %d records, want all 23", len(anew.Records))
	}
	var newest api.RecordPage
	s.call(http.MethodGet, "/v1/records?newest=true&limit=1", "", &newest)
	s.post("", charge(100, "c100", 1))
	s.follow(fmt.Sprint("after=", newest.Next)).want("c100")
	if !strings.Contains(string(newest.Records[0]), `"key":"c99"`) {
		t.Errorf("the newest is %s", newest.Records[0])
	}
}
