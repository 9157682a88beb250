package event

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

const (
	// DefaultMaxDepth is the nesting that a Scanner allows unless it is given a limit.
	DefaultMaxDepth = 64
	// depthCeiling is where encoding/json gives up. It also bounds the scan's recursion.
	depthCeiling = 10000
	// margin and padding are the spare bytes around the copy of an event, so that whole words and blocks can be read near its ends.
	margin, padding = 16, 64
	// mostSlotBytes keeps the offset of the JSON within the header's three bytes.
	mostSlotBytes = 1 << 23
	// failed is returned in place of an index once Scanner.err is set.
	failed = -1
)

var (
	errEmpty     = errors.New("not JSON: empty")
	errNotObject = errors.New("not a JSON object")
	errTooLarge  = errors.New("larger than 4 GiB")
)

// Scanner validates events and finds a fixed set of fields in them. It accepts
// what encoding/json can decode to a map, and reads the same values. Use one for each goroutine.
//
// Where the processor has AVX2, it first tries that (index_amd64.go).
// Whatever is not accepted there goes to the portable parser (grammar.go), which alone reports errors.
type Scanner struct {
	root     *node
	maxDepth int
	index    index

	// text backs Event.text. slots and padded are slices of it.
	text []byte
	// padded holds a copy of the JSON and then a NUL. No JSON token can hold a
	// NUL, so the grammar stops there without ever asking for the length.
	padded []byte
	size   int // of the event in padded
	lead   int // white space cut from its front, which counts in an error's byte offset
	err    error
	// wordBits is the OR of the words of every string that may not be ASCII. With no high bit set, the event is ASCII.
	wordBits uint64

	event  Event
	slots  []byte
	blank  []byte // the slots of an event that has none of the fields
	unseen []int  // the offsets of the slots that no event has filled

	flatKeys []flatKey // of the event in hand
	ways     []int     // by slot, how many of them lead to it
	// The fields of [Schema.EventField], by whether some event has had them in both places.
	notTwice []*Field
	twice    map[*Field]bool
}

// NewScanner returns a scanner for fields of one Schema. It refuses events
// nested deeper than maxDepth, where the event itself is level 1; 0 means
// DefaultMaxDepth.
func NewScanner(fields []*Field, maxDepth int) *Scanner {
	if maxDepth <= 0 {
		maxDepth = DefaultMaxDepth
	}
	s := &Scanner{root: newNode(), maxDepth: min(maxDepth, depthCeiling), twice: map[*Field]bool{}}
	s.index = newIndex(s.maxDepth)
	for _, f := range fields {
		if f.outer == nil {
			s.add(f)
			continue
		}
		if outer, inner := s.add(f.outer), s.add(f.inner); outer && inner {
			s.notTwice = append(s.notTwice, f)
		}
	}
	s.blank = slices.Grow(s.blank, padding) // it is copied in whole blocks
	return s
}

// add gives a field a slot, and reports whether it could. Otherwise Get searches the text for it.
func (s *Scanner) add(f *Field) bool {
	at := f.slot * slotSize
	if at >= mostSlotBytes || len(f.path) > mostScannedKeys {
		return false
	}
	for len(s.blank) <= at {
		s.blank = append(s.blank, make([]byte, slotSize)...)
		s.blank[len(s.blank)-slotSize] = byte(tagUnscanned)
	}
	if slotTag(s.blank[at]) == tagUnscanned {
		s.blank[at] = byte(tagMissing)
		s.unseen = append(s.unseen, at)
		s.root.addField(f, at)
	}
	return true
}

