package sql

import (
	"iter"
	"slices"
)

// Operands returns the expressions right below x. A call's Filter is the last. Callers must not change the slice.
func Operands(x Expr) []Expr {
	switch x := x.(type) {
	case *Operation:
		return x.Args
	case *Cast:
		return []Expr{x.Value}
	case *Member:
		return []Expr{x.Of}
	case *Call:
		if x.Filter != nil {
			return append(slices.Clip(x.Args), x.Filter)
		}
		return x.Args
	}
	return nil
}

// All yields x, unless it is nil, and every expression below it, parents first.
func All(x Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) { walk(x, yield) }
}

func walk(x Expr, yield func(Expr) bool) bool {
	return x == nil || yield(x) && !slices.ContainsFunc(Operands(x), func(operand Expr) bool { return !walk(operand, yield) })
}

// sizeUpTo counts the terms of x, as far as a limit.
func sizeUpTo(x Expr, limit int) (size int) {
	walk(x, func(Expr) bool { size++; return size < limit })
	return size
}

// Rewrite returns a copy of x, which may be nil, with the branches that replace gives. Where that gives nil, it is asked about the operands.
func Rewrite(x Expr, replace func(Expr) Expr) Expr {
	if x == nil {
		return nil
	}
	if replaced := replace(x); replaced != nil {
		return replaced
	}
	switch x := x.(type) {
	case *Operation:
		return &Operation{x.At, x.Operator, rewriteAll(x.Args, replace)}
	case *Cast:
		cast := *x
		cast.Value = Rewrite(x.Value, replace)
		return &cast
	case *Member:
		return &Member{x.At, Rewrite(x.Of, replace), x.Name}
	case *Call:
		call := *x
		call.Args, call.Filter = rewriteAll(x.Args, replace), Rewrite(x.Filter, replace)
		return &call
	}
	return x
}

func rewriteAll(all []Expr, replace func(Expr) Expr) (rewritten []Expr) {
	for _, x := range all {
		rewritten = append(rewritten, Rewrite(x, replace))
	}
	return rewritten
}

// aggregates are the functions that read many rows. Which of them an operator has is for it to say.
var aggregates = []string{
	"COUNT", "SUM", "AVG", "MIN", "MAX", "STDDEV", "STDDEV_SAMP", "STDDEV_POP", "VARIANCE", "VAR_SAMP", "VAR_POP",
	"ARRAY_AGG", "COLLECT", "LISTAGG", "FIRST_VALUE", "LAST_VALUE", "APPROX_COUNT_DISTINCT", "APPROX_DISTINCT", "APPROX_PERCENTILE",
}

// IsAggregate reports whether the call reads many rows.
func (c *Call) IsAggregate() bool { return slices.Contains(aggregates, c.Name) }

// IsTest reports whether the operation gives true or false.
func (o *Operation) IsTest() bool {
	return !slices.Contains([]Operator{Concat, Add, Subtract, Multiply, Divide, Modulo, Negate, Element, Array, Case}, o.Operator)
}

// Reads reports whether x, which may be nil, reads a field at the top of the event.
func Reads(x Expr, name string) bool {
	return !walk(x, func(x Expr) bool { c, ok := x.(*Column); return !ok || len(c.Path) == 0 || c.Path[0] != name })
}

// MemberOf returns what reads a member of an object.
func MemberOf(x Expr, name string) Expr { return member(At(x.Offset()), x, []string{name}) }
