package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/cepd/cepd/internal/service/model"
)

// Explain asks what a live rule did, or what a draft in the rule files would have. query has the route's parameters.
func (c *Client) Explain(ctx context.Context, files []string, query url.Values) (x model.Explanation, err error) {
	if len(files) > 0 && allEmpty(files) { // the service takes an empty body as a request for its live rule
		return x, errors.New("found no rule in the files")
	}
	body, err := c.do(ctx, http.MethodPost, "/v1/explain", query, files...)
	if err != nil {
		return x, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&x); err != nil {
		return x, fmt.Errorf("%s does not answer as cepd does: %w", c.base.Host, err)
	}
	return x, nil
}
