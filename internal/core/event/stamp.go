package event

import (
	"strings"
	"time"
)

// stampReader parses a timestamp from the left. After a mismatch, bad stays set.
type stampReader struct {
	rest string
	bad  bool
}

// number takes between least and most digits.
func (p *stampReader) number(least, most int) (n int) {
	i := 0
	for ; i < most && i < len(p.rest) && isDigit(p.rest[i]); i++ {
		n = n*10 + int(p.rest[i]-'0')
	}
	p.rest = p.rest[i:]
	p.bad = p.bad || i < least
	return n
}

func (p *stampReader) accept(c byte) bool {
	if p.rest == "" || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *stampReader) expect(c byte) {
	if !p.accept(c) {
		p.bad = true
	}
}

// date takes 2026-12-25, 2026/12/25, 2026.12.25, 25.12.2026, or a date that names its month.
func (p *stampReader) date() (year, month, day int) {
	if len(p.rest) < len("1.1.2026") {
		p.bad = true
		return 0, 0, 0
	}
	if isLetter(p.rest[2]) || isLetter(p.rest[3]) {
		return p.namedDate()
	}
	if p.rest[1] == '.' || p.rest[2] == '.' {
		day = p.number(1, 2)
		p.expect('.')
		month = p.number(1, 2)
		p.expect('.')
		return p.number(4, 4), month, day
	}
	separator := p.rest[4]
	p.bad = separator != '-' && separator != '/' && separator != '.'
	year = p.number(4, 4)
	p.expect(separator)
	month = p.number(1, 2)
	p.expect(separator)
	return year, month, p.number(1, 2)
}

// namedDate takes Dec 25, 2026, 25 December 2026 or 25-Dec-2026.
func (p *stampReader) namedDate() (year, month, day int) {
	if isLetter(p.rest[0]) {
		month = p.monthName()
		p.expect(' ')
		day = p.number(1, 2)
		p.accept(',')
		p.expect(' ')
		return p.number(4, 4), month, day
	}
	day = p.number(1, 2)
	separator := byte('-')
	if !p.accept(separator) {
		separator = ' '
		p.expect(separator)
	}
	month = p.monthName()
	p.expect(separator)
	return p.number(4, 4), month, day
}

// monthName takes an English name, or its first three letters or more.
func (p *stampReader) monthName() int {
	n := 0
	for n < len(p.rest) && isLetter(p.rest[n]) {
		n++
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); n >= 3 && n <= len(name) && strings.EqualFold(p.rest[:n], name[:n]) {
			p.rest = p.rest[n:]
			return int(month)
		}
	}
	p.bad = true
	return 0
}

func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

// halfOfDay takes an AM or PM, if there is one, and returns the hour of the day.
func (p *stampReader) halfOfDay(hour int) int {
	rest := strings.TrimPrefix(p.rest, " ")
	if len(rest) < 2 || rest[1]|0x20 != 'm' || rest[0]|0x20 != 'a' && rest[0]|0x20 != 'p' {
		return hour
	}
	p.rest = rest[2:]
	p.bad = p.bad || hour < 1 || hour > 12
	if rest[0]|0x20 == 'p' {
		return hour%12 + 12
	}
	return hour % 12
}

// clock takes the separator after the date, and 10:00 with optional seconds and fraction.
func (p *stampReader) clock() (hour, minute, second, nanos int) {
	if !p.accept('T') && !p.accept('t') {
		p.accept(',')
		p.expect(' ')
	}
	hour = p.number(1, 2)
	p.expect(':')
	minute = p.number(2, 2)
	if !p.accept(':') {
		return hour, minute, 0, 0
	}
	second = p.number(2, 2)
	if p.accept('.') || p.accept(',') {
		before := len(p.rest)
		nanos = p.number(1, 9)
		nanos *= int(powersOfTen[9-(before-len(p.rest))])
		for p.rest != "" && isDigit(p.rest[0]) {
			p.rest = p.rest[1:]
		}
	}
	return hour, minute, second, nanos
}

// parseOffset reads Z, UTC, GMT, or +01:00, +0100 or +01 with or without one
// of those names before it, as seconds east of UTC.
func parseOffset(text string) (seconds int, ok bool) {
	switch text {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	p, hourDigits := stampReader{rest: text}, 2
	if strings.HasPrefix(text, "UTC") || strings.HasPrefix(text, "GMT") {
		p.rest, hourDigits = text[3:], 1
	}
	sign := -1
	if !p.accept('-') {
		sign = 1
		p.expect('+')
	}
	hours, minutes := p.number(hourDigits, 2), 0
	if p.rest != "" {
		p.accept(':')
		minutes = p.number(2, 2)
	}
	return sign * (hours*3600 + minutes*60), !p.bad && p.rest == "" && hours < 24 && minutes < 60
}

// parseStamp reads RFC 3339 and the other stamps that are a date and then a
// clock, where trying a layout for each would cost microseconds an event. It
// returns errNotTime for any other form.
func (r *TimeReader) parseStamp(text string) (time.Time, error) {
	p := stampReader{rest: text}
	year, month, day := p.date()
	var hour, minute, second, nanos, offset int
	if p.rest != "" {
		hour, minute, second, nanos = p.clock()
		hour = p.halfOfDay(hour)
	}
	zone := r.zone
	if p.rest != "" && !p.bad {
		p.accept(' ')
		if strings.HasSuffix(p.rest, "]") { // Java names the zone after the offset
			p.rest, _, _ = strings.Cut(p.rest, "[")
		}
		var ok bool
		offset, ok = parseOffset(p.rest)
		zone = time.UTC
		p.bad = !ok
	}
	if p.bad {
		return time.Time{}, errNotTime
	}
	// A leap second is read as the second after it, as epoch numbers do.
	leap := second == 60 && minute == 59
	if month > 12 && day <= 12 {
		return time.Time{}, errNoSuchDay
	}
	if !dateExists(year, month, day) || hour > 23 || minute > 59 || second > 59 && !leap {
		return time.Time{}, errNoSuchTime
	}
	return time.Date(year, time.Month(month), day, hour, minute, second-offset, nanos, zone), nil
}

func dateExists(year, month, day int) bool {
	return month >= 1 && month <= 12 && day >= 1 &&
		(day <= int(daysInMonth[month]) || month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0))
}

var daysInMonth = [...]uint8{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
