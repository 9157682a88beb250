package event

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode"
)

func FuzzAppendString(f *testing.F) {
	for _, seed := range []string{"", "plain", "\"\\\n\r\t\x00\x1b\x7f\u009b", "é😀\ufffd", "\xff\xc3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := AppendString(nil, text)
		var got string
		if err := json.Unmarshal(quoted, &got); err != nil || got != string([]rune(text)) || strings.ContainsFunc(string(quoted), unicode.IsControl) {
			t.Errorf("%q became %q: %v", text, quoted, err)
		}
	})
}

func FuzzAppendTime(f *testing.F) {
	for _, seed := range []int64{0, 1, -1, 1700000000120000000, -86400e9, math.MinInt64, math.MaxInt64} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ns int64) {
		if got, want := string(AppendTime([]byte("at "), ns)), "at "+time.Unix(0, ns).UTC().Format(time.RFC3339Nano); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
