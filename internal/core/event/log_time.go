package event

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// dotNetDate picks out the milliseconds. They count in UTC, whatever offset follows them.
	dotNetDate = regexp.MustCompile(`^\\?/Date\((-?\d+)(?:[+-]\d{4})?\)\\?/$`)
	// scientific picks out the first digit, the others, and the power of ten.
	scientific = regexp.MustCompile(`^(\d)(?:\.(\d+))?[eE]\+?0?(\d\d?)$`)
)

// fromWrappedEpoch reads the epochs that Java and .NET write as text: 1.7672256E12 and /Date(1767225600000)/.
func (r *TimeReader) fromWrappedEpoch(text string) (at Reading, is bool, err error) {
	if parts := dotNetDate.FindStringSubmatch(text); parts != nil {
		at.Time, err = (&TimeReader{unit: time.Millisecond}).fromDecimal(parts[1])
		return at, true, err
	}
	parts := scientific.FindStringSubmatch(text)
	if parts == nil {
		return at, false, nil
	}
	power, _ := strconv.Atoi(parts[3]) // it is two digits
	digits := parts[2] + strings.Repeat("0", power)
	at.Time, err = r.fromDecimal(parts[1] + digits[:power] + "." + digits[power:])
	return at, true, err
}

// fromWebLog reads 02/Jan/2006:15:04:05 -0700, and leaves all errors to the slower ways.
func fromWebLog(text string) (ns int64, ok bool) {
	if len(text) != len("02/Jan/2006:15:04:05 -0700") || text[2] != '/' || text[6] != '/' || text[11] != ':' || text[20] != ' ' {
		return 0, false
	}
	day, month, century, year := twoDigits(text), shortMonth(text[3:]), twoDigits(text[7:]), twoDigits(text[9:])
	hours, minutes := twoDigits(text[22:]), twoDigits(text[24:])
	clock, ok := secondOfDay(text[12:])
	if !ok || century < 18 || century > 21 || year > 99 || !dateExists(century*100+year, month, day) || hours > 23 || minutes > 59 {
		return 0, false
	}
	east := int64(hours*3600 + minutes*60)
	if text[21] == '-' {
		east = -east
	}
	return (daysSinceEpoch(century*100+year, month, day)*secondsPerDay + clock - east) * 1e9, text[21] == '+' || text[21] == '-'
}

// twoDigits reads the first two bytes of a text. It returns 100 if they are not digits.
func twoDigits(text string) int {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return 100
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

// shortMonth reads the first three bytes of a text, or returns 0.
func shortMonth(text string) int {
	for i, name := range &shortMonths {
		if name[2] == text[2] && name[1] == text[1] && name[0] == text[0] {
			return i + 1
		}
	}
	return 0
}

var shortMonths = [...]string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}

// secondOfDay reads 15:04:05 from the first eight bytes of a text.
func secondOfDay(text string) (second int64, ok bool) {
	clock, ok := digitPairs(load(text, 0), ':', twoSeparators)
	hours, minutes, seconds := byteOf(clock, 0), byteOf(clock, 3), byteOf(clock, 6)
	return int64(hours*3600 + minutes*60 + seconds), ok && hours < 24 && minutes < 60 && seconds < 60
}
