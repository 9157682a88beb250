package event

import "encoding/binary"

// A slot is a tag and eight bytes: a Value's Bits, or a span of the raw event.
const slotSize = 9

// slotTag says how to read a slot. The tags up to tagObject equal their Kind.
type slotTag uint8

const (
	tagNull   = slotTag(Nil)
	tagBool   = slotTag(Bool)
	tagInt    = slotTag(Int)
	tagFloat  = slotTag(Float)
	tagString = slotTag(String) // spans the text between the quotes, which needs no decoding
	tagArray  = slotTag(Array)
	tagObject = slotTag(Object)

	tagLiteral   = tagObject + 1 // spans JSON that Get must still decode
	tagMissing   = tagObject + 2
	tagUnscanned = tagObject + 3
)

func putSlot(slots []byte, at int, tag slotTag, bits uint64) {
	slot := slots[at : at+slotSize]
	slot[0] = byte(tag)
	binary.LittleEndian.PutUint64(slot[1:], bits)
}

func span(start, end int) uint64 { return uint64(start) | uint64(end)<<32 }

func spanOf(raw string, span uint64) string { return raw[uint32(span) : span>>32] }

// load returns the eight bytes at s[i:], the first one lowest. It compiles to one load.
func load(s string, i int) uint64 {
	s = s[i : i+8]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
