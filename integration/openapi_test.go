package integration

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
)

// contract checks a service's replies against the document that it serves.
type contract struct {
	*service
	router routers.Router
	// untried has the operations that have not yet succeeded.
	untried map[string]bool
}

func newContract(s *service) contract {
	_, text := s.request(http.MethodGet, "/openapi.yaml", "")
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	if err != nil {
		s.t.Fatal(err)
	}
	c := contract{service: s, untried: map[string]bool{}}
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			c.untried[operation.OperationID] = true
			for _, response := range operation.Responses.Map() {
				for _, media := range response.Value.Content {
					forbidUndescribedFields(media.Schema)
				}
			}
		}
	}
	openapi3filter.RegisterBodyDecoder("application/jsonl", func(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (any, error) {
		return checkSQLLines(document.Components.Schemas["SQLLine"], body)
	})
	c.router, err = legacy.NewRouter(document)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func checkSQLLines(schema *openapi3.SchemaRef, body io.Reader) (string, error) {
	forbidUndescribedFields(schema)
	text, err := io.ReadAll(body)
	for line := range strings.Lines(string(text)) {
		var value any
		err = cmp.Or(err, json.Unmarshal([]byte(line), &value))
		err = cmp.Or(err, schema.Value.VisitJSON(value))
	}
	return string(text), err
}

// forbidUndescribedFields is for the test alone: clients must allow for fields that a newer cepd adds.
func forbidUndescribedFields(ref *openapi3.SchemaRef) {
	if ref == nil || ref.Value.AdditionalProperties.Has != nil {
		return
	}
	if len(ref.Value.Properties) > 0 {
		ref.Value.AdditionalProperties.Has = new(false)
	}
	for _, property := range ref.Value.Properties {
		forbidUndescribedFields(property)
	}
	forbidUndescribedFields(ref.Value.Items)
}

func (c contract) try(want int, route, body string, header ...string) {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	response, err := c.send(method, path, body, header...)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	found, parameters, err := c.router.FindRoute(response.Request)
	if err != nil || response.StatusCode != want {
		reply, _ := io.ReadAll(response.Body)
		c.t.Fatalf("%s: got %d %s (%v), want %d", route, response.StatusCode, reply, err, want)
	}
	options := &openapi3filter.Options{
		IncludeResponseStatus: true, ExcludeRequestBody: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc,
		ExcludeResponseBody: response.Header.Get("Content-Type") == "text/event-stream", // it has no end
	}
	request := &openapi3filter.RequestValidationInput{Request: response.Request, PathParams: parameters, Route: found, Options: options}
	if want == http.StatusOK || want == http.StatusCreated {
		delete(c.untried, found.Operation.OperationID)
		err = openapi3filter.ValidateRequest(c.t.Context(), request)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: request, Status: response.StatusCode, Header: response.Header, Body: response.Body, Options: options,
		})
	}
	if err != nil {
		c.t.Errorf("%s: %v", route, err)
	}
}

