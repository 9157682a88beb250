package record

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// This file writes the texts that are worked out from a match: its message and its labels.

// maxLabelBytes bounds the value of a label that is worked out from a match.
const maxLabelBytes = 1 << 10

const labelsField = `,"labels":`

// label is one of a rule's labels. from is nil if it has a fixed value.
type label struct {
	name, value string
	from        *cond.Expr
}

func labelsOf(r *rule.Compiled) (labels []label) {
	for name, value := range r.Labels {
		labels = append(labels, label{name: name, value: value})
	}
	for _, field := range r.Exprs.Labels {
		labels = append(labels, label{name: field.Name, from: field.Value})
	}
	slices.SortFunc(labels, func(a, b label) int { return strings.Compare(a.name, b.name) })
	return labels
}

// message writes the message of the bound match, if the rule has one.
func (e *Encoder) message(r *Rule) {
	if len(r.Exprs.Message) == 0 {
		return
	}
	var text []byte
	for _, part := range r.Exprs.Message {
		text = append(text, part.Text...)
		if part.Value != nil && len(text) <= rule.MaxMessageBytes {
			e.scratch = e.appendValue(e.scratch[:0], part.Value)
			text = appendAsText(text, e.scratch)
		}
	}
	e.text("message", cut(string(text), rule.MaxMessageBytes))
}

// matchLabels writes the labels of the bound match. One that gives nil is left out.
func (e *Encoder) matchLabels(r *Rule) {
	if len(r.Exprs.Labels) == 0 {
		e.json = append(e.json, r.labels...)
		return
	}
	before := len(e.json)
	e.json = append(e.json, labelsField+"{"...)
	for _, l := range r.allLabels {
		if l.from != nil {
			e.scratch = e.appendValue(e.scratch[:0], l.from)
			if string(e.scratch) == "null" {
				continue
			}
			l.value = cut(string(appendAsText(nil, e.scratch)), maxLabelBytes)
		}
		e.json = appendLabel(e.json, l.name, l.value)
	}
	if e.json[len(e.json)-1] == '{' {
		e.json = e.json[:before]
		return
	}
	e.json = closeWith(e.json, '}')
}

// labelsThatShow returns the names of the labels that may be worked out from one of some secrets.
func (r *Rule) labelsThatShow(secrets redact.Paths) (names []string) {
	secretKey, secretValues := slices.Contains(r.Compiled.SecretKey(secrets), true), r.SecretResults(secrets)
	for _, l := range r.Exprs.Labels {
		x := l.Value
		if secrets.ReadBy(x) || secretKey && x.ReadsKey() || slices.ContainsFunc(x.Values(), func(at int) bool { return secretValues[at] }) {
			names = append(names, l.Name)
		}
	}
	return names
}

// maskLabels masks some of the labels that an alert has kept.
func maskLabels(kept string, names []string) string {
	if kept == "" || len(names) == 0 {
		return kept
	}
	masked := []byte(labelsField + "{")
	for name, value := range event.FromRaw(strings.TrimPrefix(kept, labelsField)).Root().Members() {
		if slices.Contains(names, name) {
			value.Text = redact.Mask
		}
		masked = appendLabel(masked, name, value.Text)
	}
	return string(closeWith(masked, '}'))
}

func appendLabel(dst []byte, name, value string) []byte {
	return append(event.AppendString(append(event.AppendString(dst, name), ':'), value), ',')
}

// appendAsText appends a JSON value for people to read: a string without its quotes, a list's items with commas between, and nothing for null.
func appendAsText(dst, value []byte) []byte {
	switch value[0] {
	case 'n':
		return dst
	case '"':
		var text string
		_ = json.Unmarshal(value, &text) // an expression's result is valid JSON
		return append(dst, text...)
	case '[':
		return appendItems(dst, value)
	}
	return append(dst, value...)
}

// appendItems leaves a list within the list as JSON.
func appendItems(dst, list []byte) []byte {
	var items []json.RawMessage
	_ = json.Unmarshal(list, &items)
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if item[0] == '[' {
			dst = append(dst, item...)
		} else {
			dst = appendAsText(dst, item)
		}
	}
	return dst
}

// cut shortens a text to at most so many bytes.
func cut(text string, most int) string {
	const mark = "…"
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(mark)], "") + mark
}
