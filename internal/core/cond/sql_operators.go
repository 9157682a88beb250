package cond

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
)

// A condition's comparison is false for nil, which is just whether SQL's is TRUE. So as tests the two are the same nodes,
// and share their shortcuts and indexes. Only as a value, or under NOT, does a node that is threeValued give NULL.

var sqlComparisons = map[sql.Operator]string{
	sql.Equal: "==", sql.NotEqual: "!=", sql.Less: "<", sql.LessEqual: "<=", sql.Greater: ">", sql.GreaterEqual: ">=",
}

func (r *sqlResolver) operation(x *sql.Operation) *node {
	switch x.Operator {
	case sql.In:
		return r.in(x)
	case sql.Between:
		args := r.resolveEach([]sql.Expr{x.Args[0], x.Args[1], x.Args[0], x.Args[2]})
		return r.logic(formAnd, "&&", r.finish(r.compared(">=", args[0], args[1])), r.finish(r.compared("<=", args[2], args[3])))
	default:
	}
	switch args := r.resolveEach(x.Args); x.Operator {
	case sql.And:
		return r.logic(formAnd, "&&", args...)
	case sql.Or:
		return r.logic(formOr, "||", args...)
	case sql.Not:
		return r.logic(formNot, "!", args...)
	case sql.IsNull:
		return testNode("==", args[0], literal(value{}), func(_ *Env, _ *node, a, _ value) bool { return isNil(a) })
	case sql.IsDistinct:
		r.alike(args)
		return testNode("is distinct from", args[0], args[1], func(env *Env, n *node, a, b value) bool { return !env.equal(n, a, b, 0) })
	case sql.Like:
		return r.like(args)
	case sql.Concat:
		return r.apply("CONCAT", args)
	case sql.Negate:
		return &node{form: formUnary, name: "-", args: args, static: args[0].static, apply: negate}
	case sql.Element:
		return r.element(args[0], args[1])
	case sql.Array:
		return &node{form: formArray, static: aList, args: args, apply: makeList}
	case sql.Case:
		return r.choice(args)
	case sql.Add, sql.Subtract, sql.Multiply, sql.Divide, sql.Modulo:
		return r.calculation(string(x.Operator), args[0], args[1])
	default:
		return r.compared(sqlComparisons[x.Operator], args[0], args[1])
	}
}

func (r *sqlResolver) logic(f form, name string, args ...*node) *node {
	for _, arg := range args {
		r.requireBoolean(arg)
	}
	if f == formNot {
		return &node{form: f, name: name, static: aBool, args: args, threeValued: true}
	}
	if len(args) == 1 {
		return args[0]
	}
	if len(args) > 2 {
		args = []*node{r.logic(f, name, args[:len(args)/2]...), r.logic(f, name, args[len(args)/2:]...)}
	}
	return &node{form: f, name: name, static: aBool, args: args, threeValued: true}
}

// testNode returns an operator that is never NULL.
func testNode(name string, left, right *node, holds holdsFunc) *node {
	return &node{form: formBinary, name: name, static: aBool, args: []*node{left, right}, holds: holds, apply: applyTest}
}

// nullableTest returns an operator that is NULL if an operand is.
func nullableTest(name string, left, right *node, holds holdsFunc) *node {
	n := testNode(name, left, right, holds)
	n.threeValued = true
	return n
}

func applyTest(env *Env, n *node, args []value) value { return env.tested(n, args[0], args[1]) }

func (env *Env) tested(n *node, a, b value) value {
	if n.threeValued && (isNil(a) || isNil(b)) {
		return value{}
	}
	return event.BoolValue(n.holds(env, n, a, b))
}

// compileThreeValued compiles the value of a node that is threeValued.
func compileThreeValued(n *node) valueFunc {
	left := compileValue(n.args[0])
	if n.form == formNot {
		return unlessNull(left, func(env *Env, v value) bool { return !env.truth(n.args[0], v) })
	}
	if members, ok := n.args[1].constants(); ok && n.name == "in" {
		set := newConstantSet(members)
		return unlessNull(left, func(env *Env, v value) bool { return set.has(env, n, v) })
	}
	right := compileValue(n.args[1])
	if n.form == formBinary {
		return func(env *Env) value { return env.tested(n, left(env), right(env)) }
	}
	decisive := n.form == formOr
	return func(env *Env) value {
		a := left(env)
		if !isNil(a) && env.truth(n.args[0], a) == decisive {
			return event.BoolValue(decisive)
		}
		b := right(env)
		if isNil(b) || env.truth(n.args[1], b) == decisive {
			return b
		}
		return a
	}
}

