package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/text/quantity"
)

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
		text += ": a limit dropped " + quantity.Count(r.Dropped, "attempt or window", "attempts or windows")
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
