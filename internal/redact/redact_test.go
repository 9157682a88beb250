package redact_test

import (
	"testing"

	"github.com/cepd/cepd/internal/redact"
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
