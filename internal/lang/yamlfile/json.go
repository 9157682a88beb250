package yamlfile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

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
