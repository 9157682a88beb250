package api

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/pattern"
)

// diagram is the reply of GET /v1/rules/{id}/steps: a rule as data. Durations are texts, as in a rule file.
type diagram struct {
	ID      string   `json:"id"`
	Version int      `json:"version"`
	Filter  string   `json:"filter,omitempty"`
	Key     []string `json:"key"`
	From    []string `json:"from,omitempty"`
	Fields  []output `json:"fields,omitempty"`
	// A pattern rule has these.
	Elements []element `json:"elements,omitempty"`
	Within   string    `json:"within,omitempty"`
	Skip     string    `json:"skip,omitempty"`
	SkipStep string    `json:"skipStep,omitempty"`
	// A window rule or a feature has these.
	Window     *windowSpec `json:"window,omitempty"`
	Feature    *span       `json:"feature,omitempty"`
	Aggregates []aggregate `json:"aggregates,omitempty"`
	Keys       string      `json:"keys,omitempty"`
	// A query has these. Its Key is that of the last.
	Stages []sql.Stage `json:"stages,omitempty"`
	TTL    string      `json:"ttl,omitempty"`

	Having   string `json:"having,omitempty"`
	For      string `json:"for,omitempty"`
	Resolve  string `json:"resolve,omitempty"`
	Suppress string `json:"suppress,omitempty"`
	Allow    int    `json:"allow,omitempty"`
	Remind   string `json:"remind,omitempty"`
	AlertOn  string `json:"alertOn,omitempty"`
	Message  string `json:"message,omitempty"`
	// LabelsFrom has the labels that are worked out from a match.
	LabelsFrom map[string]string `json:"labelsFrom,omitempty"`
}

// element is a step, which has a name, or a group.
type element struct {
	Link  pattern.Link `json:"link"`
	Name  string       `json:"name,omitempty"`
	Group []element    `json:"group,omitempty"`
	Where string       `json:"where,omitempty"`
	Key   []string     `json:"key,omitempty"`
	// Max is nil for no maximum.
	Min               int    `json:"min"`
	Max               *int   `json:"max"`
	Optional          bool   `json:"optional,omitempty"`
	Consecutive       bool   `json:"consecutive,omitempty"`
	AllowCombinations bool   `json:"allowCombinations,omitempty"`
	Greedy            bool   `json:"greedy,omitempty"`
	Until             string `json:"until,omitempty"`
	Within            string `json:"within,omitempty"`
	Gap               string `json:"gap,omitempty"`
	// Reached and Open are those of [engine.StepStatus], and 0 for a group or a negation.
	Reached uint64 `json:"reached"`
	Open    int    `json:"open"`
}

// windowSpec has the keys of a rule file's window. Every is a duration, or for a count window a number as text.
type windowSpec struct {
	Tumbling        string `json:"tumbling,omitempty"`
	Sliding         string `json:"sliding,omitempty"`
	Session         string `json:"session,omitempty"`
	Count           int    `json:"count,omitempty"`
	Global          bool   `json:"global,omitempty"`
	Every           string `json:"every,omitempty"`
	Offset          string `json:"offset,omitempty"`
	Zone            string `json:"zone,omitempty"`
	Trigger         string `json:"trigger,omitempty"`
	Purge           bool   `json:"purge,omitempty"`
	Keep            int    `json:"keep,omitempty"`
	AllowedLateness string `json:"allowedLateness,omitempty"`
	TTL             string `json:"ttl,omitempty"`
	Empty           string `json:"empty,omitempty"`
}

type output struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// aggregate has a span only if that is its own.
type aggregate struct {
	output
	span
}

type span struct {
	Over  string `json:"over,omitempty"`
	Every string `json:"every,omitempty"`
}

func spanOf(s engine.Span) span { return span{durationText(s.Over), durationText(s.Every)} }

func diagramOf(r engine.Rule, steps []engine.StepStatus) diagram {
	counters := map[string]engine.StepStatus{}
	for _, step := range steps {
		counters[step.Name] = step
	}
	d := diagram{
		ID: r.ID, Version: max(r.Version, 1), Filter: r.Filter, Key: keyTexts(r), From: rule.FromOf(r), Keys: r.ExpectedKeys,
		Elements: elementsOf(r.Pattern.Elements, counters), Within: durationText(r.Pattern.Within),
		Skip: string(r.Pattern.Skip.Strategy), SkipStep: r.Pattern.Skip.Step, Window: windowSpecOf(r.Window),
		Having: r.Having, For: durationText(r.For), Resolve: r.Resolve, Suppress: durationText(r.Suppress.For),
		Allow: r.Suppress.Allow, Remind: durationText(r.Remind), Message: r.Message, LabelsFrom: r.LabelsFrom,
	}
	if query := rule.QueryOf(r); query != nil {
		d.Stages, d.TTL = query.Stages(), durationText(r.TTL)
	}
	if r.AlertOnTimeout {
		d.AlertOn = "timeout"
	}
	for _, a := range r.Aggregates {
		d.Aggregates = append(d.Aggregates, aggregate{output(a), spanOf(r.Spans[a.Name])})
	}
	for _, field := range r.Fields {
		d.Fields = append(d.Fields, output(field))
	}
	if r.Feature != nil {
		d.Feature = new(spanOf(*r.Feature))
	}
	return d
}

// keyTexts returns a text for each part of a rule's keys, such as "to or from" where its steps have different ones.
func keyTexts(r engine.Rule) []string {
	texts, keys := []string{}, rule.Keys(r)
	for i := range keys[0].Parts {
		var parts []string
		for _, key := range keys {
			if !slices.Contains(parts, key.Parts[i]) {
				parts = append(parts, key.Parts[i])
			}
		}
		texts = append(texts, strings.Join(parts, " or "))
	}
	return texts
}

func elementsOf(list []pattern.Element, counters map[string]engine.StepStatus) (elements []element) {
	for _, e := range list {
		count := e.Count()
		shown := element{
			Link: e.Link, Name: e.Name, Group: elementsOf(e.Group, counters), Where: e.Where, Key: e.Key, Min: count.Min,
			Optional: e.Optional, Consecutive: e.Consecutive, AllowCombinations: e.AllowCombinations, Greedy: e.Greedy,
			Until: e.Until, Within: durationText(e.Within), Gap: durationText(e.Gap),
			Reached: counters[e.Name].Reached, Open: counters[e.Name].Open,
		}
		if count.Max != pattern.Unbounded {
			shown.Max = &count.Max
		}
		elements = append(elements, shown)
	}
	return elements
}

func windowSpecOf(w *engine.Window) *windowSpec {
	if w == nil {
		return nil
	}
	spec := &windowSpec{
		Tumbling: durationText(w.Tumbling), Sliding: durationText(w.Sliding), Session: durationText(w.Session),
		Count: w.Count, Global: w.Global, Every: durationText(w.Every), Offset: durationText(w.Offset), Zone: w.Zone,
		Purge: w.Purge, Keep: w.Keep, AllowedLateness: durationText(w.AllowedLateness),
		TTL: durationText(w.TTL), Empty: durationText(w.Empty),
	}
	if w.Monthly {
		spec.Tumbling = "month"
	}
	if w.EveryCount > 0 {
		spec.Every = strconv.Itoa(w.EveryCount)
	}
	if w.OnEvent {
		spec.Trigger = "event"
	}
	return spec
}

// durationText is empty for no duration.
func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return quantity.Spell(d)
}
