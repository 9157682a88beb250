package event

import (
	"strings"
	"testing"
	"time"
)

type timeSettings struct{ unit, format, zone string }

// readTime returns the time of a JSON literal as RFC 3339, or the error.
func readTime(t *testing.T, s timeSettings, literal string) string {
	t.Helper()
	reader, err := NewTimeReader(s.unit, s.format, s.zone)
	if err != nil {
		return err.Error()
	}
	at, err := reader.Read(parseValue(literal))
	if err != nil {
		return err.Error()
	}
	return string(AppendTime(nil, at.Time))
}

func TestTimeForms(t *testing.T) {
	for want, literals := range map[string][]string{
		"2026-12-25T10:00:00Z": {
			"1798192800", "1798192800000", "1798192800000000", "1798192800000000000", "1798192800.0", "1.7981928e9", `"1798192800"`, `" 1798192800000 "`,
			`"2026-12-25T10:00:00Z"`, `"2026-12-25t10:00:00z"`, `"2026-12-25 10:00:00"`, `"2026-12-25 10:00"`, `"2026/12/25 10:00:00 UTC"`,
			`"2026-12-25T11:00:00+01:00"`, `"2026-12-25T11:00:00+0100"`, `"2026-12-25 04:30:00 -0530"`, `"2026-12-25 11:00:00+01"`,
			`"2026-12-25 11:00:00 GMT+1"`, `"2026-12-25 11:00:00 +0100 CET"`, `"2026-12-25T09:59:60Z"`, `"20261225T100000Z"`,
			`"Fri, 25 Dec 2026 10:00:00 GMT"`, `"Fri, 25 Dec 2026 11:00:00 +0100"`, `"Fri, 25 Dec 2026 13:00:00 GMT+3"`, `"Fri Dec 25 10:00:00 UTC 2026"`,
			`"25/Dec/2026:11:00:00 +0100"`, `"[25/Dec/2026:11:00:00 +0100]"`, `"25.12.2026 10:00"`, `"25.12.2026, 10:00:00"`,
			`"2026-12-25 10:00:00 AM"`, `"Dec 25, 2026 10:00 AM"`, `"December 25, 2026, 10:00:00"`, `"25 December 2026 10:00"`, `"25-Dec-2026 10:00:00"`,
			`"2026-12-25T11:00:00+01:00[Europe/Paris]"`,
		},
		"2026-12-25T10:00:00.123Z": {
			"1798192800.123", "1798192800123", `"1798192800.123"`, `"2026-12-25T10:00:00.123Z"`, `"2026-12-25 10:00:00,123"`,
			`"2026-12-25T10:00:00.123000000999Z"`,
		},
		"2026-12-25T10:00:00.123456789Z": {"1798192800123456789", `"1798192800123456789"`, `"1798192800.123456789"`},
		"2026-03-04T00:00:00Z":           {`"2026-03-04"`, `"4.3.2026"`, `"04.03.2026"`, `"2026-03-04 12:00 AM"`, `"Mar 4, 2026"`, `"4 March 2026"`},
		"2026-03-04T13:05:00Z":           {`"2026-03-04 1:05 PM"`, `"2026-03-04 01:05:00pm"`, `"2026-03-04 2:05 PM +0100"`, `"March 4, 2026 1:05:00 PM"`},
	} {
		for _, literal := range literals {
			if got := readTime(t, timeSettings{}, literal); got != want {
				t.Errorf("%s: got %s, want %s", literal, got, want)
			}
		}
	}
}

func TestUnclearTimesAreRefused(t *testing.T) {
	for want, literals := range map[string][]string{
		"whether the day or the month": {`"03/04/2026"`, `"25/12/2026 10:00"`, `"12/25/2026 10:00"`, `"3-4-26 10:00"`, `"03.04.26 10:00"`},
		"--time-unit":                  {"0", "12345", "-5", "20261225", "46381.5", "1e30", "18446744073709551615"},
		"--time-format":                {"20261225100000", `"20261225100000"`, "202612251000", "20261225100000123"},
		"--time-zone":                  {`"Fri, 25 Dec 2026 10:00:00 EST"`, `"2026-12-25 10:00:00 CET"`, `"2026-03-01 10:00 EST"`},
		"month comes before the day":   {`"03.13.2026 10:00"`},
		"has no year":                  {`"Dec 25 10:00:00"`, `"Dec  5 10:00:00"`},
		"that exists":                  {`"2026-02-30"`, `"12.25.2026 10:00"`, `"2026-12-25T24:00:00Z"`, `"2026-12-25T10:00:61Z"`},
		"outside the years":            {`"0001-01-01T00:00:00Z"`, `"9999-12-31"`},
		"is not a time":                {"null", "true", "[]", "{}", `""`, `"soon"`, `"10:00"`, `"2026-12-25T10:00:00+25:00"`, `"2026-12-25 13:00 AM"`},
	} {
		for _, literal := range literals {
			if got := readTime(t, timeSettings{}, literal); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want an error with %q", literal, got, want)
			}
		}
	}
}

func TestTheLayoutsOfferedForAnUnclearDateReadIt(t *testing.T) {
	for stamp, clock := range map[string]string{
		"03/04/2026": "00:00:00", "3/4/2026 9:05": "09:05:00", "3-4-26 10:00:07.5": "10:00:07.5", "03.04.26, 1:05 pm": "13:05:00",
		"03/04/2026 11:05:09 AM": "11:05:09",
	} {
		literal := `"` + stamp + `"`
		offered := strings.Split(readTime(t, timeSettings{}, literal), "'")
		if len(offered) != 5 {
			t.Fatalf("%s: got %q", stamp, offered)
		}
		for layout, date := range map[string]string{offered[1]: "2026-04-03T", offered[3]: "2026-03-04T"} {
			if got := readTime(t, timeSettings{format: layout}, literal); got != date+clock+"Z" {
				t.Errorf("%s as %s: got %s", stamp, layout, got)
			}
		}
	}
}

