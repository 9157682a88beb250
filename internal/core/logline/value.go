package logline

import (
	"bytes"
	"encoding/binary"

	"github.com/cepd/cepd/internal/text/numeral"
)

// AppendText appends a JSON string. It leaves bytes that are not UTF-8 as they are.
func AppendText(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return append(dst, '"')
		}
		switch c := text[n]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[n+1:]
	}
}

// plainPrefix counts the bytes at the front that need no escape, eight at a time.
func plainPrefix(text []byte) (n int) {
	const ones, highBits, del = 0x0101010101010101, 0x8080808080808080, 0x7f
	for ; n+8 <= len(text); n += 8 {
		// Subtracting sets the high bit of a byte that is below a space, or that the XOR has made zero.
		w := binary.LittleEndian.Uint64(text[n:])
		if ((w-ones*' ')|(w^ones*'"'-ones)|(w^ones*'\\'-ones)|(w^ones*del-ones))&^w&highBits != 0 {
			break
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' && text[n] != del {
		n++
	}
	return n
}

// plain says that the parts of a line need no escapes. Most lines are so, and one look at all of a line is the quickest.
type plain bool

// plainBesideQuotes reports whether a line is printable ASCII without a backslash.
func plainBesideQuotes(line []byte) plain {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	if len(line) < 8 {
		return false
	}
	outside := func(word []byte) uint64 {
		w := binary.LittleEndian.Uint64(word)
		return (w - ones*' ') | (w + ones)
	}
	found := outside(line[len(line)-8:])
	rest := line
	for ; len(rest) >= 16; rest = rest[16:] {
		found |= outside(rest) | outside(rest[8:])
	}
	if len(rest) >= 8 {
		found |= outside(rest)
	}
	return found&highBits == 0 && bytes.IndexByte(line, '\\') < 0
}

func (p plain) appendText(dst, text []byte) []byte {
	if p {
		return append(append(append(dst, '"'), text...), '"')
	}
	return AppendText(dst, text)
}

// appendOptional appends a text, or null for nothing or a dash.
func (p plain) appendOptional(dst, text []byte) []byte {
	if len(text) == 0 || string(text) == "-" {
		return append(dst, "null"...)
	}
	return p.appendText(dst, text)
}

// appendCount is appendOptional for what is mostly a whole number.
func (p plain) appendCount(dst, text []byte) []byte {
	const mostDigits = 18
	if allDigits(text) && len(text) <= mostDigits && (text[0] != '0' || len(text) == 1) {
		for _, digit := range text { //nolint:staticcheck // too few for a copy to pay
			dst = append(dst, digit)
		}
		return dst
	}
	return p.appendOptional(dst, text)
}

// AppendCell appends a value with the type that a cell of a CSV would have. No column settles what could be two numbers
// here, so 1.234 has a decimal point, and 1,234 stays text.
func AppendCell(dst, text []byte) []byte {
	cell := bytes.TrimSpace(text)
	switch marks, hasComma := numeral.Readings(cell), bytes.IndexByte(cell, ',') >= 0; {
	case len(cell) == 0:
		return append(dst, "null"...)
	case len(cell) == len("true") && bytes.EqualFold(cell, []byte("true")):
		return append(dst, "true"...)
	case len(cell) == len("false") && bytes.EqualFold(cell, []byte("false")):
		return append(dst, "false"...)
	case marks == numeral.Point, marks == numeral.Either && !hasComma:
		return numeral.Append(dst, cell, numeral.Point)
	case marks == numeral.Comma && hasComma:
		return numeral.Append(dst, cell, numeral.Comma)
	}
	return AppendText(dst, cell)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func allDigits(text []byte) bool { return len(text) > 0 && countDigits(text) == len(text) }

// cutWord returns the text before the first space, and the text after the spaces there.
func cutWord(text []byte) (word, rest []byte) {
	end := bytes.IndexByte(text, ' ')
	if end < 0 {
		return text, nil
	}
	return text[:end], skipSpaces(text[end+1:])
}

// cutShortWord is cutWord for a few bytes, where a loop is quicker than a call.
func cutShortWord(text []byte) (word, rest []byte) {
	for i, c := range text {
		if c == ' ' {
			return text[:i], skipSpaces(text[i+1:])
		}
	}
	return text, nil
}

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}
