//nolint:unused // The linter does not see what the assembly uses.
package event

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// This file scans an event with AVX2, in two passes whose speed does not rest on earlier events:
//
//  1. strings_amd64.s copies it 64 bytes at a time, checks what is in its strings, and lists where each ends.
//  2. parse_amd64.s does what grammar.go does, but steps over a string by that list, and over a number by one vector.
//
// They accept only valid events, but not all of those. They give up on one that is very long or deep, or has invalid UTF-8,
// a number of over 32 bytes or with an exponent of three digits, or an escape in a key that could be a field's.

const (
	blockSize = 64
	// mostIndexed is the longest event to be indexed. It lets a position fit 16 bits, and keeps short the time
	// in assembly, which cannot be preempted.
	mostIndexed = math.MaxUint16
	// stackBytes is the room that parse has for frames, which limits the nesting.
	stackBytes, frameBytes = 2048, int(unsafe.Sizeof(frame{}))
	deepestIndexed         = stackBytes / frameBytes

	controlSpaces = 1<<'\t' | 1<<'\n' | 1<<'\r'
	keywordCount  = 16
)

// index is the working memory of the assembly.
type index struct {
	enabled        bool
	mostFrameBytes int
	// lastBytes is 16 zeros and 16 bytes of ones, so the 16 from n on are a mask for the last n bytes of a vector.
	lastBytes [32]byte

	// Of the event in hand.
	short        [blockSize]byte // a copy that is filled up with spaces, if it is less than a block
	strings      []stringEntry   // its keys and other strings, in order
	marked       uint32          // the entries from here on are not marked as escaped
	ascii        bool
	otherNumbers bool // a slot may hold a number as a tagLiteral
}

type stringEntry struct {
	end     uint16 // the position of the closing quote
	escaped bool
}

// frame is what parse sets aside while it is in a nested container.
type frame struct {
	names         *[buckets]*node
	child         *node
	start, closer int
}

// findStringsAndParse copies an event of at least a block to s.padded, and fills the slots.
// It returns the position after the object at its start, or failed. The event must not end in a backslash.
//
//go:noescape
func findStringsAndParse(s *Scanner, text string) (end int)

// parse is the second half of that. It stores pointers to nodes in s.flatKeys without telling
// the garbage collector, which finds them from s.root.
//
//go:noescape
func parse(s *Scanner, text string) (end int) //nolint:unused // The assembly jumps to it.

// vectorConstants each repeat a byte, or the factors by which JOIN_DIGITS weighs neighbours.
type vectorConstants struct {
	quote, backslash, x0f, x46, x76, x9f, tens, hundreds, tenThousands [32]byte
}

// keywordEntry has the text of true, false or null as a masked word, and its slot.
type keywordEntry struct {
	word, mask, payload uint64
	size                uint8
	tag                 slotTag
}

var (
	constants = vectorConstants{
		quote: repeated('"'), backslash: repeated('\\'), x0f: repeated(0x0f), x46: repeated(0x46), x76: repeated(0x76), x9f: repeated(0x9f),
		tens: repeated(10, 1), hundreds: repeated(100, 0, 1, 0), tenThousands: repeated(10000%256, 10000/256, 1, 0),
	}
	keywords = keywordTable()
	isHex    = hexTable()
	spaces   = [blockSize]byte(bytes.Repeat([]byte(" "), blockSize))
)

func repeated(pattern ...byte) [32]byte { return [32]byte(bytes.Repeat(pattern, 32)) }

func keywordTable() (table [keywordCount]keywordEntry) {
	for i := range table {
		table[i].word = 1 // which no text matches, since the mask is 0
	}
	table['t'%keywordCount] = keywordEntry{wordTrue, 1<<32 - 1, 1, 4, tagBool}
	table['f'%keywordCount] = keywordEntry{wordFalse, 1<<40 - 1, 0, 5, tagBool}
	table['n'%keywordCount] = keywordEntry{wordNull, 1<<32 - 1, 0, 4, tagNull}
	return table
}

func hexTable() (table [256]bool) {
	for _, c := range "0123456789abcdefABCDEF" {
		table[c] = true
	}
	return table
}

func newIndex(maxDepth int) index {
	x := index{
		enabled:        cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT,
		mostFrameBytes: (min(maxDepth, deepestIndexed) - 1) * frameBytes,
	}
	for i := 16; i < len(x.lastBytes); i++ {
		x.lastBytes[i] = 0xff
	}
	return x
}

// scanIndexed copies an event that starts with a brace and fills the slots, or gives up and leaves them in disorder.
func (s *Scanner) scanIndexed(raw string) bool {
	x, text := &s.index, raw
	if !x.enabled || len(raw) > mostIndexed || raw[len(raw)-1] != '}' {
		return false
	}
	if most := len(raw)/2 + blockSize; most > len(x.strings) {
		x.strings = make([]stringEntry, most+most/2)
	}
	if len(raw) < blockSize {
		x.short = spaces
		copy(x.short[:], raw)
		text = alias(x.short[:])
	}
	x.otherNumbers = false
	end := findStringsAndParse(s, text)
	if x.marked > 0 {
		clear(x.strings[:x.marked])
		x.marked = 0
	}
	if end != len(raw) || !x.ascii && !utf8.ValidString(raw) {
		return false
	}
	if x.otherNumbers {
		s.readOtherNumbers(alias(s.padded))
	}
	return true
}

// readOtherNumbers works out the numbers that parse did not, so that Get need not do so each time.
func (s *Scanner) readOtherNumbers(text string) {
	for at := 0; at < len(s.slots); at += slotSize {
		if slotTag(s.slots[at]) != tagLiteral {
			continue
		}
		if start := int(binary.LittleEndian.Uint32(s.slots[at+1:])); text[start] != '"' {
			_, tag, payload := s.number(text, start)
			putSlot(s.slots, at, tag, payload)
		}
	}
}
