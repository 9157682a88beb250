package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// recorder is a Service that keeps the events and the record query that it is given.
type recorder struct {
	Records
	events  []string
	headers map[string][]string
	query   RecordQuery
}

// unreached stands for the parts that a refused request must not reach. Their methods panic.
type (
	unreached struct {
		ruleMethods
		Analysis
		Checkpoints
	}
	unreachedLists struct{ listMethods }
	ruleMethods    = Rules
	listMethods    = Lists
)

func (*recorder) Ready() error   { return errors.New("still starting") }
func (*recorder) Status() Status { return Status{} }

func (r *recorder) Publish(_ context.Context, _ string, headers map[string][]string, events [][]byte) error {
	r.headers = headers
	for _, event := range events {
		r.events = append(r.events, string(event))
	}
	return nil
}

func (r *recorder) Page(_ context.Context, query RecordQuery) (RecordPage, error) {
	r.query = query
	return RecordPage{Next: query.After}, nil
}

func (r *recorder) service() Service {
	return Service{Monitor: r, Events: r, Records: r, Alerts: &fake{}, Silences: &fake{}, Audit: &fake{}, Rules: unreached{}, Lists: unreachedLists{},
		Entries: &fake{}, Metrics: http.NotFoundHandler(), Checkpoints: unreached{}, Analysis: unreached{}, Queries: &fake{}, RuleFileBytes: 100, ListBytes: 200}
}

func ask(r *recorder, access Access, route, body string, header ...string) *httptest.ResponseRecorder {
	return send(r.service(), access, route, body, header...)
}

func send(service Service, access Access, route, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Host = "localhost:8080"
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	reply := httptest.NewRecorder()
	NewServer(service, access).Handler.ServeHTTP(reply, request)
	return reply
}

func TestEventsAreStoredAsWritten(t *testing.T) {
	for body, want := range map[string][]string{
		`{"a": 1.0}`:                     {`{"a": 1.0}`},
		"\uFEFF[ {\"a\":1} ,\n{} ]\n":    {`{"a":1}`, `{}`},
		"{\"a\":1}\r\n\r\n{\"b\":2}\r\n": {`{"a":1}`, `{"b":2}`},
		"{\n  \"a\": 1\n}\n{}":           {"{\n  \"a\": 1\n}", `{}`},
		"[]":                             nil,
	} {
		service := &recorder{}
		reply := ask(service, Access{}, "POST /v1/events", body)
		if !slices.Equal(service.events, want) || reply.Body.String() != fmt.Sprintf("{\"stored\":%d}\n", len(want)) {
			t.Errorf("%q: stored %q and answered %s", body, service.events, reply.Body)
		}
	}
}

func TestABadBodyStoresNothingAndListsEachProblem(t *testing.T) {
	for body, want := range map[string]string{
		" \n":                                 "1:1",
		"{}\n{\"é\":x}\n{}\n7\n{\"a\":1\n{}":  "2:6 4:1 5:6",
		"[{},\n  \"text\", []]":               "2:3 2:11",
		"[{}, {]":                             "1:7",
		"{\n  \"a\": 1,\n}":                   "3:1",
		"a: 1":                                "1:1",
		"{}\n" + strings.Repeat("[", 100_000): "2:10001",
	} {
		service := &recorder{}
		var reply problemDetails
		if err := json.Unmarshal(ask(service, Access{}, "POST /v1/events", body).Body.Bytes(), &reply); err != nil {
			t.Fatal(err)
		}
		var positions []string
		for _, p := range reply.Problems {
			positions = append(positions, fmt.Sprintf("%d:%d", p.Line, p.Column))
		}
		if reply.Status != http.StatusBadRequest || strings.Join(positions, " ") != want || service.events != nil {
			t.Errorf("%.40q: stored %q and answered %+v; want problems at %s", body, service.events, reply, want)
		}
	}
}