func unlessNull(operand valueFunc, test func(*Env, value) bool) valueFunc {
	return func(env *Env) value {
		if v := operand(env); !isNil(v) {
			return event.BoolValue(test(env, v))
		}
		return value{}
	}
}

func (r *sqlResolver) compared(operator string, left, right *node) *node {
	args := []*node{left, right}
	r.alike(args)
	return nullableTest(operator, args[0], args[1], comparison(operator))
}

// alike prepares operands that are compared. JSON has no timestamps, so beside one the others are read as timestamps too.
func (r *sqlResolver) alike(args []*node) {
	if slices.ContainsFunc(args, func(n *node) bool { return n.static == aTime }) {
		for i := range args {
			args[i] = r.asTime(args[i])
		}
	}
	var known *node
	for _, n := range args {
		known = cmp.Or(known, n)
		switch {
		case known.static == anything:
			known = n
		case n.static != anything && n.static != known.static:
			r.report(n.offset, "%s is %s, but %s is %s; make them alike with CAST",
				shorten(known.source(), 60), staticNames[known.static], shorten(n.source(), 60), staticNames[n.static])
			return
		}
	}
}

func (r *sqlResolver) in(x *sql.Operation) *node {
	if list := r.namedList(x.Args[1]); list != nil && len(x.Args) == 2 {
		return nullableTest("in", r.resolveSQL(x.Args[0]), list, func(env *Env, n *node, a, b value) bool { return !isNil(a) && within(env, n, a, b) })
	}
	args := r.resolveEach(x.Args)
	r.alike(args)
	if slices.ContainsFunc(args[1:], func(n *node) bool { return !n.constant || isNil(n.value) }) || args[0].constant {
		return &node{form: formCall, name: "IN", static: aBool, args: args, apply: amongArguments}
	}
	return nullableTest("in", args[0], &node{form: formArray, static: aList, args: args[1:], apply: makeList}, within)
}

// amongArguments is IN with candidates that may be NULL.
func amongArguments(env *Env, n *node, args []value) value {
	result := event.BoolValue(false)
	for _, candidate := range args[1:] {
		if isNil(args[0]) || isNil(candidate) {
			result = value{}
		} else if env.equal(n, args[0], candidate, 0) {
			return event.BoolValue(true)
		}
	}
	return result
}

// like takes the text, the pattern and any escape character.
func (r *sqlResolver) like(args []*node) *node {
	text, mask, escape := args[0], args[1], ""
	r.requireKind(text, textParam, "LIKE")
	r.requireKind(mask, textParam, "LIKE")
	if len(args) > 2 {
		escape = args[2].value.Text
		if !args[2].isText() || len([]rune(escape)) != 1 {
			return r.report(args[2].offset, `ESCAPE takes one character in quotes, as in ESCAPE '\'`)
		}
	}
	test := r.likeTest(mask, escape)
	return nullableTest("like"+escape, text, mask, func(env *Env, n *node, a, b value) bool { return !isNil(a) && !isNil(b) && test(env, n, a, b) })
}

func (r *sqlResolver) likeTest(mask *node, escape string) holdsFunc {
	if !mask.isText() {
		matches := r.matches(mask)
		return func(env *Env, n *node, a, b value) bool {
			source, ok := likeRegexp(b.Text, escape)
			if !ok {
				env.fail(n, "the pattern ends with its escape character")
			}
			return ok && matches(env, n, a, value{Kind: b.Kind, Text: source})
		}
	}
	rest, anyStart := strings.CutPrefix(mask.value.Text, "%")
	part, anyEnd := strings.CutSuffix(rest, "%")
	if escape == "" && !strings.ContainsAny(part, "%_") {
		test := map[[2]bool]func(text, part string) bool{
			{false, false}: func(text, part string) bool { return text == part },
			{false, true}:  strings.HasPrefix, {true, false}: strings.HasSuffix, {true, true}: strings.Contains,
		}[[2]bool{anyStart, anyEnd}]
		return onText(func(text, _ string) bool { return test(text, part) })
	}
	source, ok := likeRegexp(mask.value.Text, escape)
	if !ok {
		r.report(mask.offset, "the pattern ends with its escape character; write that twice to match it")
	}
	translated := literal(event.StringValue(source))
	translated.offset = mask.offset
	return r.matches(translated)
}

