package event

import "time"

// fromRFC3339 reads 2026-12-25T10:00:00.123Z, and the same with a space for the T, with an offset, or with no zone
// where that means UTC. Most stamps are such, and it reads them several times as fast as parseStamp, to which
// it leaves all others and all errors.
func (r *TimeReader) fromRFC3339(text string) (ns int64, ok bool) {
	const clockEnd = len("2026-12-25T10:00:00")
	if len(text) < clockEnd || text[10] != 'T' && text[10] != ' ' {
		return 0, false
	}
	head, headOK := digitPairs(load(text, 0), '-', dashAfterYear)
	tail, tailOK := digitPairs(load(text, 2), '-', twoSeparators)
	clock, clockOK := digitPairs(load(text, 11), ':', twoSeparators)
	year, month, day := byteOf(head, 0)*100+byteOf(tail, 0), byteOf(tail, 3), byteOf(tail, 6)
	hour, minute, second := byteOf(clock, 0), byteOf(clock, 3), byteOf(clock, 6)
	if !headOK || !tailOK || !clockOK || year <= 1700 || year >= 2200 || !dateExists(year, month, day) || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	seconds := daysSinceEpoch(year, month, day)*86400 + int64(hour*3600+minute*60+second)

	rest := text[clockEnd:]
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		i := 1
		for ; i < len(rest) && i <= 9 && isDigit(rest[i]); i++ {
			ns = ns*10 + int64(rest[i]-'0')
		}
		ns, rest = ns*powersOfTen[10-i], rest[i:]
	}
	switch {
	case rest == "Z", rest == "" && r.zone == time.UTC:
		return seconds*1e9 + ns, true
	case len(rest) != len("+01:00") || rest[0] != '+' && rest[0] != '-':
		return 0, false
	}
	offset, ok := digitPairs(load(text, len(text)-8)>>24|0x303030<<40, ':', 0xff<<16) // 01:00000
	hours, minutes := byteOf(offset, 0), byteOf(offset, 3)
	east := int64(hours*3600 + minutes*60)
	if rest[0] == '-' {
		east = -east
	}
	return (seconds-east)*1e9 + ns, ok && hours < 24 && minutes < 60
}

// Where digitPairs expects separators, with the first byte lowest.
const (
	dashAfterYear = 0xff0000ff00000000 // 2026-12-
	twoSeparators = 0x0000ff0000ff0000 // 26-12-25 or 10:00:00
)

// digitPairs reports whether a word has a separator in the bytes of a mask, and digits in the others.
// If so, each byte of pairs is the number of two digits that starts there.
func digitPairs(word uint64, separator byte, mask uint64) (pairs uint64, ok bool) {
	values := word ^ ('0'*eachByte&^mask | uint64(separator)*eachByte&mask)
	return values*10 + values>>8, (values+0x76*eachByte|values)&highBits|values&mask == 0
}

func byteOf(word uint64, i int) int { return int(byte(word >> (8 * i))) }

// daysSinceEpoch counts years from March, so that a leap day comes last and the months' lengths follow a rule.
func daysSinceEpoch(year, month, day int) int64 {
	y, m := uint32(year), uint32(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	const epoch = 719469 // what the sum is for 1970-01-01
	return int64(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5+uint32(day)) - epoch
}
