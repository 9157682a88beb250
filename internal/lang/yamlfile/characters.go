package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/text/charset"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 or UTF-16 as UTF-8 with plain line ends.
func decodeText(data []byte) string {
	var head string
	if len(data)%2 == 0 { // otherwise it is not UTF-16, and checkCharacters reports the bytes
		head = string(data[:min(len(data), 2)])
	}
	text, _ := io.ReadAll(charset.Decode(bytes.NewReader(data), head, nil)) // reading from memory cannot fail
	// Files that were joined together have a byte-order mark at the start of each.
	return strings.ReplaceAll("\n"+lineEnds.Replace(string(text)), "\n"+charset.BOM, "\n")[1:]
}

// checkCharacters reports the first character that yaml.v3 would refuse without giving its position, or take for a line end.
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
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF:
			f.report(line, column, fmt.Sprintf(`the invisible character %U cannot stand here; remove it, or write \u%04X inside double quotes`, r, r))
			return false
		}
	}
	return true
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// foreignEscape finds the escapes of JSON that yaml.v3 refuses: a slash, and halves of surrogate pairs.
	foreignEscape = regexp.MustCompile(`\\(?:/|u[dD][89a-fA-F])`)
)

// jsonAsYAML rewrites valid JSON so that yaml.v3 reads it, with each value at the same position.
func jsonAsYAML(text string) string {
	text = strings.ReplaceAll(text, "\t", " ")
	if !foreignEscape.MatchString(text) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		var value string
		if !foreignEscape.MatchString(quoted) || json.Unmarshal([]byte(quoted), &value) != nil {
			return quoted
		}
		plain := strconv.Quote(value) // Go's escapes are all YAML's too
		return plain + strings.Repeat(" ", max(0, utf8.RuneCountInString(quoted)-utf8.RuneCountInString(plain)))
	})
}
