package api

import (
	"context"
	"net/http"
	"strings"
	"testing"
)

func (f *fake) Alerts(_ context.Context, query AlertQuery) (AlertPage, error) {
	return AlertPage{}, f.called("Alerts", query)
}

func (f *fake) Silences(context.Context) ([]Silence, error) { return nil, f.called("Silences") }

func (f *fake) AddSilence(_ context.Context, r SilenceRequest) (Silence, error) {
	return Silence{}, f.called("AddSilence", r.Rule, string(r.Key), r.Labels, r.For)
}

func (f *fake) EndSilence(_ context.Context, id string) (Silence, error) {
	return Silence{}, f.called("EndSilence", id)
}

func TestAlertAndSilenceRequests(t *testing.T) {
	for _, c := range []struct {
		route, body string
		status      int
		// want is in the service's call, or else in the reply.
		want string
	}{
		{"GET /v1/alerts?rule=&key=", "", 200, "Alerts { []   100}"},
		{"GET /v1/alerts?rule=r&key=a&key=&match=m&after=c&limit=2", "", 200, "Alerts {r [a ] m c 2}"},
		{"GET /v1/alerts?limit=1001", "", 400, "limit must be"},
		{"POST /v1/silences", `{"rule":"r","key":["a"],"labels":{"b":"c"},"for":"1h"}`, 201, `AddSilence r ["a"] map[b:c] 1h`},
		{"POST /v1/silences", `{"rule":"r","keys":"a","for":"1h"}`, 400, `unknown field \"keys\"`},
		{"POST /v1/silences", `{"rule":"r","for":60}`, 400, "for has a value of the wrong type"},
		{"POST /v1/silences", `{"rule":"r","for":"1h"} {"key":"a"}`, 400, "not one JSON object"},
		{"POST /v1/silences", "", 400, "not one JSON object"},
		{"POST /v1/silences", strings.Repeat(" ", maxSilenceBytes+1), 413, "the body is over"},
		{"DELETE /v1/silences/abc", "", 200, "EndSilence abc"},
	} {
		f := &fake{}
		reply := f.request(c.route, c.body)
		got := f.call
		if reply.Code >= http.StatusBadRequest {
			got += reply.Body.String()
		}
		if reply.Code != c.status || !strings.Contains(got, c.want) {
			t.Errorf("%s %.60s: %d %s", c.route, c.body, reply.Code, got)
		}
	}
}
