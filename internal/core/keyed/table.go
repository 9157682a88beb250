// Package keyed stores state by key and by deadline. It knows nothing of what the state is.
//
// A [Shard] holds one owner's entries, such as a rule's, in the order of their deadlines. Start there. Shards share a
// [Table], which finds all their entries for a key with one look-up. Neither is safe for concurrent use, but
// a [Cut] of a shard can be saved in the background.
package keyed

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// Entry is one owner's state for one key.
type Entry[S, O any] struct {
	State S
	key   string
	next  *Entry[S, O] // in its bucket
	shard *Shard[S, O]
	hash  Hash
	timer int32 // its index in shard.timers

	version atomic.Uint32 // see Cut
	change  int32         // its index in shard.changed, if it has changed since the latest cut
}

// Key returns the entry's key.
func (e *Entry[S, O]) Key() string { return e.key }

// Owner returns the owner of the entry's shard.
func (e *Entry[S, O]) Owner() O { return e.shard.owner }

// Hash is a key's hash. It differs between processes, so that nobody can choose keys that collide.
type Hash uint32

var seed = maphash.MakeSeed()

// HashOf returns a key's hash.
func HashOf(key string) Hash { return Hash(maphash.String(seed, key)) }

// Table is a hash table whose chains run through its entries. It takes about 8 bytes a key where a map takes
// over 40, shrinks as keys go, and lets another goroutine do the hashing. The zero Table is empty.
type Table[S, O any] struct {
	buckets []*Entry[S, O]
	entries int
}

const minBuckets = 8

// First returns an entry of the key, or nil.
func (t *Table[S, O]) First(key string, hash Hash) *Entry[S, O] {
	if t.entries == 0 {
		return nil
	}
	return (*t.bucket(hash)).find(key, hash)
}

// Bucket returns the first of the entries that share a bucket with a hash, or nil. It does not read the entry.
func (t *Table[S, O]) Bucket(hash Hash) *Entry[S, O] {
	if t.entries == 0 {
		return nil
	}
	return *t.bucket(hash)
}

// Link returns the entry's hash and the next entry of its bucket, for a walk that compares no keys.
func (e *Entry[S, O]) Link() (Hash, *Entry[S, O]) { return e.hash, e.next }

// Prefetch pulls the entry's key into the processor's cache by reading a byte of it, which it returns so that
// the compiler keeps the read. The cache misses of many calls in a row overlap.
func (e *Entry[S, O]) Prefetch() byte {
	if e.key == "" {
		return 0
	}
	return e.key[0]
}

// Next returns the next entry of the same key, or nil. Call it before e is removed.
func (e *Entry[S, O]) Next() *Entry[S, O] { return e.next.find(e.key, e.hash) }

func (e *Entry[S, O]) find(key string, hash Hash) *Entry[S, O] {
	for e != nil && (e.hash != hash || e.key != key) {
		e = e.next
	}
	return e
}

func (t *Table[S, O]) bucket(hash Hash) **Entry[S, O] {
	return &t.buckets[int(hash)&(len(t.buckets)-1)]
}

func (t *Table[S, O]) insert(e *Entry[S, O]) {
	t.entries++
	if t.entries > len(t.buckets) {
		t.resize(max(minBuckets, 2*len(t.buckets)))
	}
	bucket := t.bucket(e.hash)
	e.next, *bucket = *bucket, e
}

func (t *Table[S, O]) remove(e *Entry[S, O]) {
	link := t.bucket(e.hash)
	for *link != e {
		link = &(*link).next
	}
	*link, e.next = e.next, nil
	t.entries--
	if len(t.buckets) > minBuckets && t.entries < len(t.buckets)/8 {
		t.resize(len(t.buckets) / 2)
	}
}

// resize keeps the order of a key's entries, so that a walk with Next survives it.
func (t *Table[S, O]) resize(size int) {
	old := t.buckets
	t.buckets = make([]*Entry[S, O], size)
	for _, e := range old {
		var reversed *Entry[S, O]
		for e != nil {
			next := e.next
			e.next, reversed = reversed, e
			e = next
		}
		for e = reversed; e != nil; {
			next, bucket := e.next, t.bucket(e.hash)
			e.next, *bucket = *bucket, e
			e = next
		}
	}
}

// Groups is how many key groups there are. A worker owns whole groups, and an image has a part for each.
const Groups = 128

// GroupOf returns a key's group. Unlike [HashOf], it is the same in every process, because stored images depend on it.
func GroupOf(key string) int { return int(xxhash.Sum64String(key) % Groups) }
