package rule

import "github.com/cepd/cepd/internal/core/cond"

const (
	// maxListed bounds each of a rule's lists of expressions.
	maxListed = 1_000
	// maxLength and maxBytes bound the [cond.Cost] of a rule's expressions together.
	maxLength = 512 << 10
	maxBytes  = 128 << 20
	// ruleBytes is about what a rule takes beside its expressions and its pattern.
	ruleBytes = 3 << 10
)

// checkLengths reports whether the rule's lists of expressions are short enough to compile.
func (c *compiler) checkLengths() bool {
	before := len(c.problems)
	check := func(length int, path ...string) {
		if length > maxListed {
			c.report(path, "%s has %d expressions, over the limit of %d; use fewer, or split the rule", path[len(path)-1], length, maxListed)
		}
	}
	check(len(c.From), "from")
	check(len(c.Key), "key")
	for _, step := range stepsOf(c.Pattern.Elements) {
		check(len(step.Key), append(step.path, "key")...)
	}
	check(len(c.Aggregates), "aggregate")
	check(len(c.Emit), "emit")
	check(len(c.LabelsFrom), "labels")
	check(len(c.Suppress.By), "suppress", "by")
	return len(c.problems) == before
}

// tooLarge reports whether the expressions compiled so far are over a limit together.
func (c *compiler) tooLarge() bool { return c.cost.Length > maxLength || c.cost.Bytes > maxBytes }

// addCost adds the cost of the expression at a path, and reports a problem there if that passes a limit.
func (c *compiler) addCost(cost cond.Cost, path []string) {
	c.cost.Length += cost.Length
	c.cost.Bytes += cost.Bytes
	switch {
	case c.cost.Length > maxLength:
		c.report(path, "the rule's expressions are over %d KiB together, with regular expressions written out; "+
			"move values to a list, or split the rule", maxLength>>10)
	case c.cost.Bytes > maxBytes:
		c.report(path, "the rule's expressions would take over %d MiB of memory; move values to a list, "+
			"or use fewer regular expressions with Unicode classes", maxBytes>>20)
	}
}

// Size returns about how many bytes of memory the rule takes.
func (r *Compiled) Size() int {
	bytes := r.cost.Bytes
	for _, part := range r.Parts() {
		bytes += ruleBytes + part.programBytes
	}
	return bytes
}
