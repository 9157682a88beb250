package operator

import (
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/plan"
)

// anyTable is a table, whatever the type of its state.
type anyTable interface {
	// offer offers an event to each shard that has state for its key.
	// If the class has only one rule, it need not look for a second entry.
	offer(t *Task, route *plan.Route, oneRule bool)
	// bucket returns the first entry of a hash's bucket, or nil.
	bucket(hash keyed.Hash) entry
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
	return (*typedEntry[S])(e)
}

// entry is one key's state in one shard, whatever its type.
type entry interface {
	// expire passes its deadlines up to a time.
	expire(until int64)
	hash() keyed.Hash
	// next returns the next entry of its bucket, or nil.
	next() entry
	// first returns the first entry of its bucket.
	first() entry
	prefetchKey() byte
	prefetchState(p *prefetcher)
}

type typedEntry[S any] keyed.Entry[S, *shard[S]]

func (t *typedEntry[S]) entry() *keyed.Entry[S, *shard[S]] { return (*keyed.Entry[S, *shard[S]])(t) }

func (t *typedEntry[S]) expire(until int64) {
	e := t.entry()
	e.Owner().expireEntry(e, until)
}

func (t *typedEntry[S]) hash() keyed.Hash {
	hash, _ := t.entry().Link()
	return hash
}

func (t *typedEntry[S]) next() entry {
	_, next := t.entry().Link()
	return entryOf(next)
}

func (t *typedEntry[S]) first() entry { return t.entry().Owner().table.bucket(t.hash()) }

func (t *typedEntry[S]) prefetchKey() byte { return t.entry().Prefetch() }

func (t *typedEntry[S]) prefetchState(p *prefetcher) {
	s := t.entry().Owner()
	p.readsText = p.readsText || p.expiring && !s.rule.NoTimeouts || !p.expiring && s.rule.ReadsSteps
	s.operator.Prefetch(&t.State, p)
}
