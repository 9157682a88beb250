package cond

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/expr-lang/expr/builtin"

	"github.com/cepd/cepd/internal/core/event"
)

// methods are the methods of Go's times and durations that expressions can call.
// The first param is the receiver.
var methods = map[string]function{
	"Year":      calendar(time.Time.Year),
	"Month":     calendar(time.Time.Month),
	"Day":       calendar(time.Time.Day),
	"Hour":      calendar(time.Time.Hour),
	"Minute":    calendar(time.Time.Minute),
	"Second":    calendar(time.Time.Second),
	"Weekday":   calendar(time.Time.Weekday),
	"YearDay":   calendar(time.Time.YearDay),
	"Unix":      calendar(time.Time.Unix),
	"UnixMilli": calendar(time.Time.UnixMilli),
	"UnixMicro": calendar(time.Time.UnixMicro),
	"UnixNano":  calendar(time.Time.UnixNano),
	"Format":    fn(aString, formatTime, timeParam, textParam),
	"In":        prepared(aTime, zoned(1, inZone), timeParam, zoneParam|textParam),
	"UTC":       fn(aTime, func(_ *Env, _ *node, args []value) value { return value{Kind: event.Time, Bits: args[0].Bits} }, timeParam),

	"Add":      fn(aTime, operation(add), timeParam, durationParam),
	"Sub":      fn(aDuration, operation(subtract), timeParam, timeParam),
	"AddDate":  fn(aTime, addDate, timeParam, intParam, intParam, intParam),
	"Before":   timeOrder(less),
	"After":    timeOrder(greater),
	"Equal":    timeOrder(same),
	"Compare":  fn(aNumber, func(_ *Env, _ *node, args []value) value { return intValue(cmp.Compare(args[0].Int(), args[1].Int())) }, timeParam, timeParam),
	"Truncate": rounded(time.Time.Truncate, time.Duration.Truncate),
	"Round":    rounded(time.Time.Round, time.Duration.Round),

	"Hours":        fn(aNumber, durationIn(time.Duration.Hours), durationParam),
	"Minutes":      fn(aNumber, durationIn(time.Duration.Minutes), durationParam),
	"Seconds":      fn(aNumber, seconds, durationParam),
	"Milliseconds": fn(aNumber, durationIn(func(d time.Duration) float64 { return float64(d.Milliseconds()) }), durationParam),
}

var seconds = durationIn(time.Duration.Seconds)

func durationIn(unit func(time.Duration) float64) applyFunc {
	return func(_ *Env, _ *node, args []value) value { return floatValue(unit(time.Duration(args[0].Int()))) }
}

func calendar[T ~int | ~int64](part func(time.Time) T) function {
	return fn(aNumber, func(env *Env, n *node, args []value) value {
		return event.IntValue(int64(part(env.clockTime(n, args[0]))))
	}, timeParam)
}

func operation(operate operateFunc) applyFunc {
	return func(env *Env, n *node, args []value) value { return operate(env, n, args[0], args[1]) }
}

func timeOrder(wanted order) function {
	return fn(aBool, func(_ *Env, _ *node, args []value) value {
		return event.BoolValue(orderOf(args[0].Int(), args[1].Int()) == wanted)
	}, timeParam, timeParam)
}

// rounded is a method of both times and durations. As in Go, a time is rounded in UTC, whatever its zone.
func rounded(ofTime func(time.Time, time.Duration) time.Time, ofDuration func(d, unit time.Duration) time.Duration) function {
	return fn(anything, func(env *Env, n *node, args []value) value {
		v, unit := args[0], time.Duration(args[1].Int())
		if v.Kind == event.Duration {
			return durationValue(int64(ofDuration(time.Duration(v.Int()), unit)))
		}
		return env.timeValue(n, ofTime(time.Unix(0, v.Int()), unit), v)
	}, timeParam|durationParam, durationParam)
}

func addDate(env *Env, n *node, args []value) value {
	const most = 1 << 30 // far past any time, and too little to wrap round
	bounded := func(v value) int { return int(min(max(v.Int(), -most), most)) }
	return env.timeValue(n, env.clockTime(n, args[0]).AddDate(bounded(args[1]), bounded(args[2]), bounded(args[3])), args[0])
}

func formatTime(env *Env, n *node, args []value) value {
	text := env.clockTime(n, args[0]).Format(args[1].Text)
	env.chargeText(n, len(text))
	return event.StringValue(text)
}

func (env *Env) clockTime(n *node, v value) time.Time {
	return time.Unix(0, v.Int()).In(env.zone(n, v.Text))
}

func inZone(env *Env, n *node, args []value) value {
	env.zone(n, args[1].Text)
	return value{Kind: event.Time, Bits: args[0].Bits, Text: args[1].Text}
}

func timezone(env *Env, n *node, args []value) value {
	env.zone(n, args[0].Text)
	return value{Kind: kindZone, Text: args[0].Text}
}

// zoned checks at load time that argument i names a known zone, if it is a constant.
func zoned(i int, apply applyFunc) func(*resolver, *node) applyFunc {
	return func(r *resolver, call *node) applyFunc {
		if i < len(call.args) && call.args[i].isText() {
			r.foldEnv.zone(call.args[i], call.args[i].value.Text)
			if err := r.foldEnv.finish(); err != nil {
				r.report(call.args[i].offset, "%v", err)
			}
		}
		return apply
	}
}

// zones holds the *time.Location of each name that has loaded.
var zones sync.Map

// zone fails for a name that is unknown or that depends on the machine.
func (env *Env) zone(n *node, name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone
	}
	// A name is a path, which "." and "//" could spell in endless ways and so fill the cache.
	if name != "Local" && name != "localtime" && !strings.Contains(name, ".") && !strings.Contains(name, "//") {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(strings.Clone(name), zone)
			return zone
		}
	}
	env.fail(n, `unknown time zone; write one such as "UTC" or "Europe/Paris"`)
	return time.UTC
}

// parseDate is expr's date(text, layout, zone), in UTC unless a zone is given.
func parseDate(env *Env, n *node, args []value) value {
	const parseCost = 50
	zone := ""
	if len(args) == 3 {
		zone = args[2].Text
	}
	native := []any{env.zone(n, zone), args[0].Text}
	if len(args) > 1 {
		native = append(native, args[1].Text)
	}
	env.charge(n, parseCost)
	result, err := builtin.Builtins[builtin.Index["date"]].Func(native...)
	t, ok := result.(time.Time)
	if err != nil || !ok {
		return env.fail(n, `the string is not a time in the layout (by default "2026-01-31" or RFC 3339)`)
	}
	return env.timeValue(n, t, value{Text: zone})
}

// parseDuration also accepts days, like the other durations of a rule.
func parseDuration(env *Env, n *node, args []value) value {
	text := args[0].Text
	if count, rest, found := strings.Cut(text, "d"); found {
		if days, err := strconv.ParseFloat(count, 64); err == nil {
			text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + rest
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return env.fail(n, `the string is not a duration such as "90s", "1h30m" or "7d"`)
	}
	return durationValue(int64(d))
}