func TestAStampOfARepeatedHourIsItsFirstMoment(t *testing.T) {
	for _, c := range []struct {
		zone, format, stamp, first string
		again                      time.Duration
	}{
		{"Europe/Berlin", "", "2026-10-25 01:59:59", "2026-10-24T23:59:59Z", 0},
		{"Europe/Berlin", "", "2026-10-25 02:00", "2026-10-25T00:00:00Z", time.Hour},
		{"Europe/Berlin", "2/1/2006 15:04", "25/10/2026 02:59", "2026-10-25T00:59:00Z", time.Hour},
		{"Europe/Berlin", "", "2026-10-25 03:00", "2026-10-25T02:00:00Z", 0},
		{"Europe/Berlin", "", "2026-10-25 02:30:00+01:00", "2026-10-25T01:30:00Z", 0},
		{"Europe/Berlin", "", "2026-10-25 02:30:00 CET", "2026-10-25T01:30:00Z", 0},
		{"Europe/Berlin", "", "2026-03-29 03:00", "2026-03-29T01:00:00Z", 0},
		{"America/New_York", "", "2026-11-01 01:00", "2026-11-01T05:00:00Z", time.Hour},
		{"America/New_York", "", "2026-11-01 02:00", "2026-11-01T07:00:00Z", 0},
		{"Australia/Lord_Howe", "", "2026-04-05 01:45", "2026-04-04T14:45:00Z", 30 * time.Minute},
		{"+01:00", "", "2026-10-25 02:30", "2026-10-25T01:30:00Z", 0},
	} {
		reader, err := NewTimeReader("", c.format, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		if at, err := reader.Read(StringValue(c.stamp)); err != nil || string(AppendTime(nil, at.Time)) != c.first || at.Again != c.again {
			t.Errorf("%s in %s: got %s, again after %v (%v)", c.stamp, c.zone, AppendTime(nil, at.Time), at.Again, err)
		}
	}
}

func TestTimeSettings(t *testing.T) {
	for _, c := range []struct {
		settings      timeSettings
		literal, want string
	}{
		{timeSettings{unit: "ms"}, "1500", "1970-01-01T00:00:01.5Z"},
		{timeSettings{unit: "s"}, "-1.5", "1969-12-31T23:59:58.5Z"},
		{timeSettings{unit: "ms"}, "202612251000", "1976-06-03T01:10:51Z"},
		{timeSettings{unit: "s"}, "1798192800000", "check --time-unit"},
		{timeSettings{format: "02/01/2006"}, `"03/04/2026"`, "2026-04-03T00:00:00Z"},
		{timeSettings{format: "01/02/2006"}, `"03/04/2026"`, "2026-03-04T00:00:00Z"},
		{timeSettings{format: "01/02/2006"}, `"25/12/2026"`, "does not fit"},
		{timeSettings{format: "20060102150405"}, "20261225100000", "2026-12-25T10:00:00Z"},
		{timeSettings{zone: "Europe/Berlin"}, `"2026-07-01 12:00"`, "2026-07-01T10:00:00Z"},
		{timeSettings{zone: "Europe/Berlin"}, `"2026-07-01T12:00:00Z"`, "2026-07-01T12:00:00Z"},
		{timeSettings{zone: "Europe/Berlin"}, `"Wed, 01 Jul 2026 12:00:00 GMT"`, "2026-07-01T12:00:00Z"},
		{timeSettings{zone: "America/New_York"}, `"Fri, 25 Dec 2026 10:00:00 EST"`, "2026-12-25T15:00:00Z"},
		{timeSettings{zone: "+05:30"}, `"2026-07-01 12:00"`, "2026-07-01T06:30:00Z"},
		{timeSettings{unit: "days"}, "1", "unknown time unit"},
		{timeSettings{format: "YYYY-MM-DD"}, "1", "not a Go layout"},
		{timeSettings{zone: "Mars"}, "1", "unknown time zone"},
	} {
		if got := readTime(t, c.settings, c.literal); !strings.Contains(got, c.want) {
			t.Errorf("%s under %+v: got %s, want %s", c.literal, c.settings, got, c.want)
		}
	}
}

// FuzzReadTime checks that every time is in range, and that RFC 3339 reads as package time reads it.
func FuzzReadTime(f *testing.F) {
	for _, seed := range []string{"2026-12-25T10:00:00.5+01:00", "25.12.2026 10:00", "1798192800.123", "25/Dec/2026:11:00:00 +0100", "2026-03-04 1:05 PM"} {
		f.Add(seed)
	}
	reader, err := NewTimeReader("", "", "Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, err := reader.Read(StringValue(text))
		ns := at.Time
		if err == nil && (ns < minSecond*1e9 || ns >= endSecond*1e9) {
			t.Errorf("%q is %d", text, ns)
		}
		want, wantErr := time.Parse(time.RFC3339Nano, text)
		if wantErr != nil {
			return
		}
		usual := want.Format(time.RFC3339Nano) == text && want.Year() > 1700 && want.Year() < 2200 && !strings.Contains(text[19:], "24:")
		if err == nil && ns != want.UnixNano() || err != nil && usual {
			t.Errorf("%q: got %d, %v; want %d", text, ns, err, want.UnixNano())
		}
	})
}
