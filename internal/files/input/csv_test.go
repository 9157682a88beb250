package input

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/internal/text/charset"
)

func TestCSVForms(t *testing.T) {
	const row = ` {"ts":1,"v":"a b"}`
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"header alone":    {"ts,v\n", nil},
		"semicolons":      {"ts;v\n1;a b\n", []string{"2" + row}},
		"tabs":            {"ts\tv\n1\ta b\n", []string{"2" + row}},
		"bars":            {"ts|v\n1|a b\n", []string{"2" + row}},
		"sep line":        {"sep=:\nts:v\n1:a b\n", []string{"3" + row}},
		"titles":          {"Sales, all shops\nMade on,2026-01-02\n,\nts,v\n1,a b\n", []string{"5" + row}},
		"empty rows":      {"\nts,v\n,\n\n , \n1,a b\n", []string{"6" + row}},
		"spaces":          {" ts , v \n 1 , \"a b\" \n", []string{"2" + row}},
		"letter case":     {"TS,V\n1,a b\n", []string{"2" + row}},
		"all quoted":      {"\"ts\",\"v\"\n\"1\",\"a b\"\n", []string{"2" + row}},
		"last delimiter":  {"ts,v,\n1,a b,\n1,a b\n", []string{"2" + row, "3" + row}},
		"header again":    {"ts,v\n1,a b\n" + charset.BOM + "ts,v\n1,a b\n", []string{"2" + row, "4" + row}},
		"one column":      {"ts\n1\n", []string{`2 {"ts":1}`}},
		"unread names":    {"a,b\n1,2\n", []string{`2 {"a":1,"b":2}`}},
		"exact case wins": {"TS,ts\n1,2\n", []string{`2 {"TS":1,"ts":2}`}},
		"odd names":       {",ts,a,a\n0,1,2,3\n", []string{`2 {"column1":0,"ts":1,"a":2,"a_4":3}`}},
		"quoted newline":  {"ts,v\r\n1,\"a\r\n\"\"b\"\",\"\r\n1,a b\r\n", []string{`2 {"ts":1,"v":"a\n\"b\","}`, "4" + row}},
		"quote in a cell": {"ts,v\n1,5\" nail\n", []string{`2 {"ts":1,"v":"5\" nail"}`}},
		"wrong widths": {
			"ts,v\n1\n1,2,3\n1,a b\n",
			[]string{"2 !the row has 1 cell for 2 columns", "3 !the row has 3 cells for 2 columns", "4" + row},
		},
		"stray quote":     {"ts,v\n1,\"x\n1,a b\n", []string{"2 !a quote is never closed", "3" + row}},
		"two strays":      {"ts,v\n1,\"x\n1,\"a b\"\n", []string{"2 !" + errPastQuote.Error(), "3" + row}},
		"oversize row":    {"ts,v\n1," + strings.Repeat("x", 300) + "\n1,a b\n", []string{"2 " + oversize, "3" + row}},
		"text, then JSON": {"started\n{}\n", []string{"1 started", "2 {}"}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.text, testOptions(), c.want...) })
	}
}

func TestCells(t *testing.T) {
	for cell, want := range map[string]string{
		"": "null", "TRUE": "true", "False": "false", "0": "0", "-12": "-12", "+5": "5", "−5": "-5", "1.50": "1.50", ".5": "0.5",
		"1.234": "1.234", "1.5E+10": "1.5E+10", "1e-05": "1e-05", "1,5": "1.5", "0,125": "0.125", "1234,567": "1234.567",
		"1,234.5": "1234.5", "1.234,5": "1234.5", "1,234,567": "1234567", "1 234,5": "1234.5", "1'234.5": "1234.5",
		"1\u00a0234": "1234", "123456789012345678": "123456789012345678",
	} {
		expect(t, "ts,v\n1,\""+cell+"\"\n", testOptions(), `2 {"ts":1,"v":`+want+"}")
	}
	for _, text := range []string{
		"007", "00.5", "4111111111111111111", "1e5", "1e+999", "+4915112345678", "192.168.100.200", "1.2.3", "1.234.567", "12,34,5",
		"25.12.2026", "5.", "-", "NaN", "0x10", "null", "yes", "1 23",
	} {
		expect(t, "ts,v\n1,\""+text+"\"\n", testOptions(), `2 {"ts":1,"v":"`+text+`"}`)
	}
}

func TestUnclearNumbersAreSettledByTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"ts;v\n1;1.234\n2;0,5\n":             `"v":1234`,
		"ts;v\n1;1,234\n2;0,5\n":             `"v":1.234`,
		"ts;v\n1;1,234\n2;0.5\n":             `"v":1234`,
		"ts;v;w\n1;1.234;0,5\n":              `"v":1234`,
		"ts;v;w\n1;1.234;0,5\n2;0.5;1\n":     `"v":1.234`,
		"ts,v\n1,\"1,234\"\n2,0.5\n":         `"v":1234`,
		"ts;v\n1;1.234.567\n":                `"v":1234567`,
		"ts;v;w\n1;0,5;192.168.100.200\n":    `"w":"192.168.100.200"`,
		"ts;unread\n1;1,234\n":               `"unread":"1,234"`,
		"ts,v,unread\n1,0.5,\"1,2\"\n":       `"v":0.5,"unread":"1,2"`,
		"ts\tv\tunread\n1\t1,234\t1,234.5\n": `"v":1234`,
	} {
		if got, err := readAll(strings.NewReader(text), "", testOptions()); err != nil || !strings.Contains(got[0], want) {
			t.Errorf("%q: got %q, %v; want %s", text, got, err, want)
		}
	}
}

