package explain

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/printable"
	"github.com/cepd/cepd/internal/trace"
)

// WriteText writes an explanation for a terminal, with control characters escaped.
func WriteText(w io.Writer, x api.Explanation) error {
	out := bufio.NewWriter(w)
	paragraph := func(head string, lines []string) {
		fmt.Fprintln(out, printable.Text(head))
		for _, line := range lines {
			fmt.Fprintln(out, "    "+printable.Text(line))
		}
	}
	if x.Omitted > 0 {
		paragraph("("+counted(x.Omitted, "earlier moment is", "earlier moments are")+" left out)", nil)
	}
	var previous []string
	for _, m := range x.Moments {
		lines := momentLines(m)
		if len(lines) > 1 && slices.Equal(lines, previous) {
			paragraph(momentHead(m), []string{"the same again"})
		} else {
			paragraph(momentHead(m), lines)
		}
		previous = lines
	}
	if x.Open != nil {
		paragraph("where time stops", openLines(*x.Open))
	}
	if len(x.Moments) > 0 {
		paragraph("", nil)
	}
	paragraph(fmt.Sprintf("Rule %s: %s, %s, %s for this key.", x.Rule,
		counted(x.Events, "event", "events"), counted(x.Matches, "match", "matches"), counted(x.Timeouts, "timeout", "timeouts")), nil)
	for _, note := range x.Notes {
		paragraph(note, nil)
	}
	return out.Flush()
}

func momentHead(m api.Moment) string {
	switch trace.What(m.What) {
	case trace.End:
		return "end of the input"
	case trace.Deadline:
		return timeText(m.Time) + "  deadline"
	default:
		return fmt.Sprintf("%s  %s#%d  %s", timeText(m.Time), m.File, m.Position, shorten(string(m.Event)))
	}
}

func momentLines(m api.Moment) (lines []string) {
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

// RecordText says in one line what a rule's record is, without its key. The line may hold control characters.
func RecordText(record json.RawMessage) string {
	var r struct {
		Kind       engine.Kind
		Start      string
		Time       string
		Events     stepCounts
		WaitingFor []string
		Data       json.RawMessage
		Window     *struct{ End string }
		Update     int
		Dropped    int
	}
	if err := json.Unmarshal(record, &r); err != nil {
		return shorten(string(record))
	}
	text := strings.ToUpper(string(r.Kind))
	if r.Window != nil {
		r.Time = r.Window.End
	}
	if r.Start != "" {
		text += " from " + r.Start + " to " + r.Time
	}
	if r.Update > 0 {
		text += fmt.Sprintf(", update %d", r.Update)
	}
	if len(r.Events) > 0 {
		text += " [" + strings.Join(r.Events, ", ") + "]"
	}
	if len(r.WaitingFor) > 0 {
		text += ", waiting for " + listed(r.WaitingFor, "or")
	}
	if r.Dropped > 0 {
		text += ": a limit dropped " + counted(r.Dropped, "attempt or window", "attempts or windows")
	}
	return because(text, shorten(string(r.Data)))
}

// stepCounts is a record's events as texts such as "probes ×3", in the pattern's order, which a map would lose.
type stepCounts []string

func (s *stepCounts) UnmarshalJSON(object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		var events []json.RawMessage
		step, err := decoder.Token()
		if err == nil {
			err = decoder.Decode(&events)
		}
		if err != nil {
			return err
		}
		*s = append(*s, strings.TrimSuffix(fmt.Sprintf("%s ×%d", step, len(events)), " ×1"))
	}
	return nil
}
