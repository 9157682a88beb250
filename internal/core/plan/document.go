package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
)

// With Input.EventsAt, a message is a document. Preparing makes a message of each of its events.

// ErrNoEvents is the error of an item that stands for a document with an empty list, which is not invalid.
var ErrNoEvents = errors.New("the document has no events")

// The position of a document's event has elementFlag, the document's position, and below it the event's number from 1.
const (
	elementFlag  = 1 << 62
	elementBits  = 20
	mostElements = 1<<elementBits - 1
)

// ElementOf returns the position of the message that an event came in, and its number if that was a document, or else 0.
func ElementOf(position uint64) (message uint64, element int) {
	if position&elementFlag == 0 {
		return position, 0
	}
	return position &^ elementFlag >> elementBits, int(position & mostElements)
}

func isEmptyDocument(m *Message) bool { return m.Position&(elementFlag|mostElements) == elementFlag }

// OrderOf returns a number that grows with the positions of a stream's events.
func OrderOf(position uint64) uint64 { return position &^ elementFlag }

// Split appends the events of a document as messages, or else one message that is invalid or has no Data. It leaves a message
// that is no document as it is.
func (r *Reader) Split(dst []Message, m Message) []Message {
	if r.eventsAt == "" || m.Invalid != "" || m.Position&elementFlag != 0 || len(m.Data) > r.mostBytes {
		return append(dst, m)
	}
	document, err := r.Read(&m)
	var events [][]byte
	if err == nil {
		events, err = AppendEventsAt(nil, document.Raw(), r.eventsAt, mostElements)
	}
	if err == nil && len(events) > mostElements {
		err = fmt.Errorf("the document has over %d events", mostElements)
	}
	if err != nil {
		m.Invalid = err.Error()
		return append(dst, m)
	}
	m.Position = elementFlag | m.Position<<elementBits
	if len(events) == 0 {
		m.Data = nil
		return append(dst, m)
	}
	for _, m.Data = range events {
		m.Position++
		dst = append(dst, m)
	}
	return dst
}

// Split is [Reader.Split] for a batch. from has the index of each result's message, or is nil if the results are the messages.
func (p *Plan) Split(messages []Message) (split []Message, from []int) {
	if p.Config.Input.EventsAt == "" {
		return messages, nil
	}
	// A scanner of its own, since the fields of a document are not those of an event.
	r := NewReader(p.Config.Input, event.NewScanner(nil, p.Config.Limits.EventDepth))
	r.mostBytes = p.Config.Limits.EventBytes
	for i, m := range messages {
		for split = r.Split(split, m); len(from) < len(split); {
			from = append(from, i)
		}
	}
	return split, from
}

// AppendEventsAt appends copies of the elements of the lists at a path in a valid JSON object, until there are more than most.
// The path has dots between its keys, and passes through arrays.
func AppendEventsAt(events [][]byte, document, path string, most int) ([][]byte, error) {
	const mostDepth = 16 // each level reads all that is below it once more
	found, tooDeep := false, false
	var search func(v event.Value, rest string, depth int)
	search = func(v event.Value, rest string, depth int) {
		tooDeep = tooDeep || depth > mostDepth
		if tooDeep {
			return
		}
		found = found || rest == "" && (v.Kind == event.Array || v.Kind == event.Nil) // Go writes an empty list as null
		for element := range v.Elements() {
			switch {
			case len(events) > most:
				return
			case rest != "":
				search(element, rest, depth+1)
			case element.Kind == event.String:
				events = append(events, event.AppendString(nil, element.Text))
			case element.Kind == event.Nil:
				events = append(events, []byte("null"))
			default:
				events = append(events, element.AppendKey(nil))
			}
		}
		for key, member := range v.Members() {
			if below, onPath := strings.CutPrefix(rest, key); onPath && key != "" && (below == "" || below[0] == '.') {
				search(member, strings.TrimPrefix(below, "."), depth+1)
			}
		}
	}
	search(event.Value{Kind: event.Object, Text: document}, path, 0)
	if tooDeep {
		return nil, fmt.Errorf("the document is nested over %d levels deep on the way to %.100s", mostDepth, path)
	}
	if !found {
		return nil, fmt.Errorf("the document has no list %.100s", path)
	}
	return events, nil
}

// adviseEventsAt adds to the error of a message that may be a document, because it has no time or is too large.
func (p *Plan) adviseEventsAt(err error, m *Message) error {
	if p.Config.Input != (Input{}) || !errors.Is(err, p.time.missing) && len(m.Data) <= p.Config.Limits.EventBytes {
		return err
	}
	if path := firstListOfObjects(m.Data); path != "" && !redact.Paths(p.Config.Redact).Touch(path) {
		return fmt.Errorf("%w; if the events are the elements of %.100s, give --events-at %.100s, or eventsAt on a source", err, path, path)
	}
	return err
}

// SecretsOfInvalid returns what to hide in an invalid message. It may be a document that was taken for an event, and then
// its events have the secrets.
func SecretsOfInvalid(secrets redact.Paths, data []byte) redact.Paths {
	if len(secrets) == 0 {
		return nil
	}
	all := slices.Clone(secrets)
	if list := firstListOfObjects(data); list != "" {
		for _, path := range secrets {
			all = append(all, list+"."+path)
		}
	}
	return all
}

// firstListOfObjects returns the path of the first array of objects near the front of a JSON text, which may be cut off.
func firstListOfObjects(text []byte) string {
	const front, mostDepth = 4096, 4
	text = text[:min(len(text), front)]
	if !bytes.Contains(text, []byte("[")) {
		return ""
	}
	var path []string
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token() // the opening brace; an error comes again
	for {
		token, err := decoder.Token()
		key, isKey := token.(string)
		if token == json.Delim('}') && len(path) > 0 {
			path = path[:len(path)-1]
			continue
		}
		if err != nil || !isKey {
			return ""
		}
		value := bytes.TrimLeft(text[decoder.InputOffset():], ": \t\r\n")
		switch {
		case bytes.HasPrefix(value, []byte("[")) && bytes.HasPrefix(bytes.TrimSpace(value[1:]), []byte("{")):
			return strings.Join(append(path, key), ".")
		case bytes.HasPrefix(value, []byte("{")) && len(path) < mostDepth:
			path = append(path, key)
			_, _ = decoder.Token()
		default:
			_ = decoder.Decode(new(json.RawMessage))
		}
	}
}
