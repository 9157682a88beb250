// Package redact hides the values of secret fields in JSON and in envelopes, and tells which expressions could show them.
package redact

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// Mask is what stands in place of a secret.
const Mask = "[redacted]"

// Paths are secret fields, with dots between the keys. A path passes through arrays, and also meets a key that
// itself holds dots. _subject, _headers and _headers.NAME name parts of the envelope.
type Paths []string

// Touch reports whether the field with a dotted name is secret, lies in one that is, or holds one.
func (p Paths) Touch(name string) bool {
	return len(p) > 0 && name == "" || p.cover(name) || p.lieIn(name)
}

// Without returns the paths that others would leave unmasked.
func (p Paths) Without(others Paths) Paths { return slices.DeleteFunc(slices.Clone(p), others.cover) }

// Below returns the secrets within the object with a dotted name, which is empty for the event. all says that the object is one.
func (p Paths) Below(name string) (within Paths, all bool) {
	for _, path := range p {
		if rest, inside := strings.CutPrefix(path, name+"."); inside || name == "" {
			within = append(within, rest)
		}
	}
	return within, p.cover(name)
}

func (p Paths) cover(name string) bool {
	return slices.ContainsFunc(p, func(path string) bool { return within(name, path) })
}

func (p Paths) lieIn(name string) bool {
	return slices.ContainsFunc(p, func(path string) bool { return strings.HasPrefix(path, name+".") })
}

// Hide returns a JSON object with its secrets masked. Anything else is masked whole, since they could be anywhere in it.
func (p Paths) Hide(text string) string {
	if len(p) == 0 {
		return text
	}
	data := bytes.TrimSpace([]byte(text))
	if !json.Valid(data) || data[0] != '{' {
		return Mask
	}
	return string(p.append(nil, data, ""))
}

// append copies a valid JSON value whose members' paths begin with prefix.
func (p Paths) append(dst, value []byte, prefix string) []byte {
	if value[0] != '{' && value[0] != '[' {
		return append(dst, value...)
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	_, _ = decoder.Token() // valid JSON gives no errors
	dst = append(dst, value[0])
	for first := true; decoder.More(); first = false {
		if !first {
			dst = append(dst, ',')
		}
		var member json.RawMessage
		if value[0] == '[' {
			_ = decoder.Decode(&member)
			dst = p.append(dst, member, prefix)
			continue
		}
		token, _ := decoder.Token()
		key, _ := token.(string)
		_ = decoder.Decode(&member)
		dst = append(event.AppendString(dst, key), ':')
		switch {
		case p.cover(prefix + key):
			dst = event.AppendString(dst, Mask)
		case p.lieIn(prefix + key):
			dst = p.append(dst, member, prefix+key+".")
		default:
			dst = append(dst, member...)
		}
	}
	return append(dst, value[len(value)-1])
}

// Expression is what a compiled expression tells of what it reads.
type Expression interface {
	MayShow(secret func(name string) bool) bool
	ReadsWholeEvent() bool
	ReadsSubject() bool
	Headers() (names []string, others bool)
}

// ReadBy reports whether the result of an expression over one event may derive from a secret.
func (p Paths) ReadBy(x Expression) bool {
	return len(p) > 0 && (x.ReadsWholeEvent() || x.MayShow(p.Touch) || p.InEnvelopeReadBy(x))
}

// InEnvelopeReadBy reports whether an expression may read a secret subject or header.
func (p Paths) InEnvelopeReadBy(x Expression) bool {
	names, others := x.Headers()
	return x.ReadsSubject() && p.hidesSubject() || others && p.hidesAnyHeader() || slices.ContainsFunc(names, p.hidesHeader)
}
