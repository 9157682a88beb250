package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// testPaths holds a path with its prefixes, names that end alike, and the event itself.
var testPaths = [][]string{{}, {"a"}, {"a", "b"}, {"a", "b", "c"}, {"b"}, {"c", "a"}, {""}, {"é"}, {"a.b"}, {longKey}, {tail(7)}, {tail(8)}, {"a", tail(9)}}

const longKey = "a key that is longer than a block of sixty-four bytes, and so than a word"

func tail(size int) string { return longKey[len(longKey)-size:] }

// twins are two scanners for the same fields, of which one never uses an index.
type twins struct {
	usual, portable *Scanner
	fields          []*Field
}

func newTwins(maxDepth int, paths ...[]string) twins {
	schema := NewSchema()
	var fields []*Field
	for _, path := range paths {
		fields = append(fields, schema.Field(path...))
	}
	both := twins{NewScanner(fields, maxDepth), NewScanner(fields, maxDepth), fields}
	both.portable.index.enabled = false
	return both
}

// testTwins look for nested fields, for flat ones, and for names that JSON can only spell with escapes or by mistake.
func testTwins() []twins {
	return []twins{
		newTwins(depthCeiling, testPaths...),
		newTwins(depthCeiling, []string{"a"}, []string{"b"}, []string{longKey}),
		newTwins(depthCeiling, []string{"\ufffd"}, []string{`x"a`}, []string{`a":"b`}),
	}
}

// agree checks that both scans, their clones and a search of the text all agree with encoding/json.
func agree(t *testing.T, data []byte, all ...twins) {
	t.Helper()
	var object map[string]any
	wantErr := json.Unmarshal(data, &object)
	accepted := wantErr == nil && object != nil
	exact := json.NewDecoder(bytes.NewReader(data))
	exact.UseNumber()
	var root any
	if err := exact.Decode(&root); accepted && err != nil {
		t.Fatal(err)
	}
	for _, both := range all {
		e, err := both.usual.Scan(data)
		twin, twinErr := both.portable.Scan(data)
		if accepted != (err == nil) || fmt.Sprint(err) != fmt.Sprint(twinErr) {
			t.Fatalf("%q: the scanner says %v, the portable one %v, encoding/json %v", data, err, twinErr, wantErr)
		}
		if err != nil {
			continue
		}
		if want := utf8.Valid(data); both.usual.WasUTF8() != want || both.portable.WasUTF8() != want {
			t.Fatalf("%q: WasUTF8 is not %v", data, want)
		}
		for _, f := range both.fields {
			want := exactNumbers(valueAt(root, f.Path()))
			if path := f.Path(); want == nil && len(path) > 1 && path[0] == "a" && path[1] == "b" {
				want = exactNumbers(valueAt(root, append([]string{"a.b"}, path[2:]...)))
			}
			for _, got := range []Value{e.Get(f), twin.Get(f), e.Clone().Get(f), FromRaw(string(data)).Get(f)} {
				if !reflect.DeepEqual(plain(got), want) {
					t.Fatalf("%q: %s is %#v, want %#v", data, f, plain(got), want)
				}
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

// writer makes random JSON. One in so many literals and keys is odd, and may be invalid.
type writer struct {
	*rand.Rand
	oddOneIn int
}

func (w writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w writer) space() string {
	if w.IntN(100) == 0 {
		return strings.Repeat(" ", w.IntN(140))
	}
	return w.pick("", "", "", "", "", "", " ", "\r\n\t")
}

func (w writer) object(depth int) string {
	members := make([]string, w.IntN(5))
	for i := range members {
		key := w.pick("a", "a", "a", "b", "b", "c", "", "é", "a.b", longKey, "x"+longKey[1:], "x"+longKey, tail(7), tail(8), tail(9))
		if w.IntN(w.oddOneIn) == 0 {
			key = w.pick(`\u0061`, "\xff", `x\"a`, `a\\`, `\u00e9`, `a\":\"b`)
		}
		members[i] = w.space() + `"` + key + `"` + w.space() + ":" + w.value(depth)
	}
	return "{" + strings.Join(members, ",") + w.space() + "}"
}

func (w writer) value(depth int) (value string) {
	switch choice := w.IntN(10); {
	case w.IntN(w.oddOneIn) == 0:
		value = w.pick(oddLiterals...)
	case choice < 3 && depth < 3:
		value = w.object(depth + 1)
	case choice < 4 && depth < 3:
		elements := make([]string, w.IntN(4))
		for i := range elements {
			elements[i] = w.value(depth + 1)
		}
		value = "[" + strings.Join(elements, ",") + w.space() + "]"
	case choice < 7:
		value = strconv.FormatFloat(w.NormFloat64()*math.Pow10(w.IntN(18)), "fffe"[w.IntN(4)], w.IntN(12), 64)
	case choice < 8:
		value = w.pick("true", "false", "null")
	default:
		for range w.IntN(4) {
			value += strings.Repeat(w.pick("x", "b", `\\`, `\"`, `\u00e9`, "é", "{", "],", ": ", "0."), w.IntN(1<<w.IntN(7)))
		}
		value = `"` + value + `"`
	}
	return w.space() + value + w.space()
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	all, random := testTwins(), rand.New(rand.NewPCG(1, 2))
	rounds := 6000
	if testing.Short() {
		rounds = 500
	}
	for range rounds {
		data := []byte(writer{random, 2 << random.IntN(6)}.object(0))
		agree(t, data, all...)
		agree(t, data[:random.IntN(len(data))], all...)
		at := random.IntN(len(data))
		agree(t, slices.Concat(data[:at], data[at+1:]), all...)
		const damage = "{}[]\",:\\ 0e.-\x00\n"
		data[at] = damage[random.IntN(len(damage))]
		agree(t, data, all...)
	}
}

// FuzzScan moves an event along, so that its tokens fall across the edges of blocks.
func FuzzScan(f *testing.F) {
	for i, literal := range oddLiterals {
		f.Add([]byte(`"a":{"b":`+literal+`},"b":`+literal+`}`), uint8(i))
		f.Add([]byte(`"x":[`+literal+`,{"a":`+literal+`}]}`), uint8(i))
	}
	all := testTwins()
	f.Fuzz(func(t *testing.T, data []byte, indent uint8) {
		agree(t, data, all...)
		agree(t, append([]byte("{"+strings.Repeat(" ", int(indent%64))), data...), all...)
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
	s, events := NewScanner(paymentFields(), 0), paymentsIn("wide", 100)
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
