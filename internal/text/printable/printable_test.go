package printable

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`Zürich's "東京" \n`:   `Zürich's "東京" \n`,
		"a\x1b[2J\r\n\tb":    `a\x1b[2J\r\n\tb`,
		"\u009b\u202e\u2028": `\u009b\u202e\u2028`,
		"\x9b":               "\ufffd",
	} {
		if got := Text(text); got != want || Text(got) != got {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestShortCutsBetweenCharacters(t *testing.T) {
	whole := strings.Repeat("é", 199) + "\n"
	if got := Short(whole); got != Text(whole) {
		t.Errorf("200 characters became %q", got)
	}
	if got := Short(whole + "x"); got != Text(whole)+"…" {
		t.Errorf("201 characters became %q", got)
	}
}
