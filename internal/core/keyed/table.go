// Package keyed stores state by key and by deadline. It knows nothing of what the state is.
//
// A [Shard] holds one owner's entries, such as a rule's, in the order of their deadlines. Start there. Shards share a
// [Table], which finds all their entries for a key with one look-up. Neither is safe for concurrent use, but
// a [Cut] of a shard can be saved in the background.
package keyed

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/cepd/cepd/internal/core/prefetch"
)

// Entry is one owner's state for one key.
type Entry[S, O any] struct {
	State S
	key   string
	next  *Entry[S, O] // in its bucket
	shard *Shard[S, O]
	hash  Hash
	timer int32 // its place in shard.timers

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
	// sparseRemovals counts those since the table was last an eighth full.
	sparseRemovals int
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

// PrefetchBucket starts to load the bucket of a hash.
func (t *Table[S, O]) PrefetchBucket(hash Hash) {
	if t.entries > 0 {
		prefetch.Value(t.bucket(hash))
	}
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
		t.resize(bucketsFor(t.entries))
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
	t.sparseRemovals++
	if t.entries >= len(t.buckets)/8 {
		t.sparseRemovals = 0
	}
	// The keys of tumbling windows all go at once and come back, so a table shrinks only once it has stayed sparse.
	if t.sparseRemovals > len(t.buckets)/8 && len(t.buckets) > minBuckets {
		t.resize(bucketsFor(2 * t.entries))
	}
}

func bucketsFor(entries int) int { return 1 << bits.Len(uint(max(minBuckets, entries)-1)) }

// resize keeps the order of a key's entries, so that a walk with Next survives it.
func (t *Table[S, O]) resize(size int) {
	old := t.buckets
	t.buckets, t.sparseRemovals = make([]*Entry[S, O], size), 0
	for i, e := range old {
		const ahead = 32
		if i+ahead < len(old) {
			prefetch.Value(old[i+ahead])
		}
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
