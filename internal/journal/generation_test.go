package journal

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestAGenerationIsTheSameWhateverCameBefore(t *testing.T) {
	a, b, edited := pairRule("a", 5), pairRule("b", 5), pairRule("b", 6)
	edited.Description = `,"rules":[ <&>`
	paused := a
	paused.Paused = true
	var previous *Generation
	for _, rules := range [][]engine.Rule{nil, {a, b}, {a, edited}, {edited, paused}, {}, {b}} {
		c := engine.DefaultConfig()
		c.Rules, c.Redact = slices.Clone(rules), []string{`,"rules":[`}
		g, err := NewGeneration(c, previous)
		if err != nil {
			t.Fatal(err)
		}
		doc := documentOf(c)
		doc.Rules = convert(rules, storeRule)
		if want, _ := json.Marshal(doc); g.Objects[g.Hash] != string(want) {
			t.Errorf("got  %s\nwant %s", g.Objects[g.Hash], want)
		}
		previous = g
	}
}
