package source

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// stuckAfter is how long a mirror may copy nothing, while there is something to copy, before that is a fault.
	stuckAfter = 5 * time.Second
	// heartbeatTimeout is how long a mirror or a merged stream may go without its origin's heartbeats, which come each second.
	heartbeatTimeout = 3 * time.Second
)

// originEnd says that at a moment the origin held nothing after a sequence.
type originEnd struct {
	at       time.Time
	sequence uint64
}

// mirrorProgress finds out how far a mirror is complete. It asks for all the partitions of a process at once.
// The mirror's own lag will not do: it is zero while the mirror is cut off, and seldom zero under load.
type mirrorProgress struct {
	stuck atomic.Bool

	mu sync.Mutex
	// reached is the newest end that the mirror is known to hold, and awaited is the next end, if its time is set.
	reached, awaited originEnd
	asked            time.Time
	// last is the mirror's last sequence, and moved is when that last changed or the mirror lacked nothing.
	last  uint64
	moved time.Time
	// stepDowns counts the leaders that were asked to step down since the mirror last heard from its origin.
	stepDowns int
}

// completeUpTo returns the newest end of the origin up to which the mirror has everything.
func (m *mirror) completeUpTo(ctx context.Context, origin journal.Cursor) (originEnd, error) {
	p := &m.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.asked) < probeInterval*9/10 {
		return p.reached, nil
	}
	stream, err := m.conn.origin(ctx, origin)
	if err != nil {
		return originEnd{}, err
	}
	if info := stream.CachedInfo(); p.awaited.at.IsZero() && copyIsCurrent(info) {
		p.awaited = originEnd{at: now, sequence: info.State.LastSeq}
	}
	copied, err := m.conn.Stream(ctx, m.name)
	if err != nil {
		return originEnd{}, err
	}
	m.reconnect(ctx, copied.CachedInfo())
	last := copied.CachedInfo().State.LastSeq
	lacking, err := connection.HoldsAny(ctx, stream, m.copied, max(last+1, copied.CachedInfo().Config.Mirror.OptStartSeq), p.awaited.sequence)
	if err != nil {
		return originEnd{}, err
	}
	if !lacking || last != p.last || now.Sub(p.asked) > stuckAfter {
		p.last, p.moved = last, now
	}
	if !lacking && !p.awaited.at.IsZero() {
		p.reached, p.awaited = p.awaited, originEnd{}
	}
	p.asked = now
	p.stuck.Store(now.Sub(p.moved) > stuckAfter)
	return p.reached, nil
}

// reconnect has a replicated mirror choose another leader if it does not hear from its origin, which has just answered.
// A new leader connects at once. The old one takes up to 20 s to notice, and 40 s more if it then asks during an election.
// Each try gets twice the time of the last, so a connection that is merely slow is made in the end.
func (m *mirror) reconnect(ctx context.Context, info *jetstream.StreamInfo) {
	const mostDoublings = 5
	p := &m.progress
	if info.Mirror == nil || info.Mirror.Active >= 0 && info.Mirror.Active <= heartbeatTimeout {
		p.stepDowns = 0
		return
	}
	if info.Config.Replicas < 2 || info.Cluster == nil || info.Cluster.LeaderSince == nil ||
		info.TimeStamp.Sub(*info.Cluster.LeaderSince) < heartbeatTimeout<<min(p.stepDowns, mostDoublings) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connection.CleanupTimeout)
	defer cancel()
	var response server.JSApiStreamLeaderStepDownResponse
	reply, err := m.conn.Core.RequestWithContext(ctx, m.conn.APISubject("STREAM.LEADER.STEPDOWN."+m.name), nil)
	if err == nil {
		err = json.Unmarshal(reply.Data, &response)
	}
	if err == nil && response.Error != nil {
		return // NATS is not ready for it yet
	}
	p.stepDowns++ // also without a reply, since a user without the permission never gets one
	m.conn.Log.Info("the mirror does not hear from its stream, so its leader was asked to step down", "stream", m.name, "done", response.Success)
}

// err returns why a partition gets no events, or nil. The part may be nil.
func (p *Part) err() error {
	if p != nil && p.mirror.progress.stuck.Load() {
		return fmt.Errorf("the mirror %s has stopped copying events; time stands still until it goes on", p.mirror.name)
	}
	return nil
}

// firstReadable returns a sequence before which the messages from next on may have been lost to a reader of the mirror.
// A mirror has holes both where it passed over other subjects and where the origin lost what it had not copied yet.
func (m *mirror) firstReadable(ctx context.Context, origin jetstream.Stream, next uint64) (uint64, error) {
	stream, err := m.conn.Stream(ctx, m.name)
	if err != nil {
		return 0, err
	}
	info, first := stream.CachedInfo(), origin.CachedInfo().State.FirstSeq
	if info.Config.Mirror == nil || info.Config.Mirror.OptStartSeq > max(next, first) {
		return 0, errMirrorReplaced
	}
	state := info.State
	if state.FirstSeq > next {
		evicted, err := connection.HoldsAny(ctx, origin, m.copied, next, state.FirstSeq-1)
		if evicted {
			first = state.FirstSeq
		}
		return first, err
	}
	if state.Msgs > 0 && state.NumDeleted == 0 && state.LastSeq+1 >= first {
		return state.FirstSeq, nil
	}
	return first, nil
}

// probePart is probe for a partition. Silence is counted up to the last moment whose events the mirror is known to hold.
func (s *session) probePart(ctx context.Context, received uint64) error {
	end, err := s.part.mirror.completeUpTo(ctx, s.origin)
	if err != nil || !end.at.After(s.quietSince) || !end.at.After(s.clock.confirmed) {
		return err
	}
	// While the origin gets nothing, no partition has anything to ask.
	if s.cleared.sequence != end.sequence || !s.cleared.at.After(s.quietSince) {
		caughtUp, err := s.caughtUpTo(ctx, received, end.sequence)
		if err != nil {
			return fmt.Errorf("ask for pending messages: %w", err)
		}
		if !caughtUp {
			s.clock.behind()
			return nil
		}
	}
	s.cleared = end
	var passed uint64
	if time.Since(s.endAsked) >= endInterval {
		passed, s.endAsked = end.sequence, time.Now()
	}
	if err := s.checkTrimmedUpTo(ctx, passed); err != nil {
		return err
	}
	if err := s.checkHolesUpTo(ctx, received, passed); err != nil {
		return err
	}
	s.confirm(ctx, end.at, received, passed)
	return nil
}
