// Package charset turns bytes into UTF-8. [Decode] reads a whole file or body, and [Repair] mends one event.
package charset

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// BOM is the byte-order mark in UTF-8.
const BOM = "\uFEFF"

// Decode returns raw as UTF-8, without a leading byte-order mark. head is a copy of raw's first two to four bytes.
// A byte-order mark there, or the zero bytes of UTF-16, override the stated encoding, which may be nil.
// Text in no known encoding is passed on as it is, with no copy and no check.
func Decode(raw io.Reader, head string, stated encoding.Encoding) io.Reader {
	switch zeros := zeroPattern(head); {
	case strings.HasPrefix(head, BOM):
		_, _ = io.CopyN(io.Discard, raw, int64(len(BOM))) // the caller has already seen these bytes
		return raw
	case head == "\xff\xfe\x00\x00", head == "\x00\x00\xfe\xff":
		stated = utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case strings.HasPrefix(head, "\xff\xfe"), zeros == "x0x0", zeros == "x0":
		stated = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(head, "\xfe\xff"), zeros == "0x0x", zeros == "0x":
		stated = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case stated == nil:
		return raw
	}
	return stated.NewDecoder().Reader(raw)
}

// zeroPattern has a 0 for each zero byte of head, and an x for each other byte.
func zeroPattern(head string) string {
	pattern := bytes.Repeat([]byte("x"), len(head))
	for i := range pattern {
		if head[i] == 0 {
			pattern[i] = '0'
		}
	}
	return string(pattern)
}

// Repair returns text itself if it is UTF-8, and otherwise a copy made by [AppendRepaired].
func Repair(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return AppendRepaired(nil, text)
}

// AppendRepaired appends text, reading each byte that is not part of a UTF-8 character as Windows-1252.
// Replacing such bytes with U+FFFD would give different names the same key.
func AppendRepaired(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(text[0])
		}
		dst = utf8.AppendRune(dst, r)
		text = text[size:]
	}
	return dst
}
