package event

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Strings and numbers are scanned a word of eight bytes at a time. Each test sets the high bit of the bytes that match.
// Borrows and carries can set further bits, but only above the first match, so the lowest set bit is always right.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// stringStops marks quotes, backslashes, control characters and all that is not ASCII.
func stringStops(word uint64) uint64 {
	return (stringSyntax(word) | word) & highBits
}

// syntaxStops marks only quotes, backslashes and control characters.
func syntaxStops(word uint64) uint64 { return stringSyntax(word) &^ word & highBits }

// stringSyntax marks quotes, backslashes and control characters among the ASCII
// bytes. Flipping bit 1 puts the quote right after the control characters.
func stringSyntax(word uint64) uint64 {
	return ((word ^ 0x02*eachByte) - 0x21*eachByte) | ((word ^ '\\'*eachByte) - eachByte)
}

// stringEnd validates from inside a string to the end of its closing quote.
func (s *Scanner) stringEnd(text string, i int) (end int, escaped bool) {
	for i != failed {
		word := load(text, i)
		s.wordBits |= word
		stops := syntaxStops(word)
		if stops == 0 {
			i += 8
			continue
		}
		i += bits.TrailingZeros64(stops) >> 3
		switch text[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			i, escaped = s.escapeEnd(text, i), true
		default:
			i = s.unexpected(text, i)
		}
	}
	return failed, false
}

func (s *Scanner) escapeEnd(text string, i int) int {
	if text[i+1] != 'u' {
		if unescaped[text[i+1]] == 0 {
			return s.unexpected(text, i+1)
		}
		return i + 2
	}
	for k := i + 2; k < i+6; k++ {
		if c := text[k]; !isDigit(c) && (c|0x20)-'a' > 'f'-'a' {
			return s.unexpected(text, k)
		}
	}
	return i + 6
}

// unusualString finishes the string that opens at start and is plain ASCII up to i.
func (s *Scanner) unusualString(text string, start, i int) (end int, tag slotTag, payload uint64) {
	end, escaped := s.stringEnd(text, i)
	if end != failed && !escaped && utf8.ValidString(text[i:end]) {
		return end, tagString, span(start+1, end-1)
	}
	return end, tagLiteral, span(start, end)
}

// leadingDigits counts the digits that a word begins with.
func leadingDigits(word uint64) int {
	values := word ^ '0'*eachByte
	return bits.TrailingZeros64((values+0x76*eachByte|values)&highBits) >> 3
}

// digitsValue returns the number in the first count bytes of a word, summing
// neighbours into pairs, fours and the eight.
func digitsValue(word uint64, count int) uint64 {
	word = word << uint(64-8*count) & (0x0f * eachByte)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

const (
	maxExactDigits = 18      // any number of this many digits fits an int64
	maxExactFloat  = 1 << 53 // float64 holds every integer up to here
	maxFloatDigits = 308     // and no number of this many digits overflows it
)

var powersOfTen = [maxExactDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// number scans a number and returns its slot. Integers and short decimals are
// worked out here: the quotient of two exact floats is correctly rounded.
func (s *Scanner) number(text string, start int) (end int, tag slotTag, payload uint64) {
	first, sign := start, int64(1)
	if text[start] == '-' {
		first, sign = start+1, -1
	}
	var mantissa int64
	end, point := first, 0
	for {
		word := load(text, end)
		count := leadingDigits(word)
		mantissa = mantissa*powersOfTen[count] + int64(digitsValue(word, count))
		end += count
		if count == 8 {
			continue
		}
		if text[end] != '.' || point != 0 {
			break
		}
		point = end
		end++
	}
	switch {
	case end-first > maxExactDigits, text[end]|0x20 == 'e':
	case !isDigit(text[first]), text[first] == '0' && isDigit(text[first+1]):
	case point == 0 && (mantissa != 0 || sign > 0):
		return end, tagInt, uint64(sign * mantissa)
	case point != 0 && point+1 < end && mantissa <= maxExactFloat:
		return end, tagFloat, math.Float64bits(float64(sign) * float64(mantissa) / float64(powersOfTen[end-point-1]))
	}
	return s.unusualNumber(text, start)
}

func (s *Scanner) unusualNumber(text string, start int) (end int, tag slotTag, payload uint64) {
	end = s.skipNumber(text, start)
	if end == failed {
		return failed, tagNull, 0
	}
	v := parseNumber(text[start:end])
	if v.Text != "" {
		return end, tagLiteral, span(start, end)
	}
	return end, slotTag(v.Kind), v.Bits
}

func (s *Scanner) skipNumber(text string, start int) int {
	i := start
	if text[i] == '-' {
		i++
	}
	switch {
	case text[i] == '0':
		i++
	case isDigit(text[i]):
		i = skipDigits(text, i)
	default:
		return s.unexpected(text, i)
	}
	if text[i] == '.' {
		i++
		if !isDigit(text[i]) {
			return s.unexpected(text, i)
		}
		i = skipDigits(text, i)
	}
	if text[i]|0x20 == 'e' || i-start > maxFloatDigits {
		return s.skipLargeNumber(text, start, i)
	}
	return i
}

// skipLargeNumber finishes a number from its exponent, if it has one. Like
// encoding/json it refuses what overflows a float64, whether or not a rule reads it.
func (s *Scanner) skipLargeNumber(text string, start, i int) int {
	if text[i]|0x20 == 'e' {
		i++
		if text[i] == '+' || text[i] == '-' {
			i++
		}
		if !isDigit(text[i]) {
			return s.unexpected(text, i)
		}
		i = skipDigits(text, i)
	}
	if _, err := strconv.ParseFloat(text[start:i], 64); err != nil {
		s.err = fmt.Errorf("number %s at byte %d is too large", shorten(text[start:i]), s.lead+start+1)
		return failed
	}
	return i
}

func skipDigits(text string, i int) int {
	for isDigit(text[i]) {
		i++
	}
	return i
}

// shorten cuts text that is to be shown in an error.
func shorten(text string) string {
	const limit = 48
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
