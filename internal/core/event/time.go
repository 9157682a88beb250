package event

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A static binary knows every zone, even in an empty container.
)

// Times lie in the years 1700 to 2200, which leaves an int64 of nanoseconds
// over 20 years of room on either side.
const (
	minSecond = -8520336000 // 1700-01-01
	endSecond = 7289654400  // 2201-01-01
)

// In a message, each of these errors comes after the value that it is about.
var (
	errNotTime    = errors.New("is not a time: write RFC 3339 or an epoch number, or give its layout with --time-format")
	errNoSuchTime = errors.New("is not a date and time that exists")
	errNoSuchDay  = fmt.Errorf("%w: if the month comes before the day, say so with --time-format", errNoSuchTime)
	errNoYear     = errors.New("has no year")
	errYears      = errors.New("is outside the years 1700 to 2200")
	errEpochYears = fmt.Errorf("%w: check --time-unit, or give --time-format if it spells a date", errYears)
	errUnit       = errors.New("is ambiguous: give its unit with --time-unit (s, ms, us or ns), or --time-format if it spells a date")
)

var epochUnits = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "µs": time.Microsecond, "ns": time.Nanosecond,
}

// TimeReader reads the time of an event from a value. It is immutable and safe
// for concurrent use.
type TimeReader struct {
	unit   time.Duration // 0: by the size of the number
	layout string        // "": RFC 3339 and other common layouts
	zone   *time.Location
}

// NewTimeReader returns a reader for epoch numbers in unit (s, ms, us or ns)
// and for stamps in format (a Go layout), which lie in zone unless they name
// their own. The defaults, for "", are a unit by the size of the number,
// RFC 3339 and other common layouts, and UTC.
func NewTimeReader(unit, format, zone string) (*TimeReader, error) {
	r := &TimeReader{unit: epochUnits[unit], layout: format}
	var errs [3]error
	if unit != "" && r.unit == 0 {
		errs[0] = fmt.Errorf("unknown time unit %q: write s, ms, us or ns", unit)
	}
	errs[1] = checkLayout(format)
	r.zone, errs[2] = parseZone(zone)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return r, nil
}

// checkLayout refuses a layout that loses the date, as YYYY-MM-DD and %Y-%m-%d do.
func checkLayout(layout string) error {
	if layout == "" {
		return nil
	}
	sample := time.Date(2031, time.November, 23, 17, 48, 39, 0, time.UTC)
	if t, err := time.Parse(layout, sample.Format(layout)); err != nil || t.Year() != sample.Year() && (t.Month() != sample.Month() || t.Day() != sample.Day()) {
		return fmt.Errorf("time format %q is not a Go layout with a date: write the moment 2006-01-02 15:04:05 -0700 as your stamps would", layout)
	}
	return nil
}

func parseZone(name string) (*time.Location, error) {
	if offset, ok := parseOffset(name); ok {
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q: write a name such as Europe/Berlin, or an offset such as +01:00", name)
	}
	return zone, nil
}

// Reading is the moment that a value stands for.
type Reading struct {
	// Time is in nanoseconds since the epoch.
	Time int64
	// Again is for a stamp with no offset in the hour that repeats when the clocks go back.
	// Time is then the first of the two moments, and Again is how much later the second one is.
	Again time.Duration
}

// clearEpochs are ranges of numbers about which fromEpoch has no doubt, the most common first.
var clearEpochs = [...]struct {
	from, end int64
	unit      time.Duration
}{
	{2100e8, endSecond * 1e3, time.Millisecond},
	{1e8, endSecond, time.Second},
	{1e14, endSecond * 1e6, time.Microsecond},
	{1e17, endSecond * 1e9, time.Nanosecond},
}

// Read returns the moment that v stands for.
func (r *TimeReader) Read(v Value) (Reading, error) {
	switch {
	case r.layout != "":
	case v.Kind == Int:
		for i := range clearEpochs {
			if c := &clearEpochs[i]; v.Int() >= c.from && v.Int() < c.end && (r.unit == 0 || r.unit == c.unit) {
				return Reading{Time: v.Int() * int64(c.unit)}, nil
			}
		}
	case v.Kind == String:
		if ns, ok := r.fromRFC3339(v.Text); ok {
			return Reading{Time: ns}, nil
		}
		if ns, ok := fromWebLog(v.Text); ok {
			return Reading{Time: ns}, nil
		}
	}
	return r.fromAnyValue(v)
}

func (r *TimeReader) fromAnyValue(v Value) (at Reading, err error) {
	switch {
	case v.Kind == Int && r.layout == "":
		at.Time, err = r.fromEpoch(v.Int(), 0)
	case v.Kind == String:
		at, err = r.fromText(strings.TrimSpace(v.Text))
	case v.Kind == Float && r.layout == "" && isWholeMicros(v.Float()):
		at.Time, err = r.fromEpoch(micros(v.Float())/1e6, micros(v.Float())%1e6*1e3)
	case v.IsNumber():
		at, err = r.fromText(numberText(v))
	case v.Kind == Time:
		at, err = fromTime(time.Unix(0, v.Int()))
	default:
		err = errNotTime
	}
	if err != nil {
		return Reading{}, fmt.Errorf("%s %w", describe(v), err)
	}
	return at, nil
}