// likeRegexp is not ok if the pattern ends with the escape character.
func likeRegexp(mask, escape string) (source string, ok bool) {
	var out strings.Builder
	escaped := false
	for _, r := range mask {
		switch letter := string(r); {
		case !escaped && letter == escape:
			escaped = true
		case !escaped && r == '%':
			out.WriteString(".*")
		case !escaped && r == '_':
			out.WriteString(".")
		default:
			out.WriteString(regexp.QuoteMeta(letter))
			escaped = false
		}
	}
	return "(?s)^" + out.String() + "$", !escaped
}

func (r *sqlResolver) calculation(operator string, a, b *node) *node {
	switch unknown := func(n *node) bool { return n.static == anything || n.static == aString }; {
	case operator != "+" && operator != "-":
	case unknown(a) && (b.static == aDuration || b.static == aTime):
		a = r.asTime(a)
	case unknown(b) && (operator == "+" && a.static == aDuration || operator == "-" && a.static == aTime):
		b = r.asTime(b)
	}
	for _, arg := range []*node{a, b} {
		if arg.static == aString {
			return r.report(arg.offset, "%s is a text; join texts with ||, or CAST it to a number", shorten(arg.source(), 60))
		}
		r.requireKind(arg, numberParam|timeParam|durationParam, operator)
	}
	n := &node{form: formBinary, name: operator, args: []*node{a, b}, operate: arithmetic[operator]}
	if operator == "+" {
		n.operate, n.threeValued = addWithoutTexts, true // which tells it from a condition's + in the canonical form
	}
	n.static = arithmeticResult(n)
	n.apply = func(env *Env, n *node, args []value) value { return n.operate(env, n, args[0], args[1]) }
	return n
}

func addWithoutTexts(env *Env, n *node, a, b value) value {
	if a.Kind == event.String {
		return env.nilOrMismatch(n, a, b)
	}
	return add(env, n, a, b)
}

// element counts a list's elements from 1.
func (r *sqlResolver) element(base, key *node) *node {
	if key.isText() {
		return r.memberOf(base, key.value.Text)
	}
	return &node{form: formCall, name: "ELEMENT", args: []*node{base, key}, apply: func(env *Env, n *node, args []value) value {
		i, whole := asIndex(args[1])
		switch {
		case !isList(args[0]) || !whole:
			return env.member(n, args[0], args[1])
		case i < 1:
			return value{}
		}
		return env.member(n, args[0], event.IntValue(i-1))
	}}
}

// choice takes pairs of a condition and a result, and then the result if none holds.
func (r *sqlResolver) choice(args []*node) *node {
	results := []*node{args[len(args)-1]}
	for i := len(args) - 2; i > 0; i -= 2 {
		r.requireBoolean(args[i-1])
		results = append(results, args[i])
	}
	n, shared := results[0], r.sharedType(results)
	for i, result := range results[1:] {
		n = &node{form: formIf, static: shared, args: []*node{args[len(args)-3-2*i], result, n}}
	}
	return n
}

// sharedType returns the type of a result that is one of some nodes. If one is a timestamp, it makes timestamps of the others.
func (r *sqlResolver) sharedType(results []*node) (shared static) {
	timed, first := slices.ContainsFunc(results, func(n *node) bool { return n.static == aTime }), true
	for i, n := range results {
		if timed && n.static == anything {
			results[i] = r.asTime(n)
		}
		switch {
		case n.isNilLiteral():
		case first:
			shared, first = results[i].static, false
		case results[i].static != shared:
			shared = anything
		}
	}
	return shared
}