func TestGuessesAboutColumnsThatRulesReadAreTold(t *testing.T) {
	for text, want := range map[string]string{
		"ts;v;w\n1;1.234;0,5\n":      `"v" has cells that could be two numbers, and was read with a decimal comma`,
		"ts\tv\n1\t1.234\n":          "with a decimal point",
		"ts,v\n1,10115\n2,01067\n":   `"v" has ids that stay text`,
		"ts,v\n1,1.234\n2,n/a\n\x1a": "",
		"ts;v\n1;1.234\n2;0,5\n":     "",
		"ts,v,w\n1,007,1\n2,08,02\n": "",
	} {
		r := NewReader(strings.NewReader(text), "", testOptions())
		for chunk := new(Chunk); r.Read(chunk) == nil; {
			if last := chunk.Messages[len(chunk.Messages)-1]; last.Invalid != "" {
				t.Errorf("%q: %s", text, last.Invalid)
			}
		}
		if got := strings.Join(r.Notes(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestStoredFileIsSurveyedFarAhead(t *testing.T) {
	options := testOptions()
	options.Stored = true
	text := pack(t, "ts;v\n"+strings.Repeat("1;1.234\n", 20_000)+"1;0,5\n")
	if got, err := readAll(strings.NewReader(text), "", options); err != nil || len(got) != 20_001 || got[0] != `2 {"ts":1,"v":1234}` {
		t.Errorf("got %d messages, %v", len(got), err)
	}
}

func TestAmbiguityNamesItsFlag(t *testing.T) {
	for text, want := range map[string]string{
		"ts;v\n1;1.234\n":                   `line 2: "1.234" in column "v" is ambiguous`,
		"ts,v\n1,\"1,234\"\n":               "--decimal comma",
		"ts;v\n1;0.5\n2;0,5\n3;1,234\n":     "line 4",
		"ts,v,w\n1,\"1,2\",0.5\n":           "--text-columns",
		"1700000000,a\n1700000001,b\n":      "--columns",
		"1700000000,a,b\n1700000001,v,c":    "--columns",
		"ts,v,w\n1,1.234,\"1,2\"\n":         "--decimal point",
		"ts,items,v\n1,\"1,2\",\"1,234\"\n": "--decimal",
		"ts;app;v\n1;2.1;1.234\n":           "--decimal",
		"ts\tv\n25.03.2026 10:00\t1.234\n":  "--decimal",
		"ts,v,v\n1,2,3\n":                   `two columns named "v"`,
	} {
		expectError(t, strings.NewReader(text), "", testOptions(), want)
	}
	// What comes far down the file contradicts how the top was read.
	text := "ts\tv\n" + strings.Repeat("1\t1.234\n", DefaultChunkBytes/4) + "1\t0,5\n"
	expectError(t, strings.NewReader(text), "", testOptions(), "--decimal")
}

func TestOptionsSettleWhatIsUnclear(t *testing.T) {
	with := func(change func(*Options)) Options {
		options := testOptions()
		change(&options)
		return options
	}
	expect(t, "ts;v\n1;1.234\n", with(func(o *Options) { o.Decimal = ',' }), `2 {"ts":1,"v":1234}`)
	expect(t, "ts;v\n1;1.234\n", with(func(o *Options) { o.Decimal = '.' }), `2 {"ts":1,"v":1.234}`)
	expect(t, "ts;V\n1;1.10\n", with(func(o *Options) { o.TextColumns = []string{"v"} }), `2 {"ts":1,"v":"1.10"}`)
	expect(t, "ts v\n1 2\n", with(func(o *Options) { o.Delimiter = ' ' }), `2 {"ts":1,"v":2}`)
	columns := with(func(o *Options) { o.Columns = []string{"ts", "v"} })
	expect(t, "1;a\n2;b\n", columns, `1 {"ts":1,"v":"a"}`, `2 {"ts":2,"v":"b"}`)
	expect(t, "ts,v\n2,b\n", columns, `2 {"ts":2,"v":"b"}`)
	expect(t, "1,2,3\n", columns, "1 !the row has 3 cells for 2 columns")
	expectError(t, strings.NewReader("ts,v\n1,2\n"), "", with(func(o *Options) { o.TextColumns = []string{"w"} }), "no column")
}

// FuzzCSV checks that every row becomes a JSON object in UTF-8, or an invalid message.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"ts,v\n1,\"a\n\"\"\"\n", "sep=;\nTitle\nTS;v;;v2\n1;1.234,5;\xe9;-,5e-3\n", "a\tb\n1 234\t\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		options := testOptions()
		options.Format = CSV
		got, _ := readAll(strings.NewReader(text), "", options) // a refusal is a fine answer
		expectRisingPositions(t, got)
		for _, m := range got {
			_, data, _ := strings.Cut(m, " ")
			if data[0] != '!' && (json.Unmarshal([]byte(data), new(map[string]any)) != nil || !utf8.ValidString(data)) {
				t.Errorf("not an object: %q", data)
			}
		}
	})
}

// FuzzRows compares the row parser with encoding/csv.
func FuzzRows(f *testing.F) {
	f.Add("a, b ,\"c\"\"\r\n,d\",\r\nnext")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := csv.NewReader(strings.NewReader(text)).Read()
		if err != nil || len(want) >= maxColumns || strings.IndexAny(text, "\r\n") == 0 {
			t.Skip()
		}
		p := rowParser{delimiter: ','}
		if _, err := p.parse([]byte(text), true); err != nil || len(p.cells) != len(want) {
			t.Fatalf("got %q, %v; want %q", p.cells, err, want)
		}
		for i, cell := range p.cells {
			if diff := cmp.Diff(strings.TrimSpace(want[i]), string(cell)); diff != "" {
				t.Error(diff)
			}
		}
	})
}
