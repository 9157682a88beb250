package event

const (
	noSlot = -1
	// maxHint is the length of the longest text that a hint remembers.
	maxHint = 64
	// maxHints bounds the hints of an object. Its further members share the last.
	maxHints = 256
)

// node is a key on the way to some field. The nodes form a tree of paths.
type node struct {
	slot     int // the offset of its slot, or noSlot
	flat     []flatUse
	children map[string]*node
	below    []int  // the slots of all its descendants
	hints    []hint // for each member of its object, the text before it in the last event
	spares   []hint // the hints before those, for input that alternates between two shapes
}

func newNode() *node {
	return &node{slot: noSlot, hints: []hint{noHint}, spares: []hint{noHint}}
}

func (n *node) add(path []string, slot int) {
	for _, key := range path {
		n.below = append(n.below, slot)
		n = n.child(key)
	}
	n.slot = slot
}

// child adds the node of a key if there is none.
func (n *node) child(key string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[key] == nil {
		n.children[key] = newNode()
	}
	return n.children[key]
}

// hint remembers the text that led to a member's value, such as `, "user": `.
// Producers write their keys in a steady order, so comparing two words mostly
// does the work of validating the punctuation and looking up the key.
type hint struct {
	words, masks [2]uint64 // the first 16 bytes
	size         int
	child        *node // nil if no field lies under the key
	rest         [maxHint - 16]byte
}

// noHint matches no text.
var noHint = hint{words: [2]uint64{1}}

// set remembers text[start:end], which is at most maxHint bytes.
func (h *hint) set(text string, start, end int, child *node) {
	h.size, h.child = end-start, child
	for w := range h.words {
		width := min(max(h.size-8*w, 0), 8)
		h.masks[w] = 1<<(8*uint(width)) - 1
		h.words[w] = load(text, start+8*w) & h.masks[w]
	}
	if h.size > 16 {
		copy(h.rest[:], text[start+16:end])
	}
}

// startsLike compares the first 16 bytes of the hint with those of text.
func (h *hint) startsLike(first, second uint64) bool {
	return (first&h.masks[0]^h.words[0])|(second&h.masks[1]^h.words[1]) == 0
}

// endsLike compares the rest of the hint with text[i:].
func (h *hint) endsLike(text string, i int) bool {
	return h.size <= 16 || text[i+16:i+h.size] == string(h.rest[:h.size-16])
}
