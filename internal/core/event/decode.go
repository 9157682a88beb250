package event

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// This file reads JSON that a Scanner has accepted. On other text it returns
// nonsense, but it ends and does not panic.

// walker steps through the elements of an array, or the keys and values of an object.
type walker struct {
	text string
	at   int
}

func walk(container string) walker { return walker{text: container, at: 1} }

// next returns the next literal, or "" at the end of the container.
func (w *walker) next() string {
	text, start := w.text, w.at
	for start < len(text) && isSeparator(text[start]) {
		start++
	}
	if start >= len(text) {
		return ""
	}
	w.at = literalEnd(text, start)
	return text[start:w.at]
}

func literalEnd(text string, i int) int {
	switch text[i] {
	case '"':
		return quotedEnd(text, i)
	case '{', '[':
		return containerEnd(text, i)
	}
	for i < len(text) && !isSeparator(text[i]) && text[i] != '}' && text[i] != ']' {
		i++
	}
	return i
}

func quotedEnd(text string, i int) int {
	for i++; i < len(text); i++ {
		for i+8 < len(text) {
			plain := bits.TrailingZeros64(syntaxStops(load(text, i))) >> 3
			i += plain
			if plain < 8 {
				break
			}
		}
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(text)
}

func containerEnd(text string, i int) int {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = quotedEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

func isSpace(c byte) bool {
	return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t')
}

func isSeparator(c byte) bool { return c == ',' || c == ':' || isSpace(c) }

// parseValue decodes one literal. The empty one is Nil.
func parseValue(literal string) Value {
	if literal == "" {
		return Value{}
	}
	switch literal[0] {
	case '"':
		return StringValue(unquote(literal))
	case '{':
		return Value{Kind: Object, Text: literal}
	case '[':
		return Value{Kind: Array, Text: literal}
	case 't', 'f':
		return BoolValue(literal[0] == 't')
	case 'n':
		return Value{}
	}
	return parseNumber(literal)
}

// parseNumber keeps an integer exact if 64 bits hold it. Only a Float can be -0.
func parseNumber(literal string) Value {
	digits, negative := strings.CutPrefix(literal, "-")
	integer := allDigits(digits)
	if integer {
		n, fits := parseDigits(digits)
		switch {
		case fits && !negative:
			return UintValue(n)
		case fits && n == 0:
			return FloatValue(math.Copysign(0, -1))
		case fits && n <= 1<<63:
			return IntValue(int64(-n))
		}
	}
	f, _ := strconv.ParseFloat(literal, 64) // the scanner has refused any number that would fail
	v := FloatValue(f)
	if integer {
		v.Text = literal
	}
	return v
}

// parseDigits is strconv.ParseUint without the allocation of an error.
func parseDigits(digits string) (n uint64, fits bool) {
	for i := range len(digits) {
		digit := uint64(digits[i] - '0')
		if n > math.MaxUint64/10 || n*10 > math.MaxUint64-digit {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func allDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return true
}

// unquote decodes a string literal as encoding/json does: each byte of invalid
// UTF-8 and each lone surrogate becomes U+FFFD.
func unquote(literal string) string {
	if len(literal) < 2 {
		return ""
	}
	text := literal[1 : len(literal)-1]
	if strings.IndexByte(text, '\\') < 0 && utf8.ValidString(text) {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for text != "" {
		plain := 0
		for plain < len(text) && text[plain] != '\\' && text[plain] < utf8.RuneSelf {
			plain++
		}
		decoded, text = append(decoded, text[:plain]...), text[plain:]
		if text == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(text)
		if r == '\\' {
			r, size = decodeEscape(text)
		}
		decoded = utf8.AppendRune(decoded, r)
		text = text[size:]
	}
	return alias(decoded)
}

// unescaped holds what each letter that may follow a backslash stands for, besides u.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func decodeEscape(text string) (r rune, size int) {
	if len(text) > 1 && unescaped[text[1]] != 0 {
		return rune(unescaped[text[1]]), 2
	}
	r = codeUnit(text)
	switch {
	case r < 0:
		return utf8.RuneError, 1
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if pair := utf16.DecodeRune(r, codeUnit(text[6:])); pair != utf8.RuneError {
		return pair, 12
	}
	return utf8.RuneError, 6
}

// codeUnit returns the value of the \uXXXX that text begins with, or -1.
func codeUnit(text string) rune {
	if len(text) < 6 || text[:2] != `\u` {
		return -1
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}
