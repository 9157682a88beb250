package api

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/logline"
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
	subject := r.URL.Query().Get("subject")
	var in engine.Input
	if h.Inputs != nil {
		in = h.Inputs.InputOf(r.Context(), subject)
	}
	events, err := eventsOf(body, attributes, in, cmp.Or(r.URL.Query().Get("eventsAt"), in.EventsAt))
	if err != nil {
		return receipt{}, err
	}
	if len(events) > maxEvents {
		detail := fmt.Sprintf("the body has over %d events; send it in parts; nothing was stored", maxEvents)
		return receipt{}, Refusal{Status: http.StatusRequestEntityTooLarge, Detail: detail}
	}
	if in.EventsAt != "" {
		wrapEach(events, in.EventsAt)
	}
	return receipt{len(events)}, h.Events.Publish(r.Context(), subject, attributes, events)
}

// eventsOf returns the events of a body as a source takes them.
func eventsOf(body []byte, attributes map[string][]string, in engine.Input, eventsAt string) ([][]byte, error) {
	takesLines := in.Format != "" || in.Parse != ""
	switch {
	case takesLines && eventsAt != "":
		return nil, badRequest("?eventsAt= reads JSON, and this source takes lines of text; nothing was stored")
	case takesLines && len(attributes) > 0:
		return [][]byte{body}, nil
	case takesLines:
		return splitLines(body)
	}
	objects, err := objectsOf(body, attributes)
	if err != nil || eventsAt == "" || len(objects) > maxEvents {
		return objects, err
	}
	return splitDocuments(objects, eventsAt)
}

func objectsOf(body []byte, attributes map[string][]string) ([][]byte, error) {
	if len(attributes) > 0 {
		return cloudEventData(bytes.TrimPrefix(body, []byte(charset.BOM)), attributes)
	}
	body, err := unpack(body)
	if err != nil {
		return nil, err
	}
	events, problems := splitEvents(body)
	if len(problems) > 0 {
		detail := "send a JSON object, an array of them or JSON Lines; nothing was stored"
		if advice := logline.Advice(body); advice != "" {
			detail = "the body is not JSON: " + advice + "; nothing was stored"
		}
		return nil, Refusal{Status: http.StatusBadRequest, Detail: detail, Problems: problems}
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
