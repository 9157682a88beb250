package cond

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
)

const scalarParam = numberParam | textParam | timeParam | durationParam | 1<<event.Bool

// sqlFunctions has SQL's functions, but for those that choose among their arguments.
var sqlFunctions = map[string]function{
	"ABS":      functions["abs"],
	"CEIL":     functions["ceil"],
	"FLOOR":    functions["floor"],
	"ROUND":    fn(aNumber, toDigits(math.Round), numberParam, numberParam).withOptional(1),
	"TRUNCATE": fn(aNumber, toDigits(math.Trunc), numberParam, numberParam).withOptional(1),
	"SIGN":     fn(aNumber, sign, numberParam),
	"MOD":      fn(aNumber, ofTwo(remainder), numberParam, numberParam),
	"POWER":    fn(aNumber, ofTwo(power), numberParam, numberParam),
	"SQRT":     functions["sqrt"],
	"EXP":      functions["exp"],
	"LN":       functions["ln"],
	"LOG":      fn(aNumber, logarithm, numberParam, numberParam).withOptional(1),
	"LOG2":     functions["log2"],
	"LOG10":    functions["log10"],
	"PI":       fn(aNumber, func(*Env, *node, []value) value { return floatValue(math.Pi) }),
	"SIN":      fn(aNumber, ofFloat(math.Sin), numberParam),
	"COS":      fn(aNumber, ofFloat(math.Cos), numberParam),
	"TAN":      fn(aNumber, ofFloat(math.Tan), numberParam),
	"ASIN":     fn(aNumber, ofFloat(math.Asin), numberParam),
	"ACOS":     fn(aNumber, ofFloat(math.Acos), numberParam),
	"ATAN":     fn(aNumber, ofFloat(math.Atan), numberParam),
	"ATAN2":    fn(aNumber, arcTangent, numberParam, numberParam),
	"DEGREES":  fn(aNumber, ofFloat(func(x float64) float64 { return x * (180 / math.Pi) }), numberParam),
	"RADIANS":  fn(aNumber, ofFloat(func(x float64) float64 { return x * (math.Pi / 180) }), numberParam),

	"GREATEST": fn(anything, extreme(greater), scalarParam).repeating(),
	"LEAST":    fn(anything, extreme(less), scalarParam).repeating(),
	"NULLIF":   fn(anything, nullIf, anyParam, anyParam|nilParam),

	"UPPER":          functions["upper"],
	"LOWER":          functions["lower"],
	"CHAR_LENGTH":    fn(aNumber, length, textParam),
	"CONCAT":         fn(aString, concatenate, scalarParam).repeating(),
	"CONCAT_WS":      fn(aString, concatenateWith, textParam, scalarParam|nilParam).repeating(),
	"SUBSTRING":      fn(aString, substring, textParam, numberParam, numberParam).withOptional(1),
	"LEFT":           fn(aString, leftmost, textParam, numberParam),
	"RIGHT":          fn(aString, rightmost, textParam, numberParam),
	"TRIM":           fn(aString, trimming(strings.Trim), textParam, textParam).withOptional(1),
	"LTRIM":          fn(aString, trimming(strings.TrimLeft), textParam, textParam).withOptional(1),
	"RTRIM":          fn(aString, trimming(strings.TrimRight), textParam, textParam).withOptional(1),
	"LPAD":           fn(aString, padding(true), textParam, numberParam, textParam),
	"RPAD":           fn(aString, padding(false), textParam, numberParam, textParam),
	"POSITION":       fn(aNumber, positionOf(0, 1), textParam, textParam, numberParam).withOptional(1),
	"INSTR":          fn(aNumber, positionOf(1, 0), textParam, textParam),
	"REPLACE":        fn(aString, replaceAll, textParam, textParam, textParam),
	"REPEAT":         fn(aString, repeatText, textParam, numberParam),
	"REVERSE":        fn(aString, mapText(reverseText), textParam),
	"SPLIT":          fn(aList, splitText, textParam, textParam),
	"SPLIT_INDEX":    fn(aString, splitIndex, textParam, textParam, numberParam),
	"STARTSWITH":     fn(aBool, testText(strings.HasPrefix), textParam, textParam),
	"ENDSWITH":       fn(aBool, testText(strings.HasSuffix), textParam, textParam),
	"REGEXP":         prepared(aBool, prepareRegexp, textParam, textParam),
	"REGEXP_EXTRACT": prepared(aString, prepareGroup, textParam, textParam, numberParam).withOptional(1),
	"REGEXP_REPLACE": prepared(aString, prepareReplace, textParam, textParam, textParam),
	"TO_BASE64":      fn(aString, mapText(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }), textParam),
	"FROM_BASE64":    fn(aString, fromBase64, textParam),
	"SHA256":         fn(aString, mapText(hashText), textParam),

	"EXTRACT":          prepared(aNumber, prepareTimePart, textParam, timeParam|durationParam),
	"DATE_TRUNC":       prepared(aTime, withUnit(truncateTime), textParam, timeParam),
	"DATE_FLOOR":       prepared(aTime, withUnit(floorTime), textParam, timeParam),
	"DATE_CEIL":        prepared(aTime, withUnit(ceilTime), textParam, timeParam),
	"TIMESTAMPADD":     prepared(aTime, withUnit(addUnits), textParam, numberParam, timeParam),
	"TIMESTAMPDIFF":    prepared(aNumber, withUnit(unitsBetween), textParam, timeParam, timeParam),
	"TO_TIMESTAMP":     fn(aTime, toTimestamp, textParam|numberParam|timeParam),
	"TO_TIMESTAMP_LTZ": fn(aTime, fromEpoch, numberParam, intParam).withOptional(1),
	"UNIX_TIMESTAMP":   calendar(unixSeconds),
	"DATE_FORMAT":      prepared(aString, prepareDateFormat, timeParam, textParam),
	"AT_TIMEZONE":      prepared(aTime, zoned(1, inZone), timeParam, textParam),

	"CARDINALITY":    fn(aNumber, length, listParam|mapParam|namedParam),
	"ARRAY_CONTAINS": fn(aBool, arrayContains, listParam, anyParam|nilParam),
	"ARRAY_JOIN":     fn(aString, join, listParam, textParam),

	"LOOKUP":     functions["lookup"],
	"INCIDR":     functions["inCIDR"],
	"DISTANCEKM": functions["distanceKm"],
}

