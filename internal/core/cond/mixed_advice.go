package cond

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// String says what has been met, and what to write. It holds none of an event's values.
func (m Mixed) String() string {
	text := shorten(m.at.source(), 100)
	switch {
	case m.right != 0:
		return fmt.Sprintf("%s compares %s with %s%s", text, m.left, m.right, m.advice())
	case m.at.written != nil:
		return fmt.Sprintf("%s is a list, which makes one key as a whole; name an element, as in %[1]s[1]", text)
	}
	return fmt.Sprintf("the key %s is a list, which makes one key as a whole; write each(%[1]s) for a key for each element", text)
}

// operand is one side of a comparison.
type operand struct {
	*node
	is types
}

func (o operand) String() string { return shorten(o.source(), 60) }

// isWritten reports whether the rule spells the value out.
func (o operand) isWritten() bool {
	_, isArray := o.constants()
	return o.constant || isArray
}

// advice returns "; write …", or nothing if no conversion makes sense.
func (m Mixed) advice() string {
	x, other := operand{m.at.args[0], m.left}, operand{m.at.args[1], m.right}
	if m.at.isMembership() && !other.isWritten() {
		return m.memberAdvice(x, other)
	}
	// x is the side to change.
	if x.isWritten() || !other.isWritten() && (x.is != listType && x.is != mapType && other.is&(textType|listType|mapType) != 0) {
		x, other = other, x
	}
	fix := cmp.Or(hyphenAdvice(x.node), namedAdvice(x.node, other.node), whatToWrite(m.at, x, other))
	if m.at.written != nil {
		fix = whatToWriteInSQL(x, other)
	}
	if fix == "" {
		return ""
	}
	return "; write " + fix
}

// memberAdvice is for a list that is not written out.
func (m Mixed) memberAdvice(x, list operand) string {
	switch {
	case m.at.written != nil:
		return ""
	case x.is == listType:
		return fmt.Sprintf("; write any(%s, # %s %s)", x, m.at.name, list)
	case x.is == numberType && list.is == textType:
		return fmt.Sprintf("; write string(%s)", x)
	case x.is == textType && list.is == numberType:
		return fmt.Sprintf("; write int(%s)", x)
	}
	return ""
}

var hyphenated = regexp.MustCompile(`^[A-Za-z][\w.]*(-[A-Za-z][\w.]*)+$`)

// Subscripted returns how to write a path that has hyphens in its keys, or "" if it is no such path.
func Subscripted(path string) string {
	if !hyphenated.MatchString(path) {
		return ""
	}
	var p printer
	for i, key := range strings.Split(path, ".") {
		switch {
		case i > 0:
			p.key(key)
		case strings.Contains(key, "-"):
			p.write("event")
			p.key(key)
		default:
			p.write(key)
		}
	}
	return shorten(p.String(), 100)
}

// hyphenAdvice is for a subtraction that may be meant as a field's name.
func hyphenAdvice(x *node) string {
	if x.form != formBinary || x.name != "-" || x.static != aNumber {
		return ""
	}
	if path := Subscripted(strings.ReplaceAll(x.String(), " - ", "-")); path != "" {
		return path + " for a field with a hyphen in its name"
	}
	return ""
}

// namedAdvice is for a weekday or a month that is given by name.
func namedAdvice(x, other *node) string {
	names, first := []string(nil), 0
	switch {
	case x.form == formMethod && x.name == "Weekday":
		for day := range 7 {
			names = append(names, time.Weekday(day).String())
		}
	case x.form == formMethod && x.name == "Month":
		first = 1
		for month := range 12 {
			names = append(names, time.Month(month+1).String())
		}
	}
	var numbers []string
	for _, v := range other.writtenValues() {
		if at := slices.IndexFunc(names, func(name string) bool {
			return len(v.Text) >= 3 && strings.HasPrefix(strings.ToLower(name), strings.ToLower(v.Text))
		}); at >= 0 {
			numbers = append(numbers, fmt.Sprintf("%d for %s", first+at, names[at]))
		}
	}
	return strings.Join(numbers, ", ")
}

