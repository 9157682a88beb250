package input

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/text/charset"
)

// documentSplitter takes its events from a list inside each JSON document, and holds no document in memory. It only follows
// the brackets and keys around the list. A jsonSplitter cuts the list itself.
type documentSplitter struct {
	jsonSplitter
	path string

	// levels are the open objects and arrays that lie on the way to a list. skipped counts the open ones within those that do not.
	levels  []level
	skipped int
	// rest is what is left of the path at the next value. It is "" for a list of events, and onPath is false if there is no way on.
	rest   string
	onPath bool

	inString, escaped, inKey bool
	key                      []byte // in quotes
	last                     byte   // the last byte that is not white space; in a list, a whole element counts as one
	startsLine               bool
	// firstLine is where the document began. compact says that its list began on that line too, with an event.
	firstLine      uint64
	found, compact bool
}

type level struct {
	rest     string
	isObject bool
}

const cutOff = "the document does not end; the input may be cut off"

func (s *documentSplitter) finish(out *Chunk) {
	if len(s.levels) > 0 {
		s.abandon(out)
	}
}

// abandon reports the open document, and goes on with the next.
func (s *documentSplitter) abandon(out *Chunk) {
	s.emit(out, nil, cutOff)
	*s = documentSplitter{jsonSplitter: jsonSplitter{cursor: s.cursor}, path: s.path}
}

func (s *documentSplitter) next(text []byte, atEOF bool, out *Chunk) (int, error) {
	c := text[0]
	// Of documents on a line each, one that is cut short must not swallow the next.
	if c == '{' && s.startsLine && len(s.levels) > 0 && (!s.inArray || s.compact) && !strings.ContainsRune(":[,", rune(s.last)) {
		s.abandon(out)
	}
	switch {
	case s.inArray:
		return s.nextInList(text, atEOF, out), nil
	case s.overlong:
		return s.dropLine(text), nil
	case len(s.levels) == 0 && strings.HasPrefix(string(text[:min(len(text), len(charset.BOM))]), charset.BOM):
		return len(charset.BOM), nil
	case len(s.levels) == 0 && c > ' ' && c != '{' && c != '[' && c != ',':
		return s.emitLine(out, text, atEOF, ""), nil
	}
	for i, c := range text {
		s.take(c, out)
		if s.inArray || s.startsLine || len(s.levels) == 0 {
			return i + 1, nil
		}
	}
	return len(text), nil
}

func (s *documentSplitter) nextInList(text []byte, atEOF bool, out *Chunk) int {
	s.compact = s.compact || text[0] == '{' && s.line == s.firstLine
	used := s.nextToken(text, atEOF, out)
	if used > 0 {
		s.startsLine = text[used-1] == '\n'
		if text[0] > ' ' {
			s.last = text[0]
		}
	}
	return used
}

// take reads a byte that is outside the list.
func (s *documentSplitter) take(c byte, out *Chunk) {
	if c == '\n' && s.inString {
		s.abandon(out)
	}
	s.startsLine = c == '\n'
	switch {
	case c == '\n':
		s.line++
	case s.inString:
		s.takeInString(c)
	case c > ' ':
		s.takeToken(c, out)
		s.last = c
	}
}

func (s *documentSplitter) takeInString(c byte) {
	if s.inKey && len(s.key) < len(`\u0000`)*len(s.path)+len(`""`) {
		s.key = append(s.key, c)
	}
	s.inString = c != '"' || s.escaped
	s.escaped = c == '\\' && !s.escaped
	if s.inString || !s.inKey {
		return
	}
	var key string
	err := json.Unmarshal(charset.Repair(s.key), &key)
	rest := s.levels[len(s.levels)-1].rest
	s.rest, s.onPath = strings.CutPrefix(rest+".", key+".")
	s.rest, s.onPath = strings.TrimSuffix(s.rest, "."), s.onPath && err == nil
}

func (s *documentSplitter) takeToken(c byte, out *Chunk) {
	top := level{rest: s.path}
	if len(s.levels) > 0 {
		top = s.levels[len(s.levels)-1]
	}
	if !top.isObject {
		s.rest, s.onPath = top.rest, true
	}
	onPath := s.onPath && s.skipped == 0
	switch c {
	case '"':
		s.inString, s.key = true, append(s.key[:0], c)
		s.inKey = s.skipped == 0 && top.isObject && s.last != ':'
	case 'n':
		s.found = s.found || onPath && s.rest == "" && s.last == ':' // Go writes an empty list as null
	case '[', '{':
		s.open(c == '{', onPath, out)
	case ']', '}':
		s.close(out)
	}
}

func (s *documentSplitter) open(isObject, onPath bool, out *Chunk) {
	switch {
	case onPath && s.rest == "" && !isObject:
		s.jsonSplitter = jsonSplitter{cursor: s.cursor, inArray: true, midLine: true}
		s.found = true
	case !onPath || s.rest == "":
		s.skipped++
	case len(s.levels) >= s.limits.EventDepth:
		s.emit(out, nil, fmt.Sprintf("the document is nested over %d levels deep", s.limits.EventDepth))
		s.skipped++
	default:
		if s.rest == s.path {
			s.firstLine, s.found, s.compact = s.line, false, false
		}
		s.levels = append(s.levels, level{s.rest, isObject})
	}
	s.onPath = false
}

func (s *documentSplitter) close(out *Chunk) {
	s.onPath = false
	if s.skipped > 0 {
		s.skipped--
		return
	}
	closed := s.levels[len(s.levels)-1]
	s.levels = s.levels[:len(s.levels)-1]
	if closed.isObject && closed.rest == s.path && !s.found {
		s.emit(out, nil, fmt.Sprintf("the document has no list %s; check eventsAt (--events-at)", s.path))
	}
}
