package main

import (
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/cepd/cepd/internal/files/input"
)

// runFlags are the flags of the commands that read events from files.
type runFlags struct {
	source, end                          string
	format, encoding, delimiter, decimal string
	columns, textColumns                 []string
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	addEngineFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.source, "source", "", "`NAME` of the source whose rules and time settings apply, where there are several")
	flags.StringVar(&f.end, "end", "", "`WHERE` time stops: inf lets every deadline pass, last-event does not (default inf)")
	flags.StringVar(&f.format, "format", "", "`FORMAT` of the input: json or csv (default: by name and content)")
	flags.StringVar(&f.encoding, "encoding", "", "`NAME` of the input's encoding (default: UTF-8, UTF-16 or Windows-1252, by content)")
	flags.StringSliceVar(&f.columns, "columns", nil, "`NAMES` of the columns of a CSV that has no header, as in a,b,c")
	flags.StringSliceVar(&f.textColumns, "text-columns", nil, "`NAMES` of the CSV columns that stay text, whatever they look like")
	flags.StringVar(&f.delimiter, "delimiter", "", "`CHARACTER` between the cells of a CSV, or tab (default: by content)")
	flags.StringVar(&f.decimal, "decimal", "", "decimal `MARK` of a CSV: point or comma (default: by content)")
}

func (f *runFlags) inputOptions() (o input.Options, err error) {
	var known bool
	formats := map[string]input.Format{"": "", "json": input.JSON, "jsonl": input.JSON, "csv": input.CSV}
	if o.Format, known = formats[strings.ToLower(f.format)]; !known {
		return o, usageErrorf("--format: write json or csv")
	}
	if o.Decimal, known = map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[f.decimal]; !known {
		return o, usageErrorf("--decimal: write point or comma")
	}
	switch d := f.delimiter; {
	case d == "tab" || d == `\t`:
		o.Delimiter = '\t'
	case len(d) == 1 && !strings.ContainsAny(d, "\"\r\n"):
		o.Delimiter = d[0]
	case d != "":
		return o, usageErrorf("--delimiter: write tab, or one ASCII character that is not a quote")
	}
	if f.encoding != "" {
		if o.Encoding, err = htmlindex.Get(f.encoding); err != nil {
			return o, usageErrorf("--encoding: unknown encoding %q; write a name such as utf-8, windows-1251 or shift_jis", f.encoding)
		}
	}
	for _, name := range f.columns {
		o.Columns = append(o.Columns, strings.TrimSpace(name))
	}
	for _, name := range f.textColumns {
		o.TextColumns = append(o.TextColumns, strings.TrimSpace(name))
	}
	return o, nil
}
