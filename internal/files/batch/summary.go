package batch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

// maxRuleLines keeps the counts in view when a thousand rules share a mistake.
const maxRuleLines = 20

// Summary is what a run did.
type Summary struct {
	Status  engine.Status
	Elapsed time.Duration
	// FirstInvalid is the position and the reason of the first invalid event.
	FirstInvalid string
	// Notes say what was assumed in reading the files.
	Notes []string
	// bursting has the ids of the rules that lost records to the burst limit.
	bursting map[string]bool
	// query is Job.Query.
	query string
	rules []engine.Rule
}

// AllInvalid reports whether there was input, and none of it an event.
func (s Summary) AllInvalid() bool {
	return s.Status.Messages > 0 && s.Status.Invalid == s.Status.Messages
}

// String returns the counts, and a line for each thing that may be a mistake. It is safe to print on a terminal.
func (s Summary) String() string {
	lines := append([]string{s.counts()}, s.Notes...)
	if s.FirstInvalid != "" {
		lines = append(lines, "first invalid event, at "+s.FirstInvalid)
	}
	if s.Status.Late > 0 {
		fate := "reach only windows with allowedLateness"
		if s.query != "" {
			fate = "are in no row"
		}
		lines = append(lines, "late events "+fate+"; a larger --out-of-orderness, or inf, takes them in")
	}
	if s.Status.Duplicates > 0 {
		lines = append(lines, "dedupe dropped "+quantity.Count(s.Status.Duplicates, "retry", "retries"))
	}
	if s.Status.Forced > 0 {
		lines = append(lines, fmt.Sprintf("a full buffer forced the watermark forward %s; raise --max-buffer-bytes",
			quantity.Count(s.Status.Forced, "time", "times")))
	}
	lines = append(lines, plan.DescribeUnseen(s.Status.UnseenFields)...)
	var ruleLines []string
	for _, r := range s.Status.Rules {
		ruleLines = append(ruleLines, s.warnings(r)...)
	}
	if len(ruleLines) > maxRuleLines {
		ruleLines = append(ruleLines[:maxRuleLines], fmt.Sprintf("and %d more about rules", len(ruleLines)-maxRuleLines))
	}
	var text strings.Builder
	for _, line := range append(lines, ruleLines...) {
		text.WriteString(printable.Text(line) + "\n")
	}
	return text.String()
}

func (s Summary) counts() string {
	var matches, timeouts uint64
	for _, r := range s.Status.Rules {
		if !r.Unreported {
			matches += r.Matches
			timeouts += r.Timeouts
		}
	}
	rate := float64(s.Status.Messages) / max(s.Elapsed, time.Microsecond).Seconds()
	found := quantity.Count(matches, "match", "matches") + ", " + quantity.Count(timeouts, "timeout", "timeouts")
	if s.query != "" {
		found = quantity.Count(matches, "row", "rows")
	}
	return fmt.Sprintf("%s, %s, %d late, %d invalid in %.2f s (%.0f events/s)",
		quantity.Count(s.Status.Messages, "event", "events"), found, s.Status.Late, s.Status.Invalid, s.Elapsed.Seconds(), rate)
}

func (s Summary) warnings(r engine.RuleStatus) (lines []string) {
	name, failure, seeRecords := "rule "+r.ID, "condition error", ", as its overflow records say"
	if s.query != "" {
		seeRecords = ""
	}
	if r.ID == s.query {
		name, failure = "query", "error"
	}
	warn := func(format string, args ...any) {
		lines = append(lines, name+": "+fmt.Sprintf(format, args...))
	}
	if len(r.UnseenFields) > 0 && s.Status.Messages > s.Status.Invalid {
		warn("no event had %s; check the spelling%s", strings.Join(r.UnseenFields, ", "), s.otherMeaning(r))
	}
	if len(r.SilentInputs) > 0 {
		warn("got nothing from %s, as a shadow rule feeds only shadow rules", strings.Join(r.SilentInputs, ", "))
	}
	if r.Errors > 0 {
		on := ""
		if r.LastErrorEvent != "" {
			on = ", on " + printable.Short(r.LastErrorEvent)
		}
		warn("%s; the last: %s%s", quantity.Count(r.Errors, failure, failure+"s"), printable.Short(r.LastError), on)
	}
	if r.MixedTypes > 0 {
		warn("met mixed types %s (mixedTypes): %s", quantity.Count(r.MixedTypes, "time", "times"), strings.Join(r.MixedTypesAdvice, "; also, "))
	}
	for _, name := range r.AmbiguousFields {
		warn("an event had both %s and event.%[1]s, and the rule reads the first; for the second, write event.event.%[1]s", name)
	}
	if r.NilKeys > 0 {
		warn("passed over %s with no key", quantity.Count(r.NilKeys, "event", "events"))
	}
	if s.bursting[r.ID] {
		warn("dropped %s of state or records; raise --max-burst-bytes, --max-attempts or --max-state-bytes%s",
			quantity.Count(r.Dropped, "piece", "pieces"), seeRecords)
	} else if r.Dropped > 0 {
		warn("dropped %s; raise --max-attempts or --max-state-bytes%s",
			quantity.Count(r.Dropped, "attempt or window", "attempts or windows"), seeRecords)
	}
	return lines
}

// otherMeaning says what one of a rule's unseen fields may have been meant as, or is empty.
func (s Summary) otherMeaning(r engine.RuleStatus) string {
	var sql string
	if at := slices.IndexFunc(s.rules, func(rule engine.Rule) bool { return rule.ID == r.ID }); at >= 0 {
		sql = s.rules[at].SQL
	}
	for _, name := range r.UnseenFields {
		if strings.Contains(sql, `"`+name+`"`) {
			return fmt.Sprintf(", or write '%s' for a text, since double quotes name a column", name)
		}
		if list, found := strings.CutSuffix(name, ".length"); found && sql == "" {
			return fmt.Sprintf(", or write len(%s) for a length", list)
		}
	}
	if sql == "" && slices.ContainsFunc(r.UnseenFields, func(name string) bool { return strings.Contains(name, ".") }) {
		return `, or write any(xs, .y == "z") where a path leads through a list`
	}
	return ""
}
