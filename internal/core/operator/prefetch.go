package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/window"
)

// prefetcher reads into the cache what a worker is about to need. A key's state is a chain of pointers that is seldom
// there. Following one link of many chains at a time lets the processor wait for them all at once, which saves about
// a third of a worker's time. It changes no result.
type prefetcher struct {
	walks    []walk
	entries  []entry
	attempts []*record.Attempt
	events   []*event.Event
	features []*featureState
	windows  []*window.State
	matches  []recognize.State
	// expiring says that the entries are about to pass a deadline, and readsText that their events will be read.
	expiring, readsText bool
	sum                 byte // keeps the compiler from dropping the reads
}

// walk is the search of a bucket for an event's key, by its hash alone.
type walk struct {
	at            entry
	wanted, found keyed.Hash
	event         *event.Event
}

// prefetchBatch is how many tasks or entries are prefetched together.
const prefetchBatch = 32

func (p *prefetcher) tasks(tasks []Task, classes []*class) {
	sum := p.sum
	for i := range tasks {
		sum += tasks[i].Prefetch()
	}
	p.entries, p.events, p.walks = p.entries[:0], p.events[:0], p.walks[:0]
	for i := range tasks {
		route, e := tasks[i].route(), &tasks[i].Event
		if route.Start != plan.NoStart {
			p.events = append(p.events, e)
		}
		for _, t := range classes[route.Class].tables {
			if first := t.bucket(route.Hash); first != nil {
				p.walks = append(p.walks, walk{at: first, wanted: route.Hash, event: e})
			}
		}
	}
	p.walk()
	for _, e := range p.events {
		sum += e.Prefetch()
	}
	p.sum = sum
	p.states(p.entries, false)
}

// due also walks the entries' buckets, as removing them will.
func (p *prefetcher) due(entries []entry) {
	p.states(entries, true)
	p.entries, p.walks = p.entries[:0], p.walks[:0]
	for _, e := range entries {
		p.walks = append(p.walks, walk{at: e.first(), wanted: e.hash()})
	}
	p.walk()
}

// walk takes one step of all walks at a time, and adds the entries and events of those that find their key.
func (p *prefetcher) walk() {
	for walks := p.walks; len(walks) > 0; {
		for i := range walks { // a branch on the hash would have each read wait for the one before
			walks[i].found = walks[i].at.hash()
		}
		left := walks[:0]
		for _, w := range walks {
			if w.found == w.wanted {
				p.entries, p.events = append(p.entries, w.at), append(p.events, w.event)
				continue
			}
			w.at = w.at.next()
			if w.at != nil {
				left = append(left, w)
			}
		}
		walks = left
	}
}

func (p *prefetcher) states(entries []entry, expiring bool) {
	sum := p.sum
	for _, e := range entries {
		sum += e.prefetchKey()
	}
	p.attempts, p.events, p.features, p.windows, p.matches = p.attempts[:0], p.events[:0], p.features[:0], p.windows[:0], p.matches[:0]
	p.expiring, p.readsText = expiring, false
	for _, e := range entries {
		e.prefetchState(p)
	}
	for depth := range window.PrefetchDepth {
		for _, s := range p.features {
			sum += s.Prefetch(depth)
		}
		for _, s := range p.windows {
			sum += s.Prefetch(depth)
		}
	}
	for _, s := range p.matches {
		sum += s.Prefetch()
	}
	for _, s := range p.matches {
		sum += s.PrefetchAttempt()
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
