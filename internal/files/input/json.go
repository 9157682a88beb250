package input

import (
	"bytes"
	"encoding/json"

	"github.com/cepd/cepd/internal/text/charset"
)

// jsonSplitter cuts JSON Lines, arrays of objects and pretty-printed objects into events. It only finds their ends,
// and leaves validation to the engine: json.Decoder would scan everything twice, and cannot go on after an error.
type jsonSplitter struct {
	cursor
	indent  int  // of the current line
	midLine bool // past the indent
	inArray bool
	// wholeLines says that the last event had a line to itself, and multiLine that it had several lines.
	wholeLines, multiLine bool

	value extent // of the value at the front of the text, as far as it has been read
	// These drop the rest of a value that has been reported: an array's element up to its end, or an object's indented lines.
	dropElement, dropIndented bool
	droppedIndent             int
}

func (s *jsonSplitter) next(text []byte, atEOF bool, out *Chunk) (int, error) {
	if s.wholeLines && !s.overlong && !s.midLine && s.value.size == 0 {
		if used := s.nextLines(text, out); used > 0 {
			s.indent, s.dropIndented = 0, false
			return used, nil
		}
	}
	return s.nextToken(text, atEOF, out), nil
}

// nextLines is the fast path for JSON Lines: each line that starts with { and ends with } is an event.
func (s *jsonSplitter) nextLines(text []byte, out *Chunk) (used int) {
	rest := text
	for len(rest) > 0 && rest[0] == '{' && len(out.Messages) < maxChunkMessages {
		end := bytes.IndexByte(rest, '\n')
		last := end - 1
		if last > 0 && rest[last] == '\r' {
			last--
		}
		if last <= 0 || last >= s.limits.EventBytes || rest[last] != '}' {
			break
		}
		s.emit(out, rest[:last+1], "")
		s.line++
		rest = rest[end+1:]
	}
	return len(text) - len(rest)
}

func (s *jsonSplitter) finish(out *Chunk) {
	if s.inArray {
		s.emit(out, nil, "the array has no closing ]; the input may be cut off")
	}
}

func (s *jsonSplitter) nextToken(text []byte, atEOF bool, out *Chunk) int {
	const recordSeparator, endOfFile = 0x1e, 0x1a
	switch c := text[0]; {
	case s.overlong || c == '\n':
		s.indent, s.midLine, s.dropElement = 0, false, false
		s.value = extent{}
		blankLines := max(len(text)-len(bytes.TrimLeft(text, "\n"))-1, 0)
		s.line += uint64(blankLines)
		return blankLines + s.dropLine(text[blankLines:])
	case s.dropElement:
		return s.dropRestOfElement(text)
	case isBlank(c) || c == recordSeparator || c == endOfFile:
		blanks := len(text) - len(bytes.TrimLeft(text[1:], " "))
		if !s.midLine {
			s.indent += blanks
		}
		return blanks
	case bytes.HasPrefix(text, []byte(charset.BOM)): // of files that were joined
		s.value = extent{}
		return len(charset.BOM)
	case s.dropIndented:
		return s.dropRestOfObject(text, atEOF, out)
	case c == ',' && (s.inArray || s.midLine), c == ']' && s.inArray:
		s.inArray = s.inArray && c != ']'
		return 1
	case c == '[' && !s.inArray && !s.wholeLines:
		return s.openArray(text, atEOF, out)
	case c == '{' || s.inArray:
		s.midLine = true
		return s.nextValue(text, atEOF, out)
	}
	return s.emitLine(out, text, atEOF, "")
}

// openArray tells an array of events from a line such as "[INFO] started".
func (s *jsonSplitter) openArray(text []byte, atEOF bool, out *Chunk) int {
	// Look no further ahead than one event, so that the result does not depend on how much has arrived.
	rest := bytes.TrimLeft(text[1:min(len(text), s.limits.EventBytes+1)], " \t\r")
	switch {
	case len(rest) == 0 && !atEOF && len(text) <= s.limits.EventBytes:
		return 0
	case len(rest) > 0 && (rest[0] == '{' || rest[0] == ']' || rest[0] == '\n'):
		s.inArray, s.midLine = true, true
		return 1
	}
	return s.emitLine(out, text, atEOF, "")
}

