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

// fromWebLog reads 02/Jan/2006:15:04:05 -0700, for which package time would allocate a zone each time.
func fromWebLog(text string) (at Reading, ok bool) {
	if len(text) != len("02/Jan/2006:15:04:05 -0700") || text[2] != '/' {
		return at, false
	}
	p := stampReader{rest: text}
	day := p.number(2, 2)
	p.expect('/')
	month := p.monthName()
	p.expect('/')
	year := p.number(4, 4)
	var clock [3]int
	for i := range clock {
		p.expect(':')
		clock[i] = p.number(2, 2)
	}
	p.expect(' ')
	offset, ok := parseOffset(p.rest)
	if p.bad || !ok || !dateExists(year, month, day) || clock[0] > 23 || clock[1] > 59 || clock[2] > 59 {
		return at, false
	}
	at, err := fromTime(time.Date(year, time.Month(month), day, clock[0], clock[1], clock[2]-offset, 0, time.UTC))
	return at, err == nil
}
