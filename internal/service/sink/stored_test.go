package sink

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/stores"
)

func TestProgressOfFormat1StillOpens(t *testing.T) {
	if stored := golden.Opens[progress](t, "ledger-v1.json"); stored.Version != progressVersion || stored.pending() != 3 {
		t.Errorf("got %+v", stored)
	}
}

func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) {
	golden.Covers[progress](t, "ledger-*.json")
	golden.Covers[firingAlert](t, "alert-*.json")
	golden.Covers[Silenced](t, "silenced-*.json")
}

func TestSavedSilencesOfANewerFormatAreRefused(t *testing.T) {
	t.Parallel()
	err := newFixture(t).open(config.Sink{}).RestoreSilenced(t.Context(), Silenced{Version: silencedVersion + 1})
	if !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

// The value is from: echo '{"Kinds":["match"],"Rules":["r"],"Labels":{"team":"a"}}' | sha256sum | cut -c-32
func TestTheStoredDigestOfAFilterStays(t *testing.T) {
	wantEqual(t, digest(filter{Kinds: []string{"match"}, Rules: []string{"r"}, Labels: map[string]string{"team": "a"}}), "e81bed73b3c5fddb2a559d41460f07a1")
}

func compactGolden(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	var compact bytes.Buffer
	must(t, json.Compact(&compact, data))
	return append(compact.Bytes(), '\n')
}

func TestAlertsOfFormat1OpenAndAreWrittenWithTheirVersion(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"alert-v1.json", "alert-v1-with-version.json"} {
		want := golden.Opens[firingAlert](t, file)
		s := newFixture(t).open(config.Sink{Format: "alertmanager"})
		must(t, s.store.Save(t.Context(), stores.Alerts, want.name(), compactGolden(t, file)))
		firing, err := s.loadFiringAlerts(t.Context())
		must(t, err)
		got, _ := firing.ofMatch(want.Match)
		wantEqual(t, got, want)

		must(t, firing.put(t.Context(), got))
		stored, err := s.store.Values(t.Context(), stores.Alerts)
		must(t, err)
		wantEqual(t, stored, [][]byte{compactGolden(t, "alert-v1-with-version.json")})
	}
}

func TestAnAlertOfANewerFormatIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	newer := []byte(`{"giveUp":"of another shape","version":2}`)
	for name := range formats {
		f, settings := newFixture(t), config.Sink{Format: name}
		s := f.open(settings)
		must(t, s.store.Save(t.Context(), stores.Alerts, "a", newer))
		f.matches("m")
		_, openErr := Open(t.Context(), withDefaults(settings, f.URL), f.service, quiet)
		runErr := s.Run(t.Context())
		for _, err := range []error{openErr, runErr} {
			if !errors.Is(err, engine.ErrNewerFormat) || !strings.Contains(err.Error(), "CEPD_SINKS has format 2") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		wantEqual(t, s.Status().Error, runErr.Error())
		stored, err := s.store.Values(t.Context(), stores.Alerts)
		must(t, err)
		wantEqual(t, stored, [][]byte{newer})
		wantEqual(t, len(f.received()), 0)
	}
}

func TestADamagedAlertIsSkipped(t *testing.T) {
	t.Parallel()
	f, settings := newFixture(t), config.Sink{Format: "alertmanager"}
	must(t, f.open(settings).store.Save(t.Context(), stores.Alerts, "a", []byte("{")))
	s := f.open(settings)
	f.run(s)
	f.matches("m")
	f.await(s, figures{delivered: 1})
}
