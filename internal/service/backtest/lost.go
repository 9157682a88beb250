package backtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/pattern"
)

// This file explains why a draft loses an alert of the live rule, also if the draft has another key.

const (
	// alertEvents bounds the events of a window from which its keys are worked out, and listedKeys the keys that a reply has.
	alertEvents = 1000
	listedKeys  = 20
)

// lostAlert is a match of the live rule.
type lostAlert struct {
	time      time.Time
	positions map[uint64]bool
	// events have nothing redacted.
	events []json.RawMessage
}

func (t *turn) explainLost(ctx context.Context, src Source, q Question) (model.Explanation, error) {
	alert, err := t.findAlert(ctx, src, q)
	if err != nil {
		return model.Explanation{}, err
	}
	keys, err := keysOfEvents(src.settings(nil, q.Lists), q.Rule, alert.events)
	if err != nil {
		return model.Explanation{}, err
	}
	if len(keys) == 0 {
		return model.Explanation{
			Rule: q.Rule.ID, WhatIf: true, Moments: []model.Moment{}, Notes: []string{}, History: &model.History{Source: src.Settings.Source},
			Caveats: []string{whatIfCaveat, "The draft's key, " + explain.KeyText(q.Rule) + ", is nil on each of the alert's events, so the draft passes over them."},
		}, nil
	}
	q.Key, q.Until = keys[0].parts, alert.time
	if q.Through == "" {
		q.Keep = alert.positions
	}
	result, _, err := t.replay(ctx, src, q)
	for _, key := range keys[:min(len(keys), listedKeys)] {
		result.Keys = append(result.Keys, key.shown)
	}
	if len(keys) > 1 {
		result.Caveats = append(result.Caveats, fmt.Sprintf("The draft's key, %s, puts the alert's %s under %d keys, which it matches apart. This is %q, which has %d of them.",
			explain.KeyText(q.Rule), quantity.Count(len(alert.events), "event", "events"), len(keys), strings.Join(keys[0].shown, ", "), keys[0].events))
	}
	return result, err
}

// findAlert runs the live rule as a backtest does, until it makes the record.
func (t *turn) findAlert(ctx context.Context, src Source, q Question) (alert lostAlert, err error) {
	at := slices.IndexFunc(src.Settings.Rules, func(r engine.Rule) bool { return r.ID == q.Rule.ID })
	if at < 0 {
		return alert, model.BadRequest("?lost=: the source has no live rule %s", q.Rule.ID)
	}
	src.Settings.Redact = nil // nothing of this run is shown
	result, sought, err := t.replay(ctx, src, Question{
		Rule: src.Settings.Rules[at], Key: q.Key, Since: q.Since, Watermark: q.Watermark,
		Options: explain.Options{Limit: alertEvents, Unfolded: true, Record: q.Lost},
	})
	if err != nil {
		return alert, err
	}
	if sought == nil {
		return alert, model.BadRequest("?lost=: the live rule makes no record with this id for the key; give the backtest's since, and the record's key")
	}
	var r struct {
		Start, Time time.Time
		Events      map[string][]json.RawMessage
	}
	err = json.Unmarshal(sought.Record, &r)
	alert = lostAlert{time: r.Time, positions: sought.Positions}
	for _, step := range slices.Sorted(maps.Keys(r.Events)) {
		alert.events = append(alert.events, r.Events[step]...)
	}
	for _, m := range result.Moments { // a window's record has no events
		if r.Events == nil && m.What == string(trace.Event) && !m.Time.Before(r.Start) {
			alert.events = append(alert.events, m.Event)
		}
	}
	if len(alert.events) == 0 && rule.KeyParts(q.Rule) != len(q.Key) && rule.KeyParts(q.Rule) > 0 {
		return alert, model.BadRequest("?lost=: the alert has no events to work the draft's key out from; give that key without lost")
	}
	return alert, err
}

// draftKey is a key that a draft gives some of an alert's events.
type draftKey struct {
	// shown is parts with its secrets masked.
	parts, shown []string
	events       int
}

