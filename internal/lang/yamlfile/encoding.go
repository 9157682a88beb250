package yamlfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = '\uFEFF'

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 or UTF-16 as UTF-8 with plain line ends.
func decodeText(data []byte) string {
	var text string
	switch even := len(data) >= 2 && len(data)%2 == 0; {
	case even && (bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || data[0] != 0 && data[1] == 0):
		text = decodeUTF16(data, binary.LittleEndian)
	case even && (bytes.HasPrefix(data, []byte{0xFE, 0xFF}) || data[0] == 0 && data[1] != 0):
		text = decodeUTF16(data, binary.BigEndian)
	default:
		text = string(data)
	}
	// Files that were joined together have a byte-order mark at the start of each.
	return strings.ReplaceAll("\n"+lineEnds.Replace(text), "\n"+string(byteOrderMark), "\n")[1:]
}

func decodeUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// checkCharacters reports the first character that yaml.v3 would refuse without a place, or take for a line end.
func (f *File) checkCharacters(text string) bool {
	line, column := 1, 0
	for i, r := range text {
		column++
		switch {
		case r == '\n':
			line, column = line+1, 0
		case r == '\t' || ' ' <= r && r <= '~':
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			f.report(line, column, "this is not UTF-8 text; save the file as UTF-8")
			return false
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || r == byteOrderMark || r == 0xFFFE || r == 0xFFFF:
			f.report(line, column, fmt.Sprintf(`the invisible character %U cannot stand here; remove it, or write \u%04X inside double quotes`, r, r))
			return false
		}
	}
	return true
}