func TestRecordQuery(t *testing.T) {
	service := &recorder{}
	reply := ask(service, Access{}, "GET /v1/records?kind=timeout&rule=a-b&after=7&before=9&limit=3&newest", "")
	if service.query != (RecordQuery{Kind: "timeout", Rule: "a-b", After: 7, Before: 9, Limit: 3, Newest: true}) || reply.Body.String() != `{"records":[],"next":"7","previous":"0"}`+"\n" {
		t.Errorf("asked for %+v and answered %s", service.query, reply.Body)
	}
}

func TestRefusals(t *testing.T) {
	local, guarded := Access{Loopback: true}, Access{Token: "secret"}
	for _, c := range []struct {
		access      Access
		route, body string
		header      []string
		want        int
	}{
		{route: "GET /nothing", want: 404},
		{route: "GET /v1/events", want: 405},
		{route: "HEAD /healthz", want: 200},
		{route: "GET /v1/records?kind=matches", want: 400},
		{route: "GET /v1/records?rule=a.b", want: 400},
		{route: "GET /v1/records?rules=a", want: 400},
		{route: "GET /v1/records?rule=a&rule=b", want: 400},
		{route: "GET /v1/records?after=-1", want: 400},
		{route: "GET /v1/records?limit=1001", want: 400},
		{route: "POST /v1/events", body: strings.Repeat(" ", maxBodyBytes+1), want: 413},
		{route: "POST /v1/events", body: strings.Repeat("{}", maxEvents+1), want: 413},
		{route: "POST /v1/events", header: []string{"Content-Encoding", "gzip"}, want: 415},
		{route: "GET /v1/records/stream", header: []string{"Last-Event-ID", "x"}, want: 400},
		{route: "PUT /v1/rules/a?dryrun=true", want: 400},
		{route: "PUT /v1/rules/a?dryRun=yes", want: 400},
		{route: "PUT /v1/rules?prune=1", want: 400},
		{route: "DELETE /v1/rules/a", header: []string{"If-Match", ""}, want: 400},
		{route: "PUT /v1/rules/a", body: strings.Repeat(" ", 101), want: 413},
		{route: "PUT /v1/rules", body: strings.Repeat(" ", 101), want: 413},
		{route: "PUT /v1/lists/a", body: strings.Repeat(" ", 201), want: 413},
		{route: "PUT /v1/rules?prune", body: "--b\r\n\r\nid: cut", header: []string{"Content-Type", "multipart/form-data; boundary=b"}, want: 400},
		{route: "PUT /v1/rules?prune", body: "--b\r\n\r\nid: a\r\n--b\r\nContent-Ty", header: []string{"Content-Type", "multipart/form-data; boundary=b"}, want: 400},
		{route: "PUT /v1/rules?prune", body: "--b\r\n\r\nid: a\r\n--b\r\n", header: []string{"Content-Type", "multipart/form-data; boundary=b"}, want: 400},
		{access: guarded, route: "GET /healthz", want: 200},
		{access: guarded, route: "GET /readyz", want: 503},
		{access: guarded, route: "GET /v1/status", want: 401},
		{access: guarded, route: "GET /v1/records", header: []string{"Authorization", "Bearer other"}, want: 401},
		{access: guarded, route: "GET /v1/status", header: []string{"Authorization", "bearer secret", "Host", "cepd.example"}, want: 200},
		{access: local, route: "GET /v1/status", header: []string{"Host", "[::1]:8080"}, want: 200},
		{access: local, route: "GET /v1/status", header: []string{"Host", "localhost.example:8080"}, want: 403},
		{access: local, route: "GET /v1/status", header: []string{"Origin", "http://localhost:8080"}, want: 200},
		{access: local, route: "POST /v1/events", header: []string{"Origin", "http://localhost:3000"}, want: 403},
		{access: local, route: "POST /v1/events", header: []string{"Origin", "null"}, want: 403},
	} {
		reply := ask(&recorder{}, c.access, c.route, c.body, c.header...)
		if isProblem := reply.Header().Get("Content-Type") == "application/problem+json"; reply.Code != c.want || isProblem != (c.want != 200) {
			t.Errorf("%s %v: got %d %s, want %d", c.route, c.header, reply.Code, reply.Body, c.want)
		}
	}
}
