package redact

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/cepd/cepd/internal/event"
)

// Expression is what a compiled expression tells of itself. String gives its canonical form.
type Expression interface {
	Fields() []*event.Field
	ReadsSubject() bool
	ReadsHeaders() bool
	String() string
}

var (
	// textOrField finds texts, and fields that are named by one.
	textOrField = regexp.MustCompile(`\bevent\["(?:[^"\\]|\\.)*"\]|"(?:[^"\\]|\\.)*"`)
	wholeEvent  = regexp.MustCompile(`(?:^|[^\w.])event\b`)
	// header captures the name, unless it is computed or all headers are read.
	header = regexp.MustCompile(`_headers(?:\.(\w+)|\["([^"\\]+)"\])?`)
)

// ReadBy reports whether the result of an expression over one event may derive from a secret.
func (p Paths) ReadBy(x Expression) bool {
	if len(p) == 0 {
		return false
	}
	return slices.ContainsFunc(x.Fields(), p.Touch) || p.InEnvelopeReadBy(x) || wholeEvent.MatchString(textOrField.ReplaceAllString(x.String(), `""`))
}

// InEnvelopeReadBy reports whether an expression may read a secret subject or header.
func (p Paths) InEnvelopeReadBy(x Expression) bool {
	if x.ReadsSubject() && p.hidesSubject() {
		return true
	}
	return x.ReadsHeaders() && p.hidesAnyHeader() && slices.ContainsFunc(header.FindAllStringSubmatch(x.String(), -1), func(found []string) bool {
		name := cmp.Or(found[1], found[2])
		return name == "" || p.hidesHeader(name)
	})
}
