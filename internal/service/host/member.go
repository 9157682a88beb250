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

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/unit"
)

const (
	// reportTimeout is how long a status waits for a node that does not answer.
	reportTimeout = 750 * time.Millisecond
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

// start has a founder recover every unit. Other nodes get their units from the roster, later.
func (m *member) start(ctx context.Context) error {
	cluster.Handle(m.node, catchUpMethod, m.catchUp)
	cluster.Handle(m.node, reportMethod, func(_ context.Context, holders map[string]string) (report, error) { return m.report(holders), nil })
	cluster.Handle(m.node, tokensMethod, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, m.reloadTokens() })
	m.handleUnitCalls()
	if m.node.Founded() {
		if err := m.recoverAllUnits(ctx, m.takeSavepoint(), func(context.Context, *slot) error { return nil }); err != nil {
			return err
		}
	} else {
		close(m.accepting)
		defer close(m.recovered)
	}
	// Not earlier, since a founder compares the configured partitions with these folders.
	for _, s := range m.config.Sources {
		if err := (unit.Setup{Options: unit.Options{Source: s, Data: m.config.Data}}).RemoveEarlierFolders(); err != nil {
			return sourceError(s.Name, err)
		}
	}
	return nil
}

// run leaves the cluster as soon as its units have stopped, so that other nodes need not wait for open requests.
func (m *member) run(ctx context.Context) error {
	defer m.node.Leave()
	if err := m.start(ctx); err != nil {
		return err
	}
	var rollout sync.WaitGroup
	defer rollout.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rollout.Go(func() { m.loadAgreedFiles(ctx) })
	return m.node.Run(ctx, m.keepUnit, m.runSink)
}

// keepUnit runs a unit until ctx ends. If the unit is interrupted or fenced off but the roster still gives it to this node, it starts again.
// An error that would stop a standalone process stops the node, so that a healthier node gets the unit.
func (m *member) keepUnit(ctx context.Context, name string) error {
	s := m.slotNamed(name)
	log := m.log.With("unit", name)
	starting := retry.New("taking a unit over", log)
	defer s.setStartErr(nil)
	for {
		began := time.Now()
		err := m.startUnit(ctx, s)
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
		err = m.runUnit(ctx, s)
		s.retire()
		switch {
		case err == nil:
			log.Info("handed a unit over")
			return nil
		case errors.Is(err, journal.ErrFenced):
			log.Warn("another node has taken a unit over")
		case !errors.Is(err, unit.ErrInterrupted):
			return sourceError(name, err)
		}
	}
}

func (m *member) startUnit(ctx context.Context, s *slot) error {
	if u := s.get(); u != nil { // a founder has started it already
		return nil
	}
	if !cluster.WaitUntil(ctx, func() bool { return m.node.HoldsUnit(s.name) }) {
		return ctx.Err()
	}
	return m.restartUnit(ctx, s)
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
