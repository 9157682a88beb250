package natsio

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// mirrorPatience is how long a mirror may copy nothing, while there is something to copy, before that is a fault.
const mirrorPatience = 5 * time.Second

// originEnd says that at a moment the origin held nothing after a sequence.
type originEnd struct {
	at       time.Time
	sequence uint64
}

// mirrorGauge finds out how far a mirror is complete. It asks for all the partitions of a process at once.
// The mirror's own lag will not do: it is zero while the mirror is cut off, and seldom zero under load.
type mirrorGauge struct {
	stuck atomic.Bool

	mu sync.Mutex
	// reached is the newest end that the mirror is known to hold, and awaited the next, if its time is set.
	reached, awaited originEnd
	asked            time.Time
	// last is the mirror's last sequence, and moved when that last changed or was far enough.
	last  uint64
	moved time.Time
}

// completeUpTo returns the newest end of the origin up to which the mirror has everything.
func (m *mirror) completeUpTo(ctx context.Context, origin Cursor) (originEnd, error) {
	g := &m.gauge
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if now.Sub(g.asked) < probeInterval*9/10 {
		return g.reached, nil
	}
	stream, err := m.conn.origin(ctx, origin)
	if err != nil {
		return originEnd{}, err
	}
	if info := stream.CachedInfo(); g.awaited.at.IsZero() && copyIsCurrent(info) {
		g.awaited = originEnd{at: now, sequence: info.State.LastSeq}
	}
	copied, err := m.conn.stream(ctx, m.name)
	if err != nil {
		return originEnd{}, err
	}
	last := copied.CachedInfo().State.LastSeq
	lacking, err := m.holdsAny(ctx, stream, max(last+1, copied.CachedInfo().Config.Mirror.OptStartSeq), g.awaited.sequence)
	if err != nil {
		return originEnd{}, err
	}
	if !lacking || last != g.last || now.Sub(g.asked) > mirrorPatience {
		g.last, g.moved = last, now
	}
	if !lacking && !g.awaited.at.IsZero() {
		g.reached, g.awaited = g.awaited, originEnd{}
	}
	g.asked = now
	g.stuck.Store(now.Sub(g.moved) > mirrorPatience)
	return g.reached, nil
}

// holdsAny reports whether the origin has a message for the mirror with a sequence from low to high.
func (m *mirror) holdsAny(ctx context.Context, origin jetstream.Stream, low, high uint64) (bool, error) {
	for i := 0; low <= high && i < len(m.copied); i++ {
		msg, err := origin.GetMsg(ctx, low, jetstream.WithGetMsgSubject(m.copied[i]))
		if err == nil && msg.Sequence <= high {
			return true, nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, fmt.Errorf("compare the mirror %s with its stream: %w", m.name, err)
		}
	}
	return false, nil
}

// err returns why a partition gets no events, or nil. The part may be nil.
func (p *Part) err() error {
	if p != nil && p.mirror.gauge.stuck.Load() {
		return fmt.Errorf("the mirror %s has stopped copying events; time stands still until it goes on", p.mirror.name)
	}
	return nil
}

// firstReadable returns a sequence before which the messages from next on may have been lost to a reader of the mirror.
// A mirror has holes both where it passed over other subjects and where the origin lost what it had not copied yet.
func (m *mirror) firstReadable(ctx context.Context, origin jetstream.Stream, next uint64) (uint64, error) {
	stream, err := m.conn.stream(ctx, m.name)
	if err != nil {
		return 0, err
	}
	info, first := stream.CachedInfo(), origin.CachedInfo().State.FirstSeq
	if info.Config.Mirror == nil || info.Config.Mirror.OptStartSeq > max(next, first) {
		return 0, errMirrorReplaced
	}
	state := info.State
	if state.FirstSeq > next {
		evicted, err := m.holdsAny(ctx, origin, next, state.FirstSeq-1)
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
		caughtUp, err := s.consumerCaughtUp(ctx, received)
		if err != nil {
			return fmt.Errorf("ask for pending messages: %w", err)
		}
		if !caughtUp {
			s.clock.deny()
			return nil
		}
	}
	s.cleared = end
	var passed uint64
	if time.Since(s.surveyed) >= surveyInterval {
		passed, s.surveyed = end.sequence, time.Now()
	}
	s.confirm(ctx, end.at, received, passed)
	return nil
}
