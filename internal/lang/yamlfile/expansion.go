package yamlfile

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth = 100
	// nodeBytes is the size that each value counts for, in addition to its text.
	nodeBytes = 4
)

// extent is the size of a value with its aliases written out.
type extent struct{ bytes, depth int }

// Budget bounds the memory that parsing takes. All documents of a file, or of several files, share one budget,
// since readers keep every value until the last document has been read.
type Budget struct {
	// aliasBytes is how many more bytes aliases may stand for.
	aliasBytes         int
	values, mostValues int
	advice             string
}

// NewBudget returns the budget for files of up to fileBytes. advice ends the message about a text that has too many values.
func NewBudget(fileBytes int, advice string) *Budget {
	return &Budget{aliasBytes: fileBytes, mostValues: max(fileBytes, 1<<20) / 8, advice: advice}
}

func (b *Budget) spent() bool { return b.values > b.mostValues }

// checkDensity refuses a text with too many values before it is parsed: two bytes of text can cost the parser 200 bytes.
func (d *document) checkDensity(separators int) bool {
	b := d.file.budget
	b.values += separators
	if b.spent() {
		d.report(position{1, 1}, fmt.Sprintf("there are over %d keys and items; %s", b.mostValues, b.advice))
	}
	return !b.spent()
}

// countSeparators bounds the values of a text, since no separator stands for more than two.
func countSeparators(text string) (count int) {
	for _, separator := range []string{",", ":", "?", "[", "{", "- ", "-\n"} {
		count += strings.Count(text, separator)
	}
	return count
}

// checkExpansion reports aliases that loop or stand for too much, and values that nest too deep.
// A document that passes can be walked recursively with no further checks.
func (d *document) checkExpansion(root *yaml.Node) bool {
	_, ok := d.measure(root, 1, map[*yaml.Node]extent{})
	return ok
}

func (d *document) measure(n *yaml.Node, level int, anchors map[*yaml.Node]extent) (extent, bool) {
	size := extent{bytes: nodeBytes + len(n.Value) + len(n.HeadComment) + len(n.LineComment) + len(n.FootComment), depth: 1}
	if n.Kind == yaml.AliasNode {
		var finished bool
		size, finished = anchors[n.Alias]
		if !finished {
			d.report(positionOf(n), "the alias lies inside its own anchor; write the value out")
			return size, false
		}
		d.file.budget.aliasBytes -= size.bytes
		if d.file.budget.aliasBytes < 0 {
			d.report(positionOf(n), "the aliases stand for more text than a file may hold; use fewer, or split the file")
			return size, false
		}
	}
	if level+size.depth-1 > maxDepth {
		d.report(positionOf(n), fmt.Sprintf("values are nested over %d deep; flatten them", maxDepth))
		return size, false
	}
	for _, child := range n.Content {
		inner, ok := d.measure(child, level+1, anchors)
		if !ok {
			return size, false
		}
		size = extent{bytes: size.bytes + inner.bytes, depth: max(size.depth, inner.depth+1)}
	}
	if n.Anchor != "" {
		anchors[n] = size
	}
	return size, true
}
