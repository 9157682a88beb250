package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/rules"
)

const (
	// maxEvents bounds a body of tiny events, each of which takes far more memory than text.
	maxEvents   = 500_000
	maxProblems = 100
	jsonSpace   = " \t\r\n"
)

// splitEvents returns the objects of a body as they were written, and its first problems. It stops one past maxEvents.
// Unlike a file, a body must be valid JSON throughout: one array, or one value after another.
func splitEvents(body []byte) (events [][]byte, problems []rules.Problem) {
	rest, between := bytes.TrimLeft(body, jsonSpace), jsonSpace
	switch {
	case len(rest) == 0:
		return nil, []rules.Problem{problemAt(body, 0, "the body is empty")}
	case rest[0] == '[' && !json.Valid(body):
		return nil, []rules.Problem{syntaxProblem(body, 0, body)}
	case rest[0] == '[':
		between += ",]"
		rest = bytes.TrimLeft(rest[1:], between)
	}
	for len(rest) > 0 && len(problems) < maxProblems && len(events) <= maxEvents {
		offset := len(body) - len(rest)
		value := rest[:input.ValueSize(rest)]
		switch {
		case !json.Valid(value):
			value, _, _ = bytes.Cut(rest, []byte("\n{")) // go on at the next line that opens an object
			problems = append(problems, syntaxProblem(body, offset, bytes.TrimRight(value, jsonSpace)))
		case value[0] != '{':
			problems = append(problems, problemAt(body, offset, "an event must be a JSON object"))
		default:
			events = append(events, slices.Clip(value))
		}
		rest = bytes.TrimLeft(rest[len(value):], between)
	}
	return events, problems
}

// syntaxProblem says what is wrong with the text at an offset of the body.
func syntaxProblem(body []byte, offset int, text []byte) rules.Problem {
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset += max(int(syntax.Offset)-1, 0)
	}
	return problemAt(body, offset, fmt.Sprint("not JSON: ", err))
}

func problemAt(body []byte, offset int, message string) rules.Problem {
	before := body[:offset]
	return rules.Problem{
		Line:    bytes.Count(before, []byte("\n")) + 1,
		Column:  utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1,
		Message: message,
	}
}
