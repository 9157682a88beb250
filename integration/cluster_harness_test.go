package integration

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// natsConfigVariable turns the test binary into a NATS server, which a test can then kill as it would any process.
const natsConfigVariable = "INTEGRATION_NATS_CONFIG"

func init() {
	if path := os.Getenv(natsConfigVariable); path != "" {
		fmt.Fprintln(os.Stderr, serveNATS(path))
		os.Exit(1)
	}
}

func serveNATS(path string) error {
	options, err := server.ProcessConfigFile(path)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	_, err = os.Stdin.Read(make([]byte, 1)) // standard input closes when the test process ends, even if it is killed
	return err
}

// eventually waits long enough for several elections. On giving up, it reports the condition's last complaint.
func eventually(t testing.TB, lacks func() error) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := lacks()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// natsCluster is NATS server processes on loopback.
type natsCluster struct {
	t       testing.TB
	dir     string
	urls    []string
	servers []*exec.Cmd
	js      jetstream.JetStream
}

func freeAddresses(t testing.TB, n int) (addresses []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func startNATSCluster(t testing.TB, size int) *natsCluster {
	c := &natsCluster{t: t, dir: t.TempDir(), servers: make([]*exec.Cmd, size)}
	addresses := freeAddresses(t, 2*size)
	t.Cleanup(func() {
		for i := range c.servers {
			c.kill(i)
		}
	})
	for i := range size {
		text := fmt.Sprintf("server_name: n%d\nlisten: %q\njetstream {store_dir: %q}\n", i, addresses[i], filepath.Join(c.dir, fmt.Sprint("n", i)))
		if size > 1 {
			text += fmt.Sprintf("cluster {name: test, listen: %q, routes: [\"nats://%s\"]}\n", addresses[size+i], strings.Join(addresses[size:], `", "nats://`))
		}
		if err := os.WriteFile(c.configOf(i), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c.urls = append(c.urls, "nats://"+addresses[i])
		c.start(i)
	}
	for _, address := range addresses[:size] {
		eventually(t, func() error {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				err = conn.Close()
			}
			return err
		})
	}
	c.js = natstest.Connect(t, c.url())
	c.retry(func(ctx context.Context) error {
		_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}, Replicas: size})
		return err
	})
	return c
}

func (c *natsCluster) url() string { return strings.Join(c.urls, ",") }

func (c *natsCluster) configOf(i int) string { return filepath.Join(c.dir, fmt.Sprintf("n%d.conf", i)) }

func (c *natsCluster) start(i int) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), natsConfigVariable+"="+c.configOf(i))
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	c.servers[i] = cmd
}

func (c *natsCluster) kill(i int) {
	if cmd := c.servers[i]; cmd != nil {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()         // the error only says that it was killed
		c.servers[i] = nil
	}
}

// retry gives each try little time, since a request to a server that has died gets no answer.
func (c *natsCluster) retry(request func(context.Context) error) {
	c.t.Helper()
	eventually(c.t, func() error {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		return request(ctx)
	})
}

// leaderOf waits until every server has caught up with every stream, and returns the one that leads a stream.
func (c *natsCluster) leaderOf(stream string) (leader int) {
	c.t.Helper()
	c.retry(func(ctx context.Context) error {
		leader = -1
		list := c.js.ListStreams(ctx)
		var lagging error
		for info := range list.Info() {
			if info.Cluster == nil || info.Cluster.Leader == "" || len(info.Cluster.Replicas) != len(c.servers)-1 ||
				slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return p.Offline || !p.Current }) {
				lagging = fmt.Errorf("%s is not on every server: %+v", info.Config.Name, info.Cluster)
			} else if strings.HasPrefix(info.Config.Name, stream) && (leader < 0 || info.Config.Name == stream) {
				leader = int(info.Cluster.Leader[1] - '0')
			}
		}
		if lagging == nil && leader < 0 {
			return fmt.Errorf("there is no stream %s: %w", stream, list.Err())
		}
		return lagging
	})
	return leader
}

// store publishes an event and returns its sequence. The event is stored once, however often it must be sent.
func (c *natsCluster) store(subject, event string) (sequence uint64) {
	c.t.Helper()
	id := fmt.Sprint(time.Now().UnixNano())
	c.retry(func(ctx context.Context) error {
		ack, err := c.js.Publish(ctx, subject, []byte(event), jetstream.WithMsgID(id))
		if err == nil {
			sequence = ack.Sequence
		}
		return err
	})
	return sequence
}

// readAll returns what a stream holds under a filter.
func readAll(t testing.TB, js jetstream.JetStream, stream, filter string) (all []jetstream.Msg) {
	t.Helper()
	eventually(t, func() error {
		all = nil
		consumer, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{FilterSubject: filter, AckPolicy: jetstream.AckNonePolicy})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages(jetstream.PullMaxMessages(2000))
		if err != nil {
			return err
		}
		defer messages.Stop()
		for range consumer.CachedInfo().NumPending {
			msg, err := messages.Next(jetstream.NextMaxWait(10 * time.Second))
			if err != nil {
				return err
			}
			all = append(all, msg)
		}
		return nil
	})
	return all
}

// node is a cepd serve in a cluster.
type node struct {
	*service
	name, data string
}

// startNode starts a node with the cepd.yaml in dir, and a data folder under dir.
func startNode(t *testing.T, dir, url, data string, args ...string) *node {
	t.Helper()
	return awaitNode(launchNode(t, dir, url, data, args...), data)
}

func awaitNode(p *process, data string) *node {
	p.t.Helper()
	return &node{service: p.awaitReady(), name: p.awaitOutput(`joined the cluster" cluster=\S+ node=(\S+)`)[1], data: data}
}

func launchNode(t *testing.T, dir, url, data string, args ...string) *process {
	t.Helper()
	return launchServe(t, dir, append([]string{"--config", "cepd.yaml", "--cluster", "test", "--nats", url, "--data", data}, args...)...)
}

// awaitShare waits until just these nodes run every unit, in even shares, and returns the node of each unit.
func awaitShare(t *testing.T, nodes ...*node) (holders map[string]string) {
	t.Helper()
	eventually(t, func() error {
		status := nodes[0].status()
		holders = map[string]string{}
		held := map[string]int{}
		for _, n := range status.Nodes {
			held[n.Name] = len(n.Units)
			for _, unit := range n.Units {
				holders[unit] = n.Name
			}
		}
		for _, n := range nodes {
			if _, member := held[n.name]; !member || n.hasEnded() {
				return fmt.Errorf("%s is not among %v", n.name, held)
			}
		}
		counts := slices.Collect(maps.Values(held))
		if len(held) != len(nodes) || slices.Max(counts)-slices.Min(counts) > 1 {
			return fmt.Errorf("the shares are %v", held)
		}
		if !status.Ready || slices.ContainsFunc(status.Nodes, func(n api.NodeStatus) bool { return !n.Ready }) {
			return fmt.Errorf("not ready: %s %+v", status.Error, status.Nodes)
		}
		return nil
	})
	return holders
}
