// Package natstest starts the real NATS servers that tests run against.
package natstest

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// waitTimeout is how long a test waits for anything.
const waitTimeout = 30 * time.Second

// Server is a NATS server with JetStream on a free loopback port. It stops with its test.
type Server struct {
	// URL stays the same across restarts.
	URL     string
	t       testing.TB
	options *server.Options
	running *server.Server
}

// Start starts a server, after the given functions have changed its options.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	t.Helper()
	s := &Server{t: t, options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
	}}
	for _, change := range changes {
		change(s.options)
	}
	s.Resume()
	t.Cleanup(s.Stop)
	s.URL, s.options.Port = "nats://"+s.running.Addr().String(), s.running.Addr().(*net.TCPAddr).Port
	return s
}

// Stop stops the server, and keeps its streams.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// Resume starts a stopped server again.
func (s *Server) Resume() {
	s.t.Helper()
	var err error
	s.running, err = server.NewServer(s.options.Clone())
	check(s.t, err)
	s.running.Start()
	if !s.running.ReadyForConnections(waitTimeout) {
		s.t.Fatal("NATS did not start")
	}
}

// Connect returns a client that is closed with the test.
func Connect(t testing.TB, url string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	nc, err := nats.Connect(url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))...)
	check(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	check(t, err)
	return js
}

// CreateStream creates a stream with default settings.
func CreateStream(t testing.TB, js jetstream.JetStream, name string, subjects ...string) jetstream.Stream {
	t.Helper()
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: subjects})
	check(t, err)
	return stream
}

// Publish stores messages in order.
func Publish(t testing.TB, js jetstream.JetStream, subject string, messages ...string) {
	t.Helper()
	for _, message := range messages {
		_, err := js.Publish(t.Context(), subject, []byte(message))
		check(t, err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WaitFor returns once the condition holds, and fails the test if it never does.
func WaitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