func TestRealRepliesAreWhatOpenAPISays(t *testing.T) {
	t.Parallel()
	dir := treeWith(t, map[string]string{
		"rules/f.yaml": cashOutRule("f", 100) + "---\n{list: fixed, values: [a]}",
		// Its sink takes nothing that is made here, so it sends nothing.
		"cepd.yaml": "sinks: [{name: s, url: 'http://127.0.0.1:1', kinds: [gap]}]",
	})
	c := newContract(startLive(t, dir, "--rules", "rules", "--config", "cepd.yaml"))
	const warned = "description: d\nlabels: {a: b}\nkey: [card, card]\n" +
		"pattern: [{begin: a, oneOrMore: true}, {followedBy: b, where: card > 1 || missing}]\n"
	c.try(200, "GET /v1/status", "")
	c.try(200, "PUT /v1/rules/w?dryRun=true", warned)
	c.try(200, "PUT /v1/rules/w", warned, "If-None-Match", "*")
	c.try(412, "PUT /v1/rules/w", warned, "If-None-Match", "*")
	c.try(409, "PUT /v1/rules/f", warned)
	c.try(200, "PUT /v1/rules?prune=true&dryRun=true&diff=true&scope=w*", cashOutRule("other", 1)+"---\n{list: l, values: []}")
	c.try(200, "PUT /v1/rules/j", `{"shadow": true, "pattern": [{"begin": "a"}]}`)
	c.try(200, "PUT /v1/rules/a", `{description: d, labels: {a: b}, key: [card], pattern: [{begin: a}], emit: {n: a.amount}, resolve: amount < 0}`)
	c.try(200, "PUT /v1/lists/l", `{"k": 1}`)
	c.try(400, "PUT /v1/lists/l", "[[")
	c.try(200, "PUT /v1/lists/l/entries/m?for=1h", `{"a": 1}`)
	c.try(200, "PUT /v1/lists/fixed/entries?value=b", "")
	c.try(200, "POST /v1/lists/fixed/entries?for=1h", `["c"]`)
	c.try(200, "DELETE /v1/lists/fixed/entries/a", "")
	c.try(200, "DELETE /v1/lists/fixed/entries?value=b&reset=true", "")
	c.try(200, "GET /v1/lists/l/entries?limit=1", "")
	c.try(200, "GET /v1/lists/l/entries/m", "")
	c.try(200, "POST /v1/events", strings.Join([]string{
		charge(1, "c1", 1), charge(2, "c1", 200), charge(3, "c2", 1), charge(0, "late", 1), "{}", charge(9999, "c3", 0),
	}, "\n"))
	c.try(400, "POST /v1/events", "7")
	c.awaitPosition(6)
	c.try(200, "POST /v1/check?rule=w", warned+"tests: [{name: t, events: [{at: 0s, card: c}], expect: [{kind: match}]}]")
	c.try(200, "POST /v1/check", "id: [")
	c.try(200, "POST /v1/backtest?since=1h", cashOutRule("f", 300))
	c.try(200, "POST /v1/backtest?rule=f", "")
	c.try(200, "POST /v1/sql?since=1h&end=inf&limit=2", "SELECT * FROM events")
	c.try(400, "POST /v1/sql", "SELECT")
	c.try(200, "POST /v1/backtest", "{id: q, sql: SELECT LAG(card) OVER (PARTITION BY unset ORDER BY _time) FROM events}")
	c.try(200, "POST /v1/explain?rule=f&key=c1", "")
	c.try(200, "POST /v1/explain?rule=w&key=c1&key=c1", "")
	c.try(200, "POST /v1/explain?key=c1", "{id: n, key: card, window: {sliding: 1d}, aggregate: {n: count()}, having: n > 1}")
	c.try(200, "GET /v1/rules/f/keys/c1", "")
	c.try(200, "GET /v1/rules/w/keys?key=c1&key=c1", "")
	c.try(200, "GET /v1/rules/w/steps", "")
	c.try(201, "POST /v1/silences", `{"rule": "a", "key": ["c3"], "labels": {"a": "b"}, "for": "1h", "comment": "c"}`)
	c.try(400, "POST /v1/silences", `{"for": "1h"}`)
	c.try(200, "GET /v1/alerts", "")
	c.try(200, "GET /v1/silences", "")
	var listed struct{ Silences []struct{ ID string } }
	c.call(http.MethodGet, "/v1/silences", "", &listed)
	c.try(200, "DELETE /v1/silences/"+listed.Silences[0].ID, "")
	c.try(200, "GET /v1/records/"+c.records("rule=f&key=c1&since=all&until=2200-01-01T00:00:00Z")[0].ID, "")
	for _, route := range []string{
		"POST /v1/checkpoints", "POST /v1/savepoints", "POST /v1/reload", "GET /healthz", "GET /readyz", "GET /metrics",
		"GET /openapi.yaml", "GET /rules.schema.json", "GET /v1/status", "GET /v1/records", "GET /v1/records?newest=true&limit=2",
		"GET /v1/records/stream", "GET /v1/rules", "GET /v1/rules/w", "GET /v1/rules/j", "GET /v1/rules/w/status",
		"GET /v1/whoami", "GET /v1/audit", "GET /v1/rules/w/versions", "GET /v1/lists", "GET /v1/lists/l", "GET /v1/lists/fixed", "POST /v1/rules/f/pause",
		"POST /v1/rules/f/resume", "DELETE /v1/rules/w", "DELETE /v1/lists/l",
	} {
		c.try(200, route, "")
	}
	c.try(304, "GET /v1/rules/f", "", "If-None-Match", c.liveRule("f").ETag)
	c.try(404, "GET /v1/rules/w", "")
	c.try(404, "GET /v1/lists/l", "")
	c.try(403, "GET /v1/rules", "", "Origin", "http://localhost:1")
	replaceFile(t, dir, "rules/f.yaml", "id: [")
	c.try(400, "POST /v1/reload", "")
	c.try(200, "GET /v1/status", "")
	if len(c.untried) > 0 {
		t.Errorf("no reply was held against %v", c.untried)
	}
}
