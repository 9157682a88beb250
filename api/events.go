package api

import (
	"bytes"
	"fmt"
	"net/http"
)

type receipt struct {
	Stored int `json:"stored"`
}

func (h handlers) postEvents(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, maxBodyBytes, "send it in parts")
	if err != nil {
		return err
	}
	attributes, err := cloudEventHeaders(r.Header)
	if err != nil {
		return err
	}
	events, err := eventsOf(bytes.TrimPrefix(body, []byte("\uFEFF")), attributes)
	if err != nil {
		return err
	}
	if err := h.Events.Publish(r.Context(), r.URL.Query().Get("subject"), attributes, events); err != nil {
		return err
	}
	return writeJSON(w, receipt{len(events)})
}

func eventsOf(body []byte, attributes map[string][]string) ([][]byte, error) {
	if len(attributes) > 0 {
		return cloudEventData(body, attributes)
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
