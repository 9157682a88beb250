package quantity

import (
	"strings"
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "1ns": 1, "5us": 5 * time.Microsecond, "5µs": 5 * time.Microsecond, "250ms": 250 * time.Millisecond,
		"10m": 10 * time.Minute, "1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute, "1.5h": 90 * time.Minute,
		".5s": 500 * time.Millisecond, "2d": 48 * time.Hour, "10 min": 10 * time.Minute, " 1 Day ": 24 * time.Hour,
		"0.1s": 100 * time.Millisecond, "36500d": longest,
	} {
		if got, err := Duration(text); got != want || err != nil {
			t.Errorf("Duration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestDurationErrors(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a duration", "10": "needs a unit", "0": "needs a unit", "1h30": "needs a unit", "-1s": "negative",
		"1M": "months", "1w": "not a duration", "1,5h": "not a duration", "1.2.3s": "not a duration", "m": "not a duration",
		"1e3s": "not a duration", "0.5ns": "whole number", "36501d": "too long", "99999999999999999999999h": "too long",
	} {
		if _, err := Duration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Duration(%q): %v; want an error with %q", text, err, want)
		}
	}
}

func TestBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "7B": 7, "64KiB": 64 << 10, "1.5GiB": 3 << 29, "10 MB": 10e6, "2Mi": 2 << 20, "1.0001kb": 1000,
	} {
		if got, err := Bytes(text); got != want || err != nil {
			t.Errorf("Bytes(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1M", "MiB", "1MiB 2KiB", "99999999TiB"} {
		if got, err := Bytes(text); err == nil {
			t.Errorf("Bytes(%q) = %d; want an error", text, got)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5 days", "-1s", ".", "36500d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Duration(text)
		if err != nil {
			return
		}
		if again, err := Duration(d.String()); d < 0 || again != d || err != nil {
			t.Errorf("Duration(%q) = %v, which reads back as %v, %v", text, d, again, err)
		}
	})
}

func TestSpellReadsBack(t *testing.T) {
	for _, text := range []string{"0s", "1ns", "1.5s", "1m30s", "2h", "1d1m500ms", "36500d"} {
		if d, err := Duration(text); err != nil || Spell(d) != text {
			t.Errorf("%s: got %s, %v", text, Spell(d), err)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range []string{"0 matches", "1 match", "2 matches"} {
		if got := Count(n, "match", "matches"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
