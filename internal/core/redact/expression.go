package redact

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Expression is what a compiled expression tells of what it reads.
type Expression interface {
	Fields() []*event.Field
	ReadsWholeEvent() bool
	ReadsSubject() bool
	Headers() (names []string, others bool)
}

// ReadBy reports whether the result of an expression over one event may derive from a secret.
func (p Paths) ReadBy(x Expression) bool {
	return len(p) > 0 && (x.ReadsWholeEvent() || slices.ContainsFunc(x.Fields(), p.Touch) || p.InEnvelopeReadBy(x))
}

// InEnvelopeReadBy reports whether an expression may read a secret subject or header.
func (p Paths) InEnvelopeReadBy(x Expression) bool {
	names, others := x.Headers()
	return x.ReadsSubject() && p.hidesSubject() || others && p.hidesAnyHeader() || slices.ContainsFunc(names, p.hidesHeader)
}
