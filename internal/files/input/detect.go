package input

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/text/charset"
)

var (
	jsonStart     = regexp.MustCompile(`^(\{|\[\s*[{\]]|\[\s*\n|\x1e)`)
	jsonLine      = regexp.MustCompile(`(?m)^\s*\{`)
	separatorLine = regexp.MustCompile(`^(?i)"?sep=([^\r\n"])"?[,;\t]*\r?\n`)

	errNoHeader = errors.New("found no header row; name the columns with --columns a,b,c, or read lines of text with --parse")
	errZeek     = errors.New("it looks like a log of Zeek, which --format zeek reads")
)

// detect chooses the splitter from the start of the text, and returns how many bytes it took, such as a header.
// The splitter is nil while the text is too short to tell. On a pipe, the first event is always enough.
func (r *Reader) detect(text []byte, atEOF bool) (s splitter, used int, err error) {
	start := cursor{limits: r.options.Limits, line: 1}
	format, body := r.options.Format, bytes.TrimLeft(text, " \t\r\n")
	switch {
	case format == Lines:
		return &lineSplitter{start}, 0, nil
	case format == Zeek:
		return newZeekSplitter(start), 0, nil
	case r.options.EventsAt != "":
		return &documentSplitter{jsonSplitter: jsonSplitter{cursor: start}, path: r.options.EventsAt}, 0, nil
	}
	if format == "" && r.options.Columns != nil {
		format = CSV
	}
	if format == "" && jsonStart.Match(body) {
		format = JSON
	}
	if format == "" {
		format = formatByName(r.name)
	}
	if format == JSON || len(body) == 0 && atEOF {
		return &jsonSplitter{cursor: start}, 0, nil
	}

	delimiters := []byte(",;\t|")
	if line := separatorLine.FindSubmatch(text); line != nil {
		format, delimiters, used = CSV, line[1][:1], len(line[0])
	}
	if r.options.Delimiter != 0 {
		format, delimiters = CSV, []byte{r.options.Delimiter}
	}
	final := atEOF || len(text) > max(r.options.Limits.EventBytes, DefaultChunkBytes)
	if len(body) == 0 && !final { // each read would search all the blank lines again
		return nil, 0, nil
	}
	t := findTable(text[used:], atEOF, delimiters, r.options)
	final = final || t.rowsSeen >= maxSampleRows
	switch {
	case format == "" && bytes.HasPrefix(body, []byte("#separator ")):
		return nil, 0, errZeek
	case format == "" && t.known == 0 && (jsonLine.Match(text) || isLog(body, atEOF)):
		return &jsonSplitter{cursor: start}, 0, nil
	case t.names != nil && (final || t.fitting > 0 && (t.known > 0 || len(r.options.Fields) == 0)):
		if t.titleLines > 0 {
			r.notes.add(fmt.Sprintf("line %d is the header; the text above it was passed over", 1+countLines(text[:used+t.start])))
		}
		used += t.end
		start.line += countLines(text[:used])
		s, err := newCSVSplitter(start, t, r.options, &r.notes)
		return s, used, err
	case !final:
		return nil, 0, nil
	case r.options.Columns != nil:
		s, err := newCSVSplitter(start, table{delimiter: delimiters[0], names: r.options.Columns}, r.options, &r.notes)
		return s, 0, err
	case format == CSV || t.headless:
		return nil, 0, errNoHeader
	}
	return &jsonSplitter{cursor: start}, 0, nil
}

// isLog reports whether the first line is whole, and of a kind for which the engine's error names the setting.
func isLog(text []byte, atEOF bool) bool {
	return (atEOF || bytes.Contains(text, newline)) && logline.Advice(text) != ""
}

func formatByName(name string) Format {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".json", ".jsonl", ".ndjson":
		return JSON
	case ".csv", ".tsv":
		return CSV
	}
	return ""
}

// maxSampleRows is how far down a header is looked for.
const maxSampleRows = 100

