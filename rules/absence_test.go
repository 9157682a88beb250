package rules

import (
	"strings"
	"testing"
)

func TestALongAbsenceNeedsAWarmup(t *testing.T) {
	const (
		window  = "id: r\nkey: user\naggregate: {n: count(), top: max(x)}\n"
		feature = "id: f\nkey: user\nfeature: {over: 30d}\naggregate: {n: count(), seen: set(device)}\n"
		reader  = "---\nid: r\nkey: user\npattern:\n  - begin: a\n    where: "
	)
	for text, want := range map[string]string{
		window + "window: {sliding: 90d}\nhaving: n == 1":                                  "warmup: 90d",
		window + "window: {tumbling: 1d}\nhaving: top > 5 && 10 > n":                       "warmup: 1d",
		window + "window: {global: true}\nhaving: n <= 1":                                  "warmup: 30d",
		window + "window: {sliding: 90d}\nhaving: n == 1\nwarmup: 90d":                     "",
		window + "window: {sliding: 90d}\nhaving: n == 10 || n > 100":                      "",
		window + "window: {sliding: 90d}\nhaving: top < 5":                                 "",
		window + "window: {sliding: 1h}\nhaving: n == 1":                                   "",
		"id: r\npattern: [{begin: a}, {notFollowedBy: b, within: 14d}]":                    "warmup: 14d",
		"id: r\npattern: [{begin: a}, {notFollowedBy: b}, {followedBy: c}]\nwithin: 14d":   "",
		feature + reader + `device not in feature("f").seen`:                               "warmup: 30d",
		feature + reader + `feature("f").n == 0`:                                           "warmup: 30d",
		feature + reader + `device in feature("f").seen`:                                   "",
		feature + reader + `feature("f").n >= 5 && device not in feature("f").seen`:        "",
		feature + "warmup: 30d\n" + reader + `feature("f").n == 0`:                         "",
		feature + reader + `device not in feature("f").seen` + "\nwarmup: 30d\nwithin: 1m": "",
	} {
		set, err := Parse("", []byte(text), Options{})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got := ""
		for _, w := range set.Rules[len(set.Rules)-1].Warnings {
			if strings.Contains(w.Message, "warmup") {
				got += w.Message
			}
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}
