package event

import "slices"

// noSlot is the offset of a slot that lies before the header, in the margin, where nothing reads it.
const noSlot = -headerSize - slotSize

// node is a key on the way to some field. The nodes form a tree of paths.
type node struct {
	name string
	word uint64 // lastWord(name)
	// plain says that its name fits its word, that it is the last in its bucket, and that it has no children.
	plain bool
	next  *node // the next of its parent's children in the same bucket

	slot     int // the offset of its slot, or noSlot
	flat     []flatUse
	below    []int           // the slots of all its descendants
	byBucket *[buckets]*node // its children, or nil if it has none
}

// unwanted is the node of a key that leads to no field, and stands in the buckets that are empty.
var unwanted = node{plain: true, slot: noSlot}

func newNode() *node { return &node{slot: noSlot} }

func (n *node) add(path []string, slot int) {
	for _, key := range path {
		n.below = append(n.below, slot)
		n = n.child(key)
	}
	n.slot = slot
}

// child adds the node of a key if there is none.
func (n *node) child(name string) *node {
	word := lastWord(name)
	if known := n.find(name, word); known != nil {
		return known
	}
	if n.byBucket == nil {
		n.byBucket, n.plain = (*[buckets]*node)(slices.Repeat([]*node{&unwanted}, buckets)), false
	}
	c, first := &node{name: name, word: word, slot: noSlot}, &n.byBucket[bucketOf(word)]
	if *first != &unwanted {
		c.next = *first
	}
	c.plain, *first = c.next == nil && len(name) < 8, c
	return c
}

// find returns the child of a name, whose lastWord is given, or nil.
func (n *node) find(name string, word uint64) *node {
	if n.byBucket == nil {
		return nil
	}
	c := n.byBucket[bucketOf(word)]
	for c != nil && (c.word != word || len(c.name) != len(name) || len(name) > 8 && c.name != name) {
		c = c.next
	}
	return c
}

// lastWord returns the eight bytes before a name's closing quote, with zeros before its opening quote.
// Names are hashed by their ends, since those of one event often share a prefix.
func lastWord(name string) uint64 {
	if len(name) >= 8 {
		return load(name, len(name)-8)
	}
	word := uint64('"') << 56
	for i := range len(name) {
		word = word>>8 | uint64(name[i])<<56
	}
	return word
}

const (
	buckets    = 256
	hashFactor = 0x1e3779b97f4a7c15
)

func bucketOf(word uint64) uint8 { return uint8(word * hashFactor >> 56) }
