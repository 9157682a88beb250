package rules

import (
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	const (
		flood, square, endless, held, untested = "flood", "square", "for ever", "over an hour", "only optional"
		skip                                   = "\nskip: skipToNext"
	)
	for text, want := range map[string][]string{
		"[{begin: a, where: x > 2 * last(x)}]":                                {"name the step"},
		"[{begin: a, where: last(geo.ip) != geo.ip && ok}]":                   {"name the step"},
		"[{begin: a, where: 'last(xs) > xs[0] && 1 < len(xs) && xs != nil'}]": nil,
		"[{begin: a}]":                                                                    nil,
		"[{begin: a, times: 3, gap: 1m}]" + skip:                                          nil,
		"[{begin: a, times: 3, gap: 31m}]" + skip:                                         {held},
		"[{begin: a, times: 3}]":                                                          {endless},
		"[{begin: a}, {next: b, within: 1m}, {next: c}]":                                  {endless},
		"[{begin: a}, {notNext: b}]":                                                      {endless},
		"[{begin: a}, {notFollowedBy: b, within: 1d}]":                                    nil,
		"[{begin: a}, {next: b}]\nwithin: 1h" + skip:                                      nil,
		"[{begin: a}, {next: b}]\nwithin: 61m" + skip:                                     {held},
		"[{begin: a, oneOrMore: true}]\nwithin: 1m":                                       {flood, square},
		"[{begin: a, oneOrMore: true}]\nwithin: 1m\nhaving: len(a) > 2" + skip:            nil,
		"[{begin: a, oneOrMore: true}, {next: b}]\nwithin: 1m\nhaving: len(a) > 2" + skip: {square},
		"[{begin: a, times: [2, 3]}]\nwithin: 1m" + skip:                                  {square},
		"[{begin: a, oneOrMore: true, greedy: true}]\nwithin: 1m":                         {flood},
		"[{begin: a, oneOrMore: true, greedy: true}]\nwithin: 1m\nsuppress: 1h":           nil,
		"[{begin: [{begin: a}, {next: b}], oneOrMore: true}]\nwithin: 1m" + skip:          nil,
		"[{begin: [{begin: a}, {next: b, within: 20m}], times: 3, gap: 1m}]" + skip:       {held},
		"[{begin: a}, {notFollowedBy: b, within: 2h}]\nwithin: 1m" + skip:                 {held},
		"[{begin: a}, {notNext: b}, {next: c, optional: true}]\nwithin: 1m":               {untested},
		"[{begin: [{begin: a}, {notNext: b}]}, {next: c, optional: true}]\nwithin: 1m":    {untested},
		"[{begin: a}, {notNext: b}, {next: c, optional: true}, {next: d}]\nwithin: 1m":    nil,
	} {
		got := mustParse(t, "id: r\npattern: "+text)[0].Warnings
		if len(got) != len(want) {
			t.Errorf("%s: got %v, want %q", text, got, want)
			continue
		}
		for i, w := range got {
			if !strings.Contains(w.Message, want[i]) || w.File != "r.yaml" || w.Line < 2 {
				t.Errorf("%s: got %v, want %q", text, w, want[i])
			}
		}
	}
}
