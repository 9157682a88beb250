package cond

import (
	"math"
	"math/bits"

	"github.com/cepd/cepd/internal/core/event"
)

// integer is a sign and a magnitude, which hold any Int or Uint.
type integer struct {
	negative bool
	size     uint64
}

func isInteger(v value) bool { return v.Kind == event.Int || v.Kind == event.Uint }

// integerOf also reads the nanoseconds of a Time or Duration.
func integerOf(v value) integer {
	if v.Kind != event.Uint && v.Int() < 0 {
		return integer{true, -v.Bits}
	}
	return integer{false, v.Bits}
}

func (a integer) value() (v value, fits bool) {
	if a.negative {
		return event.IntValue(int64(-a.size)), a.size <= 1<<63
	}
	return event.UintValue(a.size), true
}

func (a integer) negated() integer { return integer{!a.negative, a.size} }

func (a integer) plus(b integer) (v value, fits bool) {
	if a.negative == b.negative {
		size, carry := bits.Add64(a.size, b.size, 0)
		v, fits = integer{a.negative, size}.value()
		return v, fits && carry == 0
	}
	if a.size < b.size {
		a, b = b, a
	}
	return integer{a.negative, a.size - b.size}.value()
}

func (a integer) times(b integer) (v value, fits bool) {
	high, size := bits.Mul64(a.size, b.size)
	v, fits = integer{a.negative != b.negative, size}.value()
	return v, fits && high == 0
}

// floatValue turns NaN into nil, which is also the result of a division by zero.
func floatValue(f float64) value {
	if math.IsNaN(f) {
		return value{}
	}
	return event.FloatValue(f)
}

// checked returns an integer result as the given kind: Int, Time or Duration.
func (env *Env) checked(n *node, kind event.Kind, v value, fits bool) value {
	switch {
	case !fits || kind != event.Int && v.Kind == event.Uint:
		return env.fail(n, "the %s overflows 64 bits", typeNames[kind])
	case kind != event.Int:
		v.Kind = kind
	}
	return v
}

// nilOrMismatch is the result of an operator that is not defined for its operands: nil if either is nil, and else an error.
func (env *Env) nilOrMismatch(n *node, a, b value) value {
	if isNil(a) || isNil(b) {
		return value{}
	}
	return env.mismatch(n, a, b)
}

func add(env *Env, n *node, a, b value) value {
	kind := event.Int
	switch {
	case isInteger(a) && isInteger(b):
	case a.IsNumber() && b.IsNumber():
		return floatValue(a.Float() + b.Float())
	case a.Kind == event.String && b.Kind == event.String:
		if !env.chargeText(n, len(a.Text)+len(b.Text)) {
			return value{}
		}
		return event.StringValue(a.Text + b.Text)
	case b.Kind == event.Duration && (a.Kind == event.Time || a.Kind == event.Duration):
		kind = a.Kind
	case a.Kind == event.Duration && b.Kind == event.Time:
		kind, a, b = event.Time, b, a
	default:
		return env.nilOrMismatch(n, a, b)
	}
	sum, fits := integerOf(a).plus(integerOf(b))
	sum.Text = a.Text // a time's zone
	return env.checked(n, kind, sum, fits)
}

func subtract(env *Env, n *node, a, b value) value {
	kind, zone := event.Int, ""
	switch {
	case isInteger(a) && isInteger(b):
	case a.IsNumber() && b.IsNumber():
		return floatValue(a.Float() - b.Float())
	case a.Kind == event.Time && b.Kind == event.Time:
		kind = event.Duration
	case b.Kind == event.Duration && (a.Kind == event.Time || a.Kind == event.Duration):
		kind, zone = a.Kind, a.Text
	default:
		return env.nilOrMismatch(n, a, b)
	}
	difference, fits := integerOf(a).plus(integerOf(b).negated())
	difference.Text = zone
	return env.checked(n, kind, difference, fits)
}

