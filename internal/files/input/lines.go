package input

import "bytes"

// lineSplitter makes a message of each line that is not blank. The engine parses those, on many goroutines.
type lineSplitter struct{ cursor }

func isBlankLine(line []byte) bool {
	return len(line) == 0 || line[0] <= ' ' && len(bytes.Trim(line, " \t\r\x00"+dosEndOfFile)) == 0
}

func (s *lineSplitter) finish(*Chunk) {}

func (s *lineSplitter) next(text []byte, atEOF bool, out *Chunk) (int, error) {
	if s.overlong || text[0] == '\n' {
		return s.dropLine(text), nil
	}
	line, _, ended := bytes.Cut(text, newline)
	switch fits := len(line) <= s.limits.EventBytes; {
	case fits && (ended || atEOF) && isBlankLine(line):
		return len(line), nil
	case fits && ended:
		s.emit(out, bytes.TrimSuffix(line, []byte{'\r'}), "")
		s.line++
		return len(line) + 1, nil
	}
	return s.emitLine(out, text, atEOF, ""), nil
}
