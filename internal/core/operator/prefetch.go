package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/prefetch"
)

// prefetcher loads into the cache what a worker is about to need. A key's state is a chain of pointers that is seldom
// there. Following one link of many chains at a time lets the processor wait for them all at once, which saves about
// a third of a worker's time. It changes no result.
type prefetcher struct {
	walks   []walk
	entries []entry
	shards  []Shard
	// events are those that states hold, and whose text may be read.
	events []*event.Event
	// depth is how many pointers from the state the last call of Operator.Prefetch has loaded.
	depth int
	// expiring says that the entries are about to pass a deadline, and readsText that the current one's events may be read.
	expiring, readsText bool
}

// walk is the search of a bucket for an event's key, by its hash alone.
type walk struct {
	at   entry
	hash keyed.Hash
}

// prefetchBatch is how many tasks or entries are prefetched together.
const prefetchBatch = 32

func (p *prefetcher) tasks(tasks []Task, classes []*class) {
	for i := range tasks {
		prefetch.Value(tasks[i].Routed)
	}
	for i := range tasks {
		route := tasks[i].route()
		tasks[i].Prefetch()
		if c := classes[route.Class]; len(c.members) > fewShards && route.Start >= 0 {
			p.shards = append(p.shards, c.members[c.Starts.Rules[route.Start]].Shard)
		}
		for _, t := range classes[route.Class].tables {
			t.PrefetchBucket(route.Hash)
		}
	}
	for i := range tasks {
		route := tasks[i].route()
		for _, t := range classes[route.Class].tables {
			if first := t.bucket(route.Hash); first != nil {
				p.walks = append(p.walks, walk{first, route.Hash})
			}
		}
	}
	p.walk()
	p.loadShards()
	p.states(false)
}

// Up to fewShards stay in the cache.
const fewShards = 16

// loadShards loads p.shards, and empties that.
func (p *prefetcher) loadShards() {
	const depths = 3
	for depth := range depths {
		for _, s := range p.shards {
			s.prefetch(depth)
		}
	}
	clear(p.shards)
	p.shards = p.shards[:0]
}

// due is for entries that are already being loaded.
func (p *prefetcher) due(entries []entry) {
	for _, e := range entries {
		e.prefetchLinks()
	}
	p.entries = append(p.entries, entries...)
	p.states(true)
	for _, e := range entries {
		e.prefetchChain()
	}
}

// walk takes one step of all walks at a time, and adds the entries that they find.
func (p *prefetcher) walk() {
	for len(p.walks) > 0 {
		left := p.walks[:0]
		for _, w := range p.walks {
			if next, found := w.at.follow(w.hash); found {
				p.entries = append(p.entries, w.at)
			} else if next != nil {
				left = append(left, walk{next, w.hash})
			}
		}
		p.walks = left
	}
}

func (p *prefetcher) states(expiring bool) {
	p.expiring, p.events = expiring, p.events[:0]
	for p.depth = 0; len(p.entries) > 0; p.depth++ {
		left := p.entries[:0]
		for _, e := range p.entries {
			if e.prefetchState(p) {
				left = append(left, e)
			}
		}
		p.entries = left
	}
	for _, e := range p.events {
		e.Prefetch()
	}
}
