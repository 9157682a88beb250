package cond

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// This file has SQL's functions of timestamps. They go by UTC, or by the zone that AT_TIMEZONE has given a timestamp.

// timeUnit has a length or a number of months.
type timeUnit struct {
	length time.Duration
	months int
	// firstDay is where a week begins.
	firstDay time.Weekday
}

const dayLength = 24 * time.Hour

var timeUnits = map[string]timeUnit{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1}, "WEEK": {length: 7 * dayLength}, "DAY": {length: dayLength},
	"HOUR": {length: time.Hour}, "MINUTE": {length: time.Minute}, "SECOND": {length: time.Second},
	"MILLISECOND": {length: time.Millisecond}, "MICROSECOND": {length: time.Microsecond}, "NANOSECOND": {length: time.Nanosecond},
}

var timeParts = map[string]func(time.Time) int{
	"YEAR": time.Time.Year, "DAY": time.Time.Day, "DAYOFMONTH": time.Time.Day, "DOY": time.Time.YearDay, "DAYOFYEAR": time.Time.YearDay,
	"HOUR": time.Time.Hour, "MINUTE": time.Time.Minute, "SECOND": time.Time.Second, "DOW": dayOfWeek, "DAYOFWEEK": dayOfWeek,
	"QUARTER":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":       func(t time.Time) int { return int(t.Month()) },
	"WEEK":        func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"ISOYEAR":     func(t time.Time) int { year, _ := t.ISOWeek(); return year },
	"ISODOW":      func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"MILLISECOND": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"MICROSECOND": func(t time.Time) int { return t.Nanosecond() / 1e3 },
	"NANOSECOND":  time.Time.Nanosecond,
	"EPOCH":       unixSeconds,
}

// dayOfWeek is 1 on a Sunday.
func dayOfWeek(t time.Time) int   { return int(t.Weekday()) + 1 }
func unixSeconds(t time.Time) int { return int(t.Unix()) }

// unitIn returns what a table has for a call's first argument.
func unitIn[T any](r *resolver, call *node, table map[string]T) (name string, found T) {
	name = strings.ToUpper(call.args[0].value.Text)
	found, known := table[name]
	if !known {
		r.report(call.offset, "%s is no unit of time here; write one of %s", shorten(call.args[0].source(), 60), strings.Join(slices.Sorted(maps.Keys(table)), ", "))
		call.args[0] = placeholder(call.offset) // so that the call is not evaluated as a constant
	}
	return name, found
}

func prepareTimePart(r *resolver, call *node) applyFunc {
	name, part := unitIn(r, call, timeParts)
	unit := timeUnits[name]
	return func(env *Env, n *node, args []value) value {
		switch v := args[1]; {
		case v.Kind == event.Time:
			return intValue(part(env.clockTime(n, v)))
		case name == "EPOCH":
			return event.IntValue(v.Int() / int64(time.Second))
		case unit.length >= dayLength:
			return event.IntValue(v.Int() / int64(unit.length))
		case unit.length == 0:
			return env.fail(n, "an interval has no %s", name)
		case v.Int() < 0:
			return intValue(-part(time.Unix(0, -v.Int()).UTC()))
		default:
			return intValue(part(time.Unix(0, v.Int()).UTC()))
		}
	}
}

// withUnit makes a function whose first argument is a unit. apply is given the others.
func withUnit(apply func(env *Env, n *node, unit timeUnit, args []value) value) func(*resolver, *node) applyFunc {
	return func(r *resolver, call *node) applyFunc {
		_, unit := unitIn(r, call, timeUnits)
		return func(env *Env, n *node, args []value) value { return apply(env, n, unit, args[1:]) }
	}
}

// timeValue returns t in the zone of another timestamp.
func (env *Env) timeValue(n *node, t time.Time, like value) value {
	if !time.Unix(0, t.UnixNano()).Equal(t) {
		return env.fail(n, "the time is not between the years 1678 and 2261")
	}
	return value{Kind: event.Time, Bits: uint64(t.UnixNano()), Text: like.Text}
}

func (u timeUnit) floor(t time.Time) time.Time {
	year, month, day := t.Date()
	switch {
	case u.months > 0:
		month, day = month-(month-1)%time.Month(u.months), 1
	case u.length > dayLength:
		day -= int(t.Weekday()+7-u.firstDay) % 7
	case u.length < dayLength:
		_, offset := t.Zone()
		ahead := time.Duration(offset) * time.Second
		return t.Add(ahead).Truncate(u.length).Add(-ahead)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, t.Location())
}

// add goes by the calendar for days and longer units. A day that the month lacks becomes its last.
func (u timeUnit) add(t time.Time, count int) time.Time {
	switch {
	case u.months > 0:
		moved := t.AddDate(0, u.months*count, 0)
		if moved.Day() != t.Day() {
			return moved.AddDate(0, 0, -moved.Day())
		}
		return moved
	case u.length >= dayLength:
		return t.AddDate(0, 0, count*int(u.length/dayLength))
	}
	return t.Add(time.Duration(count) * u.length)
}

