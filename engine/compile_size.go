package engine

import "github.com/cepd/cepd/internal/cond"

const (
	// mostListed bounds each of a rule's lists of expressions.
	mostListed = 1_000
	// mostWeight keeps a rule's compiled expressions under about 150 MB. See [cond.Compiler.Weight].
	mostWeight = 512 << 10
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
	if c.weight > mostWeight {
		return nil
	}
	before := c.compiler.Weight()
	x, problems := compile()
	if c.weight += c.compiler.Weight() - before; c.weight > mostWeight {
		c.report(path, "the rule's expressions are over %d KiB together, with regular expressions written out; "+
			"move values to a list, or split the rule", mostWeight>>10)
	}
	return c.adopt(x, problems, path)
}