// Scan validates data, which must be one JSON object. The event is valid only until the next Scan; clone it to keep it.
// Once the scanner has seen the size of its input, Scan allocates only for an error or a key with escapes.
func (s *Scanner) Scan(data []byte) (*Event, error) {
	raw := alias(data)
	s.lead = 0
	if raw == "" || raw[0] != '{' || raw[len(raw)-1] != '}' {
		raw = s.trim(raw)
	}
	if raw == "" {
		return nil, errEmpty
	}
	if uint64(len(raw)) > math.MaxUint32 {
		return nil, errTooLarge
	}
	if len(raw) > len(s.padded)-padding {
		s.grow(len(raw))
	}
	s.size, s.wordBits, s.flatKeys = len(raw), 0, s.flatKeys[:0]
	if raw[0] != '{' || !s.scanIndexed(raw) {
		if err := s.scanPortably(raw); err != nil {
			return nil, err
		}
	}
	if s.root.slot != noSlot {
		putSlot(s.slots, s.root.slot, tagObject, span(0, len(raw)))
	}
	if len(s.flatKeys) > 0 {
		s.fillFlat(raw)
	}
	if len(s.notTwice) > 0 {
		s.noteTwice()
	}
	for i := len(s.unseen) - 1; i >= 0; i-- {
		if slotTag(s.slots[s.unseen[i]]) != tagMissing {
			s.unseen = slices.Delete(s.unseen, i, i+1)
		}
	}
	s.event = Event{text: alias(s.text[:headerSize+len(s.slots)+len(raw)])}
	return &s.event, nil
}

func (s *Scanner) scanPortably(raw string) error {
	copy(s.slots, s.blank)
	s.padded[copy(s.padded, raw)] = 0
	s.flatKeys = s.flatKeys[:0]
	switch text := alias(s.padded); {
	case raw[0] == '{' && s.endsAt(text, s.object(text, 0, s.root, 1)):
		return nil
	case raw[0] != '{' && s.endsAt(text, s.skipValue(text, 0, 0)):
		return errNotObject
	}
	return s.err
}

// WasUTF8 reports whether the event that Scan last returned is valid UTF-8. For an ASCII event the check is free.
func (s *Scanner) WasUTF8() bool { return s.wordBits&highBits == 0 || utf8.Valid(s.padded[:s.size]) }

// Seen reports whether some event that this scanner accepted had the field, if only as a null.
func (s *Scanner) Seen(f *Field) bool {
	if f.outer != nil {
		return s.Seen(f.outer) || s.Seen(f.inner)
	}
	at := f.slot * slotSize
	return at < len(s.blank) && slotTag(s.blank[at]) == tagMissing && !slices.Contains(s.unseen, at)
}

func (s *Scanner) trim(text string) string {
	start, end := 0, len(text)
	for start < end && isSpace(text[start]) {
		start++
	}
	for start < end && isSpace(text[end-1]) {
		end--
	}
	s.lead = start
	return text[start:end]
}

func (s *Scanner) grow(size int) {
	s.use(make([]byte, margin+headerSize+len(s.blank)+size+size/2+padding)[margin:])
}

func (s *Scanner) use(buffer []byte) {
	rawStart := headerSize + len(s.blank)
	binary.LittleEndian.PutUint32(buffer, uint32(rawStart)<<8)
	s.text, s.slots, s.padded = buffer, buffer[headerSize:rawStart], buffer[rawStart:]
}

// endsAt reports whether a value that ended at i was all of the event. If not, s.err says why.
func (s *Scanner) endsAt(text string, i int) bool {
	if i != failed && i != s.size {
		s.unexpected(text, skipSpace(text, i))
	}
	return i == s.size
}

func (s *Scanner) unexpected(text string, i int) int {
	r, width := utf8.DecodeRuneInString(text[min(i, s.size):s.size])
	switch {
	case width == 0:
		s.err = fmt.Errorf("not JSON: unexpected end after byte %d", s.lead+s.size)
	case r == utf8.RuneError && width == 1:
		s.err = fmt.Errorf("not JSON: unexpected 0x%02x at byte %d", text[i], s.lead+i+1)
	default:
		s.err = fmt.Errorf("not JSON: unexpected %q at byte %d", r, s.lead+i+1)
	}
	return failed
}

func (s *Scanner) tooDeep() int {
	s.err = fmt.Errorf("nested deeper than %d levels; raise --max-event-depth", s.maxDepth)
	return failed
}
