package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/text/charset"
	"github.com/cepd/cepd/internal/text/quantity"
)

// zeekSplitter turns the rows of a Zeek log into the objects that Zeek's own JSON would have. A header may come again, as in
// files that were joined.
type zeekSplitter struct {
	cursor
	separator, setSeparator []byte
	empty, unset            string
	columns                 []zeekColumn
}

type zeekColumn struct {
	key    []byte // its name as JSON, with the colon
	kind   string // of the value, or of each element
	isList bool
}

func newZeekSplitter(start cursor) *zeekSplitter {
	return &zeekSplitter{cursor: start, separator: []byte("\t"), setSeparator: []byte(","), empty: "(empty)", unset: "-"}
}

func (s *zeekSplitter) finish(*Chunk) {}

func (s *zeekSplitter) next(text []byte, atEOF bool, out *Chunk) (int, error) {
	if s.overlong || text[0] == '\n' {
		return s.dropLine(text), nil
	}
	line, _, ended := bytes.Cut(text, newline)
	row := bytes.TrimSuffix(line, []byte{'\r'})
	if len(row) > s.limits.EventBytes || !ended && !atEOF {
		return s.emitLine(out, text, atEOF, ""), nil
	}
	row = bytes.TrimRight(bytes.TrimPrefix(row, []byte(charset.BOM)), " ")
	switch {
	case isBlankLine(row):
	case row[0] == '#':
		s.readHeader(row)
	case s.columns == nil && row[0] == '{': // Zeek can also write JSON
		s.emit(out, row, "")
	case s.columns == nil:
		return 0, fmt.Errorf("line %d comes before any #fields, which names the columns of a Zeek log; for the output of zeek-cut, give --columns in place of --format", s.line)
	default:
		s.emitRow(out, row)
	}
	return len(line), nil
}

func (s *zeekSplitter) readHeader(line []byte) {
	if written, found := bytes.CutPrefix(line, []byte("#separator ")); found && !isBlankLine(written) {
		s.separator = bytes.Clone(logline.Unescape(bytes.TrimSpace(written)))
		return
	}
	name, value, _ := bytes.Cut(line, s.separator)
	switch string(name) {
	case "#set_separator":
		if len(value) > 0 {
			s.setSeparator = bytes.Clone(logline.Unescape(value))
		}
	case "#empty_field":
		s.empty = string(value)
	case "#unset_field":
		s.unset = string(value)
	case "#fields":
		s.columns = nil
		for name := range bytes.SplitSeq(bytes.TrimRight(value, " \t"), s.separator) {
			s.columns = append(s.columns, zeekColumn{key: append(logline.AppendText(nil, charset.Repair(name)), ':')})
		}
	case "#types":
		kinds := strings.Split(strings.TrimSpace(string(value)), string(s.separator))
		for i, kind := range kinds[:min(len(kinds), len(s.columns))] {
			_, element, isList := strings.Cut(strings.TrimSuffix(kind, "]"), "[")
			if isList {
				kind = element
			}
			s.columns[i].kind, s.columns[i].isList = kind, isList
		}
	}
}

func (s *zeekSplitter) emitRow(out *Chunk, row []byte) {
	if cells := bytes.Count(row, s.separator) + 1; cells != len(s.columns) {
		s.emit(out, row, fmt.Sprintf("the row has %s for %s", quantity.Count(cells, "cell", "cells"), quantity.Count(len(s.columns), "column", "columns")))
		return
	}
	start, before := len(out.made), byte('{')
	for _, c := range s.columns {
		var cell []byte
		cell, row, _ = bytes.Cut(row, s.separator)
		out.made = s.appendCell(append(append(out.made, before), c.key...), c, cell)
		before = ','
	}
	out.made = append(out.made, '}')
	out.made = append(out.made[:start], charset.Repair(out.made[start:])...) // an escape can stand for any byte
	s.emit(out, out.madeSince(start), "")
}

func (s *zeekSplitter) appendCell(dst []byte, c zeekColumn, cell []byte) []byte {
	switch {
	case !c.isList || string(cell) == s.unset:
		return s.appendValue(dst, c.kind, cell)
	case string(cell) == s.empty:
		return append(dst, "[]"...)
	}
	before := byte('[')
	for element := range bytes.SplitSeq(cell, s.setSeparator) {
		dst = s.appendValue(append(dst, before), c.kind, element)
		before = ','
	}
	return append(dst, ']')
}

func (s *zeekSplitter) appendValue(dst []byte, kind string, value []byte) []byte {
	switch {
	case string(value) == s.unset:
		return append(dst, "null"...)
	case string(value) == s.empty:
		return append(dst, `""`...)
	}
	switch kind {
	case "":
		return logline.AppendCell(dst, logline.Unescape(value))
	case "bool":
		if string(value) == "T" {
			return append(dst, "true"...)
		} else if string(value) == "F" {
			return append(dst, "false"...)
		}
	case "count", "int", "port", "double", "interval", "time":
		if len(value) > 0 && (value[0] == '-' || value[0]-'0' <= 9) && json.Valid(value) {
			return append(dst, value...)
		}
	}
	return logline.AppendText(dst, logline.Unescape(value))
}
