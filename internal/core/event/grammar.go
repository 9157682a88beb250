package event

import "math/bits"

// The methods in this file take the padded event and the index at which
// something begins. They return the index after it, or failed.

// object scans an object and fills the slots of the fields that lie in it. The usual keys and values are handled inline.
func (s *Scanner) object(text string, i int, n *node, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep()
	}
	i, closed := s.nextItem(text, i, true, '}')
	for !closed && i != failed {
		if text[i] != '"' {
			return s.unexpected(text, i)
		}
		end := i + 1
		stops := stringStops(load(text, end))
		for ; stops == 0; stops = stringStops(load(text, end)) {
			end += 8
		}
		end += bits.TrailingZeros64(stops) >> 3
		var child *node
		if text[end:end+2] == `":` {
			from := max(i, end-8)
			child = n.find(text[i+1:end], load(text, from)<<(uint(64-8*(end-from))%64)) // its lastWord
			i = skipSpace(text, end+2)
		} else {
			i, child = s.key(text, i, n)
		}

		switch {
		case i == failed:
		case child != nil:
			i = s.member(text, i, child, depth)
		case text[i] == '"':
			i, _ = s.stringEnd(text, i+1)
		default:
			i = s.skipValue(text, i, depth)
		}

		switch {
		case i == failed:
		case text[i] == ',':
			i = skipSpace(text, i+1)
		default:
			i, closed = s.nextItem(text, i, false, '}')
		}
	}
	return i
}

// member scans the value of a key on the way to some field, and keeps it. depth is that of the object around it.
func (s *Scanner) member(text string, start int, n *node, depth int) (end int) {
	// If a key is repeated, its last value replaces the earlier ones entirely.
	for _, at := range n.below {
		s.slots[at] = byte(tagMissing)
	}
	var tag slotTag
	var payload uint64
	switch word := load(text, start); {
	case byte(word) == '"':
		i := start + 1
		stops := stringStops(load(text, i))
		for ; stops == 0; stops = stringStops(load(text, i)) {
			i += 8
		}
		i += bits.TrailingZeros64(stops) >> 3
		end, tag, payload = i+1, tagString, span(start+1, i)
		if text[i] != '"' {
			end, tag, payload = s.unusualString(text, start, i)
		}
	case uint32(word) == wordTrue:
		end, tag, payload = start+4, tagBool, 1
	case word&(1<<40-1) == wordFalse:
		end, tag = start+5, tagBool
	case byte(word) == '{':
		end = s.object(text, start, n, depth+1)
		tag, payload = tagObject, span(start, end)
	case byte(word) == '[':
		end = s.skipValue(text, start, depth)
		tag, payload = tagArray, span(start, end)
	case isDigit(byte(word)) || byte(word) == '-':
		end, tag, payload = s.number(text, start)
	default:
		end, tag = s.skipValue(text, start, depth), tagNull
	}
	if n.slot != noSlot {
		putSlot(s.slots, n.slot, tag, payload)
	}
	if n.flat != nil {
		s.noteFlat(n, tag, payload)
	}
	return end
}

// The keywords as load reads them.
const (
	wordTrue  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	wordFalse = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
	wordNull  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
)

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

// key returns the index of any key's value, and its node below n, if it has one.
func (s *Scanner) key(text string, start int, n *node) (i int, child *node) {
	end, _ := s.stringEnd(text, start+1)
	if end == failed {
		return failed, nil
	}
	i = skipSpace(text, end)
	if text[i] != ':' {
		return s.unexpected(text, i), nil
	}
	if n.byBucket != nil {
		name := unquote(text[start:end])
		child = n.find(name, lastWord(name))
	}
	return skipSpace(text, i+1), child
}

// skipValue only validates. depth is that of the container around the value.
func (s *Scanner) skipValue(text string, i, depth int) int {
	switch text[i] {
	case '"':
		end, _ := s.stringEnd(text, i+1)
		return end
	case '{':
		return s.object(text, i, &unwanted, depth+1)
	case '[':
		return s.skipArray(text, i, depth+1)
	case 't':
		return s.keyword(text, i, "true")
	case 'f':
		return s.keyword(text, i, "false")
	case 'n':
		return s.keyword(text, i, "null")
	}
	return s.skipNumber(text, i)
}

func (s *Scanner) skipArray(text string, i, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep()
	}
	for first := true; i != failed; first = false {
		var closed bool
		i, closed = s.nextItem(text, i, first, ']')
		if closed || i == failed {
			break
		}
		i = s.skipValue(text, i, depth)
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
