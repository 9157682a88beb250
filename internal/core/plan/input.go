package plan

import (
	"fmt"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/text/charset"
	"github.com/cepd/cepd/pattern"
)

// Input says how a message becomes an event. The zero value takes it for a JSON object.
type Input struct {
	// Format is text, where a message is the event's field message, or logfmt.
	Format string
	// Parse makes fields of a text. It is syslog, access, or a regular expression with named groups.
	Parse string
}

// Validate returns every problem with the settings. A problem's Path is format or parse.
func (in Input) Validate() []pattern.Problem {
	_, problems := in.compile()
	return problems
}

func (in Input) compile() (logline.Parser, []pattern.Problem) {
	parser, err := logline.New(in.Format, in.Parse)
	switch {
	case err == nil:
		return parser, nil
	case in.Parse != "":
		return nil, []pattern.Problem{{Path: []string{"parse"}, Message: err.Error()}}
	}
	return nil, []pattern.Problem{{Path: []string{"format"}, Message: err.Error()}}
}

// Reader finds the event in a message. Use one for each goroutine.
type Reader struct {
	scanner *event.Scanner
	parser  logline.Parser // nil for JSON
	parsed  []byte
}

// NewReader returns a Reader for settings that are valid.
func NewReader(in Input, scanner *event.Scanner) *Reader {
	parser, _ := in.compile()
	return &Reader{scanner: scanner, parser: parser}
}

// Read returns the message's event, which is valid until the next call.
func (r *Reader) Read(m *Message) (e *event.Event, err error) {
	data := EventOf(m)
	if r.parser != nil {
		r.parsed, err = r.parser(r.parsed[:0], m.Data)
		if err != nil {
			return nil, err
		}
		data = r.parsed
	}
	e, err = r.scanner.Scan(data)
	if err == nil && !r.scanner.WasUTF8() {
		return r.scanner.Scan(charset.Repair(data))
	}
	if err != nil {
		if advice := logline.Advice(data); advice != "" {
			return nil, fmt.Errorf("not JSON: %s", advice)
		}
	}
	return e, err
}

// ReadsLines reports whether messages are text, and not JSON.
func (p *Plan) ReadsLines() bool { return p.parser != nil }

// JSONOf returns the event of a message that is not invalid.
func (p *Plan) JSONOf(m *Message) []byte {
	data := EventOf(m)
	if p.parser != nil {
		data, _ = p.parser(nil, m.Data)
	}
	return charset.Repair(data)
}
