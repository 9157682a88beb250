package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cepd/cepd/internal/service/model"
)

func entriesPath(list string) string { return "/v1/lists/" + url.PathEscape(list) + "/entries" }

// lasting returns the query of a change that lasts for a length, which may be empty.
func lasting(query url.Values, length string) url.Values {
	if length != "" {
		query.Set("for", length)
	}
	return query
}

// Lists describes the service's lists.
func (c *Client) Lists(ctx context.Context) ([]model.ListDetails, error) {
	reply, err := callJSON[struct{ Lists []model.ListDetails }](ctx, c, http.MethodGet, "/v1/lists", nil, nil)
	return reply.Lists, err
}

// Entries returns a page of a list's values and entries.
func (c *Client) Entries(ctx context.Context, q model.EntryQuery) (model.EntryPage, error) {
	query := url.Values{"search": {q.Search}, "after": {q.After}, "limit": {strconv.Itoa(q.Limit)}}
	if q.OnlyEntries {
		query.Set("only", "entries")
	}
	return callJSON[model.EntryPage](ctx, c, http.MethodGet, entriesPath(q.List), query, nil)
}

// AddEntry puts a value in a list. data is nil unless that is a lookup table.
func (c *Client) AddEntry(ctx context.Context, list, value, length string, data []byte) (model.Entry, error) {
	return callJSON[model.Entry](ctx, c, http.MethodPut, entriesPath(list), lasting(url.Values{"value": {value}}, length), data)
}

// RemoveEntry takes a value out of a list. With reset, it only drops the value's entry.
func (c *Client) RemoveEntry(ctx context.Context, list, value, length string, reset bool) (model.Entry, error) {
	query := url.Values{"value": {value}, "reset": {strconv.FormatBool(reset)}}
	return callJSON[model.Entry](ctx, c, http.MethodDelete, entriesPath(list), lasting(query, length), nil)
}

// ImportEntries adds the values of a JSON array or object at once.
func (c *Client) ImportEntries(ctx context.Context, list string, values []byte, length string) (model.EntryImport, error) {
	return callJSON[model.EntryImport](ctx, c, http.MethodPost, entriesPath(list), lasting(url.Values{}, length), values)
}
