package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/text/quantity"
)

// record is a JSON object whose numbers keep their digits.
type record = map[string]any

func decodeRecord(object []byte) record {
	r := record{}
	decodeInto(&r, object)
	return r
}

func decodeInto(target any, text []byte) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(target) // the engine and yamlfile write valid JSON
}

// decodeMade decodes a record that a rule has made. A large member stays a json.RawMessage until it is compared,
// since it would take ten times its size.
func decodeMade(object []byte) record {
	const large = 1 << 10
	var members map[string]json.RawMessage
	decodeInto(&members, object)
	r := record{}
	for name, text := range members {
		r[name] = text
		if len(text) < large {
			r[name] = decoded(text)
		}
	}
	return withOffsets(r)
}

// decoded returns a value, or if that is a json.RawMessage the value that it holds.
func decoded(value any) any {
	text, raw := value.(json.RawMessage)
	if !raw {
		return value
	}
	var held any
	decodeInto(&held, text)
	return held
}

func offsetText(t time.Time) string { return quantity.Spell(t.Sub(testStart)) }

// withOffsets spells a record's times as a test does.
func withOffsets(r record) record {
	for _, name := range []string{"start", "time", "end", "since"} {
		text, _ := r[name].(string)
		if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
			r[name] = offsetText(t)
		}
	}
	if window, found := r["window"].(record); found {
		withOffsets(window)
	}
	return r
}

// compareRecords returns a line for each difference. Where the counts differ, it first pairs the records that agree,
// so that one extra or missing record does not make every later record look wrong.
func compareRecords(want, got []record) (lines []string) {
	const mostLines = 20
	if len(want) != len(got) {
		lines = append(lines, fmt.Sprintf("expected %s, got %d", quantity.Count(len(want), "record", "records"), len(got)))
	}
	for w, g := 0, 0; w < len(want) || g < len(got); {
		if len(lines) >= mostLines {
			return append(lines, "and perhaps more")
		}
		switch surplus := len(got) - g - (len(want) - w); {
		case surplus > 0 && (w == len(want) || fitsLater(got[g:][:1+surplus], func(r record) bool { return fits(want[w], r) })):
			lines = append(lines, fmt.Sprintf("record %d is not expected: %s", g+1, summary(got[g])))
			g++
		case surplus < 0 && (g == len(got) || fitsLater(want[w:][:1-surplus], func(r record) bool { return fits(r, got[g]) })):
			lines = append(lines, "missing: "+show(want[w]))
			w++
		default:
			for _, difference := range compareValues("", want[w], got[g]) {
				lines = append(lines, fmt.Sprintf("record %d: %s", g+1, difference))
			}
			w, g = w+1, g+1
		}
	}
	return lines
}

// fitsLater reports whether one of the records fits, and the first does not.
func fitsLater(records []record, fit func(record) bool) bool {
	return slices.IndexFunc(records, fit) > 0
}

func fits(want, got record) bool { return len(compareValues("", want, got)) == 0 }

// compareValues returns how got differs from want. An object may have more members than want has, at any depth; a list may not.
func compareValues(path string, want, got any) (lines []string) {
	got = decoded(got)
	switch want := want.(type) {
	case record:
		if got, ok := got.(record); ok {
			return compareMembers(path, want, got)
		}
	case []any:
		got, ok := got.([]any)
		if ok && len(got) != len(want) {
			return []string{fmt.Sprintf("%s has %s, expected %d: %s", path, quantity.Count(len(got), "item", "items"), len(want), show(got))}
		}
		if ok {
			for i := range want {
				lines = append(lines, compareValues(fmt.Sprintf("%s[%d]", path, i), want[i], got[i])...)
			}
			return lines
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && sameNumber(want, got) {
			return nil
		}
	case string:
		if got, ok := got.(string); ok && (want == got || isAtOffset(got, want)) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %s, expected %s", path, show(got), show(want))}
}

func compareMembers(path string, want, got record) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		inner := strings.TrimPrefix(path+"."+name, ".")
		switch value, found := got[name]; {
		case found || want[name] == nil:
			lines = append(lines, compareValues(inner, want[name], value)...)
		case path == "":
			lines = append(lines, fmt.Sprintf("there is no %s, expected %s", inner, show(want[name])))
		default:
			lines = append(lines, fmt.Sprintf("there is no %s, expected %s; %s is %s", inner, show(want[name]), path, show(got)))
		}
	}
	return lines
}

// isAtOffset reports whether a text is the time at an offset from the test's start.
func isAtOffset(text, offset string) bool {
	t, timeErr := time.Parse(time.RFC3339Nano, text)
	d, offsetErr := quantity.Duration(offset)
	return timeErr == nil && offsetErr == nil && t.Equal(testStart.Add(d))
}

// sameNumber compares integers exactly, and allows others the error of a few roundings, so that 0.1 + 0.2 is 0.3.
func sameNumber(a, b json.Number) bool {
	if !strings.ContainsAny(string(a+b), ".eE") {
		return a == b
	}
	const tolerance = 1e-14
	x, xErr := a.Float64()
	y, yErr := b.Float64()
	return a == b || xErr == nil && yErr == nil && math.Abs(x-y) <= tolerance*math.Abs(x)
}

// summary shows what tells a record from its neighbours, in a form that can be pasted into expect.
func summary(r record) string {
	var parts []string
	for _, name := range []string{"kind", "key", "time", "data", "waitingFor", "reason"} {
		if value, found := r[name]; found {
			parts = append(parts, name+": "+show(decoded(value)))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func show(value any) string {
	const longest = 300
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	if text.Len() > longest {
		return strings.ToValidUTF8(text.String()[:longest], "") + "…"
	}
	return strings.TrimSpace(text.String())
}
