package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestWarningsInExpressionsHaveTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"pattern:\n  - begin: x\n    where: ok && _time.Weekday() == \"Monday\"":     "4:34 write 1 for Monday",
		"pattern:\n  - begin: x\n    where: \"line matches '\\bdenied'\"":            "4:26 `\\bdenied`",
		"key: event\npattern: [{begin: x}]":                                          "2:1 event.event",
		"key: user-id\npattern: [{begin: x}]":                                        `2:1 event["user-id"]`,
		"key: user\npattern: [{begin: x}]\nhaving: key == 42":                        "4:13 int(key)",
		"sql: SELECT n FROM (SELECT n, n > 5 AS big FROM t) WHERE n > 9 AND n < 3\n": "write OR",
	} {
		set, err := Parse("r.yaml", []byte("id: a\n"+text), Options{Sources: []string{"t"}})
		if err != nil {
			t.Fatal(err)
		}
		place, advice, _ := strings.Cut(want, " ")
		got := set.Rules[0].Warnings
		if len(got) != 1 || !strings.Contains(got[0].Message, advice) || place != "write" && fmt.Sprintf("%d:%d", got[0].Line, got[0].Column) != place {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}
