package main

import (
	"encoding/csv"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/files/input"
)

// jobFlags are the flags of the commands that run a batch job over files: run, sql and explain.
type jobFlags struct {
	source, end                  string
	encoding, delimiter, decimal string
	columns, textColumns         []string
	// chosen is the source that the input stands for, once the settings are loaded.
	chosen config.Source
}

func (f *jobFlags) addTo(cmd *cobra.Command) {
	addEngineFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.source, "source", "", "`NAME` of the source whose rules and time settings apply, where there are several")
	flags.StringVar(&f.end, "end", "", "`WHERE` time stops: inf lets every deadline pass, last-event does not (default inf)")
	flags.StringVar(&f.encoding, "encoding", "", "`NAME` of the input's encoding (default: UTF-8, UTF-16 or Windows-1252, by content)")
	flags.StringArrayVar(&f.columns, "columns", nil, "`NAMES` of the columns of a CSV that has no header, as in a,b,c; once, or once for each file")
	flags.StringSliceVar(&f.textColumns, "text-columns", nil, "`NAMES` of the CSV columns that stay text, whatever they look like")
	flags.StringVar(&f.delimiter, "delimiter", "", "`CHARACTER` between the cells of a CSV, or tab (default: by content)")
	flags.StringVar(&f.decimal, "decimal", "", "decimal `MARK` of a CSV: point or comma (default: by content)")
}

var decimalMarks = map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}

func (f *jobFlags) inputOptions() (o input.Options, err error) {
	decimal, known := decimalMarks[f.decimal]
	if !known {
		return o, usageErrorf("--decimal: write point or comma")
	}
	o = input.Options{Decimal: decimal, TextColumns: trimEach(f.textColumns)}
	switch d := f.delimiter; {
	case d == "tab" || d == `\t`:
		o.Delimiter = '\t'
	case len(d) == 1 && !strings.ContainsAny(d, "\"\r\n"):
		o.Delimiter = d[0]
	case d != "":
		return o, usageErrorf("--delimiter: write tab, or one ASCII character that is not a quote")
	}
	if f.encoding != "" {
		o.Encoding, err = htmlindex.Get(f.encoding)
		if err != nil {
			return o, usageErrorf("--encoding: unknown encoding %q; write a name such as utf-8, windows-1251 or shift_jis", f.encoding)
		}
	}
	return o, nil
}

// fileFormat returns how the chosen source's files are cut into messages.
func (f *jobFlags) fileFormat() input.Format {
	if f.chosen.Input().Format != "" {
		return input.Lines
	}
	return input.Format(f.chosen.Format)
}

// columnsOf returns the names that --columns gives to each of so many files. They are nil for a file that names its own.
// Unless there is a list for each file, and none is a single name, the flags add up to one list for all.
func (f *jobFlags) columnsOf(files int) ([][]string, error) {
	var lists [][]string
	for _, text := range f.columns {
		names, err := csv.NewReader(strings.NewReader(text)).Read()
		if err != nil && text != "" {
			return nil, usageErrorf("--columns: %w", err)
		}
		lists = append(lists, trimEach(names))
	}
	if len(lists) == files && !slices.ContainsFunc(lists, func(names []string) bool { return len(names) == 1 }) {
		return lists, nil
	}
	return slices.Repeat([][]string{slices.Concat(lists...)}, files), nil
}

func trimEach(names []string) (trimmed []string) {
	for _, name := range names {
		trimmed = append(trimmed, strings.TrimSpace(name))
	}
	return trimmed
}
