package input

import (
	"bytes"
	"encoding/json"
	"math"
)

// ValueSize returns the length of the JSON value that text starts with, for a caller that holds all of the text.
// It does not validate. If the text starts with no valid value, the bytes that it counts are not valid JSON either.
func ValueSize(text []byte) int {
	if len(text) > 0 && text[0] != '{' && text[0] != '[' { // no bracket marks the end of a number or a word
		var scalar json.RawMessage
		_ = json.NewDecoder(bytes.NewReader(text)).Decode(&scalar) // an error leaves it empty
		return len(scalar)
	}
	v := extent{pretty: true} // so that a brace at the start of a line may belong to the value
	v.scan(text, math.MaxInt)
	return v.size
}

type extentState uint8

const (
	open extentState = iota
	closed
	broken // it cannot be one value, whatever follows
)

// extent finds the end of a JSON value by its brackets, in text that arrives in pieces.
type extent struct {
	state extentState
	size  int
	lines uint64 // line feeds inside it
	// pretty says that its first line is an opening brace alone.
	pretty bool

	depth, tokens     int
	inString, escaped bool
	last              byte // the last byte that is not white space
	newLine, indented bool // newLine: only white space since the last line feed; indented: there was some
}

// scan takes as much of the next piece as belongs to the value.
func (v *extent) scan(piece []byte, maxDepth int) {
	for i := 0; i < len(piece) && v.state == open; i++ {
		switch c := piece[i]; {
		case v.inString && c == '\n', v.lines > 0 && v.depth > maxDepth:
			v.state = broken
			return
		case v.inString:
			v.inString = c != '"' || v.escaped
			v.escaped = c == '\\' && !v.escaped
		case v.depth == 0 && v.size > 0 && (c == ',' || c == ']' || c == '\n'):
			v.state = closed // an array's element without brackets
			return
		case c == '\n':
			v.pretty = v.pretty || v.lines == 0 && v.tokens == 1
			v.lines++
			v.newLine, v.indented = true, false
		case isBlank(c):
			v.indented = true
		case c == '{' && v.newLine && !v.awaitsObject():
			v.state = broken
			return
		default:
			v.token(c)
		}
		v.size++
	}
}

// awaitsObject reports whether a brace that begins a line is inside the value, and not the next event.
func (v *extent) awaitsObject() bool {
	return (v.indented || v.pretty) && (v.last == ':' || v.last == '[' || v.last == ',')
}

func (v *extent) token(c byte) {
	v.last = c
	v.newLine = false
	v.tokens++
	switch c {
	case '"':
		v.inString = true
	case '{', '[':
		v.depth++
	case '}', ']':
		v.depth--
		if v.depth <= 0 {
			v.state = closed
		}
	}
}
