package integration

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestReplicasApplyToAllThatCepdCreates(t *testing.T) {
	t.Parallel()
	const settings = `
sinks: [{name: hook, url: %q}]
nats: {replicas: %d}
sources:
  - {name: events, partitions: {count: 2, token: 2, by: user}}
  - {name: both, subjects: [theirs.>, ours.>], create: true}
`
	url := natstest.StartThree(t)
	dir := t.TempDir()
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	js := natstest.Connect(t, url)
	natstest.CreateStream(t, js, "THEIRS", "theirs.>")
	for _, replicas := range []int{2, 3} { // created, and then raised
		if err := os.WriteFile(filepath.Join(dir, "cepd.yaml"), fmt.Appendf(nil, settings, hook.URL, replicas), 0o600); err != nil {
			t.Fatal(err)
		}
		s := startServe(t, dir, "--config", "cepd.yaml", "--nats", url)
		natstest.WaitFor(t, fmt.Sprint(replicas, " replicas of each stream"), func() bool {
			streams := map[int]int{}
			for info := range js.ListStreams(t.Context()).Info() {
				streams[info.Config.Replicas]++
			}
			// CEP, two inputs, a merged stream, a mirror, the catalog's two buckets, and those of generations and sinks.
			return maps.Equal(streams, map[int]int{1: 1, replicas: 9})
		})
		s.stop()
	}
}
