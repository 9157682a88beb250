package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
)

// agreementTime is how long all nodes must have had rule files that were replaced, before those come back by themselves.
// It outlasts the restart of the only node that has the newer ones. Only a test changes it.
var agreementTime = time.Minute

// catchUp is answered once a node runs the stored rules, with the units that have them or will before they match again.
var catchUp = cluster.Method[struct{}, []string]("rules")

func (m *member) catchUp(ctx context.Context, _ struct{}) (settled []string, err error) {
	if err := m.catalog.CatchUp(ctx); err != nil {
		return nil, err
	}
	for _, p := range m.places {
		if here, trouble := m.stayAt(p); here != nil || trouble != nil {
			settled = append(settled, p.name)
		}
	}
	return settled, nil
}

// Spread also waits for units that are between two nodes: until the new one has fenced it off, the old one may still be matching.
func (m *member) Spread(ctx context.Context) error {
	return persist(ctx, func() error {
		if err := m.node.Refresh(ctx); err != nil {
			return err
		}
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		roster := m.node.Roster()
		settled := map[string][]string{}
		for _, outcome := range cluster.AskEach(asking, m.node, roster.Nodes(), catchUp, struct{}{}) {
			if settled[outcome.Member] = outcome.Reply; outcome.Err != nil {
				return outcome.Err
			}
		}
		for _, p := range m.places {
			if !slices.Contains(settled[roster.Units[p.name]], p.name) {
				return fmt.Errorf("%s is between two nodes", p.name)
			}
		}
		return nil
	})
}

func (m *member) HaveFiles() bool { return !m.node.Roster().AgreeOn("") }

func (m *member) ShowFiles(ctx context.Context, fingerprint string) error {
	m.heldBack.Store(nil)
	return m.node.ShowFiles(ctx, fingerprint)
}

// holdsBack keeps a node that lags in a rollout from bringing earlier rule files back. Files that change on every
// node are meant. That a node starts with them is no such sign. The member may be nil.
func (m *member) holdsBack(read catalog.Outcome, starting bool) bool {
	if m == nil || !read.Replaced || m.node.Founded() || !starting && m.node.Roster().AgreeOn(read.Files) {
		return false
	}
	m.heldBack.Store(&read.Files)
	m.log.Warn("other rule files have replaced this node's, and stay in force until all nodes have these; POST /v1/reload overrides that",
		"files", read.Files)
	return true
}

// loadAgreedFiles puts files that were held back in force once all nodes have had them for a while.
func (m *member) loadAgreedFiles(ctx context.Context) {
	ticker := time.NewTicker(min(time.Second, m.agreementTime))
	defer ticker.Stop()
	for since := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		files := m.heldBack.Load()
		if files != nil && *files == m.catalog.State().Files() {
			m.heldBack.CompareAndSwap(files, nil)
		}
		if files == nil || m.node.Err() != nil || !m.node.Roster().AgreeOn(*files) {
			since = time.Now()
		}
		if time.Since(since) < m.agreementTime {
			continue
		}
		since = time.Now()
		_, err := m.catalog.Reload(ctx, false, func(read catalog.Outcome) bool { return !m.holdsBack(read, false) })
		if err != nil && !errors.Is(err, catalog.ErrPutOff) {
			m.heldBack.CompareAndSwap(nil, files)
			m.log.Error("the rule files that all nodes have were not loaded", "error", err)
		}
	}
}
