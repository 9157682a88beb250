package api

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func packed(t *testing.T, text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write([]byte(text)); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot pack")
	}
	return out.String()
}

func TestEventsComeInTheFormsOfAFile(t *testing.T) {
	const event = `{"é":1}`
	for _, body := range []string{
		event, "\uFEFF" + event, "{\"\xe9\":1}", "\xff\xfe{\x00\"\x00\xe9\x00\"\x00:\x001\x00}\x00", packed(t, event),
	} {
		service := &recorder{}
		if reply := ask(service, Access{}, "POST /v1/events", body); !slices.Equal(service.events, []string{event}) {
			t.Errorf("%q: stored %q and answered %s", body, service.events, reply.Body)
		}
	}
}

func TestAPackedBodyThatIsCutOffOrTooLargeStoresNothing(t *testing.T) {
	whole := packed(t, strings.Repeat("{}\n", 1000))
	for body, want := range map[string]int{
		whole[:len(whole)-4]: http.StatusBadRequest, packed(t, "{}"+strings.Repeat(" ", maxBodyBytes)): http.StatusRequestEntityTooLarge,
	} {
		service := &recorder{}
		if reply := ask(service, Access{}, "POST /v1/events", body); reply.Code != want || service.events != nil {
			t.Errorf("stored %d events and answered %s; want %d", len(service.events), reply.Body, want)
		}
	}
}
