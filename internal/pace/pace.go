// Package pace keeps work that is only tried, such as a backtest, from taking the processor from live matching.
// Start with [Group.Join].
package pace

import (
	"context"
	"sync/atomic"
	"time"
)

// Slice is about how long a member works before it rests.
const Slice = 10 * time.Millisecond

// Group is work that shares one core. Each of n members rests n times as long as it works, so together they never
// fill that core. The zero Group is ready to use.
type Group struct{ members atomic.Int64 }

// Pacer paces one member of a group. It is for one goroutine. A nil Pacer never rests.
type Pacer struct {
	group *Group
	done  <-chan struct{}
	// worked is all the work up to counted, of which unrested came after the last rest.
	counted          time.Time
	worked, unrested time.Duration
}

// Join returns a pacer whose work begins now, and which rests no more once ctx has ended. Call Leave when it is done.
func (g *Group) Join(ctx context.Context) *Pacer {
	g.members.Add(1)
	return &Pacer{group: g, done: ctx.Done(), counted: time.Now()}
}

// Leave ends the membership.
func (p *Pacer) Leave() { p.group.members.Add(-1) }

// Resume says that the time since the last call was spent waiting, and that elsewhere was worked on other goroutines.
func (p *Pacer) Resume(elsewhere time.Duration) {
	p.counted = time.Now()
	p.unrested += elsewhere
}

// Worked returns the time worked up to the last call of Rest.
func (p *Pacer) Worked() time.Duration { return p.worked }

// Rest sleeps if a slice has been worked since it last did. It is cheap enough to call for each event.
func (p *Pacer) Rest() {
	if p == nil {
		return
	}
	took := time.Since(p.counted)
	p.counted = p.counted.Add(took)
	p.worked += took
	p.unrested += took
	if p.unrested < Slice {
		return
	}
	select {
	case <-time.After(p.unrested * time.Duration(p.group.members.Load())):
	case <-p.done:
	}
	p.counted, p.unrested = time.Now(), 0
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
