package event

import (
	"time"
	"unicode"
	"unicode/utf8"
)

// AppendString appends s as a JSON string. Invalid UTF-8 becomes U+FFFD, and
// control characters (C0, DEL and C1) are escaped, so terminals show it as text.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	plainFrom := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < 0x7f && c != '"' && c != '\\' {
			i++
			continue
		}
		r, width := utf8.DecodeRuneInString(s[i:])
		if width == 1 || unicode.IsControl(r) {
			dst = appendEscape(append(dst, s[plainFrom:i]...), r)
			plainFrom = i + width
		}
		i += width
	}
	return append(append(dst, s[plainFrom:]...), '"')
}

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// AppendTime appends ns as RFC 3339 in UTC, without quotes and without trailing
// zeros in the fraction. Every record holds times, and time.AppendFormat takes
// about twice as long (BenchmarkAppendTime).
func AppendTime(dst []byte, ns int64) []byte {
	t := time.Unix(0, ns).UTC()
	year, month, day := t.Date()
	second := uint(t.Unix()%secondsPerDay+secondsPerDay) % secondsPerDay
	start := len(dst)
	dst = append(dst, "0000-00-00T00:00:00.000000000Z"...)
	stamp := (*[30]byte)(dst[start:])
	putPair(stamp[0:], uint(year)/100)
	putPair(stamp[2:], uint(year)%100)
	putPair(stamp[5:], uint(month))
	putPair(stamp[8:], uint(day))
	putPair(stamp[11:], second/3600)
	putPair(stamp[14:], second/60%60)
	putPair(stamp[17:], second%60)

	end, fraction := len("0000-00-00T00:00:00"), uint(t.Nanosecond())
	if fraction != 0 {
		end++
	}
	for ; fraction != 0; fraction = fraction % 1e8 * 10 {
		stamp[end] = '0' + byte(fraction/1e8)
		end++
	}
	stamp[end] = 'Z'
	return dst[:start+end+1]
}

const secondsPerDay = 24 * 60 * 60

func putPair(dst []byte, n uint) {
	dst[0], dst[1] = '0'+byte(n/10), '0'+byte(n%10)
}
