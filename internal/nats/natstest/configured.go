package natstest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// oldServerVariable names a nats-server 2.12, the oldest that cepd supports.
const oldServerVariable = "NATS_SERVER_2_12"

// writeConfig returns the path of a configuration with JetStream on a free port. jetStream has further keys for that section.
func writeConfig(t testing.TB, jetStream, others string) string {
	t.Helper()
	dir := t.TempDir()
	text := fmt.Sprintf("listen: \"127.0.0.1:-1\"\nports_file_dir: %q\njetstream {store_dir: %[1]q\n%s\n}\n%s\n", dir, jetStream, others)
	path := filepath.Join(dir, "nats.conf")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Configured replaces a server's options, but for its port and folder, with those of a configuration file.
// It takes keys for the file's section jetstream and for its top.
func Configured(t testing.TB, jetStream, others string) func(*server.Options) {
	return func(o *server.Options) {
		before := o.Clone()
		*o = server.Options{NoSigs: true, NoLog: true}
		check(t, o.ProcessConfigFile(writeConfig(t, jetStream, others)))
		o.StoreDir, o.Port, o.PortsFileDir = before.StoreDir, before.Port, ""
	}
}

// StartOld starts a process of NATS 2.12 with the keys of [Configured], and returns its URL. It skips the test if there is none.
func StartOld(t testing.TB, jetStream, others string) (url string) {
	t.Helper()
	program, err := exec.LookPath(os.Getenv(oldServerVariable))
	if err != nil {
		t.Skipf("%s names no nats-server 2.12; .ci/run installs one", oldServerVariable)
	}
	path := writeConfig(t, jetStream, others)
	process := exec.Command(program, "--config", path)
	check(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill() // it may have ended
		_ = process.Wait()         // the error only says that it was killed
	})
	var ports server.Ports
	WaitFor(t, "NATS 2.12 to listen", func() bool {
		text, err := os.ReadFile(filepath.Join(filepath.Dir(path), fmt.Sprintf("%s_%d.ports", filepath.Base(program), process.Process.Pid)))
		return err == nil && json.Unmarshal(text, &ports) == nil && len(ports.Nats) > 0
	})
	return ports.Nats[0]
}

// LeafURL returns where leaf nodes connect to the server.
func (s *Server) LeafURL() string {
	s.t.Helper()
	status, err := s.running.Varz(nil)
	check(s.t, err)
	return fmt.Sprint("nats://127.0.0.1:", status.LeafNode.Port)
}

// Limit changes the limits of an account's storage, as a host may do while the server runs.
func (s *Server) Limit(account string, bytes int64, sizesRequired bool) {
	s.t.Helper()
	found, err := s.running.LookupAccount(account)
	check(s.t, err)
	check(s.t, found.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
		"": {MaxStore: bytes, MaxBytesRequired: sizesRequired, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1},
	}))
}
