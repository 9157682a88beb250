package journal

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// This file is the stored form of a generation. The hash of its JSON names the generation in commits and checkpoints,
// so the order of the fields matters, and so does null against []. Give a new field omitzero, and old hashes stay valid.
// A document that uses the field is written with a higher version.

// generationVersion 2 has Input, Year, BurstBytes, the keys of steps and all of ruleAdditions.
// A document that uses none of them is written as version 1, so that it keeps its hash.
const generationVersion = 2

type document struct {
	Version int          `json:"version"`
	Time    storedTime   `json:"time"`
	Dedupe  storedDedupe `json:"dedupe"`
	Redact  []string     `json:"redact"`
	Limits  storedLimits `json:"limits"`
	Lists   []storedList `json:"lists"`
	Rules   []storedRule `json:"rules"`
	Input   storedInput  `json:"input,omitzero"`
}

type storedInput struct {
	Format   string `json:"Format,omitzero"`
	Parse    string `json:"Parse,omitzero"`
	EventsAt string `json:"EventsAt,omitzero"`
}

// storedList names the object with a list's values, which is stored once for all the generations that have the list.
type storedList struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
}

type storedTime struct {
	Mode           engine.TimeMode `json:"Mode"`
	Field          string          `json:"Field"`
	Unit           string          `json:"Unit"`
	Format         string          `json:"Format"`
	Zone           string          `json:"Zone"`
	Year           int             `json:"Year,omitzero"`
	OutOfOrderness time.Duration   `json:"OutOfOrderness"`
	Idle           time.Duration   `json:"Idle"`
	StallAfter     time.Duration   `json:"StallAfter"`
	MaxFuture      time.Duration   `json:"MaxFuture"`
	Lanes          []string        `json:"Lanes"`
}

type storedDedupe struct {
	By  string        `json:"By"`
	For time.Duration `json:"For"`
}

type storedLimits struct {
	EventBytes  int                 `json:"EventBytes"`
	EventDepth  int                 `json:"EventDepth"`
	Attempts    int                 `json:"Attempts"`
	BufferBytes int64               `json:"BufferBytes"`
	StateBytes  int64               `json:"StateBytes"`
	Pattern     storedPatternLimits `json:"Pattern"`
	BurstBytes  int64               `json:"BurstBytes,omitzero"`
}

type storedPatternLimits struct {
	Steps int `json:"Steps"`
	Count int `json:"Count"`
}

type storedRule struct {
	ID           string            `json:"ID"`
	Description  string            `json:"Description"`
	Version      int               `json:"Version"`
	Paused       bool              `json:"Paused"`
	Shadow       bool              `json:"Shadow"`
	Source       string            `json:"Source"`
	Filter       string            `json:"Filter"`
	Key          []string          `json:"Key"`
	KeyIsList    bool              `json:"KeyIsList"`
	Pattern      storedPattern     `json:"Pattern"`
	Window       *storedWindow     `json:"Window"`
	Aggregates   []storedOutput    `json:"Aggregates"`
	Having       string            `json:"Having"`
	NoTimeouts   bool              `json:"NoTimeouts"`
	Labels       map[string]string `json:"Labels"`
	Emit         []storedOutput    `json:"Emit"`
	Suppress     storedSuppress    `json:"Suppress"`
	For          time.Duration     `json:"For"`
	Resolve      string            `json:"Resolve"`
	ResolveAfter time.Duration     `json:"ResolveAfter"`
	ruleAdditions
}

// ruleAdditions holds the fields that a rule has from version 2 on.
type ruleAdditions struct {
	From           []string              `json:"From,omitzero"`
	Fields         []storedOutput        `json:"Fields,omitzero"`
	Feature        *storedSpan           `json:"Feature,omitzero"`
	Spans          map[string]storedSpan `json:"Spans,omitzero"`
	ExpectedKeys   string                `json:"ExpectedKeys,omitzero"`
	NoReport       bool                  `json:"NoReport,omitzero"`
	Warmup         time.Duration         `json:"Warmup,omitzero"`
	AlertOnTimeout bool                  `json:"AlertOnTimeout,omitzero"`
	LabelsFrom     map[string]string     `json:"LabelsFrom,omitzero"`
	Message        string                `json:"Message,omitzero"`
	Remind         time.Duration         `json:"Remind,omitzero"`
	SuppressAllow  int                   `json:"SuppressAllow,omitzero"`
	SQL            string                `json:"SQL,omitzero"`
	TTL            time.Duration         `json:"TTL,omitzero"`
}

type storedSpan struct {
	Over  time.Duration `json:"Over"`
	Every time.Duration `json:"Every"`
}

type storedPattern struct {
	Elements []storedElement `json:"Elements"`
	Within   time.Duration   `json:"Within"`
	Skip     storedSkip      `json:"Skip"`
}

