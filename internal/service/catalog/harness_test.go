package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

var quiet = slog.New(slog.DiscardHandler)

// fixture is a NATS server, and the settings of the processes that open its catalog.
type fixture struct {
	t        *testing.T
	nats     *natstest.Server
	settings Settings
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t: t, nats: natstest.Start(t), settings: Settings{
		Rules: rules.Options{Sources: []string{"events"}},
		Check: func(rules.Set) error { return nil },
	}}
}

func (s *fixture) store() *stores.Catalog {
	s.t.Helper()
	conn, err := connection.Connect(s.t.Context(), config.NATS{URL: s.nats.URL}, quiet)
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	store, err := stores.OpenCatalog(s.t.Context(), conn)
	must(s.t, err)
	return store
}

// open stands for a process that starts.
func (s *fixture) open() *Catalog {
	s.t.Helper()
	c, err := Open(s.t.Context(), s.store(), s.settings, quiet)
	must(s.t, err)
	return c
}

// write puts a file in the rule folder, and returns its path.
func (s *fixture) write(name, text string) string {
	s.t.Helper()
	if s.settings.Paths == nil {
		s.settings.Paths = []string{s.t.TempDir()}
	}
	path := filepath.Join(s.settings.Paths[0], name)
	must(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// expect checks what a change did, as "a 1 new, list l changed".
func (s *fixture) expect(want string) func(model.Outcome, error) {
	return func(outcome model.Outcome, err error) {
		s.t.Helper()
		var got []string
		for _, r := range outcome.Rules {
			got = append(got, fmt.Sprint(r.ID, " ", r.Version, " ", r.State))
		}
		for _, l := range outcome.Lists {
			got = append(got, "list "+l.Name+" "+l.State)
		}
		if err != nil || strings.Join(got, ", ") != want {
			s.t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}

func (s *fixture) refused(status int, text string) func(model.Outcome, error) {
	return func(_ model.Outcome, err error) {
		s.t.Helper()
		refusal, ok := errors.AsType[model.Refusal](err)
		if !ok || refusal.Status != status || !strings.Contains(refusal.Detail+"\n"+rules.Problems(refusal.Problems).Error(), text) {
			s.t.Fatalf("got %#v; want status %d and %q", err, status, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ruleText(id, condition string) []byte {
	return fmt.Appendf(nil, "id: %s\npattern:\n  - begin: a\n  - followedBy: b\n    where: %s\nwithin: 1m\n", id, condition)
}

func exported(t *testing.T, c *Catalog) string {
	t.Helper()
	data, err := c.State().Export()
	must(t, err)
	return string(data)
}
