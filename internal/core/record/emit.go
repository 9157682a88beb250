package record

import (
	"bytes"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
)

// Bind makes a match readable in env, for having, emit and suppress.by.
func (m *Match) Bind(env *cond.Env, r *Rule, key string) {
	r.SetKey(env, key)
	m.boundTo = r
	env.History, env.Values = m.Attempt, (*matchValues)(m)
}

// matchValues lets expressions read the values of a bound match. Its sets compare by key text, as they do in having.
type matchValues Match

func (m *matchValues) Value(index int) event.Value { return m.Values[index] }

func (m *matchValues) Set(index int) cond.Set {
	if !m.boundTo.IsSet(index) {
		return nil
	}
	return cond.NewList(slices.Collect(m.Values[index].Elements()))
}

// data writes what the rule emits. An expression that fails gives null, and the last such error is returned.
func (e *Encoder) data(r *Result, m *Match) (failure error) {
	m.Bind(&e.env, r.Rule, r.Key)
	var masked *cond.Env
	if len(e.secrets) > 0 {
		masked = e.maskedEnv(r.Rule)
	}
	e.json = append(e.json, `,"data":{`...)
	for i, x := range r.Rule.Exprs.Emit {
		e.json = append(append(e.json, r.Rule.emits[i]...), ':')
		begin := len(e.json)
		var err error
		e.json, err = x.AppendJSON(e.json, &e.env)
		if err != nil {
			failure = err
		} else if masked != nil {
			e.json = append(e.json[:begin], withoutSecrets(e.json[begin:], x, masked)...)
		}
		e.json = append(e.json, ',')
	}
	e.json = closeWith(e.json, '}')
	return failure
}

// withoutSecrets returns what may be shown of an expression's value, by comparing it with what the expression gives
// when secrets are masked. Counts and tests of secrets pass; texts and other numbers made from them do not.
func withoutSecrets(value []byte, x *cond.Expr, masked *cond.Env) []byte {
	blinded, _ := x.AppendJSON(nil, masked)
	switch {
	case bytes.Contains(blinded, []byte(redact.Mask)):
		return blinded
	case bytes.Equal(blinded, value) || x.IsCount() || slices.Contains([]string{"true", "false", "null"}, string(value)):
		return value
	default:
		return event.AppendString(nil, redact.Mask)
	}
}

// maskedEnv returns a copy of e.env in which secrets are masked.
func (e *Encoder) maskedEnv(r *Rule) *cond.Env {
	return &cond.Env{
		Lists: e.env.Lists, KeyIsList: e.env.KeyIsList, Key: r.maskKey(slices.Clone(e.env.Key)),
		History: maskedHistory{e.env.History, r}, Values: maskedValues{e.env.Values, r.SecretValues},
	}
}

// maskedValues is a match's values, with those that would show a secret masked.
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

// maskKey masks the secret parts of a key, in place.
func (r *Rule) maskKey(parts []string) []string {
	for i := range min(len(parts), len(r.SecretKey)) {
		if r.SecretKey[i] {
			parts[i] = redact.Mask
		}
	}
	return parts
}

// maskedHistory is an attempt whose events have their secrets masked.
type maskedHistory struct {
	cond.History
	rule *Rule
}

func (h maskedHistory) At(step, i int) *event.Event { return h.mask(h.History.At(step, i)) }

func (h maskedHistory) AppendEvents(dst []*event.Event, step int) []*event.Event {
	for _, e := range h.History.AppendEvents(nil, step) {
		dst = append(dst, h.mask(e))
	}
	return dst
}

func (h maskedHistory) mask(e *event.Event) *event.Event {
	masked := event.FromRaw(h.rule.Secrets.Hide(e.Raw()))
	masked.Time, masked.Envelope = e.Time, h.rule.Secrets.HideEnvelope(e.Envelope)
	return masked.With(h.rule.maskFields(e.Computed()))
}

// maskFields returns a copy of an event's attached fields, with the secret ones masked.
func (r *Rule) maskFields(fields []event.Computed) []event.Computed {
	fields = slices.Clone(fields)
	for i := range fields {
		if r.HidesField(&fields[i]) {
			fields[i].Value = event.StringValue(redact.Mask)
		}
	}
	return fields
}
