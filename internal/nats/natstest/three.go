package natstest

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// StartThree starts a cluster, and returns the URL of one of its servers once all three can hold a stream.
func StartThree(t testing.TB) (url string) { return StartThreeWith(t, func(*server.Options) {}) }

// StartThreeWith is StartThree with a change to each server's options, and the login that this takes.
func StartThreeWith(t testing.TB, change func(*server.Options), login ...nats.Option) (url string) {
	t.Helper()
	var reserved []*net.TCPListener
	var routes []string
	for range 3 {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		check(t, err)
		reserved, routes = append(reserved, listener), append(routes, "nats://"+listener.Addr().String())
	}
	for i, listener := range reserved {
		_ = listener.Close() // only now, so that nothing else has taken its port
		url = Start(t, change, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("n", i), server.RoutesFromStr(strings.Join(routes, ","))
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}
		}).URL
	}
	js := Connect(t, url, login...)
	WaitFor(t, "three servers", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3, MaxBytes: 1 << 20})
		return err == nil && js.DeleteStream(t.Context(), "PROBE") == nil
	})
	return url
}
