package host

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/unit"
)

const (
	// inputLifetime is how long a member trusts a lookup of a source's stream.
	inputLifetime = 10 * time.Second
	// reportTimeout is how long a status waits for a node that does not answer.
	reportTimeout = 2 * time.Second
)

// reportMethod takes the holder of each unit, as the calling node's roster has them.
var reportMethod = cluster.Method[map[string]string, report]("status")

// member is the coordinator of a node in a cluster. It is also the catalog's [catalog.Peers].
type member struct {
	*Host
	// heldBack is the fingerprint of rule files that were read and not put in force, or nil.
	heldBack atomic.Pointer[string]
	// tick is time.Tick, unless a test supplies the times.
	tick func(time.Duration) <-chan time.Time

	mu     sync.Mutex
	inputs map[string]cachedInput
}

// cachedInput is a source's stream, and when it was looked up.
type cachedInput struct {
	source.Input
	at time.Time
}

// nodeFile has the name of the node that last used a data folder. A standalone process's folder has none.
func nodeFile(data string) string { return filepath.Join(data, "node") }

func readNodeFile(data string) (string, error) {
	name, err := readIfExists(nodeFile(data))
	return strings.TrimSpace(string(name)), err
}

func (m *member) join(ctx context.Context, options Options) error {
	c := m.config
	predecessor, err := readNodeFile(c.Data)
	if err != nil {
		return err
	}
	settings := cluster.Settings{SharedSettings: cluster.SharedSettingsOf(c), HTTP: options.HTTP, Predecessor: predecessor}
	for _, s := range m.slots {
		settings.Units = append(settings.Units, s.name)
	}
	for _, s := range c.Sinks {
		settings.Sinks = append(settings.Sinks, s.Name)
	}
	if !options.Savepoint.Created.IsZero() {
		settings.Savepoint = savepointID(options.Savepoint)
	}
	m.node, err = cluster.Join(ctx, m.conn.Conn, settings, m.log)
	if err != nil {
		return err
	}
	m.log.Info("joined the cluster", "cluster", c.Cluster, "node", m.node.Name(), "nodes", len(m.node.Roster().Members))
	return os.WriteFile(nodeFile(c.Data), []byte(m.node.Name()+"\n"), 0o600)
}

// start has a founder start every unit. Other nodes get their units in run.
func (m *member) start(ctx context.Context, from checkpoint.Savepoint) error {
	for _, s := range m.config.Sources {
		if err := m.lookUpInput(ctx, s); err != nil {
			return sourceError(s.Name, err)
		}
	}
	if m.node.Founded() {
		if err := m.startAllUnits(ctx, from); err != nil {
			return err
		}
	}
	// Not earlier, since a founder compares the configured partitions with these folders.
	for _, s := range m.config.Sources {
		if err := (unit.Setup{Options: unit.Options{Source: s, Data: m.config.Data}}).RemoveEarlierFolders(); err != nil {
			return sourceError(s.Name, err)
		}
	}
	cluster.Handle(m.node, catchUpMethod, m.catchUp)
	cluster.Handle(m.node, reportMethod, func(_ context.Context, holders map[string]string) (report, error) { return m.report(holders), nil })
	m.handleUnitCalls()
	return nil
}

// run leaves the cluster as soon as its units have stopped, so that other nodes need not wait for open requests.
func (m *member) run(ctx context.Context) error {
	defer m.node.Leave()
	var rollout sync.WaitGroup
	defer rollout.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rollout.Go(func() { m.loadAgreedFiles(ctx) })
	return m.node.Run(ctx, m.runUnit, m.runSink)
}

// runUnit runs a unit until ctx ends. If the unit is fenced off but the roster still gives it to this node, it starts again.
// An error that would stop a standalone process stops the node, so that a healthier node gets the unit.
func (m *member) runUnit(ctx context.Context, name string) error {
	s := m.slotNamed(name)
	log := m.log.With("unit", name)
	starting := retry.New("taking a unit over", log)
	defer s.setStartErr(nil)
	for {
		began := time.Now()
		u, err := m.startUnit(ctx, s)
		if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk || errors.Is(err, engine.ErrNewerFormat) {
			return sourceError(name, err)
		}
		if err != nil {
			s.setStartErr(err)
			if starting.Wait(ctx, err) != nil {
				return nil
			}
			continue
		}
		starting.Succeeded()
		log.Info("running a unit", "after", time.Since(began).Round(time.Millisecond))
		err = u.Run(ctx)
		s.clear(u.Status().Engine.Rules...)
		if err == nil {
			log.Info("handed a unit over")
		}
		if !errors.Is(err, journal.ErrFenced) {
			return sourceError(name, err)
		}
		log.Warn("another node has taken a unit over")
	}
}

func (m *member) startUnit(ctx context.Context, s *slot) (*unit.Unit, error) {
	if u, _ := s.get(); u != nil { // a founder has started it already
		return u, nil
	}
	if !cluster.WaitUntil(ctx, func() bool { return m.node.HoldsUnit(s.name) }) {
		return nil, ctx.Err()
	}
	options := m.unitOptions(s, m.catalog.State().Set())
	options.ShareCheckpoints, options.KeepRules = true, true
	u, err := unit.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	err = u.Recover(ctx)
	if err == nil {
		// The rules are read after the unit is claimed, so they are never older than those that its last node had applied.
		// Filling the slot under the catalog's lock means that the unit misses no later change.
		err = m.catalog.WithLock(ctx, func(state *catalog.State) error {
			ctx, cancel := context.WithTimeout(ctx, findTimeout)
			defer cancel()
			err := u.Reconfigure(ctx, m.config.Engine(s.source, state.Set()))
			if err == nil {
				s.fill(u)
			}
			return err
		})
	}
	if err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// runSink sends until ctx ends. If another sender takes the sink while the roster still gives it to this node, it takes it back.
func (m *member) runSink(ctx context.Context, name string) error {
	s := m.sinks[name]
	sending := retry.New("sending for a sink", m.log.With("sink", name))
	holds := func() bool { return m.node.HoldsSink(name) }
	s.PostOnlyWhile(holds)
	for cluster.WaitUntil(ctx, holds) {
		err := s.Run(ctx)
		if err == nil {
			break
		}
		_ = sending.Wait(ctx, err) // the loop tests ctx
	}
	return nil
}

func (m *member) reports(roster cluster.Roster) map[string]report {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	reports := map[string]report{}
	for _, result := range cluster.CallEach(ctx, m.node, roster.Nodes(), reportMethod, roster.Units) {
		result.Reply.Error = cmp.Or(errorText(result.Err), result.Reply.Error)
		reports[result.Member] = result.Reply
	}
	return reports
}

// input looks the stream up again now and then, since this node may run no unit that would notice its replacement.
func (m *member) input(sourceName string) source.Input {
	m.mu.Lock()
	cached := m.inputs[sourceName]
	stale := time.Since(cached.at) > inputLifetime
	if stale { // only this caller looks it up
		m.inputs[sourceName] = cachedInput{Input: cached.Input, at: time.Now()}
	}
	m.mu.Unlock()
	if stale {
		if err := m.lookUpInput(context.Background(), m.slotsOf(sourceName)[0].source); err == nil {
			return m.input(sourceName)
		}
	}
	return cached.Input
}

func (m *member) lookUpInput(ctx context.Context, s config.Source) error {
	input, err := m.findInput(ctx, s)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.inputs[s.Name] = cachedInput{Input: input, at: time.Now()}
	}
	return err
}