func multiply(env *Env, n *node, a, b value) value {
	if a.IsNumber() && b.Kind == event.Duration {
		a, b = b, a
	}
	kind := event.Int
	switch {
	case isInteger(a) && isInteger(b):
	case a.IsNumber() && b.IsNumber():
		return floatValue(a.Float() * b.Float())
	case a.Kind == event.Duration && isInteger(b):
		kind = event.Duration
	case a.Kind == event.Duration && b.Kind == event.Float:
		return env.roundedDuration(n, a.Float()*b.Float())
	default:
		return env.nilOrMismatch(n, a, b)
	}
	product, fits := integerOf(a).times(integerOf(b))
	return env.checked(n, kind, product, fits)
}

func (env *Env) roundedDuration(n *node, ns float64) value {
	whole, fits := event.WholeValue(math.Round(ns))
	return env.checked(n, event.Duration, whole, fits)
}

// divide gives a float, except where that would round a whole quotient.
func divide(env *Env, n *node, a, b value) value {
	ratio := a.IsNumber() && b.IsNumber() || a.Kind == event.Duration && b.Kind == event.Duration
	switch {
	case !ratio && (a.Kind != event.Duration || !b.IsNumber()):
		return env.nilOrMismatch(n, a, b)
	case b.Float() == 0:
		return value{}
	case !ratio:
		return env.roundedDuration(n, a.Float()/b.Float())
	}
	if x, y := integerOf(a), integerOf(b); isInteger(a) && isInteger(b) && x.size > 1<<53 && x.size%y.size == 0 {
		quotient, fits := integer{x.negative != y.negative, x.size / y.size}.value()
		return env.checked(n, event.Int, quotient, fits)
	}
	return floatValue(a.Float() / b.Float())
}

func remainder(env *Env, n *node, a, b value) value {
	switch {
	case !a.IsNumber() || !b.IsNumber():
		return env.nilOrMismatch(n, a, b)
	case b.Float() == 0:
		return value{}
	case isInteger(a) && isInteger(b):
		x := integerOf(a)
		rest, _ := integer{x.negative, x.size % integerOf(b).size}.value() // no larger than a
		return rest
	}
	return floatValue(math.Mod(a.Float(), b.Float()))
}

// power is exact while the result is an integer of 64 bits, and else a float.
func power(env *Env, n *node, a, b value) value {
	switch {
	case !a.IsNumber() || !b.IsNumber():
		return env.nilOrMismatch(n, a, b)
	case a.Float() == 0 && b.Float() < 0:
		return value{}
	case isInteger(a) && b.Kind == event.Int && b.Bits < 64:
		product, fits := intValue(1), true
		for i := uint64(0); i < b.Bits && fits; i++ {
			product, fits = integerOf(product).times(integerOf(a))
		}
		if fits {
			return product
		}
	}
	return floatValue(math.Pow(a.Float(), b.Float()))
}

func negate(env *Env, n *node, args []value) value {
	switch v := args[0]; v.Kind {
	case event.Nil:
		return v
	case event.Float:
		return floatValue(-v.Float())
	case event.Int, event.Uint:
		return subtract(env, n, intValue(0), v)
	case event.Duration:
		return subtract(env, n, durationValue(0), v)
	default:
		return env.mismatch(n, v)
	}
}

func unaryPlus(env *Env, n *node, args []value) value {
	if v := args[0]; isNil(v) || v.IsNumber() || v.Kind == event.Duration {
		return v
	}
	return env.mismatch(n, args...)
}

// span is `from..to`.
func span(env *Env, n *node, from, to value) value {
	if from.Kind != event.Int || to.Kind != event.Int {
		return env.nilOrMismatch(n, from, to)
	}
	count := 0
	if from.Int() <= to.Int() {
		count = int(min(to.Bits-from.Bits, workLimit)) + 1
	}
	if !env.charge(n, 1+count) {
		return value{}
	}
	start := len(env.cells)
	for i := range count {
		env.cells = append(env.cells, event.IntValue(from.Int()+int64(i)))
	}
	return env.listFrom(start)
}