type storedElement struct {
	Link              pattern.Link    `json:"Link"`
	Name              string          `json:"Name"`
	Group             []storedElement `json:"Group"`
	Where             string          `json:"Where"`
	Times             *storedCount    `json:"Times"`
	Optional          bool            `json:"Optional"`
	Consecutive       bool            `json:"Consecutive"`
	AllowCombinations bool            `json:"AllowCombinations"`
	Greedy            bool            `json:"Greedy"`
	Until             string          `json:"Until"`
	Within            time.Duration   `json:"Within"`
	Gap               time.Duration   `json:"Gap"`
	Key               []string        `json:"Key,omitzero"`
}

type storedCount struct {
	Min int `json:"Min"`
	Max int `json:"Max"`
}

type storedSkip struct {
	Strategy pattern.Strategy `json:"Strategy"`
	Step     string           `json:"Step"`
}

type storedWindow struct {
	Tumbling        time.Duration `json:"Tumbling"`
	Sliding         time.Duration `json:"Sliding"`
	Session         time.Duration `json:"Session"`
	Count           int           `json:"Count"`
	Global          bool          `json:"Global"`
	Every           time.Duration `json:"Every"`
	EveryCount      int           `json:"EveryCount"`
	Offset          time.Duration `json:"Offset"`
	Zone            string        `json:"Zone"`
	OnEvent         bool          `json:"OnEvent"`
	Purge           bool          `json:"Purge"`
	Keep            int           `json:"Keep"`
	AllowedLateness time.Duration `json:"AllowedLateness"`
	TTL             time.Duration `json:"TTL"`
	Empty           time.Duration `json:"Empty"`
	Monthly         bool          `json:"Monthly,omitzero"` // from version 2 on
}

type storedOutput struct {
	Name       string `json:"Name"`
	Expression string `json:"Expression"`
}

type storedSuppress struct {
	For time.Duration `json:"For"`
	By  []string      `json:"By"`
}

func readDocument(text string) (doc document, err error) {
	err = json.Unmarshal([]byte(text), &doc)
	if doc.Version > generationVersion {
		return doc, NewerFormat("its rules have", doc.Version, generationVersion)
	}
	if err != nil {
		return doc, fmt.Errorf("read the stored rules: %w", err)
	}
	return doc, nil
}

// NewerFormat returns the error for something that a newer cepd has stored. What reads like "its rules have".
func NewerFormat(what string, found, known int) error {
	return fmt.Errorf("%w: %s format %d, and this one reads up to %d", engine.ErrNewerFormat, what, found, known)
}

// documentOf leaves the lists out, as [document.settings] does, and has only an empty or nil list of rules.
func documentOf(c engine.Config) document {
	l, version := c.Limits, generationVersion
	if l.BurstBytes == 0 && c.Input == (engine.Input{}) && c.Time.Year == 0 && !slices.ContainsFunc(c.Rules, needsVersion2) {
		version = 1
	}
	return document{
		Version: version, Time: storedTime(c.Time), Dedupe: storedDedupe(c.Dedupe), Redact: c.Redact, Rules: convert(c.Rules[:0], storeRule),
		Input: storedInput(c.Input),
		Limits: storedLimits{
			EventBytes: l.EventBytes, EventDepth: l.EventDepth, Attempts: l.Attempts, BufferBytes: l.BufferBytes, StateBytes: l.StateBytes,
			BurstBytes: l.BurstBytes, Pattern: storedPatternLimits(l.Pattern),
		},
	}
}

func needsVersion2(r engine.Rule) bool {
	return !reflect.ValueOf(storeRule(r).ruleAdditions).IsZero() || hasStepKey(r.Pattern.Elements) || needsLaterWindows(r)
}

// needsLaterWindows reports whether a rule has a kind of window, an aggregate or a resolve that came with version 2.
func needsLaterWindows(r engine.Rule) bool {
	resolvesByAggregates := r.Resolve != "" && r.Resolve != "true"
	return r.Window != nil && (r.Window.Monthly || resolvesByAggregates) || slices.ContainsFunc(r.Aggregates, func(a engine.Output) bool {
		function, _, _ := cond.SplitCall(a.Expression)
		return function == "stddev" || function == "set"
	})
}

func hasStepKey(elements []pattern.Element) bool {
	return slices.ContainsFunc(elements, func(e pattern.Element) bool { return e.Key != nil || hasStepKey(e.Group) })
}

func (d document) settings() engine.Config {
	l := d.Limits
	return engine.Config{
		Time: engine.Time(d.Time), Dedupe: engine.Dedupe(d.Dedupe), Redact: d.Redact, Rules: convert(d.Rules, loadRule),
		Input: engine.Input(d.Input),
		Limits: engine.Limits{
			EventBytes: l.EventBytes, EventDepth: l.EventDepth, Attempts: l.Attempts, BufferBytes: l.BufferBytes, StateBytes: l.StateBytes,
			BurstBytes: l.BurstBytes, Pattern: pattern.Limits(l.Pattern),
		},
	}
}

