package explain

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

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
	for _, caveat := range x.Caveats {
		t.paragraph(caveat)
	}
	if len(x.Caveats) > 0 {
		t.paragraph("")
	}
	if x.Omitted > 0 {
		t.paragraph("(" + quantity.Count(x.Omitted, "earlier moment is", "earlier moments are") + " left out; --through " + x.Earlier + " lists them)")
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
	for _, key := range x.Keys[min(1, len(x.Keys)):] {
		t.paragraph("Other events of the alert have the key " + strings.Join(key, ", ") + ".")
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
	case Change, Recorded:
		return timeText(m.Time) + "  " + m.What
	case Folded:
		return fmt.Sprintf("%s  %d moments up to %s are folded; --unfold --through %s lists them", timeText(m.Time), m.Fold.Count, timeText(m.Fold.To), m.Fold.Last)
	default:
	}
	if m.IsRecord {
		var r struct{ Rule string }
		_ = json.Unmarshal(m.Event, &r) // the engine has made it
		return fmt.Sprintf("%s  record #%d  %s %s", timeText(m.Time), m.Position, r.Rule, RecordText(m.Event))
	}
	own, _ := SplitFields(m.Event)
	if m.IsRow {
		return fmt.Sprintf("%s  row #%d  %s", timeText(m.Time), m.Position, shorten(string(own)))
	}
	return fmt.Sprintf("%s  %s#%d  %s", timeText(m.Time), m.File, m.Position, shorten(string(own)))
}

// SplitFields takes the object of the values that a rule has worked out, if any, off the end of an event.
func SplitFields(event json.RawMessage) (own, fields json.RawMessage) {
	const name = `"_fields":`
	at := bytes.LastIndex(event, []byte(name))
	if at < 0 || !json.Valid(event[at+len(name):len(event)-1]) {
		return event, nil
	}
	return slices.Concat(bytes.TrimSuffix(event[:at], []byte(",")), []byte("}")), event[at+len(name) : len(event)-1]
}

// valueLines says what the rule has read of features and worked out for the moment's event.
func valueLines(m model.Moment) (lines []string) {
	if len(m.Features) > 0 {
		lines = append(lines, "reads "+valuesText(m.Features))
	}
	var fields map[string]json.RawMessage
	if _, text := SplitFields(m.Event); json.Unmarshal(text, &fields) == nil && len(fields) > 0 {
		lines = append(lines, "has the fields "+valuesText(fields))
	}
	return lines
}

func momentLines(m model.Moment) []string { return append(valueLines(m), effectLines(m)...) }

func effectLines(m model.Moment) (lines []string) {
	for _, e := range m.Effects {
		lines = append(lines, e.Text)
	}
	for _, record := range m.Records {
		lines = append(lines, "=> "+RecordText(record))
	}
	if m.Fold != nil && m.Fold.Records > 0 {
		lines = append(lines, "=> "+recordCount(m.Fold.Records))
	}
	switch {
	case m.Truncated:
		return append(lines, "and more, which is left out")
	case len(lines) > 0:
		return lines
	case m.Event != nil || m.Fold != nil: // a pattern has something to say about every event
		return []string{"added to the key's window"}
	}
	return []string{"nothing to report"}
}
