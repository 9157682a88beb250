package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cepd/cepd/internal/service/model"
)

// Alerts returns a page of what is firing.
func (c *Client) Alerts(ctx context.Context, q model.AlertQuery) (model.AlertPage, error) {
	query := url.Values{"rule": {q.Rule}, "key": q.Key, "after": {q.After}, "limit": {strconv.Itoa(q.Limit)}}
	return callJSON[model.AlertPage](ctx, c, http.MethodGet, "/v1/alerts", query, nil)
}

// RuleIDs returns the ids of the service's rules.
func (c *Client) RuleIDs(ctx context.Context) (ids []string, err error) {
	reply, err := callJSON[struct{ Rules []struct{ ID string } }](ctx, c, http.MethodGet, "/v1/rules", nil, nil)
	for _, rule := range reply.Rules {
		ids = append(ids, rule.ID)
	}
	return ids, err
}

// Silences returns the silences in force.
func (c *Client) Silences(ctx context.Context) ([]model.Silence, error) {
	reply, err := callJSON[struct{ Silences []model.Silence }](ctx, c, http.MethodGet, "/v1/silences", nil, nil)
	return reply.Silences, err
}

// AddSilence begins a silence.
func (c *Client) AddSilence(ctx context.Context, request model.SilenceRequest) (model.Silence, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return model.Silence{}, err
	}
	return callJSON[model.Silence](ctx, c, http.MethodPost, "/v1/silences", nil, body)
}

// EndSilence ends a silence now.
func (c *Client) EndSilence(ctx context.Context, id string) (model.Silence, error) {
	return callJSON[model.Silence](ctx, c, http.MethodDelete, "/v1/silences/"+url.PathEscape(id), nil, nil)
}

// callJSON sends a request whose body, if it has one, and whose reply are JSON.
func callJSON[T any](ctx context.Context, c *Client, method, path string, query url.Values, content []byte) (reply T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.address(path, query), bytes.NewReader(content))
	if err != nil {
		return reply, err
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	body, err := c.send(request)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s does not answer as cepd does: %w", c.base.Host, err)
	}
	return reply, nil
}