func storeRule(r engine.Rule) storedRule {
	return storedRule{
		ID: r.ID, Description: r.Description, Version: r.Version, Paused: r.Paused, Shadow: r.Shadow,
		Source: r.Source, Filter: r.Filter, Key: r.Key, KeyIsList: r.KeyIsList,
		Pattern: storedPattern{Elements: convert(r.Pattern.Elements, storeElement), Within: r.Pattern.Within, Skip: storedSkip(r.Pattern.Skip)},
		Window:  (*storedWindow)(r.Window), Aggregates: convert(r.Aggregates, storeOutput), Having: r.Having,
		NoTimeouts: r.NoTimeouts, Labels: r.Labels, Emit: convert(r.Emit, storeOutput), Suppress: storedSuppress{r.Suppress.For, r.Suppress.By},
		For: r.For, Resolve: r.Resolve, ResolveAfter: r.ResolveAfter,
		ruleAdditions: ruleAdditions{
			From: r.From, Fields: convert(r.Fields, storeOutput), Feature: (*storedSpan)(r.Feature), Spans: convertValues(r.Spans, storeSpan),
			ExpectedKeys: r.ExpectedKeys, NoReport: r.NoReport, Warmup: r.Warmup,
			AlertOnTimeout: r.AlertOnTimeout, LabelsFrom: r.LabelsFrom, Message: r.Message, Remind: r.Remind, SuppressAllow: r.Suppress.Allow,
			SQL: r.SQL, TTL: r.TTL,
		},
	}
}

func storeElement(e pattern.Element) storedElement {
	return storedElement{
		Link: e.Link, Name: e.Name, Group: convert(e.Group, storeElement), Where: e.Where, Times: (*storedCount)(e.Times),
		Optional: e.Optional, Consecutive: e.Consecutive, AllowCombinations: e.AllowCombinations, Greedy: e.Greedy,
		Until: e.Until, Within: e.Within, Gap: e.Gap, Key: e.Key,
	}
}

func storeSpan(s engine.Span) storedSpan { return storedSpan(s) }

func storeOutput(o engine.Output) storedOutput { return storedOutput(o) }

func loadRule(r storedRule) engine.Rule {
	return engine.Rule{
		ID: r.ID, Description: r.Description, Version: r.Version, Paused: r.Paused, Shadow: r.Shadow,
		Source: r.Source, Filter: r.Filter, Key: r.Key, KeyIsList: r.KeyIsList,
		Pattern: pattern.Pattern{Elements: convert(r.Pattern.Elements, loadElement), Within: r.Pattern.Within, Skip: pattern.Skip(r.Pattern.Skip)},
		Window:  (*engine.Window)(r.Window), Aggregates: convert(r.Aggregates, loadOutput), Having: r.Having,
		NoTimeouts: r.NoTimeouts, Labels: r.Labels, Emit: convert(r.Emit, loadOutput),
		For: r.For, Resolve: r.Resolve, ResolveAfter: r.ResolveAfter,
		From: r.From, Fields: convert(r.Fields, loadOutput), Feature: (*engine.Span)(r.Feature), Spans: convertValues(r.Spans, loadSpan),
		ExpectedKeys: r.ExpectedKeys, NoReport: r.NoReport, Warmup: r.Warmup,
		AlertOnTimeout: r.AlertOnTimeout, LabelsFrom: r.LabelsFrom, Message: r.Message, Remind: r.Remind, SQL: r.SQL, TTL: r.TTL,
		Suppress: engine.Suppress{For: r.Suppress.For, By: r.Suppress.By, Allow: r.SuppressAllow},
	}
}

func loadElement(e storedElement) pattern.Element {
	return pattern.Element{
		Link: e.Link, Name: e.Name, Group: convert(e.Group, loadElement), Where: e.Where, Times: (*pattern.Count)(e.Times),
		Optional: e.Optional, Consecutive: e.Consecutive, AllowCombinations: e.AllowCombinations, Greedy: e.Greedy,
		Until: e.Until, Within: e.Within, Gap: e.Gap, Key: e.Key,
	}
}

func loadSpan(s storedSpan) engine.Span { return engine.Span(s) }

func loadOutput(o storedOutput) engine.Output { return engine.Output(o) }

// convert keeps a nil slice nil, and an empty one empty.
func convert[From, To any](items []From, f func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}

// convertValues is convert for a map.
func convertValues[From, To any](items map[string]From, f func(From) To) map[string]To {
	if items == nil {
		return nil
	}
	converted := make(map[string]To, len(items))
	for name, item := range items {
		converted[name] = f(item)
	}
	return converted
}
