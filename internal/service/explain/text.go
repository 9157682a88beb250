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
func WriteText(w io.Writer, x model.Explanation) error {
	out := bufio.NewWriter(w)
	paragraph := func(head string, lines ...string) {
		fmt.Fprintln(out, printable.Text(head))
		for _, line := range lines {
			fmt.Fprintln(out, "    "+printable.Text(line))
		}
	}
	if x.Omitted > 0 {
		paragraph("(" + quantity.Count(x.Omitted, "earlier moment is", "earlier moments are") + " left out)")
	}
	var previous []string
	for _, m := range x.Moments {
		lines := momentLines(m)
		if len(lines) > 1 && slices.Equal(lines, previous) {
			paragraph(momentHead(m), "the same again")
		} else {
			paragraph(momentHead(m), lines...)
		}
		previous = lines
	}
	if x.Open != nil {
		paragraph("where time stops", openLines(*x.Open)...)
	}
	if len(x.Moments) > 0 {
		paragraph("")
	}
	paragraph(fmt.Sprintf("Rule %s: %s, %s, %s for this key.", x.Rule,
		quantity.Count(x.Events, "event", "events"), quantity.Count(x.Matches, "match", "matches"), quantity.Count(x.Timeouts, "timeout", "timeouts")))
	for _, note := range x.Notes {
		paragraph(note)
	}
	return out.Flush()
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
