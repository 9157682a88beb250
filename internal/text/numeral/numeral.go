// Package numeral tells numbers from ids and other text, as people and spreadsheets write them. Start at [Readings].
package numeral

import (
	"bytes"
	"net/netip"
	"strconv"
)

// Marks is a set of decimal marks.
type Marks uint8

// The decimal marks.
const (
	Point Marks = 1 << iota
	Comma
	Either = Point | Comma
)

// MarkOf returns the mark that a character is, or 0.
func MarkOf(c byte) Marks {
	switch c {
	case '.':
		return Point
	case ',':
		return Comma
	}
	return 0
}

// chars returns the decimal mark, and the thousands separator that goes with it.
func (m Marks) chars() (decimal, thousands byte) {
	if m == Comma {
		return ',', '.'
	}
	return '.', ','
}

const (
	// maxIntegerDigits leaves longer runs of digits as text: they are ids, which readers of JSON would round.
	maxIntegerDigits = 18
	// maxPlusDigits tells +250 from a telephone number.
	maxPlusDigits = 6
	minusSign     = "−"
)

// groupSeparators may separate thousands under either decimal mark.
var groupSeparators = []string{" ", "'", "\u00a0", "\u202f", "\u2009", "’", "\xa0"}

// Readings returns the decimal marks under which a cell is a number.
func Readings(cell []byte) (m Marks) {
	switch digits := leadingDigits(cell); {
	case len(cell) == 0 || isLetter(cell[0]):
		return 0
	case digits == len(cell) && digits <= maxIntegerDigits && cell[0] != '0':
		return Either
	}
	if isNumber(cell, Point) {
		m |= Point
	}
	if isNumber(cell, Comma) {
		m |= Comma
	}
	return m
}

func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

func cutSign(cell []byte) (sign byte, rest []byte) {
	if rest, found := bytes.CutPrefix(cell, []byte(minusSign)); found {
		return '-', rest
	}
	if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		return cell[0], cell[1:]
	}
	return 0, cell
}

func isNumber(cell []byte, m Marks) bool {
	decimal, thousands := m.chars()
	sign, unsigned := cutSign(cell)
	digits, groups, rest := cutWhole(unsigned, thousands)
	if digits > maxIntegerDigits || digits > 1 && unsigned[0] == '0' {
		return false
	}
	if len(rest) == 0 {
		return digits > 0 && (sign != '+' || digits <= maxPlusDigits) && (groups != 3 || !isAddress(cell))
	}
	hasFraction := rest[0] == decimal
	if hasFraction {
		n := leadingDigits(rest[1:])
		if n == 0 {
			return false
		}
		rest = rest[1+n:]
	}
	return len(rest) == 0 || digits == 1 && isExponent(rest, hasFraction)
}

// cutWhole takes the digits before the decimal mark, with the groups of three that one kind of separator sets off.
func cutWhole(text []byte, thousands byte) (digits, groups int, rest []byte) {
	digits = leadingDigits(text)
	rest = text[digits:]
	if digits == 0 || digits > 3 || len(rest) < len(",000") {
		return digits, 0, rest
	}
	separator := rest[:1]
	if rest[0] != thousands {
		separator = groupSeparator(rest)
	}
	for separator != nil && bytes.HasPrefix(rest, separator) && leadingDigits(rest[len(separator):]) == 3 {
		digits, groups, rest = digits+3, groups+1, rest[len(separator)+3:]
	}
	return digits, groups, rest
}

func groupSeparator(text []byte) []byte {
	for _, s := range groupSeparators {
		if text[0] == s[0] && bytes.HasPrefix(text, []byte(s)) {
			return text[:len(s)]
		}
	}
	return nil
}

// isExponent accepts the exponents of 1.5e3 and 1e-05, but not that of 1e5, which is as likely an id.
func isExponent(text []byte, hasFraction bool) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	power := text[1:]
	if power[0] == '-' || power[0] == '+' {
		power = power[1:]
	} else if !hasFraction {
		return false
	}
	if len(power) == 0 || len(power) > 3 || leadingDigits(power) < len(power) {
		return false
	}
	n, err := strconv.Atoi(string(power))
	return err == nil && (n < 308 || text[1] == '-')
}

func isAddress(cell []byte) bool {
	_, err := netip.ParseAddr(string(cell))
	return err == nil
}

func leadingDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// Append appends as JSON a cell that is a number under the mark. Its digits stay as they are.
func Append(dst, cell []byte, m Marks) []byte {
	decimal, _ := m.chars()
	sign, rest := cutSign(cell)
	if sign == '-' {
		dst = append(dst, '-')
	}
	if rest[0] == decimal {
		dst = append(dst, '0')
	}
	for i, c := range rest {
		switch {
		case c-'0' <= 9:
			dst = append(dst, c)
		case c == decimal:
			dst = append(dst, '.')
		case c|0x20 == 'e':
			return append(dst, rest[i:]...)
		}
	}
	return dst
}
