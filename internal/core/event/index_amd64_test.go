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
			if accepted := indexAccepts(t, s, text); accepted != valid && (accepted || !longExponent.MatchString(text)) {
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
	for whole := range 36 {
		for fraction := range 36 {
			number := strings.TrimSuffix(strings.Repeat("9", whole)+"."+strings.Repeat("7", fraction), ".")
			agree(t, fmt.Appendf(nil, `{"a":%s,"b":-%[1]s,"c":{"a":%[1]se99}}`, number), all...)
		}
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

// So many names share buckets, and some of them their last words.
func TestManyFields(t *testing.T) {
	var paths [][]string
	var members []string
	for i := range 1200 {
		name := fmt.Sprintf([]string{"f%d", "%d_of_many_values", "prefix_%05d"}[i%3], i)
		if i%4 > 0 {
			paths = append(paths, []string{name})
		}
		if i%5 > 0 {
			members = append(members, fmt.Sprintf("%q:%d", name, i))
		}
	}
	both, text := newTwins(0, paths...), "{"+strings.Join(members, ",")+"}"
	agree(t, []byte(text), both)
	if !indexAccepts(t, both.usual, text) {
		t.Error("it was left to the portable parser")
	}
}
