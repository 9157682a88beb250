package cond

import (
	"strings"
	"testing"
)

func warningsOf(t *testing.T, source string) (text string) {
	t.Helper()
	c := NewChecker()
	if _, problems := c.Compile(source, Scope{Computed: []Computed{{Name: "due"}}}); problems != nil {
		t.Fatalf("%s: %v", source, problems)
	}
	for _, w := range c.Warnings() {
		text += w.Message + "\n"
	}
	return text
}

func TestWarnings(t *testing.T) {
	for source, want := range map[string]string{
		`_time.Weekday() == "Thursday"`:                "is never true, since it compares a number with a text; write 4 for Thursday",
		`_time.In("UTC").Weekday() in ["sat", "Sun"]`:  "write 6 for Saturday, 0 for Sunday",
		`"March" != _time.Month()`:                     "is true for every value, since it compares a text with a number; write 3 for March",
		`_time.Weekday() in [6, 7]`:                    "never finds 7, since Weekday gives 0 (Sunday) to 6",
		`_time.Hour() >= 24`:                           "Hour gives 0 to 23",
		`0 > len(xs)`:                                  "len gives 0 or more",
		`_time.Hour() > 22 && x && _time.Hour() < 6`:   "_time.Hour() > 22 and _time.Hour() < 6 are never both true; write ||",
		`type == "a" && type == "b"`:                   "never both true",
		`n == 1 && 2 == n`:                             "never both true",
		`_time - date(x) > 300`:                        `write seconds(_time - date(x)), or compare it with one such as duration("5m")`,
		`_time - date(x) > "5m"`:                       `write duration("5m")`,
		`_time > "2026-01-01"`:                         `write date("2026-01-01")`,
		`_time > 1767225600`:                           "write _time.Unix()",
		`int(code) == "404"`:                           "write 404 without quotes",
		"extract(line, `(\\d+)`) == 404":               `or "404" in quotes`,
		`_headers["Retries"] > 3`:                      "write float(_headers.Retries)",
		`split(tags, ",") == "prod"`:                   `write "prod" in split(tags, ",")`,
		`user-agent == "curl"`:                         `write event["user-agent"]`,
		`headers.user-agent == "curl"`:                 `write headers["user-agent"] for`,
		`http-request.user-agent.name contains "curl"`: `write event["http-request"]["user-agent"].name for`,
		`lower(user-agent) == "curl"`:                  `write event["user-agent"]`,
		`_time - opened > duration("5m")`:              "write date(opened)",
		`string(_time.Weekday()) == "Thursday"`:        "write 4 for Thursday",
		`lower(x) == ["a", "b"]`:                       `write lower(x) in ["a", "b"]`,
		`event == nil`:                                 "write event.event",
		"image matches `^C:\\temp\\run`":               "`^C:\\\\temp\\\\run`",
		`lower(user) == "Admin"`:                       `write "admin"`,
		`upper(path) endsWith ".exe"`:                  `write ".EXE"`,
		`type(x) == "number"`:                          "type gives nil, bool, int",
		`x > nil`:                                      "any comparison with nil",
		`x in []`:                                      "the list is empty",
		`"status" == "failed"`:                         "both sides are in quotes",
		`"adm" in lower(user)`:                         `write lower(user) contains "adm"`,
		`len(x) startsWith "1"`:                        "write string(len(x))",
		`image endsWith "\temp\run.exe"`:               "the backslash in \\t makes a tab, which is a control character; to keep backslashes, write the text in backticks: `\\temp\\run.exe`",
		`path == 'C:\\Windows\new'`:                    "`C:\\Windows\\new`",
		`line matches "\bdenied\\s\b"`:                 "makes a backspace, which is a control character; to keep backslashes, write the text in backticks: `\\bdenied\\s\\b`",
		"line matches '\bdenied\b'":                    "single quotes and the text in backticks: `\\bdenied\\b`",
	} {
		if got := warningsOf(t, source); !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestSoundExpressionsHaveNoWarnings(t *testing.T) {
	for _, source := range []string{
		`a + b == "xy"`, `_time - due > duration("1h")`, `abs(_time - due) > duration("1h")`, `due - _time > duration("1h")`,
		`let d = due - _time; d > duration("1s")`, `(x ?? "") == 3`, `(x ? 1 : "a") == "a"`, `lower(x) in ["a", nil]`, `len(x) in [nil]`,
		`int(x) == nil`, `x > 1 && x < 2`, `x >= 2 && x <= 2.0`, `x != 1 && x != 2`, `x == "a" && "a" == x`, `x > 5 && y < 3`, `x > 5 || x < 3`,
		`x > 9007199254740992 && x < 9007199254740994`, `_time.Hour() < 24`, `len(x) >= 0`, `_time.Truncate(duration("1h")) == _time`,
		`due.Truncate(duration("1h")) == _time`, `n * duration("1s") > duration("1m")`, `"A" contains lower(x)`, `lower(x) > "A"`, `1 == 2`,
		`price-discount > 5`, `string(end-start) == "5"`, `_time + due > _time`, "x matches `C:\\\\temp`", "x matches `^a:\\s+b`", "lower(x) matches `\\S`",
		`split(x, "\t")`, `x contains "\r\n"`, `a + "\nand" + b`, `x matches "a\tb"`, `x == "C:\\temp\\new"`, "x == `C:\\temp`", "x == `a\nb`",
	} {
		if got := warningsOf(t, source); got != "" {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestAnUnknownEscapeShowsTheBacktickForm(t *testing.T) {
	for source, want := range map[string]string{`a == "x" && b matches "\d+"`: "`\\d+`", `p == 'C:\Users\ann'`: "`C:\\Users\\ann`"} {
		if _, problems := NewChecker().Compile(source, Scope{}); len(problems) != 1 || !strings.HasSuffix(problems[0].Message, want) {
			t.Errorf("%s: %v", source, problems)
		}
	}
}
