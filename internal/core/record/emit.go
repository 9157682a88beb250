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
	env.History, env.Values = m.Attempt, (*matchValues)(m)
}

// matchValues lets expressions read the values of a bound match.
type matchValues Match

func (m *matchValues) Value(index int) event.Value {
	switch {
	case index < len(m.Values):
		return m.Values[index]
	case m.Window != nil: // _time follows the values
		return event.Value{Kind: event.Time, Bits: uint64(m.Window.Time)}
	}
	return event.Value{Kind: event.Time, Bits: uint64(m.Time)}
}

// bind makes a match the one whose data, message and labels are written.
func (e *Encoder) bind(r *Result, m *Match) {
	m.Bind(&e.env, r.Rule, r.Key)
	e.masked, e.failure = nil, nil
	if len(e.secrets) > 0 {
		e.masked = e.maskedEnv(r.Rule)
	}
}

// data writes what the rule emits of the bound match, if that is anything.
func (e *Encoder) data(r *Rule) {
	if len(r.Exprs.Emit) == 0 {
		return
	}
	e.json = append(e.json, `,"data":{`...)
	for i, x := range r.Exprs.Emit {
		e.json = append(e.appendValue(append(append(e.json, r.emits[i]...), ':'), x), ',')
	}
	e.json = closeWith(e.json, '}')
}

// appendValue appends, as JSON, what may be shown of an expression's value. One that fails gives null, and sets e.failure.
func (e *Encoder) appendValue(dst []byte, x *cond.Expr) []byte {
	begin := len(dst)
	dst, err := x.AppendJSON(dst, &e.env)
	if err != nil {
		e.failure = err
	} else if e.masked != nil {
		dst = append(dst[:begin], withoutSecrets(dst[begin:], x, e.masked)...)
	}
	return dst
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
		History: maskedHistory{e.env.History, r}, Values: maskedValues{e.env.Values, r.secretResults},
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
