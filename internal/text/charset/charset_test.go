package charset

import (
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

func TestDecode(t *testing.T) {
	for name, raw := range map[string]string{
		"stated":              "a\xec",
		"UTF-8 with its mark": BOM + "aм",
		"UTF-16LE":            "\xff\xfea\x00\x3c\x04",
		"UTF-16BE":            "\xfe\xff\x00a\x04\x3c",
		"UTF-32LE":            "\xff\xfe\x00\x00a\x00\x00\x00\x3c\x04\x00\x00",
		"UTF-32BE":            "\x00\x00\xfe\xff\x00\x00\x00a\x00\x00\x04\x3c",
	} {
		if got := decode(t, raw, 4, charmap.Windows1251); got != "aм" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestUTF16NeedsNoMark(t *testing.T) {
	for _, raw := range []string{"a\x00b\x00", "\x00a\x00b"} {
		for _, headSize := range []int{2, 4} {
			if got := decode(t, raw, headSize, nil); got != "ab" {
				t.Errorf("%q by %d bytes: got %q", raw, headSize, got)
			}
		}
	}
}

func TestOtherBytesPassUnchanged(t *testing.T) {
	for _, raw := range []string{"", "é", "caf\xe9", "\x00{}\n"} {
		if got := decode(t, raw, 4, nil); got != raw {
			t.Errorf("%q: got %q", raw, got)
		}
	}
}

func TestRepairKeepsWhatIsUTF8(t *testing.T) {
	if got := string(Repair([]byte("é \xe9 \x80 \uFFFD"))); got != "é é € \uFFFD" {
		t.Errorf("got %q", got)
	}
}

func decode(t *testing.T, raw string, headSize int, stated encoding.Encoding) string {
	t.Helper()
	text, err := io.ReadAll(Decode(strings.NewReader(raw), raw[:min(len(raw), headSize)], stated))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
