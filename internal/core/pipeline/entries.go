package pipeline

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
)

// Entries returns those that lie over the lists. Any goroutine may call it.
func (p *Pipeline) Entries() cond.Entries { return p.Plan().Lists.Entries() }

// SetEntries replaces the entries between two messages. Its records, and all later ones, are those of an Update to lists
// with the same members. But it takes time only for the entries that differ. An image does not hold them: see [plan.WithEntries].
func (p *Pipeline) SetEntries(entries cond.Entries) []record.Record {
	current := p.Plan()
	if entries == p.Entries() || !slices.ContainsFunc(current.Lists.SetEntries(entries, nil), current.ReadsList) {
		return nil
	}
	if p.stale.router == nil {
		p.stale.router = current.NewRouter(nil)
	}
	p.stale.revision, p.stale.lastArrival, p.stale.events = current.Lists.Revision(), p.arrivals, p.buffered.Len()
	p.expected.stale = true
	clear(p.expected.members)
	return p.catchUp(false)
}

// staleRoutes tells which events were routed under earlier entries. Each is routed again when it leaves the buffer,
// so only once, however often the entries change while it waits.
type staleRoutes struct {
	// revision is that of the plan's lists at the last change, and lastArrival that of the last event before it.
	revision, lastArrival uint64
	// events is at least how many of them still wait.
	events int
	router *plan.Router
}

func (s *staleRoutes) renew(ref plan.Ref) plan.Ref {
	if ref.Arrival > s.lastArrival {
		return ref
	}
	s.events--
	return s.router.Reroute(ref)
}
