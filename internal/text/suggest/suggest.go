// Package suggest finds the name to offer in a "did you mean" message. Start at [Nearest].
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	longestWord    = 128 // bounds the cost of comparing
	mostEdits      = 3
	shortestPrefix = 3
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Nearest returns the choice that word is most likely a misspelling of, or "" if none is close.
// It ignores case, spaces, hyphens and underscores. Of two equally close choices the first wins,
// so sort choices that come from a map.
func Nearest(word string, choices []string) string {
	if len(word) > longestWord {
		return ""
	}
	word = fold(word)
	nearest, allowed := "", min(len(word)/3+1, mostEdits)
	for _, choice := range choices {
		edits := levenshtein.ComputeDistance(word, fold(choice))
		if edits <= allowed && edits < len(choice) {
			nearest, allowed = choice, edits-1
		}
	}
	return nearest
}

// NearestOrPrefix is Nearest for the names in an expression, which other languages often spell longer.
// It also offers a choice that word starts with, such as len for length, unless another is a closer match.
func NearestOrPrefix(word string, choices []string) string {
	nearest := Nearest(word, choices)
	if nearest != "" && levenshtein.ComputeDistance(fold(word), fold(nearest)) < mostEdits {
		return nearest
	}
	for _, choice := range choices {
		if len(choice) >= shortestPrefix && strings.HasPrefix(word, choice) {
			return choice
		}
	}
	return nearest
}

func fold(word string) string { return strings.ToLower(separators.Replace(word)) }
