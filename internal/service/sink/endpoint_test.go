package sink

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
)

func postOnce(t *testing.T, settings config.Sink) error {
	t.Helper()
	settings = withDefaults(settings, "")
	e, err := newEndpoint(settings, formats[settings.Format])
	if err != nil {
		t.Fatal(err)
	}
	return e.post(t.Context(), "id", []byte("{}"))
}

func TestErrorsNameTheCauseAndNothingOfTheURL(t *testing.T) {
	t.Parallel()
	echo, closed, silent := newReceiver(t), newReceiver(t), newReceiver(t)
	echo.answerWith(func(w http.ResponseWriter, r request) { http.Error(w, "no "+r.Host+r.RequestURI, http.StatusNotFound) })
	silent.answerWith(func(_ http.ResponseWriter, r request) { <-r.Context().Done() })
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	closed.Close()
	for want, settings := range map[string]config.Sink{
		"connection refused":    {URL: closed.URL},
		"404 Not Found":         {URL: echo.URL},
		"in time":               {URL: silent.URL, Timeout: 50 * time.Millisecond},
		"certificate":           {URL: secure.URL},
		"must begin with https": {URL: strings.Replace(secure.URL, "https", "http", 1)},
		"does not speak https":  {URL: strings.Replace(echo.URL, "http", "https", 1)},
	} {
		settings.URL += "/hush?hush"
		err := postOnce(t, settings)
		if text := fmt.Sprint(err); isRefusal(err) || !strings.Contains(text, want) || strings.Contains(text, "hush") || strings.Contains(text, "127.") {
			t.Errorf("want %q, got %#v", want, err)
		}
	}
}

func TestRedirectsKeepThePostAndItsServer(t *testing.T) {
	t.Parallel()
	elsewhere := newReceiver(t)
	for _, c := range []struct {
		status   int
		location string
		requests int
	}{{307, "/moved", 2}, {308, "/moved", 2}, {301, "/moved", 1}, {302, "/moved", 1}, {303, "/moved", 1}, {307, elsewhere.URL, 1}, {308, "/", 6}} {
		r := newReceiver(t)
		r.answerWith(func(w http.ResponseWriter, got request) {
			if got.URL.Path != "/moved" {
				http.Redirect(w, got.Request, c.location, c.status)
			}
		})
		err := postOnce(t, config.Sink{URL: r.URL, Headers: map[string]string{"X-Token": "t"}})
		got := r.received()
		if last := got[len(got)-1]; len(got) != c.requests || (err == nil) != (c.requests == 2) || isRefusal(err) ||
			last.Method != http.MethodPost || last.body != "{}" || last.Header.Get("X-Token") != "t" {
			t.Errorf("%+v: %d requests, %v", c, len(got), err)
		}
	}
	wantEqual(t, len(elsewhere.received()), 0)
}

func TestOnlySlackCodesAreShownAndABadTokenIsRetried(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format, reply, want string
		refused             bool
	}{
		{"slack", "invalid_blocks", "the receiver answered 400 Bad Request: invalid_blocks", true},
		{"slack", "invalid_token", "the receiver answered 400 Bad Request: invalid_token", false},
		{"slack", "secret_path", "the receiver answered 400 Bad Request", true},
		{"slack", "not a code", "the receiver answered 400 Bad Request", true},
		{"json", "invalid_token", "the receiver answered 400 Bad Request", true},
	} {
		r := newReceiver(t)
		r.answerWith(func(w http.ResponseWriter, _ request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, c.reply)
		})
		if err := postOnce(t, config.Sink{URL: r.URL + "/secret_path", Format: c.format}); fmt.Sprint(err) != c.want || isRefusal(err) != c.refused {
			t.Errorf("%+v: got %#v", c, err)
		}
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "99999999999999999999999": time.Hour,
		"Sun, 01 Mar 2026 10:02:00 GMT": 2 * time.Minute, "Sun, 01 Mar 2026 09:00:00 GMT": 0, "Mon, 02 Mar 2026 10:00:00 GMT": time.Hour,
	} {
		if got, _ := retryAfter(value, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

// The value is from: printf '1772359200.{"id":"1"}' | openssl dgst -sha256 -hmac secret
func TestSignature(t *testing.T) {
	t.Parallel()
	wantEqual(t, sign([]byte("secret"), time.Unix(1772359200, 0), []byte(`{"id":"1"}`)), "t=1772359200,v1=368044ade74f327237433bc7bf44ce7f7e483d91b8a1b705f2e7dbd8a5b7b8c6")
}
