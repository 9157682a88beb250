package model

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
)

// AlertQuery picks firing alerts. A zero field means any.
type AlertQuery struct {
	// Rule is also the only way to the alerts of a shadow rule.
	Rule string
	// Key has a text for each part of the key, as records show it.
	Key   []string
	Match string
	// After is the Next of an earlier page.
	After string
	Limit int
}

// AlertPage is the reply of GET /v1/alerts.
type AlertPage struct {
	// Alerts has the newest first.
	Alerts []Alert `json:"alerts"`
	// Next is empty on the last page.
	Next string `json:"next"`
	// Total counts the firing alerts of the rules that were asked for, whatever their keys.
	Total int `json:"total"`
}

// Alert is a key that a rule is firing for.
type Alert struct {
	Rule string `json:"rule"`
	// Key is a text or a list of texts, as in records.
	Key json.RawMessage `json:"key"`
	// Since is the event time at which it began, and Match the id of the record that said so.
	Since  time.Time         `json:"since"`
	Match  string            `json:"match"`
	Labels map[string]string `json:"labels"`
	// Message and Data are the match's, and Description is the rule's.
	Message     string          `json:"message,omitempty"`
	Data        json.RawMessage `json:"data,omitempty"`
	Description string          `json:"description,omitempty"`
	Shadow      bool            `json:"shadow,omitempty"`
	// Silences are the ids of the silences that fit it.
	Silenced bool     `json:"silenced"`
	Silences []string `json:"silences,omitempty"`
}

// SilenceRequest is the body of POST /v1/silences. It needs at least one of Rule, Key and Labels.
type SilenceRequest struct {
	Rule string `json:"rule,omitempty"`
	// Key is a text or a list of texts, as in records.
	Key    json.RawMessage   `json:"key,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// For is a duration, such as 2h.
	For     string `json:"for"`
	Comment string `json:"comment,omitempty"`
}

// Silence keeps sinks from sending the records that have its rule, its key and all of its labels.
type Silence struct {
	ID      string            `json:"id"`
	Rule    string            `json:"rule,omitempty"`
	Key     json.RawMessage   `json:"key,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Comment string            `json:"comment,omitempty"`
	Start   time.Time         `json:"start"`
	End     time.Time         `json:"end"`
	// By is the name of the token that began it.
	By string `json:"by,omitempty"`
}

// KeyParts returns the parts of a key that is a text or a list of texts, or nil for any other JSON.
// In a query's key a part may be null, which gives [rule.NullName].
func KeyParts(key json.RawMessage) (parts []string) {
	texts := make([]*string, 1)
	if json.Unmarshal(key, &texts[0]) != nil && json.Unmarshal(key, &texts) != nil {
		return nil
	}
	for _, text := range texts {
		parts = append(parts, *cmp.Or(text, new(rule.NullName)))
	}
	return parts
}

// KeyJSON returns a key as records show it. asList makes a list even of one part.
func KeyJSON(parts []string, asList bool) json.RawMessage {
	if len(parts) == 1 && !asList {
		return event.AppendString(nil, parts[0])
	}
	list := []byte("[")
	for i, part := range parts {
		if i > 0 {
			list = append(list, ',')
		}
		list = event.AppendString(list, part)
	}
	return append(list, ']')
}
