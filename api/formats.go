package api

import (
	"bytes"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
)

// splitLines returns the lines of a body that are not blank. It stops one past maxEvents.
func splitLines(body []byte) (lines [][]byte, err error) {
	body, err = unpack(body)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(body) {
		if len(bytes.Trim(line, jsonSpace)) > 0 {
			lines = append(lines, slices.Clip(bytes.TrimRight(line, "\r\n")))
		}
		if len(lines) > maxEvents {
			break
		}
	}
	if len(lines) == 0 {
		return nil, badRequest("the body is empty; this source takes lines of text; nothing was stored")
	}
	return lines, nil
}

// splitDocuments returns the elements of the list at a path in each of some JSON objects. It stops one past maxEvents.
func splitDocuments(documents [][]byte, path string) (events [][]byte, err error) {
	for i, document := range documents {
		events, err = plan.AppendEventsAt(events, string(document), path, maxEvents)
		if err != nil {
			return nil, badRequest("document %d: %s; check eventsAt; nothing was stored", i+1, err)
		}
	}
	if at := slices.IndexFunc(events, func(e []byte) bool { return e[0] != '{' }); at >= 0 {
		return nil, badRequest("element %d of %.100s is not a JSON object; nothing was stored", at+1, path)
	}
	return events, nil
}

// wrapEach makes each event a document of its own, for a source that expects those. So each can go to its own partition, and
// no message is larger than it need be.
func wrapEach(events [][]byte, path string) {
	front := append(event.AppendString([]byte("{"), path), ":["...)
	for i, e := range events {
		events[i] = slices.Concat(front, e, []byte("]}"))
	}
}
