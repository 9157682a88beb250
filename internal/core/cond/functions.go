package cond

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/core/event"
)

// param is the set of kinds that an argument may have. If the argument is nil
// and the set lacks it, the result is nil.
type param uint16

const (
	nilParam      param = 1 << event.Nil
	intParam      param = 1 << event.Int
	numberParam         = intParam | 1<<event.Uint | 1<<event.Float
	textParam     param = 1 << event.String
	timeParam     param = 1 << event.Time
	durationParam param = 1 << event.Duration
	listParam     param = 1<<event.Array | 1<<kindList
	mapParam      param = 1<<event.Object | 1<<kindMap | 1<<kindEvent
	namedParam    param = 1 << kindNamed
	zoneParam     param = 1 << kindZone
	orderedParam        = nilParam | numberParam | textParam | timeParam | durationParam | listParam
	anyParam            = ^nilParam
)

type function struct {
	params   []param
	optional int  // how many of the last params may be left out
	variadic bool // the last param repeats
	result   static
	apply    applyFunc
	// prepare is set instead of apply if literal arguments are checked or precompiled at load time.
	prepare func(r *resolver, call *node) applyFunc
}

func fn(result static, apply applyFunc, params ...param) function {
	return function{params: params, result: result, apply: apply}
}

func prepared(result static, prepare func(*resolver, *node) applyFunc, params ...param) function {
	return function{params: params, result: result, prepare: prepare}
}

func (f function) withOptional(count int) function { f.optional = count; return f }
func (f function) repeating() function             { f.variadic = true; return f }
func (f function) param(i int) param               { return f.params[min(i, len(f.params)-1)] }

func (f function) arity() string {
	switch {
	case f.variadic:
		return "at least " + arguments(len(f.params))
	case f.optional > 0:
		return fmt.Sprintf("%d to %s", len(f.params)-f.optional, arguments(len(f.params)))
	}
	return arguments(len(f.params))
}

// bind makes n a call of f.
func (f function) bind(r *resolver, n *node) {
	apply := f.apply
	if f.prepare != nil {
		apply = f.prepare(r, n)
	}
	n.apply, n.static = f.withChecks(apply), f.result
}

// withChecks wraps apply in what all functions share: a nil argument gives nil, a wrong type is an error, and text is charged for.
func (f function) withChecks(apply applyFunc) applyFunc {
	return func(env *Env, n *node, args []value) value {
		fits, bytes := true, 0
		for i, arg := range args {
			if f.param(i)&(1<<arg.Kind) == 0 {
				if isNil(arg) {
					return arg
				}
				fits = false
			}
			bytes += len(arg.Text)
		}
		if !fits {
			return env.mismatch(n, args...)
		}
		if !env.chargeText(n, bytes) {
			return value{}
		}
		return apply(env, n, args)
	}
}

// functions holds all functions but the loops. Those with callBuiltin are expr's own. The
// others are additions, or differ from expr's in how they treat large integers, nil or order.
var functions = map[string]function{
	"len":    fn(aNumber, length, textParam|listParam|mapParam|namedParam),
	"type":   fn(aString, typeOf, anyParam|nilParam),
	"int":    fn(aNumber, toInt, numberParam|textParam),
	"float":  fn(aNumber, toFloat, numberParam|textParam),
	"string": fn(aString, toString, anyParam),

	"abs":    fn(aNumber, absolute, numberParam|durationParam),
	"ceil":   fn(aNumber, rounding(math.Ceil), numberParam),
	"floor":  fn(aNumber, rounding(math.Floor), numberParam),
	"round":  fn(aNumber, toDigits(math.Round), numberParam, numberParam).withOptional(1),
	"sqrt":   fn(aNumber, ofFloat(math.Sqrt), numberParam),
	"exp":    fn(aNumber, ofFloat(math.Exp), numberParam),
	"ln":     fn(aNumber, ofFloat(math.Log), numberParam),
	"log2":   fn(aNumber, ofFloat(math.Log2), numberParam),
	"log10":  fn(aNumber, ofFloat(log10), numberParam),
	"min":    fn(anything, extreme(less), orderedParam).repeating(),
	"max":    fn(anything, extreme(greater), orderedParam).repeating(),
	"mean":   fn(aNumber, mean, orderedParam).repeating(),
	"median": fn(aNumber, median, orderedParam).repeating(),

	"bitand":  fn(aNumber, callBuiltin, intParam, intParam),
	"bitor":   fn(aNumber, callBuiltin, intParam, intParam),
	"bitxor":  fn(aNumber, callBuiltin, intParam, intParam),
	"bitnand": fn(aNumber, callBuiltin, intParam, intParam),
	"bitshl":  fn(aNumber, callBuiltin, intParam, intParam),
	"bitshr":  fn(aNumber, callBuiltin, intParam, intParam),
	"bitushr": fn(aNumber, callBuiltin, intParam, intParam),
	"bitnot":  fn(aNumber, callBuiltin, intParam),

	"lower":       fn(aString, mapText(strings.ToLower), textParam),
	"upper":       fn(aString, mapText(strings.ToUpper), textParam),
	"trim":        fn(aString, trim, textParam, textParam).withOptional(1),
	"trimPrefix":  fn(aString, callBuiltin, textParam, textParam).withOptional(1),
	"trimSuffix":  fn(aString, callBuiltin, textParam, textParam).withOptional(1),
	"split":       fn(aList, callBuiltin, textParam, textParam, intParam).withOptional(1),
	"splitAfter":  fn(aList, callBuiltin, textParam, textParam, intParam).withOptional(1),
	"replace":     fn(aString, callBuiltin, textParam, textParam, textParam, intParam).withOptional(1),
	"repeat":      fn(aString, callBuiltin, textParam, intParam),
	"indexOf":     fn(aNumber, characterIndex(strings.Index), textParam, textParam),
	"lastIndexOf": fn(aNumber, characterIndex(strings.LastIndex), textParam, textParam),
	"hasPrefix":   fn(aBool, callBuiltin, textParam, textParam),
	"hasSuffix":   fn(aBool, callBuiltin, textParam, textParam),
	"toBase64":    fn(aString, callBuiltin, textParam),
	"fromBase64":  fn(aString, callBuiltin, textParam),
	"toJSON":      fn(aString, toJSON, anyParam|nilParam),
	"fromJSON":    fn(anything, fromJSON, textParam),
	"join":        fn(aString, join, listParam, textParam).withOptional(1),

	"first":     fn(anything, element(0), listParam),
	"last":      fn(anything, element(-1), listParam),
	"get":       fn(anything, readMember, listParam|mapParam, anyParam),
	"take":      fn(aList, take, listParam, intParam),
	"reverse":   fn(aList, reverse, listParam),
	"uniq":      fn(aList, uniq, listParam),
	"concat":    fn(aList, concat, listParam).repeating(),
	"flatten":   fn(aList, flatten, listParam),
	"sort":      fn(aList, sortList, listParam, textParam).withOptional(1),
	"keys":      fn(aList, eachPair(pairKey), mapParam),
	"values":    fn(aList, eachPair(pairValue), mapParam),
	"toPairs":   fn(aList, eachPair(pairList), mapParam),
	"fromPairs": fn(aMap, fromPairs, listParam),
	"merge":     fn(aMap, merge, mapParam, mapParam).repeating(),

	"duration": fn(aDuration, parseDuration, textParam),
	"date":     prepared(aTime, zoned(2, parseDate), textParam, textParam, textParam).withOptional(2),
	"timezone": fn(anything, timezone, textParam),
	"seconds":  fn(aNumber, seconds, durationParam),

	"distanceKm": fn(aNumber, distanceKm, numberParam, numberParam, numberParam, numberParam),
	"extract":    prepared(aString, prepareExtract, textParam, textParam),
	"inCIDR":     prepared(aBool, prepareInCIDR, textParam, textParam|listParam|namedParam),
	"list":       prepared(aList, prepareList, textParam),
	"lookup":     prepared(anything, prepareLookup, textParam, anyParam),
}

