package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/text/quantity"
)

// CheckKey says why some texts cannot be a key of the rule.
func CheckKey(r engine.Rule, key []string) error {
	switch parts := rule.KeyParts(r); {
	case parts == 0 && strings.Join(key, "") != "":
		return fmt.Errorf("rule %s has no key, so give none", r.ID)
	case parts == 1 && len(key) != 1:
		return fmt.Errorf("give one value of %s, the key of rule %s", KeyText(r), r.ID)
	case parts > 1 && len(key) != parts:
		return fmt.Errorf("the key of rule %s has %d parts, so give one each for %s, in that order", r.ID, parts, KeyText(r))
	}
	return nil
}

// KeyText names a rule's key, or the different keys of its steps.
func KeyText(r engine.Rule) string {
	var keys []string
	for _, key := range rule.Keys(r) {
		keys = append(keys, listed(key.Parts, "and"))
	}
	return listed(keys, "or")
}

// KeySummary says in words what a live rule holds for a key.
func KeySummary(r engine.Rule, state engine.KeyState) []string {
	lines := openLines(state)
	switch {
	case r.Paused:
		return append(lines, "the rule is paused, and so waits for nothing")
	case hasInnerParts(r) && len(lines) == 0:
		return []string{"the query's last stage holds nothing for this key, though an earlier one may"}
	case len(lines) == 0:
		return []string{"the rule holds nothing for this key: it has had no event that is still of use"}
	}
	return lines
}

func hasInnerParts(r engine.Rule) bool {
	query := rule.QueryOf(r)
	return query != nil && len(query.Parts) > 1
}

// openLines says what a key waits for. It is empty if that is nothing.
func openLines(s engine.KeyState) (lines []string) {
	for _, a := range s.Attempts[:min(len(s.Attempts), listedAttempts)] {
		var waits []string
		for _, w := range a.WaitingFor {
			waits = append(waits, waitText(w))
		}
		lines = append(lines, fmt.Sprintf("the attempt begun at %s waits %s", timeText(a.Start), listed(slices.Compact(waits), "or")))
	}
	if more := s.Open - len(lines); more > 0 {
		lines = append(lines, "and "+quantity.Count(more, "more attempt", "more attempts"))
	}
	if s.Held > 0 {
		lines = append(lines, quantity.Count(s.Held, "match is", "matches are")+" held while an older attempt may yet win")
	}
	if s.Window != nil {
		lines = append(lines, fmt.Sprintf("a window has been open since %s; its next deadline is %s", timeText(s.Window.Since), timeText(s.Window.Next)))
	}
	if len(s.Values) > 0 {
		lines = append(lines, "its aggregates are "+valuesText(s.Values))
	}
	if s.Firing != "" {
		lines = append(lines, "the key is firing")
	}
	if !s.SuppressedUntil.IsZero() {
		lines = append(lines, "matches are suppressed until "+timeText(s.SuppressedUntil))
	}
	return lines
}

func waitText(w engine.Wait) string {
	text := "for " + w.Step
	if w.Step == "" {
		text = "to become a match"
	}
	if !w.Until.IsZero() {
		text += " until " + timeText(w.Until)
	}
	if len(w.Unless) > 0 {
		text += " (unless " + listed(w.Unless, "or") + " comes first)"
	}
	return text
}
