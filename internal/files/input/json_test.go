package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/internal/text/charset"
)

const oversize = "!too large: over the limit of 200 bytes; raise --max-event-bytes"

func TestJSONForms(t *testing.T) {
	const a, b = `{"a":1}`, `{"b":[{"c":"}\"{"}]}`
	const prettyA, prettyB = "{\n  \"a\": 1\n}", "{\n  \"b\": [\n    {\n      \"c\": \"}\\\"{\"\n    }\n  ]\n}"
	long := `{"v":"` + strings.Repeat("x", 300) + `"}`
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"nothing":             {"", nil},
		"only blanks":         {" \n\n", nil},
		"blank lines":         {"\n" + a + "\n\n  \n " + b + " \n", []string{"2 " + a, "5 " + b}},
		"commas":              {a + ",\n" + b + ",\n", []string{"1 " + a, "2 " + b}},
		"joined files":        {a + "\n" + charset.BOM + b + "\n", []string{"1 " + a, "2 " + b}},
		"side by side":        {a + b + " " + a, []string{"1 " + a, "2 " + b, "3 " + a}},
		"pretty":              {prettyA + "\n" + prettyB + prettyA, []string{"1 " + a, "4 " + b, "10 " + a}},
		"pretty, no indent":   {strings.ReplaceAll(prettyB, " ", ""), []string{"1 " + b}},
		"pretty among lines":  {a + "\n" + prettyB + "\n" + a, []string{"1 " + a, "2 " + b, "9 " + a}},
		"empty array":         {"[ ]", nil},
		"array on a line":     {"[" + a + ", " + b + "]", []string{"1 " + a, "2 " + b}},
		"array of lines":      {"[\n" + a + ",\n" + b + "\n]\n", []string{"2 " + a, "3 " + b}},
		"pretty array":        {"[" + prettyA + ", " + prettyB + "]", []string{"1 " + a, "3 " + b}},
		"arrays":              {"[" + a + "]\n[" + b + "]\n", []string{"1 " + a, "2 " + b}},
		"strangers in array":  {"[" + a + `,7,"x,y",[1,2],{oops},` + b + ",null]", []string{"1 " + a, "2 7", `3 "x,y"`, "4 [1,2]", "5 {oops}", "6 " + b, "7 null"}},
		"array cut off":       {"[" + a + ",", []string{"1 " + a, "2 !the array has no closing ]; the input may be cut off"}},
		"array among lines":   {a + "\n[" + a + "]\n" + b, []string{"1 " + a, "2 [" + a + "]", "3 " + b}},
		"log line first":      {"[INFO] up\n" + a + "\n", []string{"1 [INFO] up", "2 " + a}},
		"text after an event": {a + " x\n" + a + `,"b":2}` + "\n" + b, []string{"1 " + a + " x", "2 " + a + `,"b":2}`, "3 " + b}},
		"oversize lines":      {long + "\n" + a + "\n" + long + "\n" + b, []string{"1 " + oversize, "2 " + a, "3 " + oversize, "4 " + b}},
		"oversize element":    {"[" + long + "," + a + "]", []string{"1 " + oversize, "2 " + a}},
		"oversize pretty":     {"{\n \"x\": [\n  " + long + ",\n  " + a + "\n ]\n}\n" + prettyA, []string{"1 " + oversize, "7 " + a}},
		"broken pretty": {
			strings.Replace(prettyB, `"b":`, `"b"`, 1) + "\n" + prettyA,
			[]string{"1 !not JSON: invalid character '[' after object key", "8 " + a},
		},
		"pretty without its end": {"{\n  \"x\": 1\n" + prettyA, []string{"1 !not JSON: unexpected end of JSON input", "3 " + a}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.text, testOptions(), c.want...) })
	}
}

func TestLineCutAnywhereSwallowsNoOther(t *testing.T) {
	const line = `{"a":[1,{"b":"x\"y"},[]],"c":{"d":null}}`
	for cut := 1; cut < len(line); cut++ {
		for _, bad := range []string{line[:cut], line[cut:]} {
			for _, before := range []int{0, 2} {
				lines := append(slices.Repeat([]string{line}, before), bad, line, line)
				got, err := readAll(strings.NewReader(strings.Join(lines, "\n")), "events.jsonl", testOptions())
				for i, l := range lines {
					if want := fmt.Sprintf("%d %s", i+1, l); err != nil || l == line && !slices.Contains(got, want) {
						t.Fatalf("after %q: got %q, %v; want %q among them", bad, got, err, want)
					}
				}
			}
		}
	}
}

// FuzzJSON checks that positions rise, that the size of reads changes nothing, and that lines after any text get through.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":1}`, "[{\"a\":\n[1,\n{}]},7]", "{\n \"a\": {\n  }\n}\n{", `{"a":"\`, "[\n", "{}{}\n{\"a\":",
		"[" + strings.Repeat("\n", 50), "[" + strings.Repeat(" ", 50) + "{}]", "{}" + strings.Repeat(" ", 90) + "x",
	} {
		f.Add(seed)
	}
	options := testOptions()
	options.Format, options.Limits.EventBytes = JSON, 40
	f.Fuzz(func(t *testing.T, text string) {
		const last = `{"last":true}`
		text = "    \n" + text + "\n{}\n" + last + "\n"
		whole, err := readAll(strings.NewReader(text), "", options)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(whole, func(m string) bool { return strings.HasSuffix(m, " "+last) }) {
			t.Errorf("lost the last line: %q", whole)
		}
		expectRisingPositions(t, whole)
		slow, err := readAll(iotest.OneByteReader(strings.NewReader(text)), "", options)
		if diff := cmp.Diff(whole, slow); diff != "" || err != nil {
			t.Errorf("byte by byte: %v\n%s", err, diff)
		}
	})
}

func expectRisingPositions(t *testing.T, messages []string) {
	t.Helper()
	previous := 0
	for _, m := range messages {
		var position int
		if _, err := fmt.Sscan(m, &position); err != nil || position <= previous {
			t.Fatalf("position %d follows %d in %q", position, previous, messages)
		}
		previous = position
	}
}

// FuzzLayouts checks that an object reads the same as lines, pretty-printed and in arrays.
func FuzzLayouts(f *testing.F) {
	f.Add(`{"a":[{"b":"]}\\"},[{}]],"c":{}}`)
	f.Fuzz(func(t *testing.T, object string) {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(strings.ToValidUTF8(object, ""))) != nil || compact.Bytes()[0] != '{' {
			t.Skip()
		}
		one := compact.String()
		indent := func(text string) string {
			var pretty bytes.Buffer
			if err := json.Indent(&pretty, []byte(text), "", "\t"); err != nil {
				t.Skip()
			}
			return pretty.String()
		}
		options := testOptions()
		options.Limits.EventBytes, options.Limits.EventDepth = 1<<30, 10_000
		array := "[" + one + "," + one + "]"
		for _, text := range []string{one + "\n" + one, indent(one) + "\n" + indent(one), array, indent(array)} {
			got, err := readAll(strings.NewReader(text), "", options)
			if err != nil || len(got) != 2 || !strings.HasSuffix(got[0], " "+one) || !strings.HasSuffix(got[1], " "+one) {
				t.Fatalf("%q: got %q, %v", text, got, err)
			}
		}
	})
}
