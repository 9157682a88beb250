package redact_test

import (
	"testing"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
)

func TestHide(t *testing.T) {
	secrets := redact.Paths{"card.number", "pin"}
	for text, want := range map[string]string{
		`{"card": {"number": 4111, "brand": "v"}, "n": 1.50}`: `{"card":{"number":"[redacted]","brand":"v"},"n":1.50}`,
		`{"card":[{"number":1},[{"number":2}],3]}`:            `{"card":[{"number":"[redacted]"},[{"number":"[redacted]"}],3]}`,
		`{"card.number":"1","p\u0069n":{"a":1},"pin":2}`:      `{"card.number":"[redacted]","pin":"[redacted]","pin":"[redacted]"}`,
		`{"pinned":1,"other":{"pin":2},"card":null}`:          `{"pinned":1,"other":{"pin":2},"card":null}`,
		`{"pin":1234`:    redact.Mask,
		`"{\"pin\":12}"`: redact.Mask,
		``:               redact.Mask,
	} {
		if got := secrets.Hide(text); got != want {
			t.Errorf("%s became\n%s, want\n%s", text, got, want)
		}
	}
}

func TestWhichExpressionsReadSecrets(t *testing.T) {
	secrets := redact.Paths{"card.number", "_headers.x-token", "_headers.clé"}
	for source, want := range map[string]bool{
		`card`: true, `card.number[2:]`: true, `event`: true, `toJSON(event)`: true, `event[name]`: true, `event["ca" + x]`: true,
		`_headers`: true, `_headers["X-Token"]`: true, `_headers[name]`: true, `_headers["clé"]`: true, `get(_headers, "a")`: true,
		`let h = _headers; h.a`: true, `_headers.a + " _headers"`: false,
		`card.brand`: false, `event["user-id"]`: false, `event.user`: false, `event["event"]`: false, `meta.event`: false,
		`kind + " event"`: false, `events`: false, `_headers["Tenant"]`: false, `_headers["ce-id"]`: false, `_subject`: false,
	} {
		x, problems := cond.NewCompiler(event.NewSchema()).Compile(source, cond.Scope{})
		if len(problems) > 0 {
			t.Errorf("%s: %v", source, problems)
		} else if got := secrets.ReadBy(x); got != want {
			t.Errorf("for %s, which is %s, got %v", source, x, got)
		}
	}
}
