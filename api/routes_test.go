package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/rules"
)

// routeCases has the call that each request must make, and a piece of its reply.
var routeCases = []struct{ route, body, call, reply string }{
	{"POST /v1/events?subject=a.b", "{}{}", "Publish a.b 2", `{"stored":2}`},
	{"GET /v1/records", "", "Page 0 18446744073709551615 100 false", `{"records":[{"a":"<"}],"next":"9","previous":"8"}`},
	{"GET /v1/records?limit=1000&newest=false", "", "Page 0 18446744073709551615 1000 false", `"next":"9"`},
	{"GET /v1/rules/a", "", "Rule a", "id: a\n"},
	{"GET /v1/rules/a/status", "", "Rule a", `"matches":7`},
	{"GET /v1/rules/a/versions", "", "Versions a", `{"versions":[{"version":2,`},
	{"PUT /v1/rules/a", "text", "PutRule a text", `{"id":"a","version":2,"state":"kept",`},
	{"DELETE /v1/rules/a", "", "DeleteRule a", `{"id":"a",`},
	{"POST /v1/rules/a/pause", "", "SetPaused a true", `{"id":"a",`},
	{"POST /v1/rules/a/resume", "", "SetPaused a false", `{"id":"a",`},
	{"PUT /v1/rules", "text", "PutFiles [=text]", `{"rules":[{"id":"a",`},
	{"POST /v1/reload", "", "Reload", `{"rules":[],"lists":[]}`},
	{"GET /v1/lists/l", "", "List l", `{"list":"l","values":[1]}`},
	{"PUT /v1/lists/l", "[2]", "PutList l [2]", `{"name":"l","state":"new","size":1,`},
	{"DELETE /v1/lists/l", "", "DeleteList l", `{"name":"l",`},
	{"GET /v1/lists/l/entries", "", "Entries {l  false  100}", `{"entries":[],"total":0}`},
	{"GET /v1/lists/l/entries?search=a&only=entries&after=b&limit=5", "", "Entries {l a true b 5}", `"total":0`},
	{"GET /v1/lists/l/entries/10.0.0.0/8", "", "Entry l 10.0.0.0/8", `{"list":"l",`},
	{"PUT /v1/lists/l/entries/a%2Fb%20100%25+?for=24h", "1", "AddEntry {l a/b 100%+ 24h0m0s} 1", `{"list":"l",`},
	{"PUT /v1/lists/l/entries/%2541", "", "AddEntry {l %41 0s}", `{"list":"l",`},
	{"PUT /v1/lists/l/entries?value=..", "", "AddEntry {l .. 0s}", `{"list":"l",`},
	{"DELETE /v1/lists/l/entries/a?for=1d", "", "RemoveEntry {l a 24h0m0s}", `{"list":"l",`},
	{"DELETE /v1/lists/l/entries?value=a&reset", "", "ResetEntry l a", `{"list":"l",`},
	{"POST /v1/lists/l/entries?for=1h", "[1]", "ImportEntries l [1] 1h0m0s", `{"list":"l","added":1}`},
	{"POST /v1/checkpoints", "", "Checkpoint", `{"checkpoints":[{"source":"events",`},
	{"POST /v1/savepoints", "", "Savepoint", ""},
	{"POST /v1/check?rule=a", "text", "Check a [=text]", `{"ok":true,"problems":[],"warnings":[],"rules":[],"tests":[]}`},
	{"POST /v1/explain?rule=a&key=x&key=y", "", "Explain a [x y] 200", `{"rule":"a",`},
	{"POST /v1/explain?rule=a&limit=1000", "", "Explain a [] 1000", `{"rule":"a",`},
	{"POST /v1/backtest?rule=a", "", "Backtest a []", `{"sources":`},
	{"POST /v1/sql?source=s&end=last-event&limit=5&plan", "text", "SQL text s true 5 true", `{"row":{"a":"<"}}`},
	{"GET /v1/rules/a/keys?key=x/y&key=", "", `Key a ["x/y" ""]`, `"summary":["nothing"]`},
	{"GET /v1/rules/a/keys/x%2Fy/b%20c/d", "", `Key a ["x/y" "b c/d"]`, `"summary":["nothing"]`},
	{"GET /v1/rules/a/steps", "", "Steps a", `"name":"first","min":1,"max":1,"reached":3,"open":2}],"within":"1h"`},
	{"GET /v1/rules/window/steps", "", "Steps window", `"window":{"count":5,"every":"2","trigger":"event"}`},
}

func TestEachRouteMakesItsCallAndReturnsTheResult(t *testing.T) {
	for _, c := range routeCases {
		service := &fake{}
		reply := service.request(c.route, c.body)
		if reply.Code != http.StatusOK || service.call != c.call || !strings.Contains(reply.Body.String(), c.reply) {
			t.Errorf("%s called %q and answered %d %s; want %q and %s", c.route, service.call, reply.Code, reply.Body, c.call, c.reply)
		}
	}
}

