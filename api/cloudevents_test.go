package api

import (
	"maps"
	"net/http"
	"slices"
	"testing"
)

func TestABinaryCloudEventKeepsItsAttributes(t *testing.T) {
	for sent, want := range map[string]string{
		"Zo%C3%AB%20B": "Zoë B", "a+b%2541": "a+b%41", "100%": "100%", `"say \"hi\""`: `say "hi"`, "": "",
	} {
		for _, body := range []string{"", `{"a":1}`} {
			service := &recorder{}
			ask(service, Access{}, "POST /v1/events", body, "Ce-Specversion", "1.0", "CE-Subject", sent, "Nats-Rollup", "all")
			headers := map[string][]string{"ce-specversion": {"1.0"}, "ce-subject": {want}}
			if !slices.Equal(service.events, []string{body}) || !maps.EqualFunc(service.headers, headers, slices.Equal) {
				t.Errorf("%q with %q: stored %q with %q", body, sent, service.events, service.headers)
			}
		}
	}
}

func TestABadBinaryCloudEventStoresNothing(t *testing.T) {
	for _, c := range []struct{ body, id string }{
		{"{}", "a%0D%0Ab"}, {"{}", "%C0%A0"}, {"{}\n{}", "1"}, {"[{}]", "1"}, {"[]", "1"}, {"text", "1"},
	} {
		service := &recorder{}
		reply := ask(service, Access{}, "POST /v1/events", c.body, "ce-specversion", "1.0", "ce-id", c.id)
		if reply.Code != http.StatusBadRequest || service.events != nil {
			t.Errorf("%q: stored %q and answered %s", c, service.events, reply.Body)
		}
	}
}

func TestStructuredCloudEventsTakeNoHeaders(t *testing.T) {
	service := &recorder{}
	ask(service, Access{}, "POST /v1/events", "[{},{}]", "Content-Type", "application/cloudevents-batch+json", "ce-id", "1")
	if len(service.events) != 2 || len(service.headers) != 0 {
		t.Errorf("stored %q with %q", service.events, service.headers)
	}
}
