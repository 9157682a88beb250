package api

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/internal/text/charset"
)

type receipt struct {
	Stored int `json:"stored"`
}

func (h handlers) postEvents(w http.ResponseWriter, r *http.Request) (receipt, error) {
	body, err := readBody(w, r, maxBodyBytes, "send it in parts")
	if err != nil {
		return receipt{}, err
	}
	attributes, err := cloudEventHeaders(r.Header)
	if err != nil {
		return receipt{}, err
	}
	events, err := eventsOf(body, attributes)
	if err != nil {
		return receipt{}, err
	}
	return receipt{len(events)}, h.Events.Publish(r.Context(), r.URL.Query().Get("subject"), attributes, events)
}

func eventsOf(body []byte, attributes map[string][]string) ([][]byte, error) {
	if len(attributes) > 0 {
		return cloudEventData(bytes.TrimPrefix(body, []byte(charset.BOM)), attributes)
	}
	body, err := unpack(body)
	if err != nil {
		return nil, err
	}
	events, problems := splitEvents(body)
	if len(problems) > 0 {
		const detail = "send a JSON object, an array of them or JSON Lines; nothing was stored"
		return nil, Refusal{Status: http.StatusBadRequest, Detail: detail, Problems: problems}
	}
	if len(events) > maxEvents {
		detail := fmt.Sprintf("the body has over %d events; send it in parts; nothing was stored", maxEvents)
		return nil, Refusal{Status: http.StatusRequestEntityTooLarge, Detail: detail}
	}
	return events, nil
}

// unpack returns a body as UTF-8. It accepts the forms that a file of events can have, such as gzip and UTF-16.
func unpack(body []byte) ([]byte, error) {
	text, _, err := input.Unpack(bytes.NewReader(body), nil)
	decoded := bytes.NewBuffer(make([]byte, 0, len(body)+bytes.MinRead))
	if err == nil {
		_, err = decoded.ReadFrom(io.LimitReader(text, maxBodyBytes+1))
	}
	switch {
	case err != nil:
		return nil, badRequest("the body cannot be read: %v; nothing was stored", err)
	case decoded.Len() > maxBodyBytes:
		detail := fmt.Sprintf("the body unpacks to over %d bytes; send it in parts; nothing was stored", maxBodyBytes)
		return nil, Refusal{Status: http.StatusRequestEntityTooLarge, Detail: detail}
	}
	return charset.Repair(decoded.Bytes()), nil
}
