package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// cutBlocks halves every block file of the streams whose names match a pattern.
func cutBlocks(t *testing.T, store, streams string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(store, "jetstream/*/streams", streams, "msgs/*.blk"))
	if len(paths) == 0 {
		t.Fatalf("%s has no block: %v", streams, err)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil {
			err = os.Truncate(path, info.Size()/2)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (s *service) putAlarm(id string) {
	s.t.Helper()
	if code, reply := s.request(http.MethodPut, "/v1/rules/"+id, "pattern: [{begin: a}]"); code >= 300 {
		s.t.Fatalf("%d %s", code, reply)
	}
}

func (s *service) wantRules(count int, warning string) {
	s.t.Helper()
	eventually(s.t, func() error {
		status := s.status()
		warnings := strings.Join(status.Warnings, "\n")
		if !status.Ready || len(status.Rules) != count || !strings.Contains(warnings, warning) || warning == "" && strings.Contains(warnings, "lost") {
			return fmt.Errorf("%d rules, the error %q and the warnings %q", len(status.Rules), status.Error, warnings)
		}
		return nil
	})
}

func TestACutBlockOfAnyStoreStopsNoStart(t *testing.T) {
	t.Parallel()
	for _, streams := range []string{"OBJ_CEPD_CATALOG", "KV_CEPD_CATALOG", "OBJ_CEPD_GENERATIONS", "*_CEPD_*"} {
		dir := t.TempDir()
		s := startServe(t, dir, "--time-mode", "ingestion")
		s.putAlarm("first")
		s.putAlarm("second")
		s.stop()
		cutBlocks(t, filepath.Join(dir, "cepd-data/nats"), streams)
		s = startServe(t, dir, "--time-mode", "ingestion")
		if streams == "*_CEPD_*" { // NATS has nothing left to check the copy against
			s.wantRules(2, "may be lost")
		} else {
			s.wantRules(2, "")
		}
		s.post("", "{}")
		s.awaitRecords("kind=match", 2)
		s.stop()
	}
}

func TestACopyThatIsOlderThanTheDamagedRulesIsReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "cepd-data/catalog.json")
	s := startServe(t, dir)
	s.putAlarm("first")
	s.stop()
	older, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	s = startServe(t, dir)
	s.putAlarm("second")
	s.stop()
	if err := os.WriteFile(path, older, 0o600); err != nil {
		t.Fatal(err)
	}
	cutBlocks(t, filepath.Join(dir, "cepd-data/nats"), "OBJ_CEPD_CATALOG")
	s = startServe(t, dir)
	s.awaitOutput("level=ERROR .* may be lost")
	s.wantRules(1, "the last 1 of 2 changes may be lost")
	s.putAlarm("second")
	s.wantRules(2, "")
}

func TestAClusterStartsOnCutStoresAndTakesTheNewestCopy(t *testing.T) {
	t.Parallel()
	dir, store := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "cepd.yaml"), []byte("sources: [{name: events, create: true, time: {mode: ingestion}}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	nats := natstest.Start(t, func(o *server.Options) { o.StoreDir = store })
	a, b := startNode(t, dir, nats.URL, "a"), startNode(t, dir, nats.URL, "b")
	awaitShare(t, a, b)
	a.putAlarm("first")
	a.stop()
	awaitShare(t, b)
	b.putAlarm("second")
	b.stop()
	nats.Stop()
	cutBlocks(t, store, "*_CEPD_*")
	cutBlocks(t, store, "OBJ_CEPD_CATALOG")
	nats.Resume()

	a = startNode(t, dir, nats.URL, "a")
	a.wantRules(1, "may be lost")
	b = startNode(t, dir, nats.URL, "b")
	awaitShare(t, a, b)
	a.wantRules(2, "")
	a.post("", "{}")
	a.awaitRecords("kind=match", 2)
}

func TestAServerThatHasLessStorageThanItPromisedStopsNoStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var options *server.Options
	nats := natstest.Start(t, func(o *server.Options) { options, o.JetStreamMaxStore = o, 4<<30 })
	s := startServe(t, dir, "--nats", nats.URL, "--time-mode", "ingestion")
	s.putAlarm("first")
	s.stop()
	nats.Stop()
	options.JetStreamMaxStore = 75 << 20
	nats.Resume()
	s = startServe(t, dir, "--nats", nats.URL, "--time-mode", "ingestion")
	s.awaitOutput("NATS is short of storage")
	s.post("", "{}")
	s.awaitRecords("kind=match", 1)
}
