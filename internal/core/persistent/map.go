// Package persistent has a map that is never changed: an edit returns a new map, which shares most of the old one.
//
// It is written by hand because the libraries of such maps cannot skip the shared parts when they compare two maps.
package persistent

import (
	"hash/maphash"
	"iter"
	"slices"
)

// A map is a tree of a fixed depth over the keys' hashes. Its 4,096 leaves suit up to a few hundred thousand keys.
const (
	fanOut = 16
	depth  = 3
)

var seed = maphash.MakeSeed()

// Map is safe for concurrent use. The zero value is empty. Maps that are == have the same content.
type Map[K, V comparable] struct {
	root *node[K, V]
	size int
}

// node has children, or pairs if it is a leaf. An empty node is nil.
type node[K, V comparable] struct {
	children [fanOut]*node[K, V]
	pairs    []pair[K, V]
}

type pair[K, V comparable] struct {
	hash  uint64
	key   K
	value V
}

// Len returns the number of keys.
func (m Map[K, V]) Len() int { return m.size }

// Get returns a key's value, or the zero value.
func (m Map[K, V]) Get(key K) (value V) {
	if m.root == nil {
		return value
	}
	n, hash := m.root, maphash.Comparable(seed, key)
	for path, level := hash, 0; level < depth; path, level = path/fanOut, level+1 {
		n = n.child(path % fanOut)
	}
	return n.get(hash, key)
}

// With returns a map in which a key has a value. The zero value removes the key.
func (m Map[K, V]) With(key K, value V) Map[K, V] {
	hash := maphash.Comparable(seed, key)
	root, growth := m.root.with(pair[K, V]{hash, key, value}, hash, depth)
	return Map[K, V]{root, m.size + growth}
}

// All yields the keys and their values in no particular order.
func (m Map[K, V]) All() iter.Seq2[K, V] { return m.ChangesSince(Map[K, V]{}) }

// ChangesSince yields the keys whose values differ in an old map, with their values in m. It takes time for the edits
// between the two if one was made from the other, and otherwise for all their keys.
func (m Map[K, V]) ChangesSince(old Map[K, V]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { m.root.changesSince(old.root, depth, yield) }
}

func (n *node[K, V]) child(i uint64) *node[K, V] {
	if n == nil {
		return nil
	}
	return n.children[i]
}

func (n *node[K, V]) leaf() []pair[K, V] {
	if n == nil {
		return nil
	}
	return n.pairs
}

func (n *node[K, V]) index(hash uint64, key K) int {
	pairs := n.leaf()
	for i := range pairs {
		if pairs[i].hash == hash && pairs[i].key == key {
			return i
		}
	}
	return -1
}

func (n *node[K, V]) get(hash uint64, key K) (value V) {
	if at := n.index(hash, key); at >= 0 {
		return n.pairs[at].value
	}
	return value
}

func (n *node[K, V]) with(p pair[K, V], path uint64, levels int) (next *node[K, V], growth int) {
	var zero V
	next = new(node[K, V])
	if levels == 0 {
		next.pairs = append(make([]pair[K, V], 0, len(n.leaf())+1), n.leaf()...)
		if at := n.index(p.hash, p.key); at >= 0 {
			next.pairs = slices.Delete(next.pairs, at, at+1)
		}
		if p.value != zero {
			next.pairs = append(next.pairs, p)
		}
		growth = len(next.pairs) - len(n.leaf())
	} else {
		if n != nil {
			next.children = n.children
		}
		next.children[path%fanOut], growth = n.child(path%fanOut).with(p, path/fanOut, levels-1)
	}
	if len(next.pairs) == 0 && next.children == [fanOut]*node[K, V]{} {
		return nil, growth
	}
	return next, growth
}

// changesSince reports whether yield wants more.
func (n *node[K, V]) changesSince(old *node[K, V], levels int, yield func(K, V) bool) bool {
	if n == old {
		return true
	}
	for i := uint64(0); levels > 0 && i < fanOut; i++ {
		if !n.child(i).changesSince(old.child(i), levels-1, yield) {
			return false
		}
	}
	for _, p := range n.leaf() {
		if old.get(p.hash, p.key) != p.value && !yield(p.key, p.value) {
			return false
		}
	}
	var zero V
	for _, p := range old.leaf() {
		if n.index(p.hash, p.key) < 0 && !yield(p.key, zero) {
			return false
		}
	}
	return true
}
