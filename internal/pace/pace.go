// Package pace keeps work on history, such as a backtest, from taking the processor from live matching.
// Start with [Group.Join].
package pace

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"
)

const (
	// slice is about how long a member works before it rests.
	slice = 2 * time.Millisecond
	// Each live message earns restPerMessage of rest, up to mostRestOwed. So a trickle costs a member little, and from
	// 500 messages a second it rests for as long as it works.
	restPerMessage, mostRestOwed = time.Millisecond, time.Second
	// readingCost estimates the work of delivering a message, which NATS and its client do on other goroutines.
	readingCost = 4 * time.Microsecond
	mostBatch   = 2048
)

// Group is work that shares one core. Each of n members rests n-1 times as long as it works, and n times as long while
// there is live traffic. The zero Group is ready to use, and the members of a nil Group are each alone.
type Group struct{ members, live atomic.Int64 }

// Live says that live matching has been given some messages.
func (g *Group) Live(messages int) {
	if g != nil {
		g.live.Add(int64(messages))
	}
}

// Pacer paces one member of a group. It is for one goroutine.
type Pacer struct {
	group *Group
	done  <-chan struct{}
	// worked is all the work up to counted, of which unrested came after the last rest.
	counted          time.Time
	worked, unrested time.Duration
	// owed is the rest that the group's first live messages have earned, and that has not been taken.
	live int64
	owed time.Duration
	// batch is how many messages take about a slice.
	batch int
}

// Join returns a pacer whose work begins now, and which rests no more once ctx has ended. Call Leave when it is done.
func (g *Group) Join(ctx context.Context) *Pacer {
	g = cmp.Or(g, new(Group))
	g.members.Add(1)
	return &Pacer{group: g, done: ctx.Done(), counted: time.Now(), live: g.live.Load(), batch: 1}
}

// Leave ends the membership.
func (p *Pacer) Leave() { p.group.members.Add(-1) }

// Feed has work take messages that were just read from NATS, in ranges of about a slice each, and rests between those.
// The time since the pacer's last call does not count as work.
func (p *Pacer) Feed(ctx context.Context, messages int, work func(from, to int) error) error {
	p.counted = time.Now()
	for from := 0; from < messages; {
		size, before := min(messages-from, p.batch), p.worked
		if err := cmp.Or(work(from, from+size), ctx.Err()); err != nil {
			return err
		}
		from += size
		p.unrested += time.Duration(size) * readingCost
		p.Rest()
		if took := p.worked - before; took > slice {
			p.batch = max(p.batch/2, 1)
		} else if took < slice/2 && size == p.batch {
			p.batch = min(p.batch*2, mostBatch)
		}
	}
	return nil
}

// Rest sleeps if a slice has been worked since it last could, and others need the time. It is cheap enough to call for
// each event. A nil Pacer never rests.
func (p *Pacer) Rest() {
	if p == nil {
		return
	}
	took := time.Since(p.counted)
	p.counted = p.counted.Add(took)
	p.worked += took
	p.unrested += took
	if p.unrested < slice {
		return
	}
	if rest := p.unrested*time.Duration(p.group.members.Load()-1) + p.restForLive(); rest > 0 {
		select {
		case <-time.After(rest):
		case <-p.done:
		}
	}
	p.counted, p.unrested = time.Now(), 0
}

// restForLive returns how much of the rest that live messages have earned is to be taken now.
func (p *Pacer) restForLive() time.Duration {
	live := p.group.live.Load()
	owed := min(p.owed+time.Duration(live-p.live)*restPerMessage, max(mostRestOwed, p.unrested))
	rest := min(owed, p.unrested)
	p.live, p.owed = live, owed-rest
	return rest
}

type contextKey struct{}

// NewContext returns a context that carries a pacer through an API that has no place for one.
func NewContext(ctx context.Context, p *Pacer) context.Context {
	return context.WithValue(ctx, contextKey{}, p)
}

// FromContext returns the pacer of a context, or nil.
func FromContext(ctx context.Context) *Pacer {
	p, _ := ctx.Value(contextKey{}).(*Pacer)
	return p
}
