package event

import (
	"math/bits"
	"unicode/utf8"
)

// The methods in this file take the padded event and the index at which
// something begins. They return the index after it, or failed.

// object scans an object in which fields lie, and fills their slots. It is the
// hottest loop in the product, so the usual values are handled inline.
func (s *Scanner) object(text string, i int, n *node, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep()
	}
	for member := 0; text[i] != '}'; member = min(member+1, maxHints-1) {
		var child *node
		ahead := text[i : i+16]
		if h := &n.hints[member]; h.startsLike(load(ahead, 0), load(ahead, 8)) && h.endsLike(text, i) {
			i, child = i+h.size, h.child
		} else {
			var closed bool
			i, child, closed = s.unhintedKey(text, i, n, member)
			if closed || i == failed {
				return i
			}
		}

		start, word := i, load(text, i)
		var tag slotTag
		var payload uint64
		switch first := byte(word); {
		case first == '"':
			i++
			stops := stringStops(load(text, i))
			for ; stops == 0; stops = stringStops(load(text, i)) {
				i += 8
			}
			i += bits.TrailingZeros64(stops) >> 3
			if text[i] == '"' {
				tag, payload = tagString, span(start+1, i)
				i++
			} else {
				i, tag, payload = s.unusualString(text, start, i, child != nil)
			}
		case isDigit(first) && child == nil:
			i = s.skipNumber(text, i)
		case isDigit(first) || first == '-':
			i, tag, payload = s.number(text, i)
		case uint32(word) == wordTrue:
			i, tag, payload = i+4, tagBool, 1
		case word&(1<<40-1) == wordFalse:
			i, tag = i+5, tagBool
		default:
			i, tag, payload = s.otherValue(text, i, child, depth)
		}
		if i == failed {
			return failed
		}
		if child == nil {
			continue
		}
		if child.slot != noSlot {
			putSlot(s.slots, child.slot, tag, payload)
		}
		if child.flat != nil {
			s.noteFlat(child, tag, payload)
		}
		if tag != tagObject {
			s.forgetBelow(child)
		}
	}
	return i + 1
}

// The keywords as load reads them.
const (
	wordTrue  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	wordFalse = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)

// forgetBelow clears the slots below a key. If a key is repeated, its last value replaces the earlier ones entirely.
func (s *Scanner) forgetBelow(n *node) {
	for _, at := range n.below {
		s.slots[at] = byte(tagMissing)
	}
}

// unhintedKey reads from the opening brace or the previous value up to the next value, and stores that text as a hint.
// closed says that the object ended instead.
func (s *Scanner) unhintedKey(text string, start int, n *node, member int) (i int, child *node, closed bool) {
	spare := &n.spares[member]
	if spare.startsLike(load(text, start), load(text, start+8)) && spare.endsLike(text, start) {
		return start + spare.size, spare.child, false
	}
	i, closed = s.nextItem(text, start, member == 0, '}')
	if closed || i == failed {
		return i, nil, closed
	}
	key, i := s.key(text, i)
	if i == failed {
		return failed, nil, false
	}
	child = n.children[unquote(key)]
	if i-start <= maxHint && utf8.ValidString(key) { // a hint would hide it from WasUTF8
		*spare = n.hints[member]
		n.hints[member].set(text, start, i, child)
	}
	if member+1 == len(n.hints) && len(n.hints) < maxHints {
		n.hints, n.spares = append(n.hints, noHint), append(n.spares, noHint)
	}
	return i, child, false
}

// nextItem steps over a container's opening bracket if first, and else over a
// comma. If the container ends instead, it steps over that and reports closed.
func (s *Scanner) nextItem(text string, i int, first bool, closer byte) (next int, closed bool) {
	if first {
		i++
	}
	i = skipSpace(text, i)
	switch {
	case text[i] == closer:
		return i + 1, true
	case first:
		return i, false
	case text[i] == ',':
		return skipSpace(text, i+1), false
	}
	return s.unexpected(text, i), false
}

// key returns a key with its quotes, and the index of its value.
func (s *Scanner) key(text string, start int) (literal string, i int) {
	if text[start] != '"' {
		return "", s.unexpected(text, start)
	}
	end, _ := s.stringEnd(text, start+1)
	if end == failed {
		return "", failed
	}
	i = skipSpace(text, end)
	if text[i] != ':' {
		return "", s.unexpected(text, i)
	}
	return text[start:end], skipSpace(text, i+1)
}

// otherValue scans any value, and returns its slot as well.
func (s *Scanner) otherValue(text string, i int, n *node, depth int) (end int, tag slotTag, payload uint64) {
	i = skipSpace(text, i)
	if text[i] == '{' && n != nil && n.children != nil {
		s.forgetBelow(n)
		end = s.object(text, i, n, depth+1)
	} else {
		end = s.skipValue(text, i, depth)
	}
	switch text[i] {
	case '{':
		return end, tagObject, span(i, end)
	case '[':
		return end, tagArray, span(i, end)
	case 'n':
		return end, tagNull, 0
	}
	return end, tagLiteral, span(i, end)
}

// skipValue only validates. depth is that of the container around the value.
func (s *Scanner) skipValue(text string, i, depth int) int {
	switch text[i] {
	case '"':
		end, _ := s.stringEnd(text, i+1)
		return end
	case '{':
		return s.skipContainer(text, i, '}', depth+1)
	case '[':
		return s.skipContainer(text, i, ']', depth+1)
	case 't':
		return s.keyword(text, i, "true")
	case 'f':
		return s.keyword(text, i, "false")
	case 'n':
		return s.keyword(text, i, "null")
	}
	return s.skipNumber(text, i)
}

func (s *Scanner) skipContainer(text string, i int, closer byte, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep()
	}
	for first := true; i != failed; first = false {
		var closed bool
		i, closed = s.nextItem(text, i, first, closer)
		if closed {
			break
		}
		if closer == '}' && i != failed {
			_, i = s.key(text, i)
		}
		if i != failed {
			i = s.skipValue(text, i, depth)
		}
	}
	return i
}

func (s *Scanner) keyword(text string, i int, word string) int {
	for k := range len(word) {
		if text[i+k] != word[k] {
			return s.unexpected(text, i+k)
		}
	}
	return i + len(word)
}

func skipSpace(text string, i int) int {
	for isSpace(text[i]) {
		i++
	}
	return i
}
