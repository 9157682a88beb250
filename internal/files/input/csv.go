package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/text/charset"
	"github.com/cepd/cepd/internal/text/numeral"
	"github.com/cepd/cepd/internal/text/quantity"
)

const dosEndOfFile = "\x1a"

// column is a CSV column, and what its cells have shown so far.
type column struct {
	name     string
	key      []byte // its name as JSON, with the colon
	unnamed  bool
	read     bool // by a rule
	keepText bool
	// shown holds the decimal marks that its cells prove. assumed holds the marks that its ambiguous cells were read with.
	shown, assumed numeral.Marks
	// hasNumbers says that a cell of only digits became a number, and hasIDs that such a cell stayed text.
	hasNumbers, hasIDs bool
}

// csvSplitter turns the rows below a header into JSON objects.
type csvSplitter struct {
	cursor
	row     rowParser
	columns []column
	decimal numeral.Marks // as stated
	// shown holds the decimal marks that any column proves, and shownInRead those of the columns that rules read.
	shown, shownInRead numeral.Marks
	// dottedDates says that there are dates like 25.12.2026, which suggest a decimal comma.
	dottedDates bool
	notes       *notes
	// lookedAhead is how much of the text ahead has been searched for decimal marks.
	lookedAhead int
}

func newCSVSplitter(start cursor, t table, options Options, notes *notes) (splitter, error) {
	s := &csvSplitter{
		cursor: start, row: rowParser{delimiter: t.delimiter, width: len(t.names)}, decimal: numeral.MarkOf(options.Decimal), notes: notes,
	}
	written, taken := map[string]bool{}, map[string]bool{}
	for _, name := range t.names {
		written[name] = true
	}
	for i, name := range t.names {
		c := column{name: name, unnamed: name == ""}
		field, read := fieldOf(name, options.Fields)
		c.read = read && (field == name || !written[field])
		if !c.read {
			field = name
		}
		if c.read && taken[field] {
			return nil, fmt.Errorf("the header has two columns named %q, which the rules read; rename one", field)
		}
		if c.unnamed {
			field = fmt.Sprintf("column%d", i+1)
		}
		for taken[field] || !c.read && field != name && written[field] {
			field = fmt.Sprintf("%s_%d", field, i+1)
		}
		taken[field] = true
		_, c.keepText = fieldOf(name, options.TextColumns)
		c.key = append(event.AppendString(nil, field), ':')
		s.columns = append(s.columns, c)
	}
	for _, name := range options.TextColumns {
		if _, found := fieldOf(name, t.names); !found {
			return nil, fmt.Errorf("--text-columns names %q, which is no column", name)
		}
	}
	return s, nil
}

func (s *csvSplitter) finish(*Chunk) {}

func (s *csvSplitter) next(text []byte, atEOF bool, out *Chunk) (used int, err error) {
	if s.overlong || text[0] == '\n' {
		used = s.dropLine(text)
	} else {
		used, err = s.nextRow(text, atEOF, out)
	}
	s.lookedAhead -= used
	return used, err
}

func (s *csvSplitter) nextRow(text []byte, atEOF bool, out *Chunk) (int, error) {
	// Parse no more text than a row may hold, so that the result does not depend on how much has arrived.
	most := s.limits.EventBytes + len("\r\n")
	size, err := s.row.parse(text[:min(len(text), most)], atEOF && len(text) < most)
	if errors.Is(err, errShort) {
		if len(text) < most {
			return 0, nil
		}
		err = fmt.Errorf("a quote is not closed within %d bytes, the limit that --max-event-bytes sets", s.limits.EventBytes)
	}
	if err == nil && (s.row.filled() == 0 || s.repeatsHeader() || string(text[:size]) == dosEndOfFile) {
		s.line += countLines(text[:size])
		return size, nil
	}
	if err == nil && !s.fits(&s.row) {
		err = fmt.Errorf("the row has %s for %s", quantity.Count(len(s.row.cells), "cell", "cells"), quantity.Count(len(s.columns), "column", "columns"))
	}
	if err != nil {
		return s.emitLine(out, text, atEOF, err.Error()), nil
	}
	start := len(out.made)
	out.made, err = s.appendObject(out.made, text)
	if err != nil {
		return 0, fmt.Errorf("line %d: %w", s.line, err)
	}
	s.emit(out, out.madeSince(start), "")
	if s.row.multiLine {
		s.line += countLines(text[:size])
	}
	return size, nil
}

func (s *csvSplitter) fits(row *rowParser) bool {
	return row.filled() <= len(s.columns) && len(s.columns) <= len(row.cells)
}

// repeatsHeader reports whether the row is the header once more, as in files that were joined.
func (s *csvSplitter) repeatsHeader() bool {
	return slices.EqualFunc(s.row.cells[:s.row.filled()], s.columns, func(cell []byte, c column) bool {
		return bytes.EqualFold(bytes.TrimPrefix(cell, []byte(charset.BOM)), []byte(c.name))
	})
}

// appendObject appends the current row, which is at the front of text.
func (s *csvSplitter) appendObject(dst, text []byte) ([]byte, error) {
	dst = append(dst, '{')
	start := len(dst)
	for i := range s.columns {
		c, cell := &s.columns[i], s.row.cells[i]
		if c.unnamed && len(cell) == 0 {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		var err error
		dst, err = s.appendCell(append(dst, c.key...), c, cell, text)
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func (s *csvSplitter) appendCell(dst []byte, c *column, cell, text []byte) ([]byte, error) {
	switch {
	case len(cell) == 0:
		return append(dst, "null"...), nil
	case c.keepText:
		return logline.AppendText(dst, cell), nil
	case len(cell) == len("true") && strings.EqualFold(string(cell), "true"):
		return append(dst, "true"...), nil
	case len(cell) == len("false") && strings.EqualFold(string(cell), "false"):
		return append(dst, "false"...), nil
	}
	mark, err := s.markFor(c, cell, text)
	if c.read && (mark == 0 && !c.hasIDs || mark != 0 && !c.hasNumbers) {
		s.warnOfMixedIDs(c, cell, mark != 0)
	}
	if mark == 0 {
		return logline.AppendText(dst, cell), err
	}
	return numeral.Append(dst, cell, mark), nil
}

// warnOfMixedIDs adds a note if a column has ids of both types, numbers and text, since == finds only one type.
func (s *csvSplitter) warnOfMixedIDs(c *column, cell []byte, isNumber bool) {
	if slices.ContainsFunc(cell, func(b byte) bool { return b < '0' || b > '9' }) {
		return
	}
	c.hasNumbers = c.hasNumbers || isNumber
	c.hasIDs = c.hasIDs || !isNumber
	if c.hasNumbers && c.hasIDs {
		s.notes.add(fmt.Sprintf("column %q has ids that stay text, as 007 does, beside others that became numbers; "+
			"--text-columns keeps them all as text", c.name))
	}
}
