package rows

import (
	"bytes"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/cepd/cepd/internal/text/printable"
)

const (
	null = "NULL"
	// maxWidth keeps one long value from widening every line. Such a value is printed whole, and pushes the rest of its line.
	maxWidth = 48
)

// table is the layout of the rows so far. Columns only grow.
type table []column

type column struct {
	width int
	// hasText is false for a column of numbers, which is aligned right.
	hasText bool
}

// write writes rows, below a header if they do not fit the last one.
func (t *table) write(out *bytes.Buffer, names []string, rows [][]cell) {
	before := slices.Clone(*t)
	header := make([]string, len(names))
	for i, name := range names {
		header[i] = printable.Text(name)
		if i == len(*t) {
			*t = append(*t, column{width: max(len(null), widthOf(header[i]))})
		}
	}
	for _, row := range rows {
		for i, c := range row {
			row[i].text = shown(c)
			layout := &(*t)[c.column]
			layout.width = max(layout.width, widthOf(row[i].text))
			layout.hasText = layout.hasText || c.isString || !strings.ContainsAny(c.text[:1], "-0123456789")
		}
	}
	line := make([]string, len(names))
	if !slices.Equal(before, *t) {
		if len(before) > 0 {
			out.WriteByte('\n')
		}
		for i, c := range *t {
			line[i] = strings.Repeat("-", c.width)
		}
		t.writeLine(out, header)
		t.writeLine(out, line)
	}
	for _, row := range rows {
		for i := range line {
			line[i] = null
		}
		for _, c := range row {
			line[c.column] = c.text
		}
		t.writeLine(out, line)
	}
}

// shown puts quotes around a string that could be mistaken without them.
func shown(c cell) string {
	if c.isString && (c.text == "" || c.text == null || strings.Trim(c.text, " ") != c.text) {
		return "'" + printable.Text(c.text) + "'"
	}
	return printable.Text(c.text)
}

func widthOf(text string) int { return min(uniseg.StringWidth(text), maxWidth) }

func (t table) writeLine(out *bytes.Buffer, texts []string) {
	for i, text := range texts {
		if i > 0 {
			out.WriteString("  ")
		}
		switch padding := strings.Repeat(" ", t[i].width-widthOf(text)); {
		case !t[i].hasText:
			out.WriteString(padding + text)
		case i < len(texts)-1:
			out.WriteString(text + padding)
		default:
			out.WriteString(text)
		}
	}
	out.WriteByte('\n')
}
