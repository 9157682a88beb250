package event

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// AsUTF8 returns text itself if it is UTF-8, and else a copy made by AppendAsUTF8.
func AsUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return AppendAsUTF8(nil, text)
}

// AppendAsUTF8 appends text, reading each byte that is not part of a UTF-8 character as Windows-1252.
// U+FFFD in their place would make one key of names that differ.
func AppendAsUTF8(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(text[0])
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}