func length(env *Env, n *node, args []value) value {
	switch v := args[0]; {
	case isList(v):
		return intValue(len(env.elements(n, v)))
	case isMap(v):
		return intValue(len(env.pairs(n, v)))
	case v.Kind == kindNamed:
		return intValue(env.list(n, v.Text).Len())
	default:
		return intValue(utf8.RuneCountInString(v.Text))
	}
}

func typeOf(_ *Env, _ *node, args []value) value { return event.StringValue(typeName(args[0])) }

func toString(env *Env, n *node, args []value) value {
	return event.StringValue(env.keyText(n, args[0]))
}

func toInt(env *Env, n *node, args []value) value {
	v := args[0]
	if v.Kind == event.String {
		base := 10 // a leading zero alone does not make it octal
		if digits := strings.TrimLeft(v.Text, "+-"); len(digits) > 2 && digits[0] == '0' && strings.ContainsRune("xXoObB", rune(digits[1])) {
			base = 0
		}
		if i, err := strconv.ParseInt(v.Text, base, 64); err == nil {
			return event.IntValue(i)
		}
		if u, err := strconv.ParseUint(v.Text, base, 64); err == nil {
			return event.UintValue(u)
		}
		return env.fail(n, "the string is not an integer of 64 bits")
	}
	if isInteger(v) {
		return v
	}
	whole, fits := event.WholeValue(math.Trunc(v.Float()))
	return env.checked(n, event.Int, whole, fits && v.Text == "")
}

func toFloat(env *Env, n *node, args []value) value {
	if args[0].IsNumber() {
		return floatValue(args[0].Float())
	}
	f, err := strconv.ParseFloat(args[0].Text, 64)
	if err != nil {
		return env.fail(n, "the string is not a number")
	}
	return floatValue(f)
}

func absolute(env *Env, n *node, args []value) value {
	if args[0].Float() < 0 {
		return negate(env, n, args)
	}
	return args[0]
}

func rounding(round func(float64) float64) applyFunc {
	return func(_ *Env, _ *node, args []value) value {
		if isInteger(args[0]) {
			return args[0]
		}
		f := round(args[0].Float())
		if whole, ok := event.WholeValue(f); ok && math.Abs(f) <= 1<<53 {
			return whole
		}
		return floatValue(f)
	}
}

func ofFloat(f func(float64) float64) applyFunc {
	return func(_ *Env, _ *node, args []value) value { return floatValue(f(args[0].Float())) }
}

// log10 is exact for powers of ten, where math.Log10 gives 2.9999999999999996 for 1000.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); x > 0 && !math.IsInf(x, 0) && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

// distanceKm is the haversine distance on a sphere of the Earth's mean radius.
func distanceKm(env *Env, n *node, args []value) value {
	const earthRadiusKm, radiansPerDegree = 6371.0088, math.Pi / 180
	if math.Abs(args[0].Float()) > 90 || math.Abs(args[2].Float()) > 90 {
		return env.fail(n, "a latitude is not between -90 and 90")
	}
	var radians [4]float64
	for i, arg := range args {
		radians[i] = arg.Float() * radiansPerDegree
	}
	north, east := math.Sin((radians[2]-radians[0])/2), math.Sin((radians[3]-radians[1])/2)
	h := north*north + math.Cos(radians[0])*math.Cos(radians[2])*east*east
	return floatValue(2 * earthRadiusKm * math.Asin(math.Sqrt(min(h, 1))))
}