func TestEachRouteAnswersARefusalWithItsStatusAndAnyOtherErrorWith503(t *testing.T) {
	problems := []rules.Problem{{File: "f", Line: 2, Column: 3, Message: "wrong"}}
	for _, failure := range []struct {
		err  error
		want problemDetails
	}{
		{Refusal{Status: http.StatusConflict, Detail: "no", Problems: problems}, problemDetails{"Conflict", 409, "no", problems}},
		{fmt.Errorf("rule a: %w", Refusal{Status: http.StatusNotFound, Detail: "no"}), problemDetails{"Not Found", 404, "rule a: no", nil}},
		{errors.New("down"), problemDetails{"Service Unavailable", 503, "down", nil}},
	} {
		check := func(route, body string) {
			reply := (&fake{err: failure.err}).request(route, body)
			var got problemDetails
			err := json.Unmarshal(reply.Body.Bytes(), &got)
			if err != nil || reply.Code != failure.want.Status || !reflect.DeepEqual(got, failure.want) ||
				reply.Header().Get("Content-Type") != "application/problem+json" || reply.Header().Get("ETag") != "" {
				t.Errorf("%s: got %d %v %s, want %+v", route, reply.Code, reply.Header(), reply.Body, failure.want)
			}
		}
		for _, c := range routeCases {
			check(c.route, c.body)
		}
		check("GET /readyz", "")
		check("GET /v1/records/stream", "")
	}
}

func TestBadParametersAreRefusedBeforeTheServiceIsCalled(t *testing.T) {
	routes := []string{
		"GET /v1/records?limit=0", "GET /v1/records?before=x", "GET /v1/records?newest=1", "GET /v1/records?rule=%zz",
		"GET /v1/records/stream?limit=1", "DELETE /v1/rules/a?prune", "PUT /v1/lists/l?dryRun&dryRun", "POST /v1/check?rule=a.b",
		"POST /v1/explain?limit=1001", "POST /v1/explain?until=1h", "POST /v1/explain?since=yesterday", "POST /v1/explain?rule=a&rule=b",
		"POST /v1/backtest?since=2262-01-01T00:00:00Z", "POST /v1/backtest?records=1", "POST /v1/backtest?progress=no",
		"POST /v1/sql?end=now", "POST /v1/sql?limit=0",
	}
	for _, c := range routeCases {
		path, _, _ := strings.Cut(c.route, "?")
		routes = append(routes, path+"?unknown=1")
	}
	for _, route := range routes {
		service := &fake{}
		if reply := service.request(route, "{}"); reply.Code != http.StatusBadRequest || service.call != "" {
			t.Errorf("%s called %q and answered %d %s", route, service.call, reply.Code, reply.Body)
		}
	}
}

func TestAPartThatIsNilHasNoRoutes(t *testing.T) {
	for _, c := range routeCases {
		if reply := send(Service{Monitor: &fake{}}, Access{}, c.route, c.body); reply.Code != http.StatusNotFound {
			t.Errorf("%s: got %d", c.route, reply.Code)
		}
	}
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	reply := (&fake{}).request("POST /v1/rules/a", "")
	if reply.Code != http.StatusMethodNotAllowed || reply.Header().Get("Allow") != "GET, PUT, DELETE" {
		t.Errorf("got %d %v", reply.Code, reply.Header())
	}
}

func TestListingsJoinRulesWithTheirHealthAndAreNeverNull(t *testing.T) {
	var listed struct{ Rules []Rule }
	err := json.Unmarshal((&fake{}).request("GET /v1/rules", "").Body.Bytes(), &listed)
	if want := []Rule{{ID: "a", Health: &RuleStatus{ID: "a", Matches: 7}}, {ID: "stopped"}}; err != nil || !reflect.DeepEqual(listed.Rules, want) {
		t.Errorf("got %+v, %v", listed, err)
	}
	if got := (&fake{}).request("GET /v1/lists", "").Body.String(); got != `{"lists":[]}`+"\n" {
		t.Errorf("got %s", got)
	}
}

func TestAReadHasAnETagAndIsNotSentToAClientThatHasIt(t *testing.T) {
	for _, c := range []struct{ route, etag, contentType string }{
		{"GET /v1/rules/a", `"r1"`, "application/yaml"},
		{"GET /v1/rules/json", `"r1"`, "application/json"},
		{"GET /v1/lists/l", `"l1"`, "application/json"},
	} {
		reply := (&fake{}).request(c.route, "", "If-None-Match", `"other"`)
		if reply.Code != http.StatusOK || reply.Header().Get("ETag") != c.etag || reply.Header().Get("Content-Type") != c.contentType {
			t.Errorf("%s: got %d %v", c.route, reply.Code, reply.Header())
		}
		for _, known := range []string{c.etag, "*", "W/" + c.etag, `"other", ` + strings.Trim(c.etag, `"`)} {
			reply := (&fake{}).request(c.route, "", "If-None-Match", known)
			if reply.Code != http.StatusNotModified || reply.Body.Len() > 0 || reply.Header().Get("ETag") != c.etag {
				t.Errorf("%s with %s: got %d %v %s", c.route, known, reply.Code, reply.Header(), reply.Body)
			}
		}
	}
}

