package integration

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/natsio/natstest"
)

// startThreeInProcess returns the URL of one of three NATS servers, once they have a leader.
func startThreeInProcess(t *testing.T) (url string) {
	var ports []int
	var routes []string
	for range 3 {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		ports, routes = append(ports, listener.Addr().(*net.TCPAddr).Port), append(routes, "nats://"+listener.Addr().String())
		listener.Close()
	}
	for i, port := range ports {
		url = natstest.Start(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("n", i), server.RoutesFromStr(strings.Join(routes, ","))
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		}).URL
	}
	return url
}

func TestReplicasApplyToAllThatCepdCreates(t *testing.T) {
	t.Parallel()
	const settings = `
sinks: [{name: hook, url: %q}]
nats: {replicas: %d}
sources:
  - {name: events, partitions: {count: 2, token: 2, by: user}}
  - {name: both, subjects: [theirs.>, ours.>], create: true}
`
	url, dir := startThreeInProcess(t), t.TempDir()
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	js := natstest.Connect(t, url)
	natstest.WaitFor(t, "three servers", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3})
		return err == nil && js.DeleteStream(t.Context(), "PROBE") == nil
	})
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
