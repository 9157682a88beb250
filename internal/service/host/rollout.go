package host

import (
	"context"
	"errors"
	"time"

	"github.com/cepd/cepd/internal/service/catalog"
)

// During a rollout, nodes have different rule files. A node that still has the earlier files must not bring them back
// when it restarts. So files that others have replaced are held back, until every node has them: that is a rollback.

// agreementTime is how long every node must have had files that were held back, before those are loaded.
// It outlasts a restart of the only node that has the newer files.
const agreementTime = time.Minute

func (m *member) HaveFiles() bool { return !m.node.Roster().AgreeOn("") }

func (m *member) AnnounceFiles(ctx context.Context, fingerprint string) error {
	m.heldBack.Store(nil)
	return m.node.AnnounceFiles(ctx, fingerprint)
}

// holdsBack lets replaced files through at once if they have changed on the last running node that lacked them.
// Starting with them shows no such intent, unless the whole cluster is starting.
func (m *member) holdsBack(files catalog.Preview, starting bool) bool {
	if !files.Replaced || m.node.Founded() || !starting && m.node.Roster().AgreeOn(files.Fingerprint) {
		return false
	}
	m.heldBack.Store(&files.Fingerprint)
	m.log.Warn("other rule files have replaced this node's, and stay in force until all nodes have these; POST /v1/reload overrides that",
		"files", files.Fingerprint)
	return true
}

// loadAgreedFiles puts files that were held back in force once every node has had them for agreementTime.
func (m *member) loadAgreedFiles(ctx context.Context) {
	since := time.Now()
	ticks := m.tick(time.Second)
	for {
		var now time.Time
		select {
		case now = <-ticks:
		case <-ctx.Done():
			return
		}
		files := m.heldBack.Load()
		if files != nil && *files == m.catalog.State().Files() { // another node has loaded them
			m.heldBack.CompareAndSwap(files, nil)
		}
		if files == nil || m.node.Err() != nil || !m.node.Roster().AgreeOn(*files) {
			since = now
		}
		if now.Sub(since) < agreementTime {
			continue
		}
		since = now
		err := m.catalog.ReloadIf(ctx, func(files catalog.Preview) bool { return !m.holdsBack(files, false) })
		if err != nil && !errors.Is(err, catalog.ErrDeclined) {
			m.heldBack.CompareAndSwap(nil, files)
			m.log.Error("the rule files that all nodes have were not loaded", "error", err)
		}
	}
}
