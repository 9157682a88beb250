package event

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// usualLayouts are the forms that parseStamp does not read. A layout with an offset comes before
// the same layout with a zone abbreviation, which would take +0000 for an abbreviation.
var usualLayouts = []string{
	"02/Jan/2006:15:04:05 -0700", // web-server logs
	"[02/Jan/2006:15:04:05 -0700]",
	"02/Jan/2006:15:04:05",
	"Mon, 2 Jan 2006 15:04:05 -0700", // RFC 1123
	"Mon, 2 Jan 2006 15:04:05 MST",
	"Mon, 2 Jan 2006 15:04:05",
	"2 Jan 2006 15:04:05 MST",
	"2006-01-02 15:04:05 -0700 MST", // Go's Time.String
	"2006-01-02 15:04:05 MST",
	"2006-01-02 15:04 MST",
	"2006-01-02T15:04:05 MST",
	"20060102T150405Z0700", // ISO 8601 without separators
	"20060102T150405",
	time.RFC850,
	time.ANSIC,
	time.RubyDate,
	time.UnixDate,
}

var (
	// dayOrMonthFirst picks out the separator, the year, and what follows.
	dayOrMonthFirst = regexp.MustCompile(`^\d\d?([/.-])\d\d?[/.-](\d\d(?:\d\d)?)\b(.*)$`)
	// clockAfterDate picks out the separator between date and clock, the seconds, and an AM or PM.
	clockAfterDate = regexp.MustCompile(`^(,? +|T)\d\d?:\d\d(:\d\d)?(?:[.,]\d+)?( ?[AaPp][Mm])?`)
	withoutYear    = regexp.MustCompile(`^[A-Z][a-z][a-z] +\d\d? \d\d:\d\d:\d\d$`)
)

// dayOrMonthError offers the two layouts that a stamp with these parts could have.
func dayOrMonthError(separator, year, rest string) error {
	after := separator + "2006"[4-len(year):]
	if clock := clockAfterDate.FindStringSubmatch(rest); clock != nil {
		hour, second, half := "15", "", strings.NewReplacer("A", "P", "a", "p").Replace(clock[3])
		if half != "" {
			hour = "3"
		}
		if clock[2] != "" {
			second = ":05"
		}
		after += clock[1] + hour + ":04" + second + half
	}
	return fmt.Errorf("is ambiguous: say whether the day or the month comes first, with --time-format '2%[1]s1%[2]s' or '1%[1]s2%[2]s'", separator, after)
}

func (r *TimeReader) fromUsualLayouts(text string) (Reading, error) {
	const longestStamp = 64
	if len(text) > longestStamp {
		return Reading{}, errNotTime
	}
	for _, layout := range usualLayouts {
		if t, err := time.ParseInLocation(layout, text, r.zone); err == nil {
			return r.fromParsed(t, layout)
		}
	}
	// Even 25/12/2026 is refused, or a file would be read for only part of each month.
	if parts := dayOrMonthFirst.FindStringSubmatch(text); parts != nil && (parts[1] != "." || len(parts[2]) == 2) {
		return Reading{}, dayOrMonthError(parts[1], parts[2], parts[3])
	}
	if withoutYear.MatchString(text) {
		return Reading{}, errNoYear
	}
	return Reading{}, errNotTime
}

func (r *TimeReader) fromOwnLayout(text string) (Reading, error) {
	t, err := time.ParseInLocation(r.layout, text, r.zone)
	if err != nil {
		return Reading{}, fmt.Errorf("does not fit the --time-format %q", r.layout)
	}
	return r.fromParsed(t, r.layout)
}

// fromParsed corrects package time, which reads the clock as UTC if the zone does not know the abbreviation.
func (r *TimeReader) fromParsed(t time.Time, layout string) (Reading, error) {
	if !hasOffset(layout) && !strings.Contains(layout, "MST") {
		return fromClock(t)
	}
	if hasOffset(layout) || t.Location() == r.zone {
		return fromTime(t)
	}
	name, _ := t.Zone()
	offset, ok := parseOffset(name)
	if !ok {
		return Reading{}, fmt.Errorf("has the zone abbreviation %q, which could mean several offsets: name the place with --time-zone, such as America/New_York", name)
	}
	return fromTime(t.Add(-time.Duration(offset) * time.Second))
}