func (r *TimeReader) fromText(text string) (at Reading, err error) {
	if r.layout != "" {
		// With a unit as well, numbers that do not fit the layout are epochs.
		at, err = r.fromOwnLayout(text)
		if err == nil || r.unit == 0 || !isDecimal(text) {
			return at, err
		}
	}
	if t, err := r.parseStamp(text); err == nil {
		return fromClock(t)
	} else if errors.Is(err, errNoSuchTime) {
		return at, err
	}
	if isDecimal(text) {
		at.Time, err = r.fromDecimal(text)
		return at, err
	}
	if at, is, err := r.fromWrappedEpoch(text); is {
		return at, err
	}
	return r.fromUsualLayouts(text)
}

// isWholeMicros reports whether f is an epoch in seconds whose shortest decimal has six places at most, which spares
// writing that out. Floats of this size lie less than a millionth apart, so only one such decimal reads as f.
func isWholeMicros(f float64) bool { return f >= 1e8 && f < 1<<32 && float64(micros(f))/1e6 == f }

func micros(seconds float64) int64 { return int64(math.RoundToEven(seconds * 1e6)) }

func fromTime(t time.Time) (Reading, error) {
	if second := t.Unix(); second < minSecond || second >= endSecond {
		return Reading{}, errYears
	}
	return Reading{Time: t.UnixNano()}, nil
}

// fromClock is fromTime for a wall-clock time, which may occur twice. Package time picks either moment; this picks the first.
func fromClock(t time.Time) (Reading, error) {
	var again time.Duration
	if t.Location() != time.UTC {
		start, end := t.ZoneBounds()
		if back := putBack(start); t.Sub(start) < back {
			t, again = t.Add(-back), back
		} else if back := putBack(end); end.Sub(t) <= back {
			again = back
		}
	}
	at, err := fromTime(t)
	at.Again = again
	return at, err
}

// putBack returns how far the clocks go back at a result of ZoneBounds. For the zero time, which means no bound, that is 0.
func putBack(bound time.Time) time.Duration {
	_, before := bound.Add(-time.Nanosecond).Zone()
	_, after := bound.Zone()
	return time.Duration(max(before-after, 0)) * time.Second
}

// fromEpoch reads a count of units, and billionths of one with the same sign.
func (r *TimeReader) fromEpoch(whole, billionths int64) (int64, error) {
	unit := r.unit
	if unit == 0 {
		unit = unitBySize(whole)
		if unit == 0 || spellsMinute(whole) {
			return 0, errUnit
		}
	}
	// The rough product rules out overflow, so that the exact one can be tested.
	if math.Abs(float64(whole)*float64(unit)) > 9e18 {
		return 0, errEpochYears
	}
	ns := whole*int64(unit) + billionths*int64(unit)/1e9
	if ns < minSecond*1e9 || ns >= endSecond*1e9 {
		return 0, errEpochYears
	}
	return ns, nil
}

// unitBySize returns the one unit that puts n between 1973 and 5138, or 0.
func unitBySize(n int64) time.Duration {
	switch {
	case n < 1e8:
		return 0
	case n < 1e11:
		return time.Second
	case n < 1e14:
		return time.Millisecond
	case n < 1e17:
		return time.Microsecond
	}
	return time.Nanosecond
}

// spellsMinute reports whether n reads as a stamp such as 202612251000, which as milliseconds would lie in 1976.
func spellsMinute(n int64) bool {
	return n >= 1990e8 && n < 2100e8 && n%100 < 60 && n/100%100 < 24 && dateExists(int(n/1e8), int(n/1e6%100), int(n/1e4%100))
}

func isDecimal(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole != "" && allDigits(whole) && allDigits(fraction)
}

// fromDecimal reads digits, not a float, so that 1700000000.123 ends in exactly 123 ms.
func (r *TimeReader) fromDecimal(text string) (int64, error) {
	digits, fraction, _ := strings.Cut(text, ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, errEpochYears
	}
	part := billionthsOf(fraction)
	if text[0] == '-' {
		part = -part
	}
	return r.fromEpoch(whole, part)
}

// billionthsOf reads the digits after a decimal point, dropping those past the ninth.
func billionthsOf(fraction string) int64 {
	fraction = fraction[:min(len(fraction), 9)]
	n, _ := parseDigits(fraction)
	return int64(n) * powersOfTen[9-len(fraction)]
}

// numberText returns the shortest decimal, without an exponent, that reads back as the number v.
func numberText(v Value) string {
	if v.Kind == Float && v.Text == "" {
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	return v.Key()
}

// describe shows a value in an error.
func describe(v Value) string {
	switch v.Kind {
	case Int, Uint, Float:
		return shorten(numberText(v))
	case String:
		return strconv.Quote(shorten(v.Text))
	case Bool, Time:
		return v.Key()
	case Array:
		return "an array"
	case Object:
		return "an object"
	case Duration:
		return "the duration " + v.Key()
	default:
		return "null"
	}
}