// keysOfEvents returns the keys that a rule gives some events, the one with the most events first.
func keysOfEvents(settings engine.Config, draft engine.Rule, events []json.RawMessage) (keys []draftKey, err error) {
	shown, err := probeKeys(settings, draft, events)
	if err != nil {
		return nil, err
	}
	settings.Redact = nil
	unmasked, err := probeKeys(settings, draft, events)
	index := map[string]int{}
	for i, parts := range unmasked {
		joined := fmt.Sprintf("%q", parts)
		if _, found := index[joined]; !found {
			index[joined], keys = len(keys), append(keys, draftKey{parts: parts, shown: shown[i]})
		}
		keys[index[joined]].events++
	}
	slices.SortStableFunc(keys, func(a, b draftKey) int { return cmp.Compare(b.events, a.events) })
	return keys, err
}

// probeKeys has an engine work out each of a rule's keys on each event, by rules that match everything.
func probeKeys(settings engine.Config, draft engine.Rule, events []json.RawMessage) (keys [][]string, err error) {
	probing := plan.WithEntries(engine.DefaultConfig(), plan.EntriesOf(settings))
	probing.Lists, probing.Redact, probing.Workers = settings.Lists, settings.Redact, 1
	probing.Time.Mode, probing.Limits.Pattern, probing.Limits.BurstBytes = engine.IngestionTime, settings.Limits.Pattern, 0
	// A feature's value depends on all that came before, so a field that reads one is left out.
	fields := slices.DeleteFunc(slices.Clone(draft.Fields), func(f engine.Output) bool {
		return len(rule.Inputs(engine.Rule{Fields: []engine.Output{f}})) > 0
	})
	for i, key := range rule.Keys(draft) {
		probe := engine.Rule{
			ID: fmt.Sprint("key", i), Fields: fields, Key: key.Parts, KeyIsList: len(key.Parts) > 0,
			Pattern: pattern.Pattern{Elements: []pattern.Element{{Link: pattern.LinkBegin, Name: "any"}}},
		}
		if draft.SQL != "" {
			probe = queryProbe(key.Parts)
		}
		if len(rule.Inputs(probe)) > 0 {
			return nil, model.BadRequest("?lost=: the draft's key reads a feature, so it cannot be worked out; give that key without lost")
		}
		probing.Rules = append(probing.Rules, probe)
	}
	e, err := engine.New(probing)
	if err != nil {
		return nil, err
	}
	messages := make([]engine.Message, len(events))
	for i, event := range events {
		messages[i] = messageOf(event, uint64(i+1))
	}
	records, err := e.Process(messages)
	parts := rule.KeyParts(draft)
	for _, record := range append(records, e.End()...) {
		var r struct{ Key explain.RecordKey }
		if record.Kind == engine.Match {
			_ = json.Unmarshal(record.JSON, &r) // the engine has made it
			keys = append(keys, r.Key[:parts])
		}
	}
	return keys, err
}

// queryProbe returns a query that has a row for each event, under a key.
func queryProbe(key []string) engine.Rule {
	var partition string
	if len(key) > 0 {
		partition = "PARTITION BY " + strings.Join(key, ", ")
	}
	return engine.Rule{ID: "key", SQL: "SELECT COUNT(*) OVER (" + partition + " ORDER BY _time ROWS CURRENT ROW) FROM events"}
}

// messageOf returns an event as a record shows it, with as much of its envelope as that has.
func messageOf(event json.RawMessage, position uint64) engine.Message {
	var envelope struct {
		Subject string            `json:"_subject"`
		Headers map[string]string `json:"_headers"`
	}
	_ = json.Unmarshal(event, &envelope) // the event may have fields of its own with these names
	m := engine.Message{Data: event, Position: position, Stamp: time.Unix(0, int64(position)), Subject: envelope.Subject, Headers: map[string][]string{}}
	for name, value := range envelope.Headers {
		m.Headers[name] = []string{value}
	}
	return m
}
