package yamlfile

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"gopkg.in/yaml.v3"
)

// ReportInside adds a problem at a byte of a scalar's text.
func (v Value) ReportInside(offset int, message string) {
	at, found := v.locate(offset)
	if offset <= 0 && !v.isBlock() || !found {
		at = positionOf(v.node)
	}
	v.doc.report(at, message)
}

// Warning returns a problem at the value's key, or else at the value, without reporting it.
func (v Value) Warning(message string) Problem {
	at := positionOf(cmp.Or(v.key, v.node))
	return Problem{File: v.doc.file.name, Line: v.doc.firstLine + at.line - 1, Column: at.column, Message: message}
}

// WarningInside is Warning at a byte of a scalar's text.
func (v Value) WarningInside(offset int, message string) Problem {
	warning := v.Warning(message)
	if at, found := v.locate(offset); found {
		warning.Line, warning.Column = v.doc.firstLine+at.line-1, at.column
	}
	return warning
}

// start returns where the value begins, past its anchor.
func (v Value) start() position {
	at := positionOf(v.node)
	if rest := v.doc.rest(at); v.node.Anchor != "" && len(rest) > 0 && rest[0] == '&' {
		at.column += 1 + len(v.node.Anchor)
		return v.doc.skipSpace(at)
	}
	return at
}

// locate returns the position in the source of a byte of a scalar's text, or the position just past the text.
// It walks text and source side by side, since they differ only in white space, quotes and escapes.
func (v Value) locate(offset int) (position, bool) {
	at := v.start()
	switch {
	case v.node.Kind != yaml.ScalarNode:
		return at, false
	case v.isBlock():
		at = position{at.line + 1, 1}
	case v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		at.column++
	}
	for i, r := range v.node.Value {
		if unicode.IsSpace(r) {
			continue
		}
		var width int
		at, width = v.seek(at, r)
		if width == 0 || i >= offset {
			return at, width > 0
		}
		at.column += width
	}
	return at, true
}

func (v Value) isBlock() bool { return v.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// seek passes white space, and returns the place and the width of the wanted character, or 0 if that does not come next.
func (v Value) seek(at position, wanted rune) (position, int) {
	for {
		at = v.doc.skipSpace(at)
		switch rest := v.doc.rest(at); {
		case len(rest) == 0:
			return at, 0
		case rest[0] == '\\' && v.node.Style&yaml.DoubleQuotedStyle != 0:
			width, isSpace := escapeAt(rest)
			if !isSpace {
				return at, width
			}
			at.column += width
		case rest[0] != wanted:
			return at, 0
		case wanted == '\'' && v.node.Style&yaml.SingleQuotedStyle != 0:
			return at, 2
		default:
			return at, 1
		}
	}
}

// escapeAt measures the escape with which the rest of a line begins. One at the end of the line joins the next, and counts as space.
func escapeAt(rest []rune) (width int, isSpace bool) {
	if len(rest) == 1 {
		return 1, true
	}
	width = min(len(rest), 2+map[rune]int{'x': 2, 'u': 4, 'U': 8}[rest[1]])
	code, _ := strconv.ParseInt(string(rest[2:width]), 16, 32)
	if utf16.IsSurrogate(rune(code)) {
		width *= 2
	}
	return width, strings.ContainsRune("tnvfr \tN_LP", rest[1]) || unicode.IsSpace(rune(code))
}

func (d *document) skipSpace(at position) position {
	for {
		switch rest := d.rest(at); {
		case len(rest) > 0 && unicode.IsSpace(rest[0]):
			at.column++
		case len(rest) == 0 && at.line < d.lineCount():
			at = position{at.line + 1, 1}
		default:
			return at
		}
	}
}

// nextCharacter returns the first character after a plain scalar that is not white space, or 0.
func (v Value) nextCharacter() rune {
	end, found := v.locate(len(v.node.Value))
	if rest := v.doc.rest(v.doc.skipSpace(end)); found && len(rest) > 0 {
		return rest[0]
	}
	return 0
}

// lacksColon reports whether the value is like the b of {k: a, b}, which YAML takes for a key without a value.
func (v Value) lacksColon() bool {
	if v.key == nil || !v.inFlow || !v.isPlain() || v.node.Value != "" {
		return false
	}
	key := Value{doc: v.doc, node: v.key}
	return key.isPlain() && key.nextCharacter() != ':'
}
