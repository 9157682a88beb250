package event

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"golang.org/x/sys/cpu"
)

// This file scans an event in two passes, which are in index_amd64.s:
//
//  1. findStrings reads 64 bytes at a time. It checks what is in the strings, and lists where each ends.
//  2. parse does what grammar.go does, but steps over a string by that list, and over a number by one vector.
//
// They accept only valid events, but not all of those. They give up on one that is very long or deep, or has a
// number of over 31 bytes or with an exponent of three digits, or an escape in a key that could be a field's.

const (
	blockSize = 64
	// mostIndexed is the longest event to be indexed. It lets a position fit 16 bits, and keeps short the time
	// in assembly, which cannot be preempted.
	mostIndexed = math.MaxUint16
	// deepestIndexed is the deepest nesting to be indexed.
	deepestIndexed = DefaultMaxDepth

	controlSpaces = 1<<'\t' | 1<<'\n' | 1<<'\r'
	keywordCount  = 16
)

// index is what the assembly reads and writes. It stores pointers only to nodes, which the
// Scanner keeps alive anyway, so the garbage collector need not be told.
type index struct {
	strings      []stringEntry
	marked       uint32 // no later entry of strings is marked as escaped
	ascii        bool
	otherNumbers bool // some slot holds a number as a tagLiteral

	names             *[buckets]*node
	flatKeys          *[]flatKey
	frames, framesEnd *frame
	// lastBytes is 16 zeros and 16 bytes of ones, so the 16 from n on are a mask for the last n bytes of a vector.
	lastBytes [32]byte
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

// findStrings reads whole blocks, and up to five bytes after them.
//
//go:noescape
func findStrings(text *byte, size int, x *index) (valid bool)

// parse returns the position after the object at the start of text, or failed. It reads within the margin and the padding.
//
//go:noescape
func parse(text, slots *byte, x *index) (end int)

type vectorConstants struct {
	quote, backslash, x0f, x46, x76, x9f, tens, hundreds, tenThousands [32]byte
}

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
	// filler follows the event. It has no place in JSON outside a string, and is no concern of findStrings.
	filler = [blockSize]byte(bytes.Repeat([]byte{'~'}, blockSize))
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

// newIndex returns nil if the processor lacks the instructions.
func newIndex(s *Scanner) *index {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI1 || !cpu.X86.HasBMI2 || !cpu.X86.HasPOPCNT {
		return nil
	}
	frames := make([]frame, min(s.maxDepth, deepestIndexed))
	x := &index{names: s.root.byBucket, flatKeys: &s.flatKeys, frames: &frames[0], framesEnd: &frames[len(frames)-1]}
	copy(x.lastBytes[16:], bytes.Repeat([]byte{0xff}, 16))
	return x
}

// scanIndexed fills the slots for a padded event that starts with a brace, or gives up and leaves them in disorder.
func (s *Scanner) scanIndexed(text string) bool {
	x := s.index
	if x == nil || s.size > mostIndexed {
		return false
	}
	if most := s.size/2 + blockSize; most > len(x.strings) {
		x.strings = make([]stringEntry, most+most/2)
	}
	*(*[blockSize]byte)(s.padded[s.size:]) = filler
	x.otherNumbers = false
	valid := findStrings(&s.padded[0], s.size, x) && parse(&s.padded[0], &s.text[headerSize], x) == s.size
	if x.marked > 0 {
		clear(x.strings[:x.marked])
		x.marked = 0
	}
	if !valid || !x.ascii && !utf8.Valid(s.padded[:s.size]) {
		return false
	}
	if x.otherNumbers {
		s.readOtherNumbers(text)
	}
	return true
}

// readOtherNumbers works out the numbers that parse did not, so that Get need not do so each time.
func (s *Scanner) readOtherNumbers(text string) {
	for at := 0; at < len(s.slots); at += slotSize {
		start := int(binary.LittleEndian.Uint32(s.slots[at+1:]))
		if slotTag(s.slots[at]) == tagLiteral && text[start] != '"' {
			_, tag, payload := s.number(text, start)
			putSlot(s.slots, at, tag, payload)
		}
	}
}
