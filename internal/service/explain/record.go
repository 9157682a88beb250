package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	records "github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/text/quantity"
)

// RecordText says in one line what a rule's record is, without its key. The line may hold control characters.
func RecordText(record json.RawMessage) string {
	var r struct {
		Kind       engine.Kind
		Start      string
		Time       string
		Events     json.RawMessage
		WaitingFor []string
		Data       json.RawMessage
		Window     *struct{ End string }
		Update     int
		Truncated  bool
		Dropped    int
		Reason     string
		Message    string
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
	if steps := stepCounts(string(r.Events)); len(steps) > 0 {
		text += " [" + strings.Join(steps, ", ") + "]"
	}
	if r.Truncated && r.Kind == engine.Match {
		text += ", truncated to the ends of each step"
	}
	if len(r.WaitingFor) > 0 {
		text += ", waiting for " + listed(r.WaitingFor, "or")
	}
	switch limit := records.Limit(r.Reason); {
	case limit == records.BurstLimit:
		text += ": limits.burstBytes dropped " + quantity.Count(r.Dropped, "timeout", "timeouts")
	case limit == records.MatchLimit:
		text += ": the limit on truncated matches dropped " + quantity.Count(r.Dropped, "match", "matches")
	case r.Dropped > 0:
		text += ": a limit dropped " + quantity.Count(r.Dropped, "attempt or window", "attempts or windows")
	}
	if r.Kind == engine.Resolved && r.Reason != "" {
		text += " (" + r.Reason + ")"
	}
	return because(because(text, shorten(r.Message)), shorten(string(r.Data)))
}

// stepCounts returns a record's events as texts such as "probes ×3", in the pattern's order, which a map would lose.
func stepCounts(events string) (steps []string) {
	if !strings.HasPrefix(events, "{") {
		return nil
	}
	for step, taken := range event.FromRaw(events).Root().Members() {
		count := len(slices.Collect(taken.Elements()))
		steps = append(steps, strings.TrimSuffix(fmt.Sprintf("%s ×%d", step, count), " ×1"))
	}
	return steps
}
