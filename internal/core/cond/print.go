package cond

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/parser/operator"
	"github.com/expr-lang/expr/parser/utils"

	"github.com/cepd/cepd/internal/core/event"
)

// tightest is the precedence of what never needs parentheses.
const tightest = 1000

// String returns the canonical form, which compiles to the same tree unless it is of SQL. expr's
// own printer will not do: it spells 2.0 as 2, and `a not in b` as
// `not (a in b)`, which differs for nil.
func (n *node) String() string {
	var p printer
	p.print(n)
	return p.String()
}

// Plain returns the canonical form with x for event.x. The two give the same wherever x has a value.
func (x *Expr) Plain() string {
	p := printer{plain: true}
	p.print(x.root)
	return p.String()
}

type printer struct {
	strings.Builder
	plain bool
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		p.WriteString(text)
	}
}

func (p *printer) print(n *node) {
	switch n.form {
	case formLiteral:
		p.write(literalText(n.value))
	case formField, formMeta:
		p.field(n)
	case formFeature:
		p.list("feature(", append([]*node{literal(event.StringValue(n.name))}, n.args[1:]...), ")")
		for _, aggregate := range n.path {
			p.key(aggregate)
		}
	case formMember, formSlice:
		p.subscript(n)
	case formArray:
		p.list("[", n.args, "]")
	case formMap:
		p.members(n)
	case formUnary, formNot:
		p.operator(n)
		p.operand(n.args[0], tightest)
	case formBinary, formAnd, formOr, formDefault:
		p.binary(n)
	case formMethod:
		p.receiver(n.args[0])
		p.list("."+n.name+"(", n.args[1:], ")")
	case formCall, formLoop:
		p.list(n.name+"(", n.args, ")")
	case formIf:
		for i, separator := range []string{"", " ? ", " : "} {
			p.write(separator)
			p.operand(n.args[i], 1)
		}
	case formLet:
		p.write("let ", n.name, " = ")
		p.operand(n.args[0], 1)
		p.write("; ")
		p.print(n.args[1])
	default:
		p.write(n.name)
	}
}

func literalText(v value) string {
	switch v.Kind {
	case event.Nil:
		return "nil"
	case event.String:
		return strconv.Quote(v.Text)
	case event.Float:
		text := strconv.FormatFloat(v.Float(), 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	case event.Time, event.Duration:
		return typeName(v) + "(" + v.Key() + ")"
	default:
		return v.Key()
	}
}

func precedence(n *node) int {
	switch n.form {
	case formBinary, formAnd, formOr:
		return operator.Binary[strings.TrimPrefix(n.name, "not ")].Precedence
	case formUnary, formNot:
		return operator.Unary[n.name].Precedence
	case formDefault:
		return 1 // expr refuses ?? beside another operator
	case formIf, formLet:
		return 0
	default:
		return tightest
	}
}

// operand prints n, in parentheses if it binds less tightly than least.
func (p *printer) operand(n *node, least int) {
	if precedence(n) >= least {
		p.print(n)
	} else {
		p.parenthesized(n)
	}
}

func (p *printer) parenthesized(n *node) {
	p.write("(")
	p.print(n)
	p.write(")")
}

func (p *printer) binary(n *node) {
	left, right := precedence(n), precedence(n)+1
	switch {
	case n.form == formDefault || n.name == "**":
		left, right = tightest, tightest
	case n.holds != nil: // a < b < c would be a chain
		left++
	}
	p.operand(n.args[0], left)
	p.write(" ")
	p.operator(n)
	p.write(" ")
	p.operand(n.args[1], right)
}

func (p *printer) operator(n *node) {
	p.write(n.name)
	if n.threeValued {
		p.write("'")
	}
}

func (p *printer) receiver(n *node) {
	if n.form == formLiteral {
		p.parenthesized(n)
	} else {
		p.operand(n, tightest)
	}
}

func (p *printer) list(open string, nodes []*node, end string) {
	p.write(open)
	for i, n := range nodes {
		if i > 0 {
			p.write(", ")
		}
		if n.form == formLet || n.form == formMap { // as a predicate, either would read as a block
			p.parenthesized(n)
		} else {
			p.print(n)
		}
	}
	p.write(end)
}

func (p *printer) field(n *node) {
	path := n.path
	switch base := n.args[0]; {
	case base.form == formEvent && n.quoted:
		p.write("event[", strconv.Quote(path[0]), "]")
		path = path[1:]
	case n.orInEvent && !p.plain:
		p.write("event")
	case base.form == formEvent:
		p.write(path[0])
		path = path[1:]
	case base.name != "#" || !utils.IsValidIdentifier(path[0]):
		p.receiver(base)
	}
	for _, key := range path {
		p.key(key)
	}
}

func (p *printer) key(key string) {
	if utils.IsValidIdentifier(key) {
		p.write(".", key)
	} else {
		p.write("[", strconv.Quote(key), "]")
	}
}

func (p *printer) subscript(n *node) {
	p.receiver(n.args[0])
	if key := n.args[1]; n.form == formMember && key.form == formLiteral && key.isText() {
		p.key(key.value.Text)
		return
	}
	p.write("[")
	for i, bound := range n.args[1:] {
		if i > 0 {
			p.write(":")
		}
		if n.form == formMember || !bound.isNilLiteral() {
			p.operand(bound, 1)
		}
	}
	p.write("]")
}

func (p *printer) members(n *node) {
	separator := ""
	p.write("{")
	for member := range slices.Chunk(n.args, 2) {
		p.write(separator)
		if member[0].form == formLiteral && member[0].isText() {
			p.print(member[0])
		} else {
			p.parenthesized(member[0])
		}
		p.write(": ")
		p.operand(member[1], 1)
		separator = ", "
	}
	p.write("}")
}
