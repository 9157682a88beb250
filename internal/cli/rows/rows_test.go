package rows

import (
	"errors"
	"strings"
	"testing"
)

// printed flushes after each row, as a slow input does.
func printed(t *testing.T, options Options, rows ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	p := NewPrinter(&out, options)
	for _, row := range rows {
		if err := errors.Join(p.Add(row), p.Flush()); err != nil {
			t.Fatal(err)
		}
		if options.Live == (out.Len() == 0) && (options.Live || options.Format == Table) {
			t.Errorf("after %s, with Live %t, it has printed %q", row, options.Live, &out)
		}
	}
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String(), p.Lost()
}

func TestRowsArePrinted(t *testing.T) {
	ab, star := []string{"a", "b"}, []string{"*"}
	for name, c := range map[string]struct {
		options Options
		rows    []string
		want    string
	}{
		"a table aligns wide characters and numbers": {
			Options{Format: Table, Columns: ab}, []string{`{"a":"東京都","b":1}`, `{"a":"","b":-20.5}`, `{"a":"NULL","b":null}`},
			"a           b\n------  -----\n東京都      1\n''      -20.5\n'NULL'   NULL\n",
		},
		"a table shows what a terminal would act on": {
			Options{Format: Table, Columns: star}, []string{`{"\u001b":"x\ny\u202e"}`}, "\\x1b\n----------\nx\\ny\\u202e\n",
		},
		"a live table repeats its header only for a row that does not fit": {
			Options{Format: Table, Columns: star, Live: true}, []string{`{"a":1}`, `{"a":22}`, `{"b":3}`},
			"   a\n----\n   1\n  22\n\n   a     b\n----  ----\nNULL     3\n",
		},
		"no rows leave the header": {Options{Format: CSV, Columns: []string{"a", "*", "b"}}, nil, "a,b\n"},
		"CSV has the fields of all rows": {
			Options{Format: CSV, Columns: star}, []string{`{"a":"x,\"y\""}`, `{"b":{"c": [1]},"a":null}`}, "a,b\n\"x,\"\"y\"\"\",\n,\"{\"\"c\"\": [1]}\"\n",
		},
		"CSV has no empty line":       {Options{Format: CSV, Columns: ab[:1]}, []string{`{"a":null}`}, "a\n\"\"\n"},
		"CSV is safe on a terminal":   {Options{Format: CSV, Columns: ab[:1], Terminal: true}, []string{`{"a":"\u001b"}`}, "a\n\\x1b\n"},
		"JSON is safe on a terminal":  {Options{Format: JSON, Terminal: true}, []string{"{\"a\":\"\u009b\"}"}, `{"a":"\u009b"}` + "\n"},
		"JSON is elsewhere unchanged": {Options{Format: JSON, Live: true}, []string{"{\"a\":\"\u009b\"}"}, "{\"a\":\"\u009b\"}\n"},
	} {
		if got, lost := printed(t, c.options, c.rows...); got != c.want || lost != nil {
			t.Errorf("%s: got\n%s(%v), want\n%s", name, got, lost, c.want)
		}
	}
}

func TestAFieldThatComesAfterTheHeaderOfACSVIsAnError(t *testing.T) {
	got, lost := printed(t, Options{Format: CSV, Columns: []string{"*"}, Live: true}, `{"a":1}`, `{"a":2,"late":3,"unset":null}`)
	if got != "a\n1\n2\n" || lost == nil || !strings.Contains(lost.Error(), "such as late;") {
		t.Errorf("got %q and %v", got, lost)
	}
}
