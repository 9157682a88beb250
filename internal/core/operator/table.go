package operator

import (
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/prefetch"
)

// anyTable is a table, whatever the type of its state.
type anyTable interface {
	// offer offers an event to each shard that has state for its key.
	// If the class has only one rule, it need not look for a second entry.
	offer(t *Task, route *plan.Route, oneRule bool)
	// bucket returns the first entry of a hash's bucket, or nil, and starts to load it.
	bucket(hash keyed.Hash) entry
	PrefetchBucket(hash keyed.Hash)
}

// table holds the entries of a class's rules of one kind, so that one look-up finds a key's state in all of them.
type table[S any] struct {
	keyed.Table[S, *shard[S]]
	// Working memory that the shards share, since they would otherwise allocate it for each call.
	fresh S
	due   [prefetchBatch]*keyed.Entry[S, *shard[S]]
}

// tableOf returns a class's table for a type of state, and makes it if need be.
func tableOf[S any](c *class) *table[S] {
	for _, t := range c.tables {
		if found, ok := t.(*table[S]); ok {
			return found
		}
	}
	t := new(table[S])
	c.tables = append(c.tables, t)
	return t
}

func (t *table[S]) offer(task *Task, route *plan.Route, oneRule bool) {
	for e := t.First(route.Key, route.Hash); e != nil; {
		var next *keyed.Entry[S, *shard[S]]
		if !oneRule {
			next = e.Next() // offer may remove e
		}
		if s := e.Owner(); s.takes(task) {
			s.offer(e, task)
		}
		e = next
	}
}

func (t *table[S]) bucket(hash keyed.Hash) entry { return entryOf(t.Bucket(hash)) }

func entryOf[S any](e *keyed.Entry[S, *shard[S]]) entry {
	if e == nil {
		return nil
	}
	prefetch.Value(e)
	return (*typedEntry[S])(e)
}

// entry is one key's state in one shard, whatever its type.
type entry interface {
	// expire passes its deadlines up to a time.
	expire(until int64)
	// follow is for a walk through a bucket that compares no keys. If the entry has the hash, it starts to load its key.
	// Otherwise it returns the next entry, or nil, and starts to load that.
	follow(hash keyed.Hash) (next entry, found bool)
	// prefetchLinks starts to load the entry's bucket, and prefetchChain the first entry there. Removing the entry reads them.
	prefetchLinks()
	prefetchChain()
	prefetchState(p *prefetcher) (more bool)
}

type typedEntry[S any] keyed.Entry[S, *shard[S]]

func (t *typedEntry[S]) entry() *keyed.Entry[S, *shard[S]] { return (*keyed.Entry[S, *shard[S]])(t) }

func (t *typedEntry[S]) expire(until int64) {
	e := t.entry()
	e.Owner().expireEntry(e, until)
}

func (t *typedEntry[S]) follow(hash keyed.Hash) (entry, bool) {
	own, next := t.entry().Link()
	if own != hash {
		return entryOf(next), false
	}
	prefetch.Text(t.entry().Key())
	return nil, true
}

func (t *typedEntry[S]) prefetchLinks() {
	hash, _ := t.entry().Link()
	t.entry().Owner().table.PrefetchBucket(hash)
}

func (t *typedEntry[S]) prefetchChain() {
	hash, _ := t.entry().Link()
	if first := t.entry().Owner().table.Bucket(hash); first != t.entry() {
		prefetch.Value(first)
	}
}

func (t *typedEntry[S]) prefetchState(p *prefetcher) bool {
	s := t.entry().Owner()
	p.readsText = !p.expiring || !s.noTimeouts // a condition may read them, and so does a record
	return s.operator.Prefetch(&t.State, p)
}
