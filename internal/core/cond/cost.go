package cond

// Cost is what compiling expressions has taken, whether or not they were valid or had been compiled before.
type Cost struct {
	// Length is the bytes of source, and the instructions of regular expressions.
	Length int
	// Bytes is about the memory that the results hold.
	Bytes int
}

// TakeCost returns the cost of what has been compiled since the last call.
func (c *Compiler) TakeCost() Cost {
	cost := c.cost
	c.cost = Cost{}
	return cost
}

// What the parts of an expression take, rounded up from measurements. Its regular expressions come on top.
const (
	exprBytes   = 512
	sourceBytes = 5
	nodeBytes   = 256
)

func (x *Expr) bytes() int {
	bytes := exprBytes + sourceBytes*len(x.text)
	for range x.root.all() {
		bytes += nodeBytes
	}
	return bytes
}
