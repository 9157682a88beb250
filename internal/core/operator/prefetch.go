package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
)

// prefetcher reads into the cache what a worker is about to need. A key's state is a chain of pointers that is seldom
// there. Following one link of many chains at a time lets the processor wait for them all at once, which saves about
// a third of a worker's time. It changes no result.
type prefetcher struct {
	entries  []entry
	attempts []*record.Attempt
	events   []*event.Event
	features []*featureState
	// expiring says that the entries are about to pass a deadline, and readsText that their events will be read.
	expiring, readsText bool
	sum                 byte // keeps the compiler from dropping the reads
}

// prefetchBatch is how many tasks or entries are prefetched together.
const prefetchBatch = 32

func (p *prefetcher) tasks(tasks []Task, classes []*class) {
	sum := p.sum
	for i := range tasks {
		sum += tasks[i].Prefetch()
	}
	p.entries, p.events = p.entries[:0], p.events[:0]
	for i := range tasks {
		route, found := tasks[i].route(), len(p.entries)
		for _, t := range classes[route.Class].tables {
			if e := t.peek(route.Hash); e != nil {
				p.entries = append(p.entries, e)
			}
		}
		if len(p.entries) > found || route.Start != plan.NoStart {
			p.events = append(p.events, &tasks[i].Event)
		}
	}
	for _, e := range p.events {
		sum += e.Prefetch()
	}
	p.sum = sum
	p.states(p.entries, false)
}

func (p *prefetcher) states(entries []entry, expiring bool) {
	sum := p.sum
	for _, e := range entries {
		sum += e.prefetchKey()
	}
	p.attempts, p.events, p.features = p.attempts[:0], p.events[:0], p.features[:0]
	p.expiring, p.readsText = expiring, false
	for _, e := range entries {
		e.prefetchState(p)
	}
	for _, s := range p.features {
		sum += s.Prefetch()
	}
	for _, s := range p.features {
		sum += s.PrefetchRows()
	}
	for _, a := range p.attempts {
		p.events = append(p.events, a.Last(), a.First())
	}
	for _, e := range p.events {
		sum += byte(e.Size())
	}
	for i := 0; p.readsText && i < len(p.events); i++ {
		sum += p.events[i].Prefetch()
	}
	p.sum = sum
}
