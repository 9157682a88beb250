package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/text/quantity"
)

func (x *Explainer) notes() []string {
	notes := []string{}
	status := x.Engine.Status()
	switch {
	case x.stopped != nil:
		notes = append(notes, fmt.Sprintf("The explanation stopped early, and leaves out all after its last moment: %v. %s", x.stopped, MemoryAdvice))
	case status.Messages == 0:
		notes = append(notes, "There are no events to explain.")
	case x.result.Events == 0:
		notes = append(notes, x.unknownKey())
	case !x.offered:
		notes = append(notes, "None of the key's events reached the rule.")
	}
	if x.result.Omitted > 0 {
		notes = append(notes, fmt.Sprintf("The explanation is cut: it leaves out the first %d of its %d moments.",
			x.result.Omitted, x.result.Omitted+len(x.result.Moments)))
	}
	if x.cutWithin {
		notes = append(notes, "The explanation is cut: some moments did more than is listed.")
	}
	notes = slices.Concat(notes, SourceNotes(status), RuleNotes(status, status.Rules[0]))
	if dropped := status.Rules[0].Dropped; dropped > 0 {
		notes = append(notes, DroppedNote(dropped, x.droppedRecords()))
	}
	return notes
}

// droppedRecords reports whether the burst limit is known to have dropped records: of this key, or lately of any.
func (x *Explainer) droppedRecords() bool {
	p := (*pipeline.Pipeline)(x.Engine)
	return x.burst || p.Unreported(x.rule.ID, record.BurstLimit)+p.Unreported(x.rule.ID, record.MatchLimit) > 0
}

// unknownKey does not repeat the key, which may be a secret.
func (x *Explainer) unknownKey() string {
	text := "No event has this key"
	if len(x.rule.Key) == 0 {
		text = "No event is valid"
	}
	if !x.options.Until.IsZero() {
		text += " up to " + timeText(x.options.Until)
	}
	switch {
	case len(x.rule.Key) == 0:
		return text + "."
	case slices.Contains(x.key, redact.Mask):
		return text + ". Records hide a redacted key; give its real value."
	}
	return text + ". The rule's key is " + listed(x.rule.Key, "and") + "."
}

// SourceNotes says in sentences what kept events from every rule.
func SourceNotes(s engine.Status) (notes []string) {
	if s.Invalid > 0 {
		notes = append(notes, fmt.Sprintf("%d of %s could not be read as an event with a time.", s.Invalid, quantity.Count(s.Messages, "message", "messages")))
	}
	if s.Forced > 0 {
		notes = append(notes, "A full buffer forced time forward, which may have made events late.")
	}
	return notes
}

// RuleNotes says in sentences what may be a mistake in a rule. Its figures are of all keys.
func RuleNotes(s engine.Status, r engine.RuleStatus) (notes []string) {
	if len(r.UnseenFields) > 0 && s.Messages > s.Invalid {
		notes = append(notes, "The rule reads "+strings.Join(r.UnseenFields, ", ")+", which no event has; check the spelling.")
	}
	if r.Errors > 0 {
		notes = append(notes, fmt.Sprintf("An expression failed %s, over all keys. The last failure: %s.",
			quantity.Count(r.Errors, "time", "times"), shorten(r.LastError)))
	}
	if r.NilKeys > 0 {
		notes = append(notes, "The rule passed over "+quantity.Count(r.NilKeys, "event", "events")+" with no key.")
	}
	return notes
}

// DroppedNote says that limits have dropped some of a rule's state, and perhaps of its records.
func DroppedNote(dropped uint64, records bool) string {
	if !records {
		return "A limit on state dropped " + quantity.Count(dropped, "attempt or window", "attempts or windows") +
			", over all keys, so matches may be missing."
	}
	return "Limits dropped " + quantity.Count(dropped, "attempt, window or record", "attempts, windows or records") +
		", over all keys, so matches may be missing."
}

// MemoryAdvice follows a note that a rule has run out of memory.
const MemoryAdvice = "A key has too much open at once; narrow the first step, shorten within, or bound the loops."
