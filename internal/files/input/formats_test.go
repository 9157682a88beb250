package input

import (
	"strings"
	"testing"
)

func optionsWith(format Format, eventsAt string) Options {
	options := testOptions()
	options.Format, options.EventsAt = format, eventsAt
	return options
}

func TestLines(t *testing.T) {
	expect(t, "a, b\r\n\r\n \t\n"+strings.Repeat("x", 300)+"\n{last", optionsWith(Lines, ""),
		"1 a, b", "4 !too large: over the limit of 200 bytes; raise --max-event-bytes", "5 {last")
}

func TestZeek(t *testing.T) {
	const log = `#separator \x09
#set_separator|,
#fields|ts|id.p|ok|name|tags|ttls
#types|time|port|bool|string|set[string]|vector[interval]
1.500000|22|T|42|a\x2cb,-|1.0,2.5
2.0|-|F|(empty)|(empty)|-
3.0|22
#close|2026
#unset_field|?
#fields|ts|name
#types|time|string
4.0|-
?|C:\\temp\x09\xe9`
	text := strings.ReplaceAll(log, "|", "\t")
	expect(t, text, optionsWith(Zeek, ""),
		`5 {"ts":1.500000,"id.p":22,"ok":true,"name":"42","tags":["a,b",null],"ttls":[1.0,2.5]}`,
		`6 {"ts":2.0,"id.p":null,"ok":false,"name":"","tags":[],"ttls":null}`,
		`7 !the row has 2 cells for 6 columns`,
		`12 {"ts":4.0,"name":"-"}`,
		`13 {"ts":null,"name":"C:\\temp\u0009é"}`)
	expectError(t, strings.NewReader(text), "conn.log", testOptions(), "--format zeek")
	expectError(t, strings.NewReader("1.0\t22\n"), "", optionsWith(Zeek, ""), "#fields")
}

func TestEventsInsideDocuments(t *testing.T) {
	const noList = " !the document has no list a.b; check eventsAt (--events-at)"
	for text, want := range map[string][]string{
		`{"x":"a","y":{"a":{"b":[{}]}},"a":{"c":[{"\"]":1}],"b":[{"v":1},{"v":2}]},"b":[{}]}`: {`1 {"v":1}`, `2 {"v":2}`},
		"{\n \"a\": {\n  \"b\": [\n   {\n    \"v\": 1\n   },\n   {\"v\": 2}\n  ]\n }\n}\n":    {`4 {"v":1}`, `7 {"v": 2}`},
		"{\"a.b\":[\n{\"v\":1},\n{\"v\":2}\n]}":                                               {`2 {"v":1}`, `3 {"v":2}`},
		`[{"a":[{"b":[{"v":1}]},{"\u0062":[{"v":2}]}]},{}]`:                                   {`1 {"v":1}`, `2 {"v":2}`, "3" + noList},
		"{\"a.b\":[]}{\"a.b\":null}\n{\"a.b\":{}}\noops\n{\"a.b\":[{}]}":                      {"2" + noList, "3 oops", "4 {}"},
		`{"pad":"` + strings.Repeat("x", 1000) + `","a.b":[{"v":1}]}`:                         {`1 {"v":1}`},
		`{"a.b":[{"v":1},`:                           {`1 {"v":1}`, "2 !" + cutOff},
		"{\"a.b\":[{\"v\":1}\n{\"a.b\":[{\"v\":2}]}": {`1 {"v":1}`, "2 !" + cutOff, `3 {"v":2}`},
		"{\"a\n{\"a.b\":[{\"v\":2}]}":                {"1 !" + cutOff, `2 {"v":2}`},
	} {
		expect(t, text, optionsWith("", "a.b"), want...)
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add("{\"a\":[{\"b\":[{\"v\":1},2]}],\"c\":\"\\\"\"}\n[{\"a.b\":null}]")
	f.Fuzz(func(t *testing.T, text string) {
		if whole, err := readAll(strings.NewReader("  \t "+text), "", optionsWith("", "a.b")); err == nil && !strings.Contains(text, "\uFEFF") {
			expect(t, "  \t "+text, optionsWith("", "a.b"), whole...)
		}
	})
}
