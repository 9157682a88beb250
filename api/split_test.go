package api

import (
	"fmt"
	"slices"
	"testing"
)

func TestSplitEvents(t *testing.T) {
	const notObject = ": an event must be a JSON object"
	for body, want := range map[string][]string{
		"{}{ } {}\n":                  {"{}", "{ }", "{}"},
		"{}\n{\"a\":\n{\"b\":\"}\"}}": {"{}", "{\"a\":\n{\"b\":\"}\"}}"},
		" [ {} ,\n{\"a\":[]} ]\n":     {"{}", `{"a":[]}`},
		"[]":                          nil,
		" \n":                         {"1:1: the body is empty"},
		`[[],"é",7,{}]`:               {"{}", "1:2" + notObject, "1:5" + notObject, "1:9" + notObject},
		"7 {}":                        {"{}", "1:1" + notObject},
		"[{}][{}]":                    {"1:5: not JSON: invalid character '[' after top-level value"},
		"{},\n{}":                     {"{}", "{}", "1:3: not JSON: invalid character ',' looking for beginning of value"},
		"{\"a\":1\n{}":                {"{}", "1:6: not JSON: unexpected end of JSON input"},
	} {
		events, problems := splitEvents([]byte(body))
		var got []string
		for _, event := range events {
			got = append(got, string(event))
		}
		for _, p := range problems {
			got = append(got, fmt.Sprintf("%d:%d: %s", p.Line, p.Column, p.Message))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}
