package cond

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/event"
)

// appendScalar appends the key text of anything but a list or a map.
func appendScalar(dst []byte, v value) []byte {
	switch v.Kind {
	case event.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case event.Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case event.Uint:
		return strconv.AppendUint(dst, v.Bits, 10)
	case event.Float:
		return appendFloat(dst, v)
	case event.Time:
		return event.AppendTime(dst, v.Int())
	case event.Duration:
		return append(dst, time.Duration(v.Int()).String()...)
	default:
		return append(dst, v.Text...)
	}
}

func appendFloat(dst []byte, v value) []byte {
	if v.Text != "" {
		return append(dst, v.Text...)
	}
	f := v.Float()
	if whole, ok := wholeValue(f); ok {
		return appendScalar(dst, whole)
	}
	if size := math.Abs(f); size < 1e-6 || size >= 1e21 {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendKey appends v as key text: 42, 42.0 and "42" are alike, and so are
// lists and maps that differ only in spelling.
func (env *Env) appendKey(dst []byte, n *node, v value) []byte {
	if isList(v) || isMap(v) {
		return jsonWriter{env: env, at: n, canonical: true}.append(dst, v, 0)
	}
	if !env.chargeText(n, len(v.Text)) {
		return dst
	}
	return appendScalar(dst, v)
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
	canonical bool // sort and respell what came as JSON, too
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
		return appendOneLine(dst, v.Text)
	case isList(v):
		return w.appendList(dst, v, depth)
	case isMap(v):
		return w.appendMap(dst, v, depth)
	case v.Kind == event.String || v.Kind > event.Duration:
		return event.AppendString(dst, v.Text)
	case v.Kind == event.Time || v.Kind == event.Duration:
		return append(appendScalar(append(dst, '"'), v), '"')
	case isNil(v) || v.Kind == event.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return append(dst, "null"...)
	}
	return appendScalar(dst, v)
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

// appendOneLine appends valid JSON, without the line breaks that would split a record.
func appendOneLine(dst []byte, raw string) []byte {
	if strings.ContainsAny(raw, "\r\n") {
		if out := bytes.NewBuffer(dst); json.Compact(out, []byte(raw)) == nil {
			return out.Bytes()
		}
	}
	return append(dst, raw...)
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
