package redact

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

const (
	subjectPath = "_subject"
	headersPath = "_headers"
)

func (p Paths) hidesSubject() bool { return slices.Contains(p, subjectPath) }

func (p Paths) hidesAnyHeader() bool { return p.cover(headersPath) || p.lieIn(headersPath) }

// hidesHeader ignores case, as conditions do.
func (p Paths) hidesHeader(name string) bool {
	return slices.ContainsFunc(p, func(path string) bool { return path == headersPath || strings.EqualFold(path, headersPath+"."+name) })
}

// HideEnvelope returns an envelope, which may be nil, with its secrets masked.
func (p Paths) HideEnvelope(e *event.Envelope) *event.Envelope {
	if !e.FromNATS() || !p.hidesSubject() && !p.hidesAnyHeader() {
		return e
	}
	hidden := &event.Envelope{Subject: e.Subject, Computed: e.Computed, Headers: make(map[string][]string, len(e.Headers))}
	if p.hidesSubject() {
		hidden.Subject = Mask
	}
	for name, values := range e.Headers {
		hidden.Headers[name] = values
		if p.hidesHeader(name) {
			hidden.Headers[name] = []string{Mask}
		}
	}
	return hidden
}
