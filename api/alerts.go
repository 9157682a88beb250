package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
)

// maxSilenceBytes bounds the body of a new silence.
const maxSilenceBytes = 64 << 10

// Alerts says what is firing in a service.
type Alerts interface {
	Alerts(ctx context.Context, query AlertQuery) (AlertPage, error)
}

// Silences keeps the sinks of a service from sending some records.
type Silences interface {
	// Silences returns those in force, the newest first.
	Silences(ctx context.Context) ([]Silence, error)
	// AddSilence returns once the silence holds for every sink.
	AddSilence(ctx context.Context, request SilenceRequest) (Silence, error)
	// EndSilence ends a silence now, and returns it.
	EndSilence(ctx context.Context, id string) (Silence, error)
}

func (h handlers) listAlerts(_ http.ResponseWriter, r *http.Request) (AlertPage, error) {
	p := readParameters(r)
	query := AlertQuery{
		Rule: p.ruleID(), Key: p.key(), Match: p.recordID("match"), After: p.query.Get("after"), Limit: p.limit(defaultRecordLimit, maxRecordLimit),
	}
	if p.err != nil {
		return AlertPage{}, p.err
	}
	return h.Alerts.Alerts(r.Context(), query)
}

func (h handlers) routeSilences(routes routes) {
	silencing := routes.needing(access.Silence).With(parameters())
	routes.needing(access.Read).With(parameters()).Get("/v1/silences", answerJSON(h.listSilences))
	silencing.Post("/v1/silences", answer(h.postSilence))
	silencing.Delete("/v1/silences/{id}", answerJSON(h.deleteSilence))
}

func (h handlers) listSilences(_ http.ResponseWriter, r *http.Request) (map[string][]Silence, error) {
	inForce, err := h.Silences.Silences(r.Context())
	return map[string][]Silence{"silences": orEmpty(inForce)}, err
}

func (h handlers) postSilence(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, maxSilenceBytes, "shorten the comment")
	if err != nil {
		return err
	}
	request, err := decodeSilence(body)
	if err != nil {
		return err
	}
	added, err := h.Silences.AddSilence(r.Context(), request)
	if err == nil {
		write(w, http.StatusCreated, "application/json", added)
	}
	return err
}

// decodeSilence refuses an unknown field, since a silence without a misspelt key would cover the whole rule.
func decodeSilence(body []byte) (request SilenceRequest, err error) {
	const advice = `send one object such as {"rule": "host-down", "key": "web-1", "labels": {"team": "ops"}, "for": "2h", "comment": "…"}`
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return request, badRequest("%.64s has a value of the wrong type (%s); %s", wrong.Field, wrong.Value, advice)
	}
	if err != nil && strings.Contains(err.Error(), "unknown field") {
		return request, badRequest("%.100s; %s", strings.TrimPrefix(err.Error(), "json: "), advice)
	}
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		return request, badRequest("the body is not one JSON object; %s", advice)
	}
	return request, nil
}

func (h handlers) deleteSilence(_ http.ResponseWriter, r *http.Request) (Silence, error) {
	return h.Silences.EndSilence(r.Context(), chi.URLParam(r, "id"))
}
