package api

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/text/cloudevent"
)

// cloudEventHeaders returns the decoded attributes of a CloudEvent in binary mode, by header name in lower case.
// Any other request has none.
func cloudEventHeaders(header http.Header) (map[string][]string, error) {
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "application/cloudevents") {
		return nil, nil // in structured mode, headers only repeat the body
	}
	attributes := map[string][]string{}
	for _, canonical := range slices.Sorted(maps.Keys(header)) {
		name := strings.ToLower(canonical)
		if !strings.HasPrefix(name, "ce-") {
			continue
		}
		if len(header[canonical]) != 1 {
			return nil, badRequest("give the header %s once; nothing was stored", name)
		}
		// A line break would end the header in NATS, and CloudEvents allow no control character.
		value := cloudevent.Decode(header[canonical][0])
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, badRequest("the header %s must decode to UTF-8 without control characters; nothing was stored", name)
		}
		attributes[name] = []string{value}
	}
	cloudevent.AddContentType(attributes, strings.ToValidUTF8(header.Get("Content-Type"), ""))
	return attributes, nil
}

// cloudEventData returns the one event of a request in binary mode.
func cloudEventData(body []byte, attributes map[string][]string) ([][]byte, error) {
	const detail = "with ce- headers the request is one CloudEvent: send one JSON object, or ce-specversion and no body; nothing was stored"
	body = bytes.TrimRight(body, jsonSpace)
	if len(body) == 0 && attributes["ce-specversion"] != nil {
		return [][]byte{nil}, nil
	}
	events, problems := splitEvents(body)
	if len(problems) > 0 || len(events) != 1 || !bytes.HasSuffix(body, []byte("}")) {
		return nil, Refusal{Status: http.StatusBadRequest, Detail: detail, Problems: problems}
	}
	return events, nil
}
