package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/pattern"
)

// sentence says what an effect is.
func sentence(e model.Effect, rule engine.Rule) string {
	text := clause(e, rule)
	if len(e.Attempts) == 0 && e.Count > 1 {
		text += fmt.Sprintf(" (%d times)", e.Count)
	}
	return text
}

func clause(e model.Effect, rule engine.Rule) string {
	whom := attemptsText(e)
	switch trace.What(e.What) {
	case trace.Filtered:
		return because("filtered out", e.Why)
	case trace.Late:
		return because("late", e.Why)
	case trace.Duplicate:
		return "dropped as a retry of an earlier event"
	case trace.Waiting:
		return "not matched yet: it waits for the watermark, which later events or a silence will move"
	case Paused, Absent:
		return because("not seen by the rule", e.Why)
	case Warming:
		if e.Step != "" {
			return because("no "+e.Step+" record is made", e.Why)
		}
		return because("it only fills the rule's state", e.Why)
	case Change:
		return e.Why
	case Recorded:
		return "the rule published this record, but the replay does not make it"
	case Unpublished:
		return because("the replay makes a record here that the rule did not publish", e.Why)
	case Unconfirmed:
		return "the replay makes a record here that is not in the stream CEP, which may no longer hold it"
	case trace.Taken:
		if begins(e) {
			return fmt.Sprintf("taken by %s, which starts %s", e.Step, whom)
		}
		return fmt.Sprintf("taken by %s, which makes %s", e.Step, whom)
	case trace.Passed, trace.Broken, trace.Until, trace.Negated, trace.Yielded:
		return refusal(e, whom+shortfall(e, rule))
	case trace.Expired:
		return fmt.Sprintf("time is up for %s to %s", whom, goal(e.Step))
	case trace.Ended:
		return "that ends " + whom
	case trace.Timeout:
		if rule.NoTimeouts {
			return "timed out: " + whom + "; the rule reports no timeouts"
		}
		return "timed out: " + whom
	case trace.Completed:
		return "complete: " + whom + "; the rule reports only the attempts that time out"
	case trace.Held:
		return "complete, but held while an older attempt may yet win: " + whom
	case trace.Tentative:
		return "complete, but the pattern prefers a way that is still open: " + whom
	case trace.Covered:
		if whom == "" {
			return "starts nothing, since an older attempt goes on in the same ways and would skip it"
		}
		return "that ends " + whom + ", since an older attempt goes on in the same ways and would skip it"
	case trace.Forgotten:
		return "the key has been silent for the ttl, so no row will follow " + whom
	case trace.Skipped:
		if rule.SQL != "" {
			return "dropped by AFTER MATCH SKIP, since an older match has its first row: " + whom
		}
		return fmt.Sprintf("dropped by the skip strategy %s: %s", rule.Pattern.Skip.Strategy, whom)
	case trace.Refused:
		if rule.SQL != "" && len(e.Attempts) == 0 {
			return because(rowText(e)+"; the row is dropped", e.Why)
		}
		if e.Values != nil {
			return because(windowText(e, rule)+"; refused by having", e.Why)
		}
		if rule.SQL != "" {
			return because("the row of "+whom+" is refused by WHERE", e.Why)
		}
		return because("the match of "+whom+" is refused by having", e.Why)
	case trace.Holds:
		if rule.SQL != "" {
			return rowText(e)
		}
		if rule.Having == "" {
			return windowText(e, rule)
		}
		return windowText(e, rule) + "; having holds"
	case trace.Updated:
		return "the feature is now " + valuesText(e.Values)
	case trace.Uncovered:
		return because("no record is made, since the rule has not yet covered its warmup", e.Why)
	case trace.Pending:
		if rule.SQL != "" {
			return "the row waits for any others of its time, which its frame includes"
		}
		return because("not firing yet", e.Why)
	case trace.Undecided:
		return because("the test decides nothing, so the key goes on firing or waiting", e.Why)
	case trace.Firing:
		if rule.Window != nil && rule.Resolve != "" && rule.Resolve != "true" {
			return "the key goes on firing, since resolve is not met"
		}
		return "no new match, since the key is firing already"
	case trace.Suppressed:
		return because("a match is suppressed", e.Why)
	default:
		return because(e.What, e.Why)
	}
}

