package client

import (
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fileWith(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// replying reads each request to its end, and gives it the same answer.
func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func apply(t *testing.T, server, caFile, ruleFile string) error {
	t.Helper()
	c, err := New(server, "", caFile)
	if err == nil {
		_, err = c.Apply(t.Context(), []string{ruleFile}, ApplyOptions{})
	}
	return err
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestRepliesThatAreNoSuccess(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusOK, "<html>", "HOST does not answer as cepd does: invalid character"},
		{http.StatusFound, "", "HOST does not answer as cepd does: status 302"},
		{http.StatusBadGateway, `{"message":"down"}`, "HOST does not answer as cepd does: status 502"},
		{http.StatusUnauthorized, "", "HOST needs its token; set CEPD_TOKEN"},
		{http.StatusConflict, `{"detail":"no\u001b[2J"}`, `HOST: no\x1b[2J`},
		{
			http.StatusBadRequest, `{"detail":"two","problems":[{"file":"a.yaml","line":2,"column":3,"message":"one"},{"message":"other"}]}`,
			"a.yaml:2:3: one\nHOST: other",
		},
	} {
		server := httptest.NewServer(replying(c.status, c.body))
		host := server.Listener.Addr().String()
		wantError(t, apply(t, host, "", fileWith(t, nil)), strings.ReplaceAll(c.want, "HOST", host))
		server.Close()
	}
}

func TestApplyToAServiceWithoutDiffAndScope(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"diff", "scope"} {
			if r.URL.Query().Has(name) {
				replying(http.StatusBadRequest, `{"detail": "unknown parameter \"`+name+`\"; this route takes dryRun, prune"}`)(w, r)
				return
			}
		}
		replying(http.StatusOK, `{"rules": [{"id": "a"}]}`)(w, r)
	}))
	defer server.Close()
	c, err := New(server.URL, "", "")
	if err != nil {
		t.Fatal(err)
	}
	files := []string{fileWith(t, []byte("id: a"))}
	if outcome, err := c.Apply(t.Context(), files, ApplyOptions{}); err != nil || len(outcome.Rules) != 1 || len(outcome.Warnings) != 1 {
		t.Errorf("got %+v, %v; want the rule and a warning", outcome, err)
	}
	_, err = c.Apply(t.Context(), files, ApplyOptions{Prune: true, Scope: []string{"a*"}})
	wantError(t, err, `unknown parameter "scope"`)
}

func TestAServiceThatHangsUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	wantError(t, apply(t, server.URL, "", fileWith(t, nil)), "no answer from cepd at "+server.Listener.Addr().String())
}

func TestFaultsOfTheFilesAreNotBlamedOnTheService(t *testing.T) {
	server := httptest.NewServer(replying(http.StatusOK, "{}"))
	defer server.Close()
	if err := apply(t, server.URL, "", filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "cepd at") {
		t.Errorf("got %v", err)
	}
	c, err := New(server.URL, "", "")
	if err == nil {
		_, err = c.Backtest(t.Context(), []string{fileWith(t, nil)}, BacktestOptions{})
	}
	wantError(t, err, "found no rule")
}

func TestTrust(t *testing.T) {
	server := httptest.NewTLSServer(replying(http.StatusOK, "{}"))
	defer server.Close()
	ca, rules := fileWith(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), fileWith(t, nil)
	if err := apply(t, server.URL, ca, rules); err != nil {
		t.Error(err)
	}
	wantError(t, apply(t, server.URL, "", rules), "certificate")
	wantError(t, apply(t, server.URL, rules, rules), "holds no certificate")
	wantError(t, apply(t, server.URL, ca+".gone", rules), "file.gone")
}

func TestABadURLIsNotRepeated(t *testing.T) {
	for _, server := range []string{"http://ann:secret@127.0.0.1", "ftp://secret", "http://", "secret:%"} {
		_, err := New(server, "", "")
		wantError(t, err, "the server must be a URL")
		if err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}
