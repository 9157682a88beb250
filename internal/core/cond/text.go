package cond

import (
	"math"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/core/event"
)

// appendKey appends v as key text: 42, 42.0 and "42" are alike, and so are
// lists and maps that differ only in spelling.
func (env *Env) appendKey(dst []byte, n *node, v value) []byte {
	if isList(v) || isMap(v) {
		return jsonWriter{env: env, at: n, canonical: true}.append(dst, v, 0)
	}
	if !env.chargeText(n, len(v.Text)) {
		return dst
	}
	return v.AppendKey(dst)
}

func (env *Env) keyText(n *node, v value) string {
	if v.Kind == event.String {
		return v.Text
	}
	env.text = env.appendKey(env.text[:0], n, v)
	return string(env.text)
}

// jsonWriter is written by hand because encoding/json knows neither the Env's
// scratch nor the work limit.
type jsonWriter struct {
	env       *Env
	at        *node
	canonical bool // also normalise JSON taken from events: sort its keys and reformat its values
}

func (w jsonWriter) append(dst []byte, v value, depth int) []byte {
	if e := w.env.eventOf(v); e != nil {
		v = e.Root()
	}
	// Charging for depth bounds the recursion.
	if !w.env.charge(w.at, 1+depth+len(v.Text)/bytesPerUnit) {
		return dst
	}
	switch {
	case (v.Kind == event.Array || v.Kind == event.Object) && !w.canonical:
		return append(dst, event.OneLine(v.Text)...)
	case isList(v):
		return w.appendList(dst, v, depth)
	case isMap(v):
		return w.appendMap(dst, v, depth)
	case v.Kind == event.String || v.Kind > event.Duration:
		return event.AppendString(dst, v.Text)
	}
	return appendScalar(dst, v)
}

// appendScalar appends the JSON of a value that has no text.
func appendScalar(dst []byte, v value) []byte {
	switch {
	case v.Kind == event.Time || v.Kind == event.Duration:
		return append(v.AppendKey(append(dst, '"')), '"')
	case isNil(v) || v.Kind == event.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return append(dst, "null"...)
	}
	return v.AppendKey(dst)
}

func (w jsonWriter) appendList(dst []byte, list value, depth int) []byte {
	dst = append(dst, '[')
	for i, v := range w.env.elements(w.at, list) {
		if w.env.err != nil {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = w.append(dst, v, depth+1)
	}
	return append(dst, ']')
}

func (w jsonWriter) appendMap(dst []byte, m value, depth int) []byte {
	dst = append(dst, '{')
	for i, p := range w.env.pairs(w.at, m) {
		if !w.env.chargeText(w.at, len(p.key)) {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = w.append(append(event.AppendString(dst, p.key), ':'), p.value, depth+1)
	}
	return append(dst, '}')
}

// shorten cuts text to about limit bytes, for a message.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
