// Package printable escapes users' text, so that it cannot act on a terminal. Start at [Text].
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Text writes whatever a terminal would not show as text, line ends included, as a Go escape.
// Escaping a second time changes nothing.
func Text(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Short is Text for text that could flood a terminal. It keeps the first 200 characters.
func Short(text string) string {
	if head := fmt.Sprintf("%.200s", text); head != text {
		return Text(head) + "…"
	}
	return Text(text)
}
