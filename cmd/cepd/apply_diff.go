package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
)

// printDifferences shows how the files differ from what the service has. It leaves out what is simply new.
func printDifferences(out io.Writer, outcome model.Outcome) error {
	isNew := map[string]bool{}
	for _, rule := range outcome.Rules {
		isNew["rule "+rule.ID] = rule.State == "new"
	}
	for _, list := range outcome.Lists {
		isNew["list "+list.Name] = list.State == "new"
	}
	var text strings.Builder
	for _, d := range outcome.Differences {
		existed := d.Last != nil && d.Last.Action != d.Kind+".delete" // a rule that did not load is new too
		if isNew[d.Kind+" "+d.Name] && !existed && len(d.Undoes) == 0 {
			continue
		}
		for _, line := range describeDifference(d, outcome.DryRun) {
			text.WriteString(printable.Text(line) + "\n")
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func describeDifference(d model.Difference, dryRun bool) []string {
	live := fmt.Sprintf("--- %s %s in the service", d.Kind, d.Name)
	if d.Last != nil {
		live += ", " + describeChange(*d.Last)
	}
	lines := append([]string{live, fmt.Sprintf("+++ %s %s in the files", d.Kind, d.Name)}, diffLines(d.Diff)...)
	if d.Diff == "" && d.Detail != "" {
		lines = append(lines, "@@ "+d.Detail+" @@")
	}
	verb := "undoes"
	if dryRun {
		verb = "would undo"
	}
	for _, undone := range d.Undoes {
		lines = append(lines, fmt.Sprintf("! this %s a change in the console or the API: %s", verb, describeChange(undone)))
		if len(d.Undoes) > 1 { // to tell which line is whose
			for _, line := range model.UndoneLines(undone.Diff, d.Diff) {
				lines = append(lines, "!   "+line)
			}
		}
	}
	return append(lines, "")
}

func diffLines(diff string) []string {
	return strings.FieldsFunc(diff, func(r rune) bool { return r == '\n' })
}

func describeChange(c model.Change) string {
	_, verb, _ := strings.Cut(c.Action, ".")
	return fmt.Sprintf("%sed by %s at %s", strings.TrimSuffix(verb, "e"), c.By, c.Time.Format(time.RFC3339))
}
