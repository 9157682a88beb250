package engine

import "github.com/cepd/cepd/internal/core/cond"

const (
	// mostListed bounds each of a rule's lists of expressions.
	mostListed = 1_000
	// mostLength and mostBytes bound the [cond.Cost] of a rule's expressions together.
	mostLength = 512 << 10
	mostBytes  = 128 << 20
	// ruleBytes is about what a rule takes beside its expressions and its pattern.
	ruleBytes = 3 << 10
)

// checkLengths reports whether the rule's lists are short enough to compile.
func (c *ruleCompiler) checkLengths() bool {
	before := len(c.problems)
	check := func(length int, path ...string) {
		if length > mostListed {
			c.report(path, "%s has %d expressions, over the limit of %d; use fewer, or split the rule", path[len(path)-1], length, mostListed)
		}
	}
	check(len(c.Key), "key")
	check(len(c.Aggregates), "aggregate")
	check(len(c.Emit), "emit")
	check(len(c.Suppress.By), "suppress", "by")
	return len(c.problems) == before
}

// weighed compiles one of the rule's expressions. It reports the one that makes them too large together, and passes over the rest.
func (c *ruleCompiler) weighed(path []string, compile func() (*cond.Expr, []cond.Problem)) *cond.Expr {
	if c.cost.Length > mostLength || c.cost.Bytes > mostBytes {
		return nil
	}
	c.compiler.TakeCost() // of what is not this rule's
	x, problems := compile()
	cost := c.compiler.TakeCost()
	c.cost.Length, c.cost.Bytes = c.cost.Length+cost.Length, c.cost.Bytes+cost.Bytes
	switch {
	case c.cost.Length > mostLength:
		c.report(path, "the rule's expressions are over %d KiB together, with regular expressions written out; "+
			"move values to a list, or split the rule", mostLength>>10)
	case c.cost.Bytes > mostBytes:
		c.report(path, "the rule's expressions would take over %d MiB of memory; move values to a list, "+
			"or use fewer regular expressions with Unicode classes", mostBytes>>20)
	}
	return c.adopt(x, problems, path)
}

// size returns about how many bytes of memory the rule takes.
func (r *compiledRule) size() int {
	if r.program == nil {
		return ruleBytes + r.cost.Bytes
	}
	return ruleBytes + r.cost.Bytes + r.program.Size()
}