func (s *jsonSplitter) nextValue(text []byte, atEOF bool, out *Chunk) (used int) {
	v := &s.value
	v.scan(text[v.size:min(len(text), s.limits.EventBytes+1)], s.limits.EventDepth)
	switch {
	case v.size > s.limits.EventBytes && v.lines == 0 && s.inArray:
		s.emitOversize(out, text)
		used = v.size
		s.dropElement = v.state == open
		if s.dropElement {
			return used
		}
	case v.state == closed && v.size <= s.limits.EventBytes:
		used = s.closedValue(text, atEOF, out)
	case v.state != open || atEOF || v.size > s.limits.EventBytes:
		used = s.brokenValue(text, atEOF, out)
	}
	if used > 0 {
		s.value = extent{}
	}
	return used
}

func (s *jsonSplitter) closedValue(text []byte, atEOF bool, out *Chunk) int {
	data, lines := text[:s.value.size], s.value.lines
	endsLine := false
	if !s.inArray {
		rest := bytes.TrimLeft(text[len(data):min(len(text), 2*s.limits.EventBytes+1)], " \t\r,\x1a")
		if len(rest) == 0 && !atEOF && len(text) <= 2*s.limits.EventBytes {
			return 0
		}
		endsLine = len(rest) == 0 || rest[0] == '\n'
		if !endsLine && (rest[0] != '{' || s.wholeLines && lines == 0) {
			return s.brokenValue(text, atEOF, out)
		}
	}
	if lines > 0 {
		start := len(out.made)
		made := bytes.NewBuffer(out.made)
		if json.Compact(made, data) != nil {
			return s.brokenValue(text, atEOF, out)
		}
		out.made = made.Bytes()
		data = out.madeSince(start)
	}
	s.emit(out, data, "")
	s.wholeLines = endsLine && lines == 0 && s.position == s.line
	s.multiLine = lines > 0
	s.line += lines
	return s.value.size
}

// brokenValue reports the value at the front of the text and takes only its first line, so that no later event is lost.
func (s *jsonSplitter) brokenValue(text []byte, atEOF bool, out *Chunk) int {
	v := s.value
	if v.lines == 0 || !v.pretty && !s.multiLine {
		return s.emitLine(out, text, atEOF, "")
	}
	if v.size > s.limits.EventBytes {
		s.emitOversize(out, text)
	} else {
		reason := "not JSON: more follows the object on its last line"
		if err := json.Unmarshal(text[:v.size], new(json.RawMessage)); err != nil {
			reason = "not JSON: " + err.Error()
		}
		s.emit(out, bytes.TrimSpace(text[:v.size]), reason)
	}
	s.dropIndented, s.droppedIndent = true, s.indent
	return bytes.IndexByte(text, '\n')
}

// dropRestOfObject keeps the objects inside a broken one from being taken for events.
func (s *jsonSplitter) dropRestOfObject(text []byte, atEOF bool, out *Chunk) int {
	if s.indent > s.droppedIndent && (!s.wholeLines || text[0] != '{') {
		s.overlong = true
		return s.nextToken(text, atEOF, out)
	}
	s.dropIndented = false
	if text[0] == '}' {
		s.midLine = true
		return 1
	}
	return s.nextToken(text, atEOF, out)
}

func (s *jsonSplitter) dropRestOfElement(text []byte) int {
	line, _, _ := bytes.Cut(text, newline)
	before := s.value.size
	s.value.scan(line, s.limits.EventDepth)
	used := s.value.size - before
	if s.value.state != open {
		s.value, s.dropElement = extent{}, false
	}
	if used == 0 { // a number or the like, which ends at this comma or bracket
		s.inArray = text[0] != ']'
		return 1
	}
	return used
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }
