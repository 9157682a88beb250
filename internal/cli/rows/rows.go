// Package rows prints the rows of a query as JSON Lines, CSV or a table. Start at [NewPrinter].
package rows

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/lang/query"
	"github.com/cepd/cepd/internal/text/printable"
)

// Format is a way to print rows.
type Format string

// The formats.
const (
	JSON  Format = "json"
	CSV   Format = "csv"
	Table Format = "table"
)

const (
	// Rows are held back up to heldBytes where they decide the header, and else up to writeBytes.
	heldBytes, writeBytes = 4 << 20, 64 << 10
	// maxColumns bounds those that * adds, since every row has a cell for each.
	maxColumns = 1000
	namedLost  = 10
)

// Options says how rows are printed.
type Options struct {
	Format Format
	// Columns are the query's.
	Columns []string
	// Terminal escapes what a terminal would act on. A table always does.
	Terminal bool
	// Live says that the input may never end, so the header cannot wait for many rows.
	Live bool
}

// Printer prints rows, in writes of whole lines.
type Printer struct {
	Options
	out io.Writer

	held     []string
	heldSize int
	text     bytes.Buffer
	begun    bool

	// names are the columns so far, and index has the place of each. lost are some of those that had no place.
	names []string
	index map[string]int
	lost  []string
	table table
}

// NewPrinter returns a printer, which must be closed.
func NewPrinter(out io.Writer, options Options) *Printer {
	p := &Printer{Options: options, out: out, index: map[string]int{}}
	if !p.hasStar() {
		p.addColumns(slices.Clone(p.Columns))
	}
	return p
}

func (p *Printer) hasStar() bool { return slices.Contains(p.Columns, query.Star) }

// waits reports whether more rows would make a better header.
func (p *Printer) waits() bool {
	return !p.begun && !p.Live && (p.Format == Table || p.Format == CSV && p.hasStar())
}

// Add takes a row, which is a JSON object on one line.
func (p *Printer) Add(row string) error {
	p.held, p.heldSize = append(p.held, row), p.heldSize+len(row)
	if p.heldSize < writeBytes || p.waits() && p.heldSize < heldBytes {
		return nil
	}
	return p.print()
}

// Flush prints the rows so far, unless the header waits for more.
func (p *Printer) Flush() error {
	if len(p.held) == 0 || p.waits() {
		return nil
	}
	return p.print()
}

// Close prints the rest, and the header if there was no row.
func (p *Printer) Close() error {
	if !p.begun && len(p.held) == 0 {
		p.addColumns(slices.DeleteFunc(slices.Clone(p.Columns), func(name string) bool { return name == query.Star }))
	}
	return p.print()
}

// Lost returns an error if some rows had fields that were not printed.
func (p *Printer) Lost() error {
	if p.lost == nil {
		return nil
	}
	return fmt.Errorf("the header has no column for some fields of later rows, such as %s; name the columns in place of *, or write --output json",
		printable.Short(strings.Join(p.lost, ", ")))
}

func (p *Printer) print() error {
	p.text.Reset()
	switch p.Format {
	case JSON:
		for _, row := range p.held {
			p.text.WriteString(p.safe(row))
			p.text.WriteByte('\n')
		}
	case CSV:
		p.writeCSV(p.cells(!p.begun))
	case Table:
		rows := p.cells(true)
		p.table.write(&p.text, p.names, rows)
	}
	p.held, p.heldSize, p.begun = p.held[:0], 0, true
	_, err := p.text.WriteTo(p.out)
	return err
}

func (p *Printer) safe(text string) string {
	if p.Terminal {
		return printable.Text(text)
	}
	return text
}

// cell is a value in its column.
type cell struct {
	column int
	// text is a string's content, or else JSON.
	text     string
	isString bool
}

// cells returns the values of the held rows that are not NULL.
func (p *Printer) cells(mayAddColumns bool) [][]cell {
	rows := make([][]cell, len(p.held))
	for i, row := range p.held {
		rows[i] = make([]cell, 0, min(len(p.names), len(row)/len(`"":0,`)))
		for name, literal := range event.FromRaw(row).Root().Literals() {
			column, known := p.index[name]
			if !known && mayAddColumns && (len(p.names) < maxColumns || slices.Contains(p.Columns, name)) {
				column, known = len(p.names), true
				p.addColumns([]string{strings.Clone(name)})
			}
			switch {
			case literal == "null":
			case known:
				rows[i] = append(rows[i], cellOf(column, literal))
			case len(p.lost) < namedLost && !slices.Contains(p.lost, name):
				p.lost = append(p.lost, strings.Clone(name))
			}
		}
	}
	return rows
}

func cellOf(column int, literal string) cell {
	switch {
	case literal[0] != '"':
		return cell{column, literal, false}
	case strings.Contains(literal, `\`):
		return cell{column, event.FromRaw(`{"v":` + literal + `}`).Root().Member("v").Text, true}
	}
	return cell{column, literal[1 : len(literal)-1], true}
}

func (p *Printer) addColumns(names []string) {
	for _, name := range names {
		if _, known := p.index[name]; !known {
			p.index[name], p.names = len(p.names), append(p.names, name)
		}
	}
}

// writeCSV writes to memory, which cannot fail.
func (p *Printer) writeCSV(rows [][]cell) {
	w := csv.NewWriter(&p.text)
	line := make([]string, len(p.names))
	if !p.begun && len(line) > 0 {
		for i, name := range p.names {
			line[i] = p.safe(name)
		}
		_ = w.Write(line)
	}
	for _, row := range rows {
		clear(line)
		for _, c := range row {
			line[c.column] = p.safe(c.text)
		}
		if len(line) == 1 && line[0] == "" { // readers pass over an empty line
			w.Flush()
			p.text.WriteString(`""`)
		}
		_ = w.Write(line)
	}
	w.Flush()
}