func TestAChangePassesItsConditionsOnAndADryRunGetsNoETag(t *testing.T) {
	for route, etag := range map[string]string{
		"PUT /v1/rules/a": `"r2"`, "DELETE /v1/rules/a": `"r2"`, "POST /v1/rules/a/pause": `"r2"`, "POST /v1/rules/a/resume": `"r2"`,
		"PUT /v1/lists/l": `"l2"`, "DELETE /v1/lists/l": `"l2"`, "PUT /v1/rules": "", "POST /v1/reload": "",
	} {
		service := &fake{}
		reply := service.request(route, "", "If-Match", `W/"x", y`, "If-None-Match", "*")
		want := Edit{IfMatch: []string{`"x"`, `"y"`}, IfNoneMatch: []string{"*"}}
		if !reflect.DeepEqual(service.edit, want) || reply.Header().Get("ETag") != etag || strings.Contains(reply.Body.String(), "dryRun") {
			t.Errorf("%s passed %+v on and answered %v %s", route, service.edit, reply.Header(), reply.Body)
		}
		reply = service.request(route+"?dryRun", "")
		if !service.edit.DryRun || reply.Header().Get("ETag") != "" || !strings.Contains(reply.Body.String(), `"dryRun":true`) {
			t.Errorf("%s?dryRun passed %+v on and answered %v %s", route, service.edit, reply.Header(), reply.Body)
		}
	}
}

func TestTheFilesOfAMultipartUploadKeepTheirFolders(t *testing.T) {
	const part = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=%q\r\n\r\n%s\r\n"
	body := fmt.Sprintf(part+part+"--b--\r\n", "x/r.yaml", "one", "y/r.yaml", "two")
	service := &fake{}
	service.request("PUT /v1/rules?prune", body, "Content-Type", "multipart/form-data; boundary=b")
	if service.call != "PutFiles [x/r.yaml=one y/r.yaml=two]" || !service.edit.Prune {
		t.Errorf("called %q with %+v", service.call, service.edit)
	}
}

func TestABodyMayReachItsLimitButNotPassIt(t *testing.T) {
	service := (&fake{}).service()
	service.RuleFileBytes, service.ListBytes = 10, 20
	for route, limit := range map[string]int{
		"PUT /v1/rules/a": 10, "PUT /v1/rules": 10, "POST /v1/check": 10, "POST /v1/explain": 10, "POST /v1/backtest": 10, "PUT /v1/lists/l": 20,
	} {
		at := send(service, Access{}, route, strings.Repeat("x", limit)).Code
		over := send(service, Access{}, route, strings.Repeat("x", limit+1)).Code
		if at != http.StatusOK || over != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: got %d at the limit, and %d over it", route, at, over)
		}
	}
}

func TestSinceAndUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock stands still
		fixed := time.Date(2026, 1, 31, 8, 30, 0, 0, time.UTC)
		for since, want := range map[string]time.Time{
			"": time.Now().Add(-24 * time.Hour), "2d": time.Now().Add(-48 * time.Hour), "all": {}, "2026-01-31T09:30:00+01:00": fixed,
		} {
			service := &fake{}
			service.request("POST /v1/explain?until=2026-01-31T08:30:00Z&since="+since, "")
			service.request("POST /v1/backtest?since="+since, "")
			if !service.explained.Since.Equal(want) || !service.tested.Since.Equal(want) || !service.explained.Until.Equal(fixed) {
				t.Errorf("since=%s gave %+v and %+v, want %v", since, service.explained, service.tested, want)
			}
		}
	})
}

func TestASavepointIsSentAsAFile(t *testing.T) {
	reply := (&fake{}).request("POST /v1/savepoints", "")
	savepoint, err := checkpoint.ReadSavepoint(reply.Body)
	if err != nil || string(savepoint.Catalog) != "the rules" || reply.Header().Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %v %+v, %v", reply.Header(), savepoint, err)
	}
}

func TestABacktestIsSentAsLinesOnRequestAndEndsWithItsResultOrError(t *testing.T) {
	const (
		progress = `{"progress":{"read":0,"total":1,"matches":0}}` + "\n"
		record   = `{"record":{"a":"<"}}` + "\n"
		result   = `{"result":{"sources":null,"rules":null,"notes":null}}` + "\n"
	)
	for _, c := range []struct {
		query, accept string
		err           error
		want          string
	}{
		{query: "?progress", want: progress + result},
		{query: "?records", want: progress + record + result},
		{accept: "application/x-ndjson", want: progress + result},
		{accept: jsonLines, err: errors.New("down"), want: progress + `{"error":"down"}` + "\n"},
	} {
		reply := (&fake{err: c.err}).request("POST /v1/backtest"+c.query, "", "Accept", c.accept)
		if reply.Code != http.StatusOK || reply.Header().Get("Content-Type") != jsonLines || reply.Body.String() != c.want {
			t.Errorf("%+v: got %d %v %s", c, reply.Code, reply.Header(), reply.Body)
		}
	}
}
