package cond

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
)

// A conversion is given no nil, and gives nil for what it cannot convert.
type conversion struct {
	result  static
	convert func(env *Env, n *node, v value) value
}

var conversions = map[sql.Type]conversion{
	sql.Boolean: {aBool, castToBoolean}, sql.Integer: {aNumber, castToInteger}, sql.Double: {aNumber, castToDouble}, sql.Decimal: {aNumber, castToNumber},
	sql.Text: {aString, castToText}, sql.Timestamp: {aTime, castToTimestamp}, sql.Date: {aTime, castToDate}, sql.Interval: {aDuration, castToInterval},
}

func (r *sqlResolver) cast(operand *node, x *sql.Cast) *node {
	c, to, scale, try := conversions[x.Type], x.Type, x.Scale, x.Try
	name := fmt.Sprintf("CAST_%s_%d_%t", to, scale, try)
	return &node{form: formCall, name: name, static: c.result, args: []*node{operand}, apply: func(env *Env, n *node, args []value) value {
		if isNil(args[0]) || !env.chargeText(n, len(args[0].Text)) {
			return value{}
		}
		switch v := c.convert(env, n, args[0]); {
		case isNil(v) && !try:
			return env.fail(n, "cannot read the %s as %s", typeName(args[0]), to)
		case to == sql.Decimal && !isNil(v):
			return env.rounded(n, v, scale, math.Round)
		default:
			return v
		}
	}}
}

// asTime reads a text or a number as a timestamp.
func (r *sqlResolver) asTime(n *node) *node {
	if n.static != anything && n.static != aString && n.static != aNumber || n.isNilLiteral() {
		return n
	}
	timed := &node{form: formCall, name: "TO_TIMESTAMP", static: aTime, args: []*node{n}, offset: n.offset, written: n.written, apply: toTimestamp}
	r.fold(timed)
	return timed
}

// toTimestamp passes an interval, which a value of unknown type may turn out to be.
func toTimestamp(env *Env, n *node, args []value) value {
	if isNil(args[0]) || args[0].Kind == event.Duration || !env.chargeText(n, len(args[0].Text)) {
		return args[0]
	}
	if v := castToTimestamp(env, n, args[0]); !isNil(v) {
		return v
	}
	return env.fail(n, "cannot read the %s as a timestamp such as '2026-01-31 12:00:00'", typeName(args[0]))
}

// timestamps reads what a source's time field may hold by default.
var timestamps = timeReader("")

func castToTimestamp(_ *Env, _ *node, v value) value {
	if v.Kind == event.Time {
		return v
	}
	if at, err := timestamps.Read(v); err == nil {
		return value{Kind: event.Time, Bits: uint64(at.Time)}
	}
	return value{}
}

// castToDate gives the timestamp at which the day begins.
func castToDate(env *Env, n *node, v value) value {
	at := castToTimestamp(env, n, v)
	if isNil(at) {
		return at
	}
	return floorTime(env, n, timeUnits["DAY"], []value{at})
}

func castToInterval(_ *Env, _ *node, v value) value {
	if v.Kind == event.Duration {
		return v
	}
	if d, err := time.ParseDuration(v.Text); err == nil && v.Kind == event.String {
		return durationValue(int64(d))
	}
	return value{}
}

func castToText(env *Env, n *node, v value) value {
	switch v.Kind {
	case event.Bool:
		return event.StringValue(strings.ToUpper(v.Key()))
	case event.Time:
		layout := "2006-01-02 15:04:05.000"
		if v.Int()%int64(time.Millisecond) != 0 {
			layout = "2006-01-02 15:04:05.999999999"
		}
		return event.StringValue(env.clockTime(n, v).Format(layout))
	default:
		return event.StringValue(env.keyText(n, v))
	}
}

func castToBoolean(_ *Env, _ *node, v value) value {
	switch {
	case v.Kind == event.Bool:
		return v
	case v.IsNumber():
		return event.BoolValue(v.Float() != 0)
	case v.Kind != event.String:
		return value{}
	}
	switch strings.ToLower(strings.TrimSpace(v.Text)) {
	case "true", "t", "yes", "y", "1":
		return event.BoolValue(true)
	case "false", "f", "no", "n", "0":
		return event.BoolValue(false)
	}
	return value{}
}

// castToNumber keeps an integer exact.
func castToNumber(_ *Env, _ *node, v value) value {
	switch {
	case v.IsNumber():
		return v
	case v.Kind == event.Bool:
		return event.UintValue(v.Bits)
	case v.Kind != event.String:
		return value{}
	}
	text := strings.TrimSpace(v.Text)
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return event.IntValue(i)
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return event.UintValue(u)
	}
	// ParseFloat also takes Inf, NaN, hexadecimals and underscores.
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.Trim(text, "0123456789+-.eE") == "" {
		return event.FloatValue(f)
	}
	return value{}
}

func castToDouble(env *Env, n *node, v value) value {
	if number := castToNumber(env, n, v); !isNil(number) {
		return event.FloatValue(number.Float())
	}
	return value{}
}

// castToInteger drops the fraction.
func castToInteger(env *Env, n *node, v value) value {
	number := castToNumber(env, n, v)
	if number.Kind != event.Float {
		return number
	}
	if whole, fits := event.WholeValue(math.Trunc(number.Float())); fits && number.Text == "" {
		return whole
	}
	return value{}
}

// toDigits makes a function of a number and the digits to keep after the point, by default none.
func toDigits(round func(float64) float64) applyFunc {
	return func(env *Env, n *node, args []value) value {
		if len(args) == 1 {
			return env.rounded(n, args[0], 0, round)
		}
		return env.rounded(n, args[0], countOf(args[1]), round)
	}
}

// rounded rounds the number as it is written, so that 2.675 gives 2.68 although the nearest float is below it.
func (env *Env) rounded(n *node, v value, digits int, round func(float64) float64) value {
	const mostDigits, widestPower = 400, 19
	digits = min(max(digits, -mostDigits), mostDigits)
	switch {
	case isInteger(v) && digits >= 0:
		return v
	case isInteger(v) && -digits <= widestPower:
		x, power := integerOf(v), uint64(math.Pow10(-digits))
		leading := x.size % power / (power / 10)
		result, fits := integer{x.negative, x.size/power + uint64(round(float64(leading)/10))}.times(integer{size: power})
		return env.checked(n, event.Int, result, fits)
	case digits == 0:
		return rounding(round)(env, n, []value{v})
	}
	scaled := shiftPoint(v.Float(), digits)
	if math.Abs(scaled) >= 1<<53 {
		return v
	}
	return floatValue(shiftPoint(round(scaled), -digits))
}

func shiftPoint(f float64, digits int) float64 {
	shifted, err := strconv.ParseFloat(strconv.FormatFloat(f, 'f', -1, 64)+"e"+strconv.Itoa(digits), 64)
	if err != nil {
		return math.Copysign(math.Inf(1), f)
	}
	return shifted
}