// refusal says why a step does not take an event.
func refusal(e model.Effect, whom string) string {
	switch what := trace.What(e.What); {
	case whom == "" && what == trace.Yielded:
		return fmt.Sprintf("starts nothing at %s, since a greedy step takes it", e.Step)
	case whom == "" && what == trace.Until:
		return because(fmt.Sprintf("starts nothing at %s, whose until it meets", e.Step), e.Why)
	case whom == "":
		return because("starts nothing at "+e.Step, e.Why)
	case what == trace.Passed:
		return because(fmt.Sprintf("passed over by %s for %s", e.Step, whom), e.Why)
	case what == trace.Broken:
		return because(fmt.Sprintf("not taken by %s, which needed the very next event for %s", e.Step, whom), e.Why)
	case what == trace.Until:
		return because(fmt.Sprintf("meets an until, which keeps %s from taking it for %s", e.Step, whom), e.Why)
	case what == trace.Negated:
		return because(fmt.Sprintf("meets the negation %s, which blocks %s", e.Step, whom), e.Why)
	default:
		return fmt.Sprintf("a greedy step takes it, so %s can no longer %s", whom, goal(e.Step))
	}
}

// shortfall says why no later step is offered the event, where the attempts lack repeats of the effect's step.
// It leaves groups out, in which a step's events are those of several rounds.
func shortfall(e model.Effect, rule engine.Rule) string {
	at := slices.IndexFunc(rule.Pattern.Elements, func(step pattern.Element) bool { return !step.IsGroup() && step.Name == e.Step })
	if at < 0 || len(e.Attempts) == 0 || e.Count > len(e.Attempts) {
		return ""
	}
	needed := rule.Pattern.Elements[at].Count().Min
	for _, a := range e.Attempts {
		if last := a[len(a)-1]; last.Step != e.Step || last.Count >= needed {
			return ""
		}
	}
	return fmt.Sprintf(", still short of the %d that it needs", needed)
}

func goal(step string) string {
	if step == "" {
		return "finish"
	}
	return "go on with " + step
}

func because(text, why string) string {
	if why == "" {
		return text
	}
	return text + ": " + why
}

// attemptsText names an effect's attempts, as in "[probe #1 #2, cashout #4] and 2 more".
func attemptsText(e model.Effect) string {
	var names []string
	for _, a := range e.Attempts {
		names = append(names, attemptText(a))
	}
	if more := e.Count - len(e.Attempts); more > 0 && len(names) > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return listed(names, "and")
}

func attemptText(a model.Attempt) string {
	const shownPositions = 5
	var parts []string
	for _, taken := range a {
		part, positions := taken.Step, taken.Positions
		if taken.Count > shownPositions {
			part, positions = fmt.Sprintf("%s ×%d up to", part, taken.Count), positions[len(positions)-1:]
		}
		for _, position := range positions {
			part += fmt.Sprintf(" #%d", position)
		}
		parts = append(parts, part)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func windowText(e model.Effect, rule engine.Rule) string {
	var values []string
	for _, a := range rule.Aggregates {
		values = append(values, a.Name+" = "+shorten(string(e.Values[a.Name])))
	}
	text := "the window from " + timeText(e.Start) + " to " + timeText(e.End)
	if len(values) == 0 {
		return text + " is tested"
	}
	return text + " has " + strings.Join(values, ", ")
}

// rowText describes a query's window, or the frames of a row.
func rowText(e model.Effect) string {
	subject := "the row"
	if !e.End.IsZero() {
		subject = "the window from " + timeText(e.Start) + " to " + timeText(e.End)
	}
	if len(e.Values) == 0 {
		return subject + " is tested"
	}
	return subject + " has " + valuesText(e.Values)
}

// valuesText lists values by their names.
func valuesText(values map[string]json.RawMessage) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		texts = append(texts, name+" = "+shorten(string(values[name])))
	}
	return strings.Join(texts, ", ")
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func listed(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

func shorten(text string) string {
	const shownRunes = 200
	if utf8.RuneCountInString(text) <= shownRunes {
		return text
	}
	return fmt.Sprintf("%.*s…", shownRunes, text)
}
