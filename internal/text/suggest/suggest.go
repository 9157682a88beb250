// Package suggest finds the name to offer in a "did you mean" message. Start at [Nearest].
package suggest

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that word is most likely a misspelling of, or "" if none is close.
// It ignores case, spaces, hyphens and underscores. Of two equally close choices the first wins,
// so sort choices that come from a map.
func Nearest(word string, choices []string) string {
	return closest(word, choices, min(len(fold(word))/3+1, 3), func(choice string, edits int) int {
		if edits >= len(choice) { // they have nothing in common
			return math.MaxInt
		}
		return edits
	})
}

// NearestOrPrefix is Nearest for the names in an expression. These are short, so it allows fewer edits.
// Other languages often spell them longer, so it also offers a choice that word starts with, such as len for length.
func NearestOrPrefix(word string, choices []string) string {
	return closest(word, choices, min(len(word)/4+1, len(word)-1), func(choice string, edits int) int {
		if len(choice) >= 3 && strings.HasPrefix(word, choice) {
			return min(edits, 2)
		}
		return edits
	})
}

// longestWord bounds the time that comparing takes.
const longestWord = 128

// closest returns the first choice with the lowest cost, if that cost is within the limit.
func closest(word string, choices []string, limit int, cost func(choice string, edits int) int) (best string) {
	if len(word) > longestWord {
		return ""
	}
	word = fold(word)
	for _, choice := range choices {
		if c := cost(choice, levenshtein.ComputeDistance(word, fold(choice))); c <= limit {
			best, limit = choice, c-1
		}
	}
	return best
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(word string) string { return strings.ToLower(separators.Replace(word)) }
