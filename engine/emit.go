package engine

import (
	"bytes"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
)

// data writes what the rule emits. An expression that fails gives null, and the last such error is returned.
func (w *writer) data(r *rule, env *cond.Env) (failure error) {
	var masked *cond.Env
	if len(w.secrets) > 0 {
		masked = w.mask(r, env)
	}
	w.json = append(w.json, `,"data":{`...)
	for i, x := range r.emit {
		w.json = append(append(w.json, r.heading.emit[i]...), ':')
		begin := len(w.json)
		var err error
		if w.json, err = x.AppendJSON(w.json, env); err != nil {
			failure = err
		} else if masked != nil {
			w.json = append(w.json[:begin], withoutSecrets(w.json[begin:], x, masked)...)
		}
		w.json = append(w.json, ',')
	}
	w.json = closeWith(w.json, '}')
	return failure
}

// withoutSecrets returns what may be shown of an expression's value, by comparing it with what the expression gives
// when secrets are masked. Counts and tests of secrets pass; texts and other numbers made from them do not.
func withoutSecrets(value []byte, x *cond.Expr, masked *cond.Env) []byte {
	blind, _ := x.AppendJSON(nil, masked)
	switch {
	case bytes.Contains(blind, []byte(redact.Mask)):
		return blind
	case bytes.Equal(blind, value) || x.IsCount() || slices.Contains([]string{"true", "false", "null"}, string(value)):
		return value
	default:
		return event.AppendString(nil, redact.Mask)
	}
}

func (w *writer) mask(r *rule, env *cond.Env) *cond.Env {
	masked := &cond.Env{Lists: env.Lists, KeyIsList: env.KeyIsList, Key: r.maskKey(append([]string(nil), env.Key...))}
	if env.History != nil {
		masked.History = maskedHistory{env.History, w.secrets}
	}
	if r.window != nil {
		masked.Values = maskedValues{env.Values, r.heading.secretValues}
	}
	return masked
}

// maskedValues is a window's aggregates, with those of secrets masked.
type maskedValues struct {
	cond.Values
	secret []bool
}

func (v maskedValues) Value(at int) event.Value {
	if v.secret[at] {
		return event.StringValue(redact.Mask)
	}
	return v.Values.Value(at)
}

// shownKey appends the parts of a key as records show them.
func (r *rule) shownKey(dst []string, key string) []string {
	return r.maskKey(r.appendKeyParts(dst, key))
}

func (r *rule) maskKey(parts []string) []string {
	for i := range min(len(parts), len(r.heading.secretKey)) {
		if r.heading.secretKey[i] {
			parts[i] = redact.Mask
		}
	}
	return parts
}

// maskedHistory is an attempt whose events have their secrets masked.
type maskedHistory struct {
	cond.History
	secrets redact.Paths
}

func (h maskedHistory) At(step, i int) *event.Event { return h.mask(h.History.At(step, i)) }

func (h maskedHistory) AppendEvents(dst []*event.Event, step int) []*event.Event {
	for _, e := range h.History.AppendEvents(nil, step) {
		dst = append(dst, h.mask(e))
	}
	return dst
}

func (h maskedHistory) mask(e *event.Event) *event.Event {
	masked := event.FromRaw(h.secrets.Hide(e.Raw()))
	masked.Time, masked.Envelope = e.Time, h.secrets.HideEnvelope(e.Envelope)
	return masked
}
