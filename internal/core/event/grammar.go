package event

import "math/bits"

// The methods in this file take the padded event and the index at which
// something begins. They return the index after it, or failed.

// object scans an object in which fields lie, and fills their slots.
func (s *Scanner) object(text string, i int, n *node, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep()
	}
	for first := true; ; first = false {
		if !first && text[i] == ',' {
			i = skipSpace(text, i+1)
		} else if next, closed := s.nextItem(text, i, first, '}'); closed || next == failed {
			return next
		} else {
			i = next
		}

		var child *node
		word := load(text, i+1)
		size := bits.TrailingZeros64(stringStops(word)) >> 3
		if text[i] == '"' && size < 8 && text[i+1+size:i+3+size] == `":` { // a short, plain key
			child = n.find(text[i+1:i+1+size], load(text, i)<<(56-8*uint(size)))
			i = skipSpace(text, i+3+size)
		} else {
			i, child = s.keyIn(n, text, i)
		}

		var tag slotTag
		var payload uint64
		switch {
		case i == failed:
		case child == nil:
			i = s.skipValue(text, i, depth)
		case text[i] == '{' && child.byBucket != nil:
			start := i
			s.forgetBelow(child)
			i = s.object(text, i, child, depth+1)
			tag, payload = tagObject, span(start, i)
		default:
			s.forgetBelow(child)
			i, tag, payload = s.value(text, i, depth)
		}
		if i == failed {
			return failed
		}
		if child != nil {
			s.put(child, tag, payload)
		}
	}
}

// value scans any value, and returns its slot as well. depth is that of the container around it.
func (s *Scanner) value(text string, start, depth int) (end int, tag slotTag, payload uint64) {
	word := load(text, start)
	switch first := byte(word); {
	case first == '"':
		i := start + 1
		stops := stringStops(load(text, i))
		for ; stops == 0; stops = stringStops(load(text, i)) {
			i += 8
		}
		i += bits.TrailingZeros64(stops) >> 3
		if text[i] == '"' {
			return i + 1, tagString, span(start+1, i)
		}
		return s.unusualString(text, start, i)
	case isDigit(first) || first == '-':
		return s.number(text, start)
	case uint32(word) == wordTrue:
		return start + 4, tagBool, 1
	case word&(1<<40-1) == wordFalse:
		return start + 5, tagBool, 0
	case uint32(word) == wordNull:
		return start + 4, tagNull, 0
	case first == '{':
		tag = tagObject
	case first == '[':
		tag = tagArray
	}
	end = s.skipValue(text, start, depth)
	return end, tag, span(start, end)
}

// The keywords as load reads them.
const (
	wordTrue  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	wordFalse = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
	wordNull  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
)

// put keeps the value of a key on the way to some field.
func (s *Scanner) put(n *node, tag slotTag, payload uint64) {
	if n.slot != noSlot {
		putSlot(s.slots, n.slot, tag, payload)
	}
	if n.flat != nil {
		s.noteFlat(n, tag, payload)
	}
}

// forgetBelow clears the slots below a key. If a key is repeated, its last value replaces the earlier ones entirely.
func (s *Scanner) forgetBelow(n *node) {
	for _, at := range n.below {
		s.slots[at] = byte(tagMissing)
	}
}

// keyIn reads any key up to its value, and returns its node below n, if it has one.
func (s *Scanner) keyIn(n *node, text string, start int) (i int, child *node) {
	key, i := s.key(text, start)
	if i == failed || n.byBucket == nil {
		return i, nil
	}
	name := unquote(key)
	return i, n.find(name, lastWord(name))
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