// sqlSynonyms are other names of functions, in Flink or elsewhere.
var sqlSynonyms = map[string]string{
	"CEILING": "CEIL", "POW": "POWER", "TRUNC": "TRUNCATE", "IFNULL": "COALESCE", "NVL": "COALESCE", "IFF": "IF",
	"LENGTH": "CHAR_LENGTH", "CHARACTER_LENGTH": "CHAR_LENGTH", "SUBSTR": "SUBSTRING", "BTRIM": "TRIM", "LOCATE": "POSITION", "STRPOS": "INSTR",
	"STARTS_WITH": "STARTSWITH", "ENDS_WITH": "ENDSWITH", "REGEXP_LIKE": "REGEXP",
}

// sqlExtractors are short for EXTRACT.
var sqlExtractors = []string{"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFMONTH", "DAYOFWEEK", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND"}

// sqlUnrepeatable are the functions whose result does not follow from the events.
var sqlUnrepeatable = []string{"RAND", "RANDOM", "RAND_INTEGER", "UUID"}

func (r *sqlResolver) sqlCall(x *sql.Call) *node {
	name, at := x.Name, x.Offset()
	if usual := sqlSynonyms[name]; usual != "" {
		name = usual
	}
	switch {
	case x.IsAggregate() || x.Over != nil:
		return r.report(at, "%s reads many rows, which it cannot do here; work it out in an inner query, with GROUP BY a window or with OVER", name)
	case x.Distinct || x.Filter != nil || x.Running || x.Final:
		return r.report(at, "%s is no aggregate, so it takes no DISTINCT, FILTER, RUNNING or FINAL", name)
	case slices.Contains(sqlUnrepeatable, name):
		return r.report(at, "%s would differ on a replay; to take a sample, write a test such as MOD(id, 100) = 0", name)
	case name == "LIST":
		return r.report(at, "a named list can only stand after IN, or in inCIDR or CARDINALITY, as in country IN list('blocked')")
	case name == "FEATURE":
		return r.sqlFeature(x)
	case name == "LOOKUP" && len(x.Args) > 0 && !isQuotedText(x.Args[0]):
		return r.report(x.Args[0].Offset(), "lookup needs a name in single quotes, as in lookup('limits', country)")
	}
	args := make([]*node, len(x.Args))
	for i, arg := range x.Args {
		if name == "INCIDR" && i == 1 || name == "CARDINALITY" {
			args[i] = r.namedList(arg)
		}
		if args[i] == nil {
			args[i] = r.resolveSQL(arg)
		}
	}
	switch {
	case name == "COALESCE" && len(args) > 0:
		return r.coalesce(args)
	case name == "IF" && len(args) == 3:
		return r.choice(args)
	case name == "IF" || name == "COALESCE":
		return r.report(at, "%s takes %s, not %d", name, map[string]string{"IF": "3 arguments", "COALESCE": "at least 1 argument"}[name], len(args))
	case slices.Contains(sqlExtractors, name) && len(args) != 1:
		return r.report(at, "%s takes 1 argument, not %d", name, len(args))
	case slices.Contains(sqlExtractors, name):
		return r.apply("EXTRACT", []*node{literal(event.StringValue(name)), args[0]})
	case (name == "FLOOR" || name == "CEIL") && len(args) == 2:
		return r.apply("DATE_"+name, []*node{args[1], args[0]})
	}
	return r.apply(name, args)
}

// apply returns a call of one of sqlFunctions.
func (r *sqlResolver) apply(name string, args []*node) *node {
	f, known := sqlFunctions[name]
	n := &node{form: formCall, name: name, args: args, offset: r.current.x.Offset()}
	switch {
	case !known:
		names := slices.Concat(slices.Collect(maps.Keys(sqlFunctions)), sqlExtractors, []string{"COALESCE", "COUNT", "FEATURE"})
		return r.report(n.offset, "unknown function %s%s", shorten(name, 64), didYouMean(name, names))
	case len(args) < len(f.params)-f.optional || len(args) > len(f.params) && !f.variadic:
		return r.report(n.offset, "%s takes %s, not %d", name, f.arity(), len(args))
	case name == "GREATEST" || name == "LEAST" || name == "NULLIF":
		r.alike(args)
		f.result = r.sharedType(args)
	case name == "ABS" && args[0].static == aDuration:
		f.result = aDuration
	case name == "LOOKUP":
		n.name = "lookup"
	}
	for i := range args {
		if f.param(i)&^durationParam == timeParam {
			args[i] = r.asTime(args[i])
		}
		r.requireKind(args[i], f.param(i), name)
	}
	f.bind(&r.resolver, n)
	return n
}

var staticParams = [...]param{
	anything: anyParam, aBool: 1 << event.Bool, aNumber: numberParam, aString: textParam, aTime: timeParam, aDuration: durationParam,
	aList: listParam | namedParam, aMap: mapParam, anEvent: mapParam,
}

// requireKind refuses an operand that is known to be of a wrong type.
func (r *sqlResolver) requireKind(n *node, wanted param, of string) {
	if staticParams[n.static]&wanted == 0 {
		r.report(n.offset, "%s is %s, which %s does not take here; convert it with CAST", shorten(n.source(), 60), staticNames[n.static], of)
	}
}

func (r *sqlResolver) coalesce(args []*node) *node {
	shared := r.sharedType(args)
	n := args[len(args)-1]
	for _, arg := range slices.Backward(args[:len(args)-1]) {
		n = &node{form: formDefault, name: "??", static: shared, args: []*node{arg, n}}
	}
	return n
}

func isQuotedText(x sql.Expr) bool {
	l, ok := x.(*sql.Literal)
	return ok && l.Value.Kind == event.String
}

// namedList returns nil unless x is a call of list.
func (r *sqlResolver) namedList(x sql.Expr) *node {
	call, ok := x.(*sql.Call)
	switch {
	case !ok || call.Name != "LIST":
		return nil
	case len(call.Args) != 1 || !isQuotedText(call.Args[0]):
		return r.report(x.Offset(), "list takes a name in single quotes, as in list('trusted')")
	}
	n := &node{form: formCall, name: "list", offset: x.Offset(), args: r.resolveEach(call.Args)}
	functions["list"].bind(&r.resolver, n)
	return n
}

func (r *sqlResolver) sqlFeature(x *sql.Call) *node {
	if len(x.Args) == 0 || !isQuotedText(x.Args[0]) {
		return r.report(x.Offset(), "feature takes a name in single quotes and an optional key, as in feature('spend').total or feature('spend', card).total")
	}
	args := r.resolveEach(x.Args)
	if len(args) > 2 {
		args = []*node{args[0], {form: formArray, static: aList, args: args[1:], apply: makeList}}
	}
	return r.feature(&node{args: args, offset: x.Offset()})
}

func ofTwo(operate operateFunc) applyFunc {
	return func(env *Env, n *node, args []value) value { return operate(env, n, args[0], args[1]) }
}

func sign(_ *Env, _ *node, args []value) value {
	return intValue(event.CompareNumbers(args[0], intValue(0)))
}

// logarithm takes an optional base, and then the number.
func logarithm(_ *Env, _ *node, args []value) value {
	if len(args) == 1 {
		return floatValue(math.Log(args[0].Float()))
	}
	return floatValue(math.Log(args[1].Float()) / math.Log(args[0].Float()))
}

func arcTangent(_ *Env, _ *node, args []value) value {
	return floatValue(math.Atan2(args[0].Float(), args[1].Float()))
}

func nullIf(env *Env, n *node, args []value) value {
	if env.equal(n, args[0], args[1], 0) {
		return value{}
	}
	return args[0]
}

func arrayContains(env *Env, n *node, args []value) value {
	return event.BoolValue(within(env, n, args[1], args[0]))
}

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
