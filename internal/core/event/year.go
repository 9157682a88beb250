package event

import (
	"fmt"
	"strings"
	"time"
)

// Yearless is a stamp that names no year, as syslog's Jan  2 15:04:05 does.
type Yearless struct {
	month time.Month
	day   int
	clock time.Duration // since midnight
	zone  *time.Location
}

// ReadYearless reports whether v is such a stamp. Read refuses those.
func (r *TimeReader) ReadYearless(v Value) (y Yearless, ok bool) {
	switch {
	case v.Kind != String || len(v.Text) == 0:
		return y, false
	case r.layout != "":
		return r.yearlessInOwnLayout(strings.TrimSpace(v.Text))
	case !isLetter(v.Text[0]):
		return y, false
	}
	const leapYear = 2000
	if text := v.Text; len(text) == len(time.Stamp) && text[3] == ' ' && text[6] == ' ' { // as most are
		month, day := shortMonth(text), twoDigits(text[4:])
		if text[4] == ' ' && isDigit(text[5]) {
			day = int(text[5] - '0')
		}
		if second, ok := secondOfDay(text[7:]); ok && dateExists(leapYear, month, day) {
			return Yearless{time.Month(month), day, time.Duration(second) * time.Second, r.zone}, true
		}
	}
	p := stampReader{rest: v.Text}
	month := p.monthName()
	p.expect(' ')
	p.accept(' ')
	day := p.number(1, 2)
	hour, minute, second, nanos := p.clock()
	if p.bad || p.rest != "" || !dateExists(leapYear, month, day) || hour > 23 || minute > 59 || second > 60 {
		return y, false
	}
	return Yearless{time.Month(month), day, time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos), r.zone}, true
}

func (r *TimeReader) yearlessInOwnLayout(text string) (y Yearless, ok bool) {
	if hasYear(r.layout) {
		return y, false
	}
	t, err := time.Parse(r.layout, text) // in the year 0, which has a 29 February
	hour, minute, second := t.Clock()
	y = Yearless{t.Month(), t.Day(), time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond()), r.zone}
	if hasOffset(r.layout) {
		_, offset := t.Zone()
		y.zone = time.FixedZone("", offset)
	}
	return y, err == nil
}

// hasYear and hasOffset say what a Go layout holds.
func hasYear(layout string) bool { return strings.Contains(layout, "06") }

func hasOffset(layout string) bool {
	return strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
}

// SameYear is just under half a year. A stamp that is so near to a time is nearer than in any other year.
const SameYear = int64(182 * 24 * time.Hour)

// Near returns the year that puts the stamp nearest to a time, and roughly the stamp's time in that year.
func (y Yearless) Near(to int64) (year int, at int64) {
	const meanYear = 31556952 // in seconds, which may miss by a day
	year = 1700 + int((to/1e9-minSecond)/meanYear)
	at = y.Roughly(year)
	other := year + 1
	if at > to {
		other = year - 1
	}
	if distance := max(at-to, to-at); distance > SameYear {
		if then := y.Roughly(other); max(then-to, to-then) < distance {
			return other, then
		}
	}
	return year, at
}

// Roughly returns the stamp's time in a year, as if it were in UTC and the year had its day.
func (y Yearless) Roughly(year int) int64 {
	return daysSinceEpoch(year, int(y.month), y.day)*secondsPerDay*1e9 + int64(y.clock)
}

// In returns the moment that the stamp stands for in a year.
func (y Yearless) In(year int) (Reading, error) {
	if !dateExists(year, int(y.month), y.day) {
		return Reading{}, fmt.Errorf("%d has no 29 February", year)
	}
	if y.zone == time.UTC && year > 1700 && year < 2200 {
		return Reading{Time: y.Roughly(year)}, nil
	}
	at, err := fromClock(time.Date(year, y.month, y.day, 0, 0, int(y.clock/time.Second), int(y.clock%time.Second), y.zone))
	if err != nil {
		return at, fmt.Errorf("%d %w", year, err)
	}
	return at, nil
}
