package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// SQLOptions are the parameters of POST /v1/sql. Source and End may be empty.
type SQLOptions struct {
	Since, Source, End string
	Plan               bool
}

// SQL has the service run a query over its history. The reply is a stream of model.SQLLine, for the caller to close.
func (c *Client) SQL(ctx context.Context, text string, options SQLOptions) (io.ReadCloser, error) {
	query := url.Values{"since": {options.Since}, "source": {options.Source}, "end": {options.End}, "plan": {strconv.FormatBool(options.Plan)}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address("/v1/sql", query), strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return c.send(request)
}
