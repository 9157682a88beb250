package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// testPaths holds a path with its prefixes, keys that need escapes, and the event itself.
var testPaths = [][]string{{}, {"a"}, {"a", "b"}, {"a", "b", "c"}, {"b"}, {"c", "a"}, {""}, {"é"}, {"\ufffd"}, {"a.b"}, {longKey}}

const longKey = "a key that is longer than the two words which a hint compares at once"

func testScanner() (*Scanner, []*Field) {
	schema := NewSchema()
	var fields []*Field
	for _, path := range testPaths {
		fields = append(fields, schema.Field(path...))
	}
	return NewScanner(fields, depthCeiling), fields
}

// agree checks that a scan, its clone and a search of its text all agree with encoding/json.
func agree(t *testing.T, s *Scanner, fields []*Field, data []byte) {
	t.Helper()
	var object map[string]any
	wantErr := json.Unmarshal(data, &object)
	e, err := s.Scan(data)
	if accepted := wantErr == nil && object != nil; accepted != (err == nil) {
		t.Fatalf("%q: the scanner says %v, encoding/json %v", data, err, wantErr)
	}
	if err != nil {
		return
	}
	if s.WasUTF8() != utf8.Valid(data) {
		t.Fatalf("%q: WasUTF8 is %v", data, s.WasUTF8())
	}
	exact := json.NewDecoder(bytes.NewReader(data))
	exact.UseNumber()
	var root any
	if err := exact.Decode(&root); err != nil {
		t.Fatal(err)
	}
	for _, f := range fields {
		want := valueAt(root, f.Path())
		if path := f.Path(); want == nil && len(path) > 1 && path[0] == "a" {
			want = valueAt(root, append([]string{"a.b"}, path[2:]...))
		}
		for _, got := range []Value{e.Get(f), e.Clone().Get(f), FromRaw(string(data)).Get(f)} {
			if !reflect.DeepEqual(plain(got), exactNumbers(want)) {
				t.Fatalf("%q: %s is %#v, want %#v", data, f, plain(got), exactNumbers(want))
			}
		}
	}
}

func valueAt(v any, path []string) any {
	for _, key := range path {
		members, _ := v.(map[string]any)
		v = members[key]
	}
	return v
}

// floatBits tells -0 from 0.
type floatBits uint64

func plain(v Value) any {
	switch v.Kind {
	case Bool:
		return v.Bool()
	case Int:
		return v.Int()
	case Uint:
		return v.Bits
	case Float:
		return floatBits(v.Bits)
	case String:
		return v.Text
	case Array:
		elements := []any{}
		for element := range v.Elements() {
			elements = append(elements, plain(element))
		}
		return elements
	case Object:
		members := map[string]any{}
		for key, member := range v.Members() {
			members[key] = plain(member)
		}
		return members
	default:
		return nil
	}
}

func exactNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if n, isInteger := new(big.Int).SetString(string(v), 10); isInteger && v != "-0" && n.IsInt64() {
			return n.Int64()
		} else if isInteger && v != "-0" && n.IsUint64() {
			return n.Uint64()
		}
		f, _ := strconv.ParseFloat(string(v), 64)
		return floatBits(math.Float64bits(f))
	case []any:
		elements := []any{}
		for _, element := range v {
			elements = append(elements, exactNumbers(element))
		}
		return elements
	case map[string]any:
		members := map[string]any{}
		for key, member := range v {
			members[key] = exactNumbers(member)
		}
		return members
	}
	return v
}

var oddLiterals = []string{
	"0", "-0", "-0.0", "0.1", "1e2", "1E-400", "1e999", "-", "01", "1.", ".5", "1.2.3", "1e", "+1", "0.30000000000000004", "12345678.12345678",
	"9007199254740993", "9007199254740993.0", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
	"18446744073709551615", "18446744073709551616", strings.Repeat("9", 309), "true", "false", "null", "tru", "falsey", "[]", "[1,]", "[ 1 , {} ]",
	`""`, `"plain and longer than a word"`, `"é"`, `"\u00e9\n\/"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83dx"`, `"\x"`, `"\u12g4"`,
	"\"\xff\"", "\"\x00\"", "\"\x1f\"", "\"\x7f\"", "\"é\t\"", `"\\"`, `"\"`, `"#!] "`,
}

