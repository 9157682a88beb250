package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/cepd/cepd/rules"
)

const (
	// maxEvents bounds a body of tiny events, each of which takes far more memory than text.
	maxEvents   = 500_000
	maxProblems = 100
	jsonSpace   = " \t\r\n"
)

// splitEvents returns the objects of a body, as they were written, or its first problems. It stops one past maxEvents.
func splitEvents(body []byte) ([][]byte, []rules.Problem) {
	s := splitter{body: body}
	switch start := s.skipSpace(0); {
	case start == len(body):
		s.complain(0, "the body is empty")
	case body[start] == '[':
		s.array()
	default:
		s.sequence(start)
	}
	return s.events, s.problems
}

type splitter struct {
	body     []byte
	events   [][]byte
	problems []rules.Problem
}

func (s *splitter) hasRoom() bool { return len(s.problems) < maxProblems && len(s.events) <= maxEvents }

func (s *splitter) array() {
	if !json.Valid(s.body) {
		s.complainOfSyntax(0, json.Unmarshal(s.body, new(json.RawMessage)))
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(s.body))
	_, err := decoder.Token()
	for err == nil && decoder.More() && s.hasRoom() {
		err = s.take(decoder, 0)
	}
}

// sequence reads one value after another. After a broken one, it goes on at the next line that opens an object.
func (s *splitter) sequence(start int) {
	for base, decoder := start, json.NewDecoder(bytes.NewReader(s.body[start:])); s.hasRoom(); {
		start = s.skipSpace(base + int(decoder.InputOffset()))
		if start == len(s.body) {
			return
		}
		if s.take(decoder, base) == nil {
			continue
		}
		end := len(s.body)
		if next := bytes.Index(s.body[start:], []byte("\n{")); next >= 0 {
			end = start + next
		}
		s.complainOfSyntax(start, json.Unmarshal(bytes.TrimRight(s.body[start:end], jsonSpace), new(json.RawMessage)))
		base, decoder = end, json.NewDecoder(bytes.NewReader(s.body[end:]))
	}
}

// take reads the next value of a decoder that began at base.
func (s *splitter) take(decoder *json.Decoder, base int) error {
	var value json.RawMessage
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	if value[0] == '{' {
		s.events = append(s.events, value)
	} else {
		s.complain(base+int(decoder.InputOffset())-len(value), "an event must be a JSON object")
	}
	return nil
}

func (s *splitter) skipSpace(offset int) int {
	return len(s.body) - len(bytes.TrimLeft(s.body[offset:], jsonSpace))
}

func (s *splitter) complainOfSyntax(base int, err error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		base += max(int(syntax.Offset)-1, 0)
	}
	s.complain(base, fmt.Sprint("not JSON: ", err))
}

func (s *splitter) complain(offset int, message string) {
	before := s.body[:offset]
	s.problems = append(s.problems, rules.Problem{
		Line:    bytes.Count(before, []byte("\n")) + 1,
		Column:  utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1,
		Message: message,
	})
}
