package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/text/quantity"
)

// caveats says where the replay and the published records differ.
func (x *Explainer) caveats() (caveats []string) {
	const causes = "Something that it cannot know differed then, such as state from before its start, a list or a limit."
	if x.takesRows {
		caveats = append(caveats, "This follows the query's last stage, which takes the rows of the stage before. To follow an inner query, make it a rule of its own.")
	}
	if x.unpublished > 0 {
		caveats = append(caveats, fmt.Sprintf("The replay makes %s that the rule did not publish, and those do not count. %s", recordCount(x.unpublished), causes))
	}
	if x.unreplayed > 0 {
		caveats = append(caveats, fmt.Sprintf("The rule published %s that the replay does not make, and those count. %s", recordCount(x.unreplayed), causes))
	}
	if x.unconfirmed > 0 {
		caveats = append(caveats, fmt.Sprintf("The stream CEP cannot confirm %s of the replay, which may or may not have been published.", recordCount(x.unconfirmed)))
	}
	return caveats
}

func recordCount(n int) string { return quantity.Count(n, "record", "records") }

func (x *Explainer) notes() []string {
	notes := []string{}
	status := x.Engine.Status()
	switch {
	case x.stopped != nil:
		notes = append(notes, fmt.Sprintf("The explanation stopped early, and leaves out all after its last moment: %v. %s", x.stopped, MemoryAdvice))
	case status.Messages == 0 && x.result.Events == 0:
		notes = append(notes, "There are no events to explain.")
	case x.result.Events == 0:
		notes = append(notes, x.unknownKey())
	case !x.offered:
		notes = append(notes, "None of the key's events reached the rule.")
	}
	if total := x.result.Omitted; total > 0 {
		for _, m := range x.result.Moments {
			total += spanOf(m).Count
		}
		notes = append(notes, fmt.Sprintf("The explanation is cut: it leaves out the first %d of its %d moments.", x.result.Omitted, total))
	}
	if x.options.Through != "" && x.lastTime.IsZero() && x.stopped == nil {
		notes = append(notes, "No moment has the id "+x.options.Through+", so these are the latest. Its event may have left the stream.")
	}
	if x.rule.NoReport && x.result.Matches+x.result.Timeouts > 0 {
		notes = append(notes, "The rule has report: false, so its records go only to the rules that read it, and are not published.")
	}
	if x.cutWithin {
		notes = append(notes, "The explanation is cut: some moments did more than is listed.")
	}
	notes = append(notes, SourceNotes(status)...)
	for _, r := range status.Rules {
		if r.ID != x.rule.ID {
			notes = append(notes, InputNotes(status, r)...)
			continue
		}
		notes = append(notes, RuleNotes(status, r)...)
		if r.Dropped > 0 {
			notes = append(notes, DroppedNote(r.Dropped, x.droppedRecords()))
		}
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
	keyless, from := rule.KeyParts(x.rule) == 0, rule.FromOf(x.rule)
	switch {
	case x.takesRows:
		text = "No row of the inner query has this key"
	case len(from) > 0 && keyless:
		text = "The rule reads " + listed(from, "and") + ", and there is no such record"
	case len(from) > 0:
		text = "No record of " + listed(from, "or") + " has this key"
	case keyless:
		text = "No event is valid"
	}
	if !x.options.Until.IsZero() {
		text += " up to " + timeText(x.options.Until)
	}
	switch {
	case keyless:
		return text + "."
	case slices.Contains(x.key, redact.Mask):
		return text + ". Records hide a redacted key; give its real value."
	}
	return text + ". The rule's key is " + KeyText(x.rule) + "."
}

// SourceNotes says in sentences what kept events from every rule.
func SourceNotes(s engine.Status) (notes []string) {
	if s.Invalid > 0 {
		notes = append(notes, fmt.Sprintf("%d of %s could not be read as an event with a time.", s.Invalid, quantity.Count(s.Messages, "message", "messages")))
	}
	for _, clause := range plan.DescribeUnseen(s.UnseenFields) {
		notes = append(notes, strings.ToUpper(clause[:1])+clause[1:]+".")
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
	if failures := r.Errors - r.EarlierErrors; failures > 0 {
		notes = append(notes, fmt.Sprintf("An expression failed %s, over all keys. The last failure: %s.",
			quantity.Count(failures, "time", "times"), shorten(r.LastError)))
	}
	if mixed := r.MixedTypes - r.EarlierMixedTypes; mixed > 0 {
		notes = append(notes, fmt.Sprintf("The rule met mixed types %s, over all keys: %s.",
			quantity.Count(mixed, "time", "times"), strings.Join(r.MixedTypesAdvice, ". Also, ")))
	}
	for _, name := range r.AmbiguousFields {
		notes = append(notes, "An event has both "+name+" and event."+name+". The rule reads the first; for the second, write event.event."+name+".")
	}
	if len(r.SilentInputs) > 0 {
		notes = append(notes, "The rule gets nothing from "+listed(r.SilentInputs, "and")+": an input that is paused gives nothing, and a shadow feeds only shadows.")
	}
	if r.Uncovered && !r.ReportsFrom.IsZero() {
		notes = append(notes, "The events do not cover the rule's warmup, so it gives nothing until "+timeText(r.ReportsFrom)+".")
	}
	if r.NilKeys > 0 {
		notes = append(notes, "The rule passed over "+quantity.Count(r.NilKeys, "event", "events")+" with no key.")
	}
	return notes
}

// InputNotes is RuleNotes for a rule that is only read by the one in question.
func InputNotes(s engine.Status, r engine.RuleStatus) []string {
	notes := RuleNotes(s, r)
	if r.Dropped > 0 {
		notes = append(notes, DroppedNote(r.Dropped, true))
	}
	for i, note := range notes {
		notes[i] = "Of the input " + r.ID + ": " + note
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
