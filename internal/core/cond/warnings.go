package cond

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/pattern"
)

// This file finds the comparisons whose result no event can change. They are warnings, since stored rules may have them.

// maxWarnings bounds the warnings of one expression.
const maxWarnings = 8

type reviewer struct{ warnings []pattern.Problem }

func (r *reviewer) warn(offset int, format string, args ...any) {
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, pattern.Problem{Offset: offset, Message: printable.Text(fmt.Sprintf(format, args...))})
	}
}

func (r *reviewer) review(n *node) {
	parts := n.args
	switch {
	case n.form == formAnd:
		parts = n.parts(formAnd)
		r.contradictions(parts)
	case n.form == formBinary && n.holds != nil && n.written == nil && len(r.warnings) < maxWarnings: // SQL refuses mixed types
		if why, ok := whyFixed(n); ok {
			r.warn(n.offset, "%s %s", shorten(n.String(), 100), why)
		}
	}
	if n.written == nil && len(r.warnings) < maxWarnings {
		r.operands(n)
	}
	for _, part := range parts {
		r.review(part)
	}
}

// operands finds one that an operator or a function cannot take as it is meant.
func (r *reviewer) operands(n *node) {
	switch {
	case n.form == formCall && len(n.args) > 0 && takesText(n.name):
		if fix := hyphenAdvice(n.args[0]); fix != "" {
			r.warn(n.offset, "%s takes a text, and %s is a number; write %s", n.name, shorten(n.args[0].String(), 60), fix)
		}
	case n.form != formBinary:
	case n.name == "+" || n.name == "-":
		for i, x := range n.args {
			if x.form == formField && !x.computed && certainTypes(n.args[1-i]) == timeType {
				r.warn(n.offset, "%s fails on every value, since a field is never a time or a duration; write date(%s) or duration(%[2]s)",
					shorten(n.String(), 100), shorten(x.String(), 60))
			}
		}
	case strings.HasSuffix(n.name, "matches") && n.args[1].isText():
		if pattern := n.args[1].value.Text; driveInRegexp.MatchString(pattern) {
			r.warn(n.offset, "a backslash in a regular expression begins an escape, such as \\t; double each one of a path, in backticks: `%s`",
				shorten(strings.ReplaceAll(pattern, `\`, `\\`), 100))
		}
	}
}

func takesText(function string) bool {
	params := functions[function].params
	return len(params) > 0 && params[0] == textParam
}

// whyFixed returns what is wrong with a comparison, and what to write.
func whyFixed(n *node) (why string, ok bool) {
	outcome := "is never true"
	if n.name == "!=" || strings.HasPrefix(n.name, "not ") {
		outcome = "is true for every value"
	}
	x, other := n.args[0], n.args[1]
	if x.constant && !n.isMembership() {
		x, other = other, x
	}
	members, isArray := other.constants()
	switch {
	case n.isMembership() && !isArray:
		return whyNoContainer(n)
	case n.isMembership() && len(members) == 0:
		return outcome + ", since the list is empty", true
	case other.isNilLiteral() && n.name != "==" && n.name != "!=":
		return "is never true, as is any comparison with nil but == and !=; write a default with ??", true
	case other.isNilLiteral() && x.form == formEvent:
		return outcome + ", since event is the whole event; write event.event for a field of that name", true
	case other.isNilLiteral():
		return "", false
	}
	if why, ok := whyMixed(n, outcome); ok {
		return why, true
	}
	if !other.constant && !isArray {
		return "", false
	}
	if x.constant && !n.value.Bool() && x.form == formLiteral && x.isText() && other.form == formLiteral {
		return "is never true, since both sides are in quotes; write a field's name without them", true
	}
	for _, v := range other.writtenValues() {
		if why := whyNeverGiven(n, x, v); why != "" && len(members) > 1 {
			return fmt.Sprintf("never finds %s, since %s", literalText(v), why), true
		} else if why != "" {
			return outcome + ", since " + why, true
		}
	}
	return "", false
}

func whyNoContainer(n *node) (string, bool) {
	if is := certainTypes(n.args[1]); is == textType {
		return fmt.Sprintf("is never true, since in looks in a list; write %s contains %s", shorten(n.args[1].String(), 60), shorten(n.args[0].String(), 60)), true
	} else if is != 0 && is&(listType|mapType) == 0 {
		return "is never true, since in looks in a list; write one in brackets", true
	}
	return "", false
}

func whyMixed(n *node, outcome string) (string, bool) {
	m := Mixed{n, certainTypes(n.args[0]), certainTypes(n.args[1])}
	if n.isMembership() {
		m.right = typesOf(n.args[1].writtenValues())
		if slices.ContainsFunc(n.args[1].args, (*node).isNilLiteral) {
			return "", false
		}
	}
	if accepted[n.name] == unordered && !n.isMembership() { // a test of texts
		for _, side := range []operand{{n.args[0], m.left}, {n.args[1], m.right}} {
			if side.is != 0 && side.is&textType == 0 && side.is != listType {
				fix := cmp.Or(hyphenAdvice(side.node), fmt.Sprintf("string(%s)", side))
				return fmt.Sprintf("is never true, since %s is %s and no text; write %s", side, side.is, fix), true
			}
		}
		m.right = max(m.right, textType)
	}
	if m.left == 0 || m.right == 0 || m.left&m.right != 0 {
		return "", false
	}
	m.left, m.right = m.left.first(), m.right.first()
	return fmt.Sprintf("%s, since it compares %s with %s%s", outcome, m.left, m.right, m.advice()), true
}

var typeOfStatic = [...]types{
	aBool: boolType, aNumber: numberType, aString: textType, aTime: timeType, aDuration: durationType,
	aList: listType, aMap: mapType, anEvent: mapType, eventList: listType,
}

// certainTypes returns the types that n can have, or none if it may have any. A node's static type is in places a guess.
func certainTypes(n *node) types {
	switch {
	case n.constant:
		return typeOfKind[n.value.Kind]
	case n.form == formMatch && n.name == "key":
		return textType | listType
	case n.form == formVariable, n.form == formLet, slices.Contains([]string{"abs", "sum", "mean", "median"}, n.name) && n.form != formStep:
		return 0
	case n.form == formDefault, n.form == formIf:
		a, b := certainTypes(n.args[len(n.args)-2]), certainTypes(n.args[len(n.args)-1])
		if a == 0 || b == 0 {
			return 0
		}
		return a | b
	case n.form == formSlice, n.form == formUnary, n.form == formMethod && methods[n.name].result == anything:
		return certainTypes(n.args[0])
	case n.form == formBinary && n.operate != nil:
		for _, arg := range n.args {
			// JSON has no times, so only + can take a field that is no number. Beside a time, a field is an error.
			isNumber := arg.form == formField && !arg.computed && n.name != "+" && n.static != aTime
			if is := certainTypes(arg); !isNumber && (is == 0 || is != typeOfStatic[arg.static]) {
				return 0
			}
		}
	}
	return typeOfStatic[n.static]
}

// whyNeverGiven says why x has no value that passes n's comparison with v, or returns "".
func whyNeverGiven(n, x *node, v value) string {
	operator := strings.TrimPrefix(n.name, "not ")
	tellsEqual := operator == "==" || operator == "!=" || operator == "in"
	switch {
	case v.IsNumber():
		if tellsEqual {
			operator = "=="
		}
		if whole, isBound := rangeOf(x); isBound && whole.and(passing(operator, v, x == n.args[1])).isEmpty() {
			return fmt.Sprintf("%s gives %s", x.name, whole.describe(x.name))
		}
	case v.Kind != event.String || x.form != formCall || !tellsEqual && (textTests[operator] == nil || x != n.args[0]):
	case x.name == "lower" && strings.ToLower(v.Text) != v.Text:
		return fmt.Sprintf("lower leaves no capitals; write %q", shorten(strings.ToLower(v.Text), 60))
	case x.name == "upper" && strings.ToUpper(v.Text) != v.Text:
		return fmt.Sprintf("upper leaves only capitals; write %q", shorten(strings.ToUpper(v.Text), 60))
	case x.name == "string" && tellsEqual && namedAdvice(x.args[0], literal(v)) != "":
		return fmt.Sprintf("%s gives a number; leave out string, and write %s", x.args[0].name, namedAdvice(x.args[0], literal(v)))
	case x.name == "type" && tellsEqual && !slices.Contains(typeNames[:], v.Text):
		return "type gives nil, bool, int, float, string, array, map, time or duration"
	}
	return ""
}

// interval is the numbers from low to high.
type interval struct{ low, high float64 }

var allNumbers = interval{math.Inf(-1), math.Inf(1)}

func (a interval) and(b interval) interval { return interval{max(a.low, b.low), min(a.high, b.high)} }
func (a interval) isEmpty() bool           { return a.low > a.high }

func (a interval) describe(name string) string {
	switch {
	case name == "Weekday":
		return "0 (Sunday) to 6"
	case math.IsInf(a.high, 0):
		return fmt.Sprintf("%v or more", a.low)
	}
	return fmt.Sprintf("%v to %v", a.low, a.high)
}

var ranges = map[string]interval{
	"Weekday": {0, 6}, "Month": {1, 12}, "Day": {1, 31}, "YearDay": {1, 366}, "Hour": {0, 23}, "Minute": {0, 59}, "Second": {0, 59},
	"len": {0, math.Inf(1)}, "count": {0, math.Inf(1)}, "distinct": {0, math.Inf(1)},
}

func rangeOf(x *node) (interval, bool) {
	whole, known := ranges[x.name]
	return whole, known && (x.form == formMethod || x.form == formCall || x.form == formLoop)
}

// passing returns numbers among which are all that pass a comparison with v. flipped says that v is on the left.
func passing(operator string, v value, flipped bool) interval {
	accept, bound := accepted[operator], v.Float()
	if flipped {
		accept = accept.reversed()
	}
	switch {
	case math.Abs(bound) >= 1<<52: // the next float may be further off than the next integer
	case accept == same:
		return interval{bound, bound}
	case accept == less|same:
		return interval{allNumbers.low, bound}
	case accept == less:
		return interval{allNumbers.low, math.Nextafter(bound, allNumbers.low)}
	case accept == greater|same:
		return interval{bound, allNumbers.high}
	case accept == greater:
		return interval{math.Nextafter(bound, allNumbers.high), allNumbers.high}
	}
	return allNumbers
}

// contradictions finds two parts of an && that no value passes together.
func (r *reviewer) contradictions(parts []*node) {
	type bounds struct{ low, high, text *node } // the tightest tests of one value so far
	known, allowed := map[string]bounds{}, map[*node]interval{nil: allNumbers}
	for _, part := range parts {
		if part.form != formBinary || accepted[part.name] == unordered || part.args[0].constant == part.args[1].constant {
			continue
		}
		x, v := part.args[0], part.args[1].value
		if x.constant {
			x, v = part.args[1], x.value
		}
		name := x.String()
		b := known[name]
		var clash *node
		switch {
		case v.IsNumber():
			own := passing(part.name, v, x == part.args[1])
			allowed[part] = own
			for _, earlier := range []*node{b.low, b.high} {
				if own.and(allowed[earlier]).isEmpty() {
					clash = earlier
				}
			}
			if own.low > allowed[b.low].low {
				b.low = part
			}
			if own.high < allowed[b.high].high {
				b.high = part
			}
		case v.Kind != event.String || part.name != "==":
		case b.text != nil && b.text.args[0].value != v && b.text.args[1].value != v:
			clash = b.text
		default:
			b.text = part
		}
		known[name] = b
		if clash != nil {
			or := "||"
			if part.written != nil {
				or = "OR"
			}
			r.warn(part.offset, "%s and %s are never both true; write %s between them for either", shorten(clash.source(), 60), shorten(part.source(), 60), or)
			return
		}
	}
}
