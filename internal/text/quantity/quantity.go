// Package quantity reads and writes durations, sizes and counts as people write them. Start at [Duration] and [Bytes].
// Its errors do not repeat the input, which may have come from a secret.
package quantity

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"
)

const day = 24 * time.Hour

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "nanosecond": time.Nanosecond, "nanoseconds": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
	"microsecond": time.Microsecond, "microseconds": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

// maxNumberLength keeps exact arithmetic cheap; it is twice the digits of any int64.
const maxNumberLength = 40

var errDuration = errors.New("not a duration; write a number and a unit (ns, us, ms, s, m, h or d), as in 30s, 10m or 1h30m")

// Duration reads a sum of numbers with units, such as 10m, 1h30m, 1.5h or "1 day". It is never negative.
func Duration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	if strings.HasPrefix(rest, "-") {
		return 0, errors.New("a duration cannot be negative; remove the minus sign")
	}
	total := new(big.Rat)
	for more := true; more; more = rest != "" {
		number, name, after := cutTerm(rest)
		unit, known := durationUnits[strings.ToLower(name)]
		switch {
		case number != nil && name == "" && after == "":
			return 0, errors.New("a duration needs a unit (ns, us, ms, s, m, h or d), as in 30s or 10m")
		case name == "M":
			return 0, errors.New("a capital M could mean months; write m for minutes, or days as in 30d")
		case number == nil || !known:
			return 0, errDuration
		}
		total.Add(total, number.Mul(number, big.NewRat(int64(unit), 1)))
		if total.Cmp(big.NewRat(int64(longest), 1)) > 0 {
			return 0, errors.New("the duration is too long; the most is 36500d")
		}
		rest = after
	}
	if !total.IsInt() {
		return 0, errors.New("a duration is a whole number of nanoseconds; round it")
	}
	return time.Duration(total.Num().Int64()), nil
}

// Spell writes a duration as a rule file would: 1d2h, 1m30s, 0s.
func Spell(d time.Duration) string {
	var text strings.Builder
	if d < 0 {
		text.WriteByte('-')
	}
	rest := d.Abs()
	for _, name := range []string{"d", "h", "m"} {
		if unit := durationUnits[name]; rest >= unit {
			fmt.Fprintf(&text, "%d%s", rest/unit, name)
			rest %= unit
		}
	}
	if rest > 0 || d == 0 {
		text.WriteString(rest.String())
	}
	return text.String()
}

// longest leaves room to add a duration to a time in nanoseconds.
const longest = 36500 * day

// Bytes reads a size such as 4096, 64KiB, 1.5GiB or "10 MB". Fractions of a byte are dropped.
func Bytes(text string) (int64, error) {
	number, name, rest := cutTerm(strings.TrimSpace(text))
	unit, known := sizeUnits[strings.ToLower(name)]
	if number == nil || !known || rest != "" {
		return 0, errors.New("not a size; write a number of bytes, or one with KiB, MiB, GiB, KB, MB or GB, as in 4MiB")
	}
	number.Mul(number, big.NewRat(unit, 1))
	size := new(big.Int).Quo(number.Num(), number.Denom())
	if !size.IsInt64() {
		return 0, errors.New("the size is too large; write a smaller one")
	}
	return size.Int64(), nil
}

// Count writes a number with the right form of its noun: 1 match, 2 matches.
func Count[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// cutTerm splits a decimal number and the word after it off the text. The number is nil where there is none.
func cutTerm(text string) (number *big.Rat, unit, rest string) {
	rest = strings.TrimLeft(text, "0123456789.")
	if digits := text[:len(text)-len(rest)]; len(digits) <= maxNumberLength {
		number, _ = new(big.Rat).SetString(digits)
	}
	rest = strings.TrimLeft(rest, " ")
	end := strings.IndexAny(rest, "0123456789. ")
	if end < 0 {
		end = len(rest)
	}
	return number, rest[:end], strings.TrimLeft(rest[end:], " ")
}
