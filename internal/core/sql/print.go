package sql

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// This file writes trees as SQL, for messages and plans, and to compare them.

func (l *Literal) String() string {
	switch v := l.Value; v.Kind {
	case event.Nil:
		return "NULL"
	case event.Bool:
		return strings.ToUpper(strconv.FormatBool(v.Bool()))
	case event.Int:
		return strconv.FormatInt(v.Int(), 10)
	case event.Uint:
		return strconv.FormatUint(v.Bits, 10)
	case event.Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case event.Time:
		return "TIMESTAMP '" + time.Unix(0, v.Int()).UTC().Format(timestampLayout) + "'"
	case event.Duration:
		return interval(time.Duration(v.Int()))
	default:
		return "'" + strings.ReplaceAll(v.Text, "'", "''") + "'"
	}
}

const timestampLayout = "2006-01-02 15:04:05.999999999"

// units are those of an interval, longest first.
var units = []struct {
	name   string
	length time.Duration
}{
	{"WEEK", 7 * 24 * time.Hour}, {"DAY", 24 * time.Hour}, {"HOUR", time.Hour}, {"MINUTE", time.Minute}, {"SECOND", time.Second},
	{"MILLISECOND", time.Millisecond}, {"MICROSECOND", time.Microsecond}, {"NANOSECOND", time.Nanosecond},
}

func interval(d time.Duration) string {
	at := 1
	for d%units[at].length != 0 {
		at++
	}
	return fmt.Sprintf("INTERVAL '%d' %s", d/units[at].length, units[at].name)
}

// quote returns a name as a query must spell it.
func quote(name string) string {
	plain := name != "" && !isDigit(name[0]) && !strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) })
	if plain && !reserved[strings.ToUpper(name)] {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func (c *Column) String() string {
	var names []string
	if c.Variable != "" {
		names = append(names, quote(c.Variable))
	}
	for _, name := range c.Path {
		names = append(names, quote(name))
	}
	if c.Star || len(c.Path) == 0 {
		names = append(names, "*")
	}
	return strings.Join(names, ".")
}

func (v *Value) String() string {
	switch v.Kind {
	case Aggregate:
		return "$" + strconv.Itoa(v.Index+1)
	case KeyPart:
		return "$key" + strconv.Itoa(v.Index+1)
	default:
		return windowColumns[v.Kind-WindowStart]
	}
}

// windowColumns are in the order of their kinds of value.
var windowColumns = []string{"window_start", "window_end", "window_time"}

func (o *Operation) String() string {
	switch o.Operator {
	case Not:
		if inner, ok := o.Args[0].(*Operation); ok && negations[inner.Operator] != "" {
			return inner.spelled(negations[inner.Operator])
		}
		return "NOT " + operand(o.Args[0])
	case Negate:
		return "-(" + o.Args[0].String() + ")"
	case Element:
		return operand(o.Args[0]) + "[" + o.Args[1].String() + "]"
	case Array:
		return "ARRAY[" + join(o.Args, ", ") + "]"
	case Case:
		var text strings.Builder
		for i := 0; i+1 < len(o.Args); i += 2 {
			text.WriteString(" WHEN " + o.Args[i].String() + " THEN " + o.Args[i+1].String())
		}
		return "CASE" + text.String() + " ELSE " + o.Args[len(o.Args)-1].String() + " END"
	default:
		return o.spelled(string(o.Operator))
	}
}

var negations = map[Operator]string{IsNull: "IS NOT NULL", IsDistinct: "IS NOT DISTINCT FROM", Between: "NOT BETWEEN", In: "NOT IN", Like: "NOT LIKE"}

// spelled writes an operation whose words follow its first operand.
func (o *Operation) spelled(words string) string {
	left := operand(o.Args[0])
	switch o.Operator {
	case IsNull:
		return left + " " + words
	case Between:
		return left + " " + words + " " + operand(o.Args[1]) + " AND " + operand(o.Args[2])
	case In:
		return left + " " + words + " (" + join(o.Args[1:], ", ") + ")"
	default:
	}
	if first, ok := o.Args[0].(*Operation); ok && first.Operator == o.Operator && (o.Operator == And || o.Operator == Or) {
		left = left[1 : len(left)-1]
	}
	text := left + " " + words + " " + operand(o.Args[1])
	if len(o.Args) > 2 {
		text += " ESCAPE " + operand(o.Args[2])
	}
	return text
}

func operand(x Expr) string {
	if o, ok := x.(*Operation); ok && o.Operator != Case && o.Operator != Array && o.Operator != Element {
		return "(" + x.String() + ")"
	}
	return x.String()
}

func join[T fmt.Stringer](all []T, separator string) string {
	texts := make([]string, len(all))
	for i, x := range all {
		texts[i] = x.String()
	}
	return strings.Join(texts, separator)
}

func (c *Cast) String() string {
	text := "CAST(" + c.Value.String() + " AS " + string(c.Type)
	if c.Type == Decimal {
		text += fmt.Sprintf("(38, %d)", c.Scale)
	}
	return when(c.Try, "TRY_") + text + ")"
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (m *Member) String() string { return operand(m.Of) + "." + quote(m.Name) }

func (c *Call) String() string {
	text := when(c.Running, "RUNNING ") + when(c.Final, "FINAL ") + c.Name + "(" + when(c.Distinct, "DISTINCT ") + join(c.Args, ", ") + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + c.Filter.String() + ")"
	}
	if c.Over != nil && c.Name != "LAG" && c.Name != "ROW_NUMBER" { // no frame bears on those
		text += " OVER (" + c.Over.Frame.String() + ")"
	}
	return text
}

func (f Frame) String() string {
	switch {
	case f.Unbounded && f.Rows:
		return "ROWS UNBOUNDED PRECEDING"
	case f.Unbounded:
		return "RANGE UNBOUNDED PRECEDING"
	case f.Rows:
		return fmt.Sprintf("ROWS %d PRECEDING", f.Count)
	}
	return "RANGE " + interval(f.Range) + " PRECEDING"
}

func (w *Window) String() string {
	return string(w.Kind) + "(" + when(w.Kind == Hop, interval(w.Slide)+", ") + interval(w.Size) + when(w.Shift != 0, ", "+interval(w.Shift)) + ")"
}

func (s Skip) String() string {
	return [...]string{"PAST LAST ROW", "TO NEXT ROW", "TO FIRST ", "TO LAST "}[s.Kind] + when(s.Variable != "", quote(s.Variable))
}

func (p *Pattern) String() string {
	switch p.Kind {
	case Variable:
		return quote(p.Variable)
	case Sequence:
		return "(" + join(p.Parts, " ") + ")"
	case Alternation:
		return "(" + join(p.Parts, " | ") + ")"
	case Permutation:
		return "PERMUTE(" + join(p.Parts, ", ") + ")"
	case Exclusion:
		return "{- " + p.Parts[0].String() + " -}"
	default:
	}
	repeated := p.Parts[0].String()
	if p.Parts[0].Kind == Repetition {
		repeated = "(" + repeated + ")"
	}
	quantifier, short := map[[2]int]string{{0, Unbounded}: "*", {1, Unbounded}: "+", {0, 1}: "?"}[[2]int{p.Min, p.Max}]
	if !short {
		quantifier = "{" + strconv.Itoa(p.Min) + when(p.Max != p.Min, ","+when(p.Max != Unbounded, strconv.Itoa(p.Max))) + "}"
	}
	return repeated + quantifier + when(p.Reluctant, "?")
}