// table is one way to read the top of a CSV: a delimiter and a header.
type table struct {
	delimiter  byte
	names      []string // nil if there is no header
	start, end int      // of the header in the text
	titleLines int

	known   int // names that rules read
	named   int // names that are not empty
	fitting int // rows below that are as wide

	rowsSeen int
	headless bool // the rows are alike, and none is a header
}

// better prefers the header with the fields that rules read, then one with rows below it, then the widest.
func (t table) better(than table) bool {
	rank := func(t table) []int { return []int{t.known, min(t.fitting, 1), t.named} }
	return than.names == nil || slices.Compare(rank(t), rank(than)) > 0
}

type sampleRow struct {
	cells      []string
	filled     int
	start, end int
}

func findTable(text []byte, atEOF bool, delimiters []byte, options Options) table {
	var best table
	rowsSeen, headless := 0, false
	for _, delimiter := range delimiters {
		rows := sampleRows(text, atEOF, delimiter)
		rowsSeen = max(rowsSeen, len(rows))
		headless = headless || len(rows) > 1 && rows[0].filled > 1 && countFitting(rows, len(rows[0].cells)) == len(rows)
		for _, t := range tablesOf(rows, options) {
			t.delimiter = delimiter
			if t.better(best) {
				best = t
			}
		}
	}
	best.rowsSeen, best.headless = rowsSeen, headless
	return best
}

// tablesOf returns a table for each row that could be the header.
func tablesOf(rows []sampleRow, options Options) (tables []table) {
	if options.Columns != nil {
		// The delimiter that makes the most rows fit wins.
		fitting := countFitting(rows, len(options.Columns))
		if fitting > 0 {
			tables = append(tables, table{names: options.Columns, known: fitting, fitting: fitting})
		}
		return tables
	}
	pastData := false
	for i, row := range rows {
		t := table{names: row.cells[:row.filled], start: row.start, end: row.end, titleLines: i}
		t.fitting = countFitting(rows[i+1:], row.filled)
		values := 0
		for _, name := range t.names {
			if _, read := fieldOf(name, options.Fields); read {
				t.known++
			} else if looksLikeValue(name) {
				values++
			}
			if name != "" {
				t.named++
			}
		}
		// Without a field that rules read, only plain words above the first row of data pass for a header.
		if t.known > 0 && (values == 0 || i == 0 || t.known > 1) || values == 0 && t.named > 1 && !pastData {
			tables = append(tables, t)
		}
		pastData = pastData || values > 0 && t.named > 2
	}
	return tables
}

// looksLikeValue reports whether a cell is a number or a time.
func looksLikeValue(cell string) bool {
	return strings.ContainsAny(cell, "0123456789") && strings.Trim(cell, "0123456789+-.,:/ TZ") == ""
}

func countFitting(rows []sampleRow, width int) (count int) {
	for _, row := range rows {
		if row.filled <= width && width <= len(row.cells) {
			count++
		}
	}
	return count
}

// sampleRows returns the first whole rows that are not empty.
func sampleRows(text []byte, atEOF bool, delimiter byte) (rows []sampleRow) {
	p := rowParser{delimiter: delimiter}
	for at := 0; at < len(text) && len(rows) < maxSampleRows; {
		size, err := p.parse(text[at:], atEOF)
		if errors.Is(err, errShort) {
			break
		}
		if err != nil {
			line, _, _ := bytes.Cut(text[at:], newline)
			size, p.cells = len(line), append(p.cells[:0], line)
		}
		if p.filled() > 0 {
			row := sampleRow{filled: p.filled(), start: at, end: at + size}
			for _, cell := range p.cells {
				row.cells = append(row.cells, string(charset.Repair(cell)))
			}
			rows = append(rows, row)
		}
		at += size + 1
	}
	return rows
}

// fieldOf returns the field that a column's name stands for: the same one, or else one in another letter case.
func fieldOf(name string, fields []string) (field string, found bool) {
	if slices.Contains(fields, name) {
		return name, true
	}
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.EqualFold(f, name) }); i >= 0 {
		return fields[i], true
	}
	return name, false
}
