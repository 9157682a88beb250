package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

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
	// EventsAt is a field, with dots between its keys. Each message is then a JSON document, and the elements of that field are
	// its events. It is for streams, and cannot go with Config.Files.
	EventsAt string
}

// Validate returns every problem with the settings. A problem's Path is format, parse or eventsAt.
func (in Input) Validate() []pattern.Problem {
	_, problems := in.compile()
	return problems
}

func (in Input) compile() (logline.Parser, []pattern.Problem) {
	parser, err := logline.New(in.Format, in.Parse)
	switch {
	case in.EventsAt != "" && parser != nil:
		return nil, []pattern.Problem{{Path: []string{"eventsAt"}, Message: "it reads JSON, so it goes with no other format"}}
	case in.EventsAt != "" && (slices.Contains(strings.Split(in.EventsAt, "."), "") || strings.ContainsAny(in.EventsAt, "*[]")):
		return nil, []pattern.Problem{{Path: []string{"eventsAt"}, Message: "write the field that holds the list, with dots between its keys, as in Records or data.items"}}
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
	// Split takes documents of up to mostBytes apart at eventsAt.
	eventsAt  string
	mostBytes int
}

// NewReader returns a Reader for settings that are valid.
func NewReader(in Input, scanner *event.Scanner) *Reader {
	parser, _ := in.compile()
	return &Reader{scanner: scanner, parser: parser, eventsAt: in.EventsAt, mostBytes: math.MaxInt}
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

// JSONOf returns the event of a message that is not invalid.
func (p *Plan) JSONOf(m *Message) []byte {
	data := EventOf(m)
	if p.parser != nil {
		data, _ = p.parser(nil, m.Data)
	}
	return charset.Repair(data)
}