func whatToWrite(n *node, x, other operand) string {
	switch [2]types{x.is, other.is} {
	case [2]types{textType, numberType}:
		if accepted[n.name]&(less|greater) != 0 && n.name != "!=" || other.value.Kind == event.Float {
			return fmt.Sprintf("float(%s) or int(%[1]s)", x)
		}
		return fmt.Sprintf("int(%s)", x) + other.orQuoted()
	case [2]types{textType, boolType}:
		return fmt.Sprintf(`lower(%s) == "%t"`, x, !other.constant || other.value.Bool() == (n.name != "!="))
	case [2]types{numberType, textType}, [2]types{boolType, textType}:
		if other.constant && (x.is == boolType && (other.value.Text == "true" || other.value.Text == "false") || isNumeral(other.value.Text)) && accepted[n.name] != unordered {
			return other.value.Text + " without quotes"
		}
		return fmt.Sprintf("string(%s)", x)
	case [2]types{numberType, boolType}:
		return fmt.Sprintf("%s != 0 for true", x)
	case [2]types{textType, timeType}:
		return fmt.Sprintf("date(%s)", x)
	case [2]types{timeType, textType}:
		return fmt.Sprintf("date(%s)", other)
	case [2]types{timeType, numberType}:
		return fmt.Sprintf("%s.Unix() for its seconds", x.asReceiver())
	case [2]types{numberType, timeType}:
		return fmt.Sprintf("%s.Unix() for its seconds", other.asReceiver())
	case [2]types{durationType, numberType}:
		return fmt.Sprintf(`seconds(%s), or compare it with one such as duration("5m")`, x)
	case [2]types{numberType, durationType}:
		return fmt.Sprintf("seconds(%s)", other)
	case [2]types{textType, durationType}:
		return fmt.Sprintf("duration(%s)", x)
	case [2]types{durationType, textType}:
		return fmt.Sprintf("duration(%s)", other)
	}
	switch {
	case x.is == mapType:
		return fmt.Sprintf("one of its fields, as in %s.FIELD", x)
	case x.is != listType && other.is == listType && n.name == "==":
		return fmt.Sprintf("%s in %s", x, other)
	case x.is != listType && other.is == listType && n.name == "!=":
		return fmt.Sprintf("%s not in %s", x, other)
	case x.is != listType:
		return ""
	case n.name == "==" || n.name == "contains":
		return fmt.Sprintf("%s in %s", other, x)
	case n.name == "!=" || n.name == "not contains":
		return fmt.Sprintf("%s not in %s", other, x)
	case x.node == n.args[0]:
		return fmt.Sprintf("any(%s, # %s %s)", x, n.name, other)
	}
	return fmt.Sprintf("any(%s, %s %s #)", x, other, n.name)
}

func whatToWriteInSQL(x, other operand) string {
	cast := map[types]string{textType: "VARCHAR", numberType: "DOUBLE", boolType: "BOOLEAN"}[other.is]
	switch {
	case x.is == listType && other.form != formArray:
		return fmt.Sprintf("ARRAY_CONTAINS(%s, %s)", x, other)
	case x.is == listType:
		return fmt.Sprintf("ARRAY_CONTAINS(%s, …) for each value", x)
	case x.is == mapType:
		return fmt.Sprintf("one of its fields, as in %s.FIELD", x)
	case x.is == numberType && other.constant && isNumeral(other.value.Text): // as texts, '8' would be above '52'
		return other.value.Text + " without quotes"
	case x.is == numberType && other.is == textType && !other.constant:
		return fmt.Sprintf("CAST(%s AS DOUBLE)", other)
	case cast == "":
		return ""
	}
	return fmt.Sprintf("CAST(%s AS %s)", x, cast)
}

func (o operand) orQuoted() string {
	if !o.constant {
		return ""
	}
	return fmt.Sprintf(", or %q in quotes", o.value.Key())
}

func (o operand) asReceiver() string {
	var p printer
	p.receiver(o.node)
	return shorten(p.String(), 60)
}

// isNumeral reports whether a text can be written as a number.
func isNumeral(text string) bool {
	digits := strings.Replace(strings.TrimPrefix(text, "-"), ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == "" && (text[0] != '0' || len(text) == 1 || text[1] == '.')
}