func randomObject(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	space := func() string { return pick("", "", "", "", " ", "\n\t") }
	members := make([]string, random.IntN(4))
	for i := range members {
		value := pick(oddLiterals...)
		switch choice := random.IntN(5); {
		case choice < 2 && depth < 3:
			value = randomObject(random, depth+1)
		case choice == 2:
			value = strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(18)), 'f', random.IntN(12), 64)
		}
		key := pick("a", "a", "b", "c", `\u0061`, "", "é", "\xff", "a.b", longKey, longKey[:40]+"x", longKey[:20])
		members[i] = space() + `"` + key + `"` + space() + ":" + space() + value + space()
	}
	return "{" + strings.Join(members, ",") + space() + "}"
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	s, fields := testScanner()
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		data := []byte(randomObject(random, 0))
		agree(t, s, fields, data)
		// The scanner's hints fit this event, which is when a damaged copy is likeliest to slip through.
		agree(t, s, fields, data[:random.IntN(len(data))])
		const damage = "{}[]\",:\\ 0e.\x00"
		data[random.IntN(len(data))] = damage[random.IntN(len(damage))]
		agree(t, s, fields, data)
	}
}

func TestObjectWithMoreMembersThanHints(t *testing.T) {
	s, fields := testScanner()
	for _, last := range []string{`,"a":2}`, `,"a":2}`, `{"a":2}`, `,"b":3,}`} {
		agree(t, s, fields, []byte(`{"a":0`+strings.Repeat(`,"a":1`, maxHints+2)+last))
	}
}

// FuzzScan scans two events in turn, since the scanner remembers the shape of the last.
func FuzzScan(f *testing.F) {
	for _, literal := range oddLiterals {
		f.Add([]byte(`{"a":{"b":`+literal+`},"b":`+literal+`}`), []byte(`{"a":`+literal+`,"x":`+literal+`}`))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s, fields := testScanner()
		for _, data := range [][]byte{first, second, first} {
			agree(t, s, fields, data)
		}
	})
}

func TestRefusalsNameCauseAndPlace(t *testing.T) {
	s := NewScanner([]*Field{NewSchema().Field("a", "a", "a", "a")}, 3)
	for data, want := range map[string]string{
		" ":                     "not JSON: empty",
		"[1]":                   "not a JSON object",
		` {"a":x}`:              "not JSON: unexpected 'x' at byte 7",
		`{"a":1`:                "not JSON: unexpected end after byte 6",
		`{} {}`:                 "not JSON: unexpected '{' at byte 4",
		"{\xff}":                "not JSON: unexpected 0xff at byte 2",
		`{"b":1e999}`:           "number 1e999 at byte 6 is too large",
		`{"b":[[[]]]}`:          "nested deeper than 3 levels; raise --max-event-depth",
		`{"a":{"a":{"a":{}}}}`:  "nested deeper than 3 levels; raise --max-event-depth",
		`{"a":{"a":{}},"b":[]}`: "<nil>",
	} {
		if _, err := s.Scan([]byte(data)); fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", data, err, want)
		}
	}
}

func TestSeenCountsOnlyAcceptedEvents(t *testing.T) {
	schema := NewSchema()
	a, b := schema.Field("a"), schema.Field("b")
	s := NewScanner([]*Field{a, b}, 0)
	_, refused := s.Scan([]byte(`{"b":1,}`))
	if _, err := s.Scan([]byte(`{"a":null}`)); err != nil || refused == nil || !s.Seen(a) || s.Seen(b) {
		t.Errorf("errors %v and %v; seen a: %t, b: %t", refused, err, s.Seen(a), s.Seen(b))
	}
}

func TestCloneOutlivesItsInputAndItsSchema(t *testing.T) {
	schema := NewSchema()
	before, scanned := schema.Field("before"), schema.Field("scanned")
	data := []byte(`{"before":"x","scanned":"y","after":"z"}`)
	e, err := NewScanner([]*Field{scanned}, 0).Scan(data)
	if err != nil {
		t.Fatal(err)
	}
	kept := e.Clone()
	clear(data)
	if got := kept.Get(before).Text + kept.Get(scanned).Text + kept.Get(schema.Field("after")).Text; got != "xyz" {
		t.Errorf("got %q", got)
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	s, events := NewScanner(paymentFields(), 0), payments(100)
	allocations := testing.AllocsPerRun(3, func() {
		for _, data := range events {
			if _, err := s.Scan(data); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%.0f allocations", allocations)
	}
}
