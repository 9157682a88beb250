package backtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
)

// shownRecords is how many latest, gained and lost records the text lists.
const shownRecords = 3

// WriteText writes a result for a terminal, with control characters escaped.
func WriteText(w io.Writer, result model.Backtest) error {
	lines := slices.Clone(result.Caveats)
	for _, h := range result.Sources {
		line := fmt.Sprintf("Source %s: events %d, late %d, invalid %d, duplicates %d", h.Source, h.Messages, h.Late, h.Invalid, h.Duplicates)
		if h.Messages > 0 {
			line += fmt.Sprintf("; stored from %s to %s", h.From.Format(time.RFC3339), h.To.Format(time.RFC3339))
		}
		if h.Earlier > 0 {
			line += fmt.Sprintf("; %d earlier ones filled the state", h.Earlier)
		}
		lines = append(lines, line)
	}
	lines = append(lines, result.Notes...)
	for _, r := range result.Rules {
		lines = append(append(lines, ""), ruleLines(r)...)
	}
	out := bufio.NewWriter(w)
	for _, line := range lines {
		fmt.Fprintln(out, printable.Text(line))
	}
	return out.Flush()
}

func ruleLines(r model.RuleBacktest) []string {
	lines := []string{fmt.Sprintf("Rule %s: matches %d, timeouts %d, suppressed %d, resolved %d; events past its filter %d",
		r.ID, r.Matches, r.Timeouts, r.Suppressed, r.Resolved, r.Events)}
	if r.Reminders > 0 {
		lines[0] += fmt.Sprintf("; reminders %d", r.Reminders)
	}
	section := func(title string, rows ...string) {
		for _, row := range rows {
			lines = append(lines, fmt.Sprintf("  %-11s%s", title, row))
			title = ""
		}
	}
	if len(r.Reads) > 0 {
		section("no draft", "it is live, and reads "+strings.Join(r.Reads, ", "))
	}
	if r.Feature {
		lines[0] = fmt.Sprintf("Feature %s: events past its filter %d", r.ID, r.Events)
		section("note", r.Notes...)
		return lines
	}
	if r.Matches > 0 {
		section("over time", sparkline(r.Timeline), fmt.Sprintf("%s a bar, from %s",
			quantity.Spell(time.Duration(r.BucketSeconds)*time.Second), r.Timeline[0].Start.Format(time.RFC3339)))
	}
	section("funnel", funnelRows(r.Funnel)...)
	section("top keys", keyRows(r.TopKeys)...)
	matches := r.Samples[:min(uint64(len(r.Samples)), r.Matches, matchSamples)]
	section("latest", recordRows(matches[max(len(matches)-shownRecords, 0):])...)
	if c := r.Live; c == nil {
		section("live rule", "none has this id")
	} else {
		section("live rule", fmt.Sprintf("version %d has %d; the draft gains %d, loses %d and keeps %d, of which %d read differently",
			c.Version, c.Matches, c.Gained, c.Lost, c.Kept, c.Changed))
		section("gained", recordRows(c.GainedSamples)...)
		section("lost", recordRows(c.LostSamples)...)
		section("why lost", lostRows(r, c.LostSamples)...)
	}
	section("note", r.Notes...)
	return lines
}

func sparkline(buckets []model.Bucket) string {
	bars, most := []rune("·▁▂▃▄▅▆▇█"), uint64(1)
	for _, b := range buckets {
		most = max(most, b.Matches)
	}
	var line strings.Builder
	for _, b := range buckets {
		line.WriteRune(bars[(b.Matches*uint64(len(bars)-1)+most-1)/most])
	}
	return fmt.Sprintf("%s  (at most %d)", &line, most)
}

func funnelRows(steps []engine.StepStatus) (rows []string) {
	var most uint64
	for _, s := range steps {
		most = max(most, s.Reached)
	}
	for _, s := range steps {
		row := fmt.Sprintf("%*d reached %s", len(fmt.Sprint(most)), s.Reached, s.Name)
		if s.Open > 0 {
			row += fmt.Sprintf(" (%d still open)", s.Open)
		}
		rows = append(rows, row)
	}
	return rows
}

func keyRows(keys []model.KeyCount) (rows []string) {
	for _, k := range keys {
		rows = append(rows, fmt.Sprintf("%*d  %.200s", len(fmt.Sprint(keys[0].Matches)), k.Matches, k.Key))
	}
	return rows
}

// lostRows gives the command that explains the first lost alert.
func lostRows(rule model.RuleBacktest, records []json.RawMessage) []string {
	var r struct {
		ID  string
		Key explain.RecordKey
	}
	if len(records) == 0 || json.Unmarshal(records[0], &r) != nil {
		return nil
	}
	flag := "--rule"
	if len(rule.Reads) > 0 {
		flag = "--reader"
	}
	row := fmt.Sprintf("cepd explain --server URL --rules PATH --since WHEN %s %s --lost %s", flag, rule.ID, r.ID)
	for _, part := range r.Key {
		row += fmt.Sprintf(" --key %.200q", part)
	}
	return []string{row}
}

func recordRows(records []json.RawMessage) (rows []string) {
	for _, text := range records[:min(len(records), shownRecords)] {
		var r struct{ Key json.RawMessage }
		_ = json.Unmarshal(text, &r) // RecordText shows what cannot be read as it is
		rows = append(rows, fmt.Sprintf("%.200s  %s", r.Key, explain.RecordText(text)))
	}
	return rows
}
