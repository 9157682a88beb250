package explain

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

// WriteText writes an explanation for a terminal, with control characters escaped.
func WriteText(w io.Writer, x model.Explanation) error { return NewTextWriter(w).Finish(x) }

// TextWriter is WriteText for an explanation whose moments come one by one.
type TextWriter struct {
	out      *bufio.Writer
	previous []string // the lines of the last moment
}

// NewTextWriter returns a writer of one explanation.
func NewTextWriter(w io.Writer) *TextWriter { return &TextWriter{out: bufio.NewWriter(w)} }

func (t *TextWriter) paragraph(head string, lines ...string) {
	fmt.Fprintln(t.out, printable.Text(head))
	for _, line := range lines {
		fmt.Fprintln(t.out, "    "+printable.Text(line))
	}
}

// Add writes a moment. Finish returns any error.
func (t *TextWriter) Add(m model.Moment) {
	lines := momentLines(m)
	if len(lines) > 1 && slices.Equal(lines, t.previous) {
		t.paragraph(momentHead(m), "the same again")
	} else {
		t.paragraph(momentHead(m), lines...)
	}
	t.previous = lines
}

// Finish writes the rest of the explanation.
func (t *TextWriter) Finish(x model.Explanation) error {
	if x.Omitted > 0 {
		t.paragraph("(" + quantity.Count(x.Omitted, "earlier moment is", "earlier moments are") + " left out)")
	}
	for _, m := range x.Moments {
		t.Add(m)
	}
	if x.Open != nil {
		t.paragraph("where time stops", openLines(*x.Open)...)
	}
	if t.previous != nil {
		t.paragraph("")
	}
	t.paragraph(fmt.Sprintf("Rule %s: %s, %s, %s for this key.", x.Rule,
		quantity.Count(x.Events, "event", "events"), quantity.Count(x.Matches, "match", "matches"), quantity.Count(x.Timeouts, "timeout", "timeouts")))
	for _, note := range x.Notes {
		t.paragraph(note)
	}
	return t.out.Flush()
}

func momentHead(m model.Moment) string {
	switch trace.What(m.What) {
	case trace.End:
		return "end of the input"
	case trace.Deadline:
		return timeText(m.Time) + "  deadline"
	default:
		return fmt.Sprintf("%s  %s#%d  %s", timeText(m.Time), m.File, m.Position, shorten(string(m.Event)))
	}
}

func momentLines(m model.Moment) (lines []string) {
	for _, e := range m.Effects {
		lines = append(lines, e.Text)
	}
	for _, record := range m.Records {
		lines = append(lines, "=> "+RecordText(record))
	}
	switch {
	case m.Truncated:
		return append(lines, "and more, which is left out")
	case len(lines) > 0:
		return lines
	case m.Event != nil: // a pattern has something to say about every event
		return []string{"added to the key's window"}
	}
	return []string{"nothing to report"}
}
