package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/unit"
)

// member is the daemon's part in a cluster: the units that it runs for now, and its view of all others.
type member struct {
	node    *cluster.Node
	config  config.Config
	conn    *natsio.Conn
	records *natsio.Records
	log     *slog.Logger
	// sources hold no units. places has one entry for each unit, in their order.
	sources sources
	places  []*place
	// catalog and sinks are set before the node answers or works.
	catalog *catalog.Catalog
	sinks   sinks
	// heldBack is the fingerprint of rule files that were read and not put in force, or nil.
	heldBack      atomic.Pointer[string]
	agreementTime time.Duration

	// mu guards the places' fields that change, and what follows.
	mu     sync.Mutex
	inputs map[string]foundInput
	// retired has, by source, the counters of the rules in units that have left.
	retired map[string]engine.Status
}

// nodeFile has the name of the node that last used a data folder. A lone process's folder has none.
func nodeFile(data string) string { return filepath.Join(data, "node") }

func lastNode(data string) (string, error) {
	name, err := os.ReadFile(nodeFile(data))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(name)), err
}

func forgetNode(data string) error {
	if err := os.Remove(nodeFile(data)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// join comes before any change to rules or units, so that a node which is refused has disturbed nothing.
func (d *Daemon) join(ctx context.Context, c config.Config, from checkpoint.Savepoint) (err error) {
	m := &member{
		config: c, conn: d.conn, records: d.records, log: d.log, agreementTime: agreementTime,
		inputs: map[string]foundInput{}, retired: map[string]engine.Status{},
	}
	for _, settings := range c.Sources {
		s := &source{Source: settings}
		m.sources = append(m.sources, s)
		for i, name := range partition.Units(s.Name, s.Partitions) {
			m.places = append(m.places, &place{name: name, source: s, index: i})
		}
	}
	settings := cluster.Settings{
		Shape: cluster.ShapeOf(c), HTTP: d.web.url(),
		Units: each(m.places, func(p *place) string { return p.name }), Sinks: each(c.Sinks, func(s config.Sink) string { return s.Name }),
	}
	if !from.Created.IsZero() {
		settings.Savepoint = from.Created.UTC().Format(time.RFC3339Nano)
	}
	if settings.Predecessor, err = lastNode(c.Data); err != nil {
		return err
	}
	if m.node, err = cluster.Join(ctx, d.conn, settings, d.log); err != nil {
		return err
	}
	d.member = m
	d.log.Info("joined the cluster", "cluster", c.Cluster, "node", m.node.Name(), "nodes", len(m.node.Roster().Members))
	return os.WriteFile(nodeFile(c.Data), []byte(m.node.Name()+"\n"), 0o600)
}

// checkAlone keeps a process without --cluster from fighting a cluster for its sources.
func (d *Daemon) checkAlone(ctx context.Context) error {
	if d.nats != nil {
		return nil
	}
	nodes, err := d.conn.LiveNodes(ctx)
	if len(nodes) > 0 {
		return fmt.Errorf("a cluster is running on this NATS (%s); join it with --cluster, or stop it first", strings.Join(nodes, ", "))
	}
	return err
}

// openMember has a founder start every unit as a lone process would. The others get theirs once they run.
func (d *Daemon) openMember(ctx context.Context, c config.Config, from checkpoint.Savepoint) error {
	m, state := d.member, d.catalog.State()
	m.catalog, m.sinks = d.catalog, d.sinks
	for _, s := range c.Sources {
		if err := m.findInput(ctx, s); err != nil {
			return named(s.Name, err)
		}
	}
	if m.node.Founded() {
		if err := d.openUnits(ctx, c, state.Set(), from); err != nil {
			return err
		}
		for i, u := range d.sources.units() {
			m.settle(m.places[i], u)
		}
	}
	for _, s := range c.Sources { // only now, since a founder's folders may show that it has other partitions
		if err := (unit.Arrangement{Options: unit.Options{Source: s, Data: c.Data}}).RemoveEarlierFolders(); err != nil {
			return named(s.Name, err)
		}
	}
	d.sources = m.sources
	d.catalog.Attach(state, m.adopt)
	m.answerPeers()
	return nil
}

// run does the node's share until ctx ends, and then hands it over.
func (m *member) run(ctx context.Context) error {
	defer m.node.Leave()
	var loading sync.WaitGroup
	defer loading.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	loading.Go(func() { m.loadAgreedFiles(ctx) })
	return m.node.Run(ctx, m.runUnit, m.runSink)
}

// runSink sends until ctx ends. A sender that was overtaken while the sink is still this node's takes it back.
func (m *member) runSink(ctx context.Context, name string) error {
	s, fault := m.sinks.named(name), natsio.NewFault("sending for a sink", m.log.With("sink", name))
	holds := func() bool { return m.node.HoldsSink(name) }
	s.PostOnlyWhile(holds)
	for m.node.Confirm(ctx, holds) {
		if err := s.Run(ctx); err == nil || fault.Wait(ctx, err) != nil {
			break
		}
	}
	return nil
}
