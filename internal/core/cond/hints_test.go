package cond

import (
	"strings"
	"testing"
)

func TestHabitsFromOtherLanguagesGetAHint(t *testing.T) {
	for _, c := range []struct {
		source string
		offset int
		hint   string
	}{
		{`idle > 180d`, 7, `duration("180d")`},
		{`"é" != a && b<1h30m`, 15, `duration("1h30m")`},
		{`a > 1.5s`, 4, `duration("1.5s")`},
		{`a > 5GB`, 5, "bad number"},
		{`a > 10,000`, 7, "10_000"},
		{`@timestamp > a`, 0, `event["@timestamp"]`},
		{`a =~ "b"`, 3, "matches"},
		{`a like~ "b*"`, 6, "lower(x)"},
		{`a LIKE "b%"`, 2, "startsWith"},
		{`a regex "b"`, 2, "write matches"},
		{`a is null`, 2, "== nil"},
		{`a between 1 and 2`, 2, "1 <= x <= 5"},
		{`a : "b"`, 2, "lower(x)"},
		{`a in ("b", "c")`, 9, "square brackets"},
		{`a not in (-1, 2)`, 12, "square brackets"},
		{`(a, b)`, 2, `unexpected ","`},
		{`b && startsWith(a, "c")`, 5, "x startsWith y"},
		{`a != in.user`, 5, "give a step another name"},
		{`matches > 3`, 0, `event["matches"]`},
	} {
		_, problem := parse(c.source)
		if problem == nil || problem.Offset != c.offset || !strings.Contains(problem.Message, c.hint) {
			t.Errorf("%s: got %+v, want %q at %d", c.source, problem, c.hint, c.offset)
		}
	}
}
