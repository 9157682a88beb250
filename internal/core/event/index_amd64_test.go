package event

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// indexAccepts reports whether an event is scanned without the portable parser.
func indexAccepts(t *testing.T, s *Scanner, text string) bool {
	if !s.index.enabled {
		t.Skip("this processor has no AVX2")
	}
	s.flatKeys = slices.Grow(s.flatKeys[:0], len(text))
	if len(text)+padding > len(s.padded) {
		s.grow(len(text))
	}
	return s.scanIndexed(text)
}

var longExponent = regexp.MustCompile(`e[-+]?\d\d\d`)

// Every short run of tokens is tried across the edge of a block.
func TestIndexAcceptsExactlyWhatIsValid(t *testing.T) {
	s, random := NewScanner(nil, 0), rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		around, tokens string
		length         int
	}{
		{`%s`, `{|}|[|]|,|:|"k"|1| `, 6},
		{`"k":%s`, `{|}|[|]|,|"k":|"v"|1`, 6},
		{`"k":[%s]`, `0|1|-|.|e|+|,| `, 6},
		{`"k":[%s]`, `true|false|null|e|l|1|-|,|"v"|` + "\x00|\n", 4},
		{`"k":["%s"]`, `\|"|,|n|x|u|00e9|` + "\t", 6},
	} {
		before, after, _ := strings.Cut(c.around, "%s")
		tokens := strings.Split(c.tokens, "|")
		var try func(run string, more int)
		try = func(run string, more int) {
			text := "{" + strings.Repeat(" ", blockSize-1-len(before)-random.IntN(len(run)+1)) + before + run + after + "}"
			valid := json.Valid([]byte(text)) && json.Unmarshal([]byte(text), new(any)) == nil
			if indexAccepts(t, s, text) != valid && !(valid && longExponent.MatchString(text)) {
				t.Fatalf("%q is valid: %v", text, valid)
			}
			for i := 0; more > 0 && i < len(tokens); i++ {
				try(run+tokens[i], more-1)
			}
		}
		if testing.Short() {
			c.length -= 2
		}
		try("", c.length)
	}
}

func TestUsualEventsAreIndexed(t *testing.T) {
	s, w := newTwins(0, testPaths...).usual, writer{rand.New(rand.NewPCG(1, 2)), 1 << 30}
	for range 1000 {
		if text := w.object(0); !indexAccepts(t, s, text) {
			t.Fatalf("%q was left to the portable parser", text)
		}
	}
}

func TestEventsAtTheLimitsOfTheIndex(t *testing.T) {
	all := testTwins()
	for size := mostIndexed - 2; size <= mostIndexed+2; size++ {
		agree(t, fmt.Appendf(nil, `{"b":"%*s","a":{"b":[]}}`, size-len(`{"b":"","a":{"b":[]}}`), ""), all...)
	}
	for digits := 1; digits < 400; digits += 7 {
		agree(t, []byte(`{"a":`+strings.Repeat("9", digits)+`}`), all...)
	}
	for _, depth := range []int{1, 2, DefaultMaxDepth, deepestIndexed - 1, deepestIndexed, deepestIndexed + 1} {
		for extra := range 2 {
			text := strings.Repeat(`{"a":`, depth+extra) + "1" + strings.Repeat("}", depth+extra)
			agree(t, []byte(text), all...)
			if _, err := NewScanner(nil, depth).Scan([]byte(text)); (err != nil) != (extra > 0) {
				t.Errorf("%d levels with a limit of %d: %v", depth+extra, depth, err)
			}
		}
	}
}
