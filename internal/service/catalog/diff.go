package catalog

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/cepd/cepd/internal/service/model"
)

// maxComparedBytes bounds the lists whose values are compared, since that happens under the lock.
const maxComparedBytes = 1 << 20

// textDiff returns the hunks of a unified diff.
func textDiff(old, text string) string {
	ended := func(text string) string {
		if text == "" || strings.HasSuffix(text, "\n") {
			return text
		}
		return text + "\n"
	}
	_, hunks, _ := strings.Cut(udiff.Unified("old", "new", ended(old), ended(text)), "+++ new\n")
	return hunks
}

// valuesDiff returns one hunk, with a line for each value that only one of two lists has. It is empty for large lists.
func valuesDiff(old, values string) string {
	if max(len(old), len(values)) > maxComparedBytes {
		return ""
	}
	before, after := valueLines(old), valueLines(values)
	var diff strings.Builder
	write := func(sign string, lines, others map[string]bool) {
		for _, line := range slices.Sorted(maps.Keys(lines)) {
			if !others[line] {
				diff.WriteString(sign + line + "\n")
			}
		}
	}
	write("-", before, after)
	write("+", after, before)
	if diff.Len() == 0 {
		return ""
	}
	return "@@ values @@\n" + diff.String()
}

// valueLines returns the elements of a JSON array, or the members of an object, each as one line.
func valueLines(values string) map[string]bool {
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(values)) // it has been read as JSON before
	var elements []json.RawMessage
	var members map[string]json.RawMessage
	if json.Unmarshal(compact.Bytes(), &elements) != nil {
		_ = json.Unmarshal(compact.Bytes(), &members)
	}
	lines := map[string]bool{}
	for _, element := range elements {
		lines[string(element)] = true
	}
	for key, value := range members {
		lines[string(model.KeyJSON([]string{key}, false))+": "+string(value)] = true
	}
	return lines
}

// differences returns what a transaction changes, each with who last changed it and whose changes it undoes.
func (tx *transaction) differences(before *State) (differences []model.Difference, err error) {
	changes := changesBetween(before, tx.State)
	if len(changes) == 0 {
		return nil, nil
	}
	past, err := before.trail.Changes("rule", "list")
	type target struct{ kind, name string }
	targetOf := func(c model.Change) target {
		kind, _, _ := strings.Cut(c.Action, ".")
		return target{kind, c.Target}
	}
	last, sinceFiles := map[target]*model.Change{}, map[target][]model.Change{}
	for _, c := range past {
		if c.Action == "rule.pause" || c.Action == "rule.resume" { // an upload leaves a pause as it is
			continue
		}
		last[targetOf(c)] = &c
		if c.Via == "" {
			sinceFiles[targetOf(c)] = append(sinceFiles[targetOf(c)], c)
		} else {
			delete(sinceFiles, targetOf(c))
		}
	}
	for _, c := range changes {
		t := targetOf(c)
		undone := slices.DeleteFunc(sinceFiles[t], func(earlier model.Change) bool { return !undoes(c, earlier) })
		differences = append(differences, model.Difference{Kind: t.kind, Name: t.name, Diff: c.Diff, Detail: c.Detail, Last: last[t], Undoes: undone})
	}
	return differences, err
}

// undoes reports whether a change takes away a line that an earlier one added, or brings back one that it took away.
// If either diff is not whole, it may.
func undoes(change, earlier model.Change) bool {
	if change.Detail == ownerChanged || earlier.Detail == ownerChanged {
		return false
	}
	return change.Diff == "" || earlier.Diff == "" || strings.HasSuffix(earlier.Diff, diffCut) || model.UndoneLines(earlier.Diff, change.Diff) != nil
}
