package nfa_test

import (
	"strconv"
	"testing"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

func TestAPatternWithTooManyWaysIsRefused(t *testing.T) {
	for groups, refused := range map[int]bool{0: false, 15: true} {
		elements := []pattern.Element{{Link: pattern.LinkBegin, Name: "first"}}
		for i := range 255 {
			elements = append(elements, pattern.Element{Link: pattern.LinkFollowedBy, Name: "s" + strconv.Itoa(i), Optional: true})
			if refused {
				elements[i+1].Greedy, elements[i+1].Times = true, &pattern.Count{Min: 1, Max: 2}
			}
		}
		for range groups {
			elements = []pattern.Element{{Link: pattern.LinkBegin, Group: elements, Times: &pattern.Count{Min: 1, Max: 2}}}
		}
		if _, problems := nfa.Compile(pattern.Pattern{Elements: elements}, pattern.DefaultLimits()); len(problems) > 0 != refused {
			t.Errorf("in %d groups, the problems are %v", groups, problems)
		}
	}
}