func floorTime(env *Env, n *node, unit timeUnit, args []value) value {
	return env.timeValue(n, unit.floor(env.clockTime(n, args[0])), args[0])
}

// truncateTime begins a week on Monday, as DATE_TRUNC does in other systems. Flink's FLOOR begins it on Sunday.
func truncateTime(env *Env, n *node, unit timeUnit, args []value) value {
	unit.firstDay = time.Monday
	return floorTime(env, n, unit, args)
}

func ceilTime(env *Env, n *node, unit timeUnit, args []value) value {
	t := env.clockTime(n, args[0])
	if floor := unit.floor(t); floor.Before(t) {
		t = unit.add(floor, 1)
	}
	return env.timeValue(n, t, args[0])
}

func addUnits(env *Env, n *node, unit timeUnit, args []value) value {
	count := math.Trunc(args[0].Float())
	if math.Abs(count)*max(float64(unit.length), float64(unit.months)*28*float64(dayLength)) >= math.MaxInt64 {
		return env.fail(n, "the time overflows 64 bits")
	}
	return env.timeValue(n, unit.add(env.clockTime(n, args[1]), int(count)), args[1])
}

// unitsBetween counts the whole units from one timestamp to another.
func unitsBetween(env *Env, n *node, unit timeUnit, args []value) value {
	if unit.months == 0 {
		return event.IntValue(subtract(env, n, args[1], args[0]).Int() / int64(unit.length))
	}
	from, to, sign := env.clockTime(n, args[0]), env.clockTime(n, args[1]), 1
	if to.Before(from) {
		from, to, sign = to, from, -1
	}
	months := 12*(to.Year()-from.Year()) + int(to.Month()-from.Month())
	if (timeUnit{months: 1}).add(from, months).After(to) {
		months--
	}
	return intValue(sign * months / unit.months)
}

// fromEpoch takes a number and how many digits of a second it has, by default 3.
func fromEpoch(env *Env, n *node, args []value) value {
	digits := 3
	if len(args) > 1 {
		digits = countOf(args[1])
	}
	if reader := epochReaders[digits]; reader == nil {
		return env.fail(n, "the precision is not 0, 3, 6 or 9")
	} else if at, err := reader.Read(args[0]); err == nil {
		return value{Kind: event.Time, Bits: uint64(at.Time)}
	}
	return env.fail(n, "the time is not between the years 1700 and 2200")
}

var epochReaders = map[int]*event.TimeReader{0: timeReader("s"), 3: timeReader("ms"), 6: timeReader("us"), 9: timeReader("ns")}

// timeReader takes a valid unit, or "" for the one that suits a number's size.
func timeReader(unit string) *event.TimeReader {
	reader, _ := event.NewTimeReader(unit, "", "")
	return reader
}

// dateLetters has Go's layout for each run of letters that DATE_FORMAT knows.
var dateLetters = map[string]string{
	"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "EEEE": "Monday", "EEE": "Mon", "E": "Mon",
	"HH": "15", "hh": "03", "h": "3", "a": "PM", "mm": "04", "m": "4", "ss": "05", "s": "5", "SSS": ".000", "SSSSSS": ".000000", "XXX": "Z07:00", "Z": "-0700",
}

// prepareDateFormat takes a format as Java writes them.
func prepareDateFormat(r *resolver, call *node) applyFunc {
	type piece struct{ layout, text string }
	var pieces []piece
	format := call.args[1]
	if !format.isText() {
		r.report(format.offset, "DATE_FORMAT needs a format in quotes, such as 'yyyy-MM-dd HH:mm:ss'")
	}
	for rest := format.value.Text; rest != ""; {
		first := rest[:1]
		run := rest[:max(1, len(rest)-len(strings.TrimLeft(rest, first)))]
		switch letter := first[0] | 0x20; {
		case first == "'":
			text, after, _ := strings.Cut(rest[1:], "'")
			if text == "" {
				text = "'"
			}
			pieces, rest = append(pieces, piece{text: text}), after
		case letter < 'a' || letter > 'z':
			pieces, rest = append(pieces, piece{text: first}), rest[1:]
		case dateLetters[run] == "":
			r.report(format.offset, "DATE_FORMAT does not know %s; write letters as in 'yyyy-MM-dd HH:mm:ss.SSS', and other text in doubled quotes", shorten(run, 20))
			rest = ""
		default:
			pieces, rest = append(pieces, piece{layout: dateLetters[run]}), rest[len(run):]
		}
	}
	return func(env *Env, n *node, args []value) value {
		var text strings.Builder
		t := env.clockTime(n, args[0])
		for _, p := range pieces {
			text.WriteString(p.text)
			text.WriteString(strings.TrimPrefix(t.Format(p.layout), "."))
		}
		env.charge(n, len(pieces))
		return event.StringValue(text.String())
	}
}
