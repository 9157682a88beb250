package window

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/text/suggest"
)

// Func is an aggregate function.
type Func uint8

// The functions. All but Count pass over nil.
const (
	Count Func = iota
	Sum
	Min
	Max
	Avg
	First
	Last
	Distinct
	Collect
	Percentile
	Stddev
	Set
)

var funcNames = []string{"count", "sum", "min", "max", "avg", "first", "last", "distinct", "collect", "percentile", "stddev", "set"}

// String returns the function's name in a rule file.
func (f Func) String() string { return funcNames[f] }

// IsFunc reports whether a name is that of a function.
func IsFunc(name string) bool { return slices.Contains(funcNames, name) }

// picks reports whether the function's result is one of its input values, unchanged.
func (f Func) picks() bool { return f == Min || f == Max || f == First || f == Last }

// subtracts reports whether values can be taken out of the function's result again.
func (f Func) subtracts() bool {
	return f == Count || f == Sum || f == Avg || f == Stddev || f == Percentile
}

// Hashes reports whether the function keeps each different value once, by its key text.
func (f Func) Hashes() bool { return f == Distinct || f == Set }

// Aggregate is one result of a window or a feature.
type Aggregate struct {
	Func    Func
	Percent float64 // of a Percentile, from 0 to 100
	// Over is the span that the aggregate covers, or zero for all of its window. If Every is set, the start of the span
	// is moved back to a multiple of it.
	Over, Every time.Duration
	// Elements is event.Time or event.Duration if Collect or Set is given those, which JSON cannot tell from texts.
	Elements event.Kind

	// SQL makes a Sum of no values nil, lets Min and Max take texts and booleans, and has Collect keep nil.
	SQL bool
	// Population makes a Stddev that of all values and not of a sample, and Variance makes it its square.
	Population, Variance bool
	// OfMembers, if it is Sum or Avg, makes a Set give that of its members.
	OfMembers Func
	// SkipsText makes a First pass over texts.
	SkipsText bool
}

// ParseAggregate reads a call, given as the function's name and the source text of its arguments.
// It returns the indexes of the arguments that are the value and the condition, or -1 where there is none.
func ParseAggregate(function string, args []string) (a Aggregate, valueArg, conditionArg int, err error) {
	at := slices.Index(funcNames, function)
	if at < 0 {
		return Aggregate{}, -1, -1, unknownFunc(function)
	}
	a = Aggregate{Func: Func(at)}
	required, usage := 1, fmt.Sprintf("takes a value and an optional condition; write %[1]s(amount) or %[1]s(amount, ok)", function)
	switch a.Func {
	case Count:
		valueArg, required, usage = -1, 0, "takes only an optional condition; write count() or count(ok == false)"
	case Percentile:
		required, usage = 2, "takes a value, a percent and an optional condition; write percentile(ms, 99) or percentile(ms, 99, ok)"
	}
	if len(args) < required || len(args) > required+1 {
		return Aggregate{}, -1, -1, fmt.Errorf("%s %s", function, usage)
	}
	if a.Func == Percentile {
		a.Percent, err = strconv.ParseFloat(strings.TrimSpace(args[1]), 64)
		if err != nil || !(a.Percent >= 0 && a.Percent <= 100) {
			return Aggregate{}, -1, -1, fmt.Errorf("%.64q is no percent; write a number from 0 to 100, as in percentile(ms, 99)", args[1])
		}
	}
	if len(args) == required {
		return a, valueArg, -1, nil
	}
	return a, valueArg, required, nil
}

// otherNames are what the functions are called in other languages.
var otherNames = map[string]string{
	"average": "avg", "mean": "avg", "total": "sum", "len": "count", "minimum": "min", "maximum": "max",
	"uniq": "distinct", "unique": "distinct", "countdistinct": "distinct", "list": "collect",
	"std": "stddev", "stdev": "stddev", "stddev_samp": "stddev", "values": "set",
	"median": "percentile(x, 50)", "quantile": "percentile", "p95": "percentile(x, 95)", "p99": "percentile(x, 99)",
}

func unknownFunc(function string) error {
	if nearest := cmp.Or(otherNames[strings.ToLower(function)], suggest.Nearest(function, funcNames)); nearest != "" {
		return fmt.Errorf("unknown aggregate %.64q; did you mean %s?", function, nearest)
	}
	return fmt.Errorf("unknown aggregate %.64q; write one of %s", function, strings.Join(funcNames, ", "))
}
