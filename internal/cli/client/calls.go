package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// ApplyOptions says how rule files are applied.
type ApplyOptions struct {
	// Prune deletes the API's rules that are not in the files. DryRun changes nothing.
	Prune, DryRun bool
	// Scope has patterns of ids that narrow Prune.
	Scope []string
}

// Apply sends rule files as one change. The service parses them, since only it knows its sources and lists.
func (c *Client) Apply(ctx context.Context, files []string, options ApplyOptions) (outcome model.Outcome, err error) {
	query := url.Values{"prune": {strconv.FormatBool(options.Prune)}, "dryRun": {strconv.FormatBool(options.DryRun)}, "diff": {"true"}}
	if options.Scope != nil {
		query.Set("scope", strings.Join(options.Scope, ","))
	}
	body, err := c.do(ctx, http.MethodPut, "/v1/rules", query, files...)
	lacksDiff := err != nil && strings.Contains(err.Error(), `unknown parameter "diff"`)
	if lacksDiff {
		query.Del("diff")
		body, err = c.do(ctx, http.MethodPut, "/v1/rules", query, files...)
	}
	if err != nil {
		return outcome, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&outcome); err != nil {
		return outcome, fmt.Errorf("%s does not answer as cepd does: %w", c.base.Host, err)
	}
	if lacksDiff {
		outcome.Warnings = append(outcome.Warnings, rules.Problem{Message: "this service is an older cepd, which cannot show how the files differ from it"})
	}
	for i := range outcome.Warnings {
		outcome.Warnings[i] = c.withFile(outcome.Warnings[i])
	}
	return outcome, nil
}

// Check has the service load rule files and run their tests, as if it lacked the rules with some ids.
func (c *Client) Check(ctx context.Context, files, without []string) (check model.Check, err error) {
	query := url.Values{}
	if len(without) > 0 {
		query.Set("without", strings.Join(without, ","))
	}
	body, err := c.do(ctx, http.MethodPost, "/v1/check", query, files...)
	if err != nil {
		return check, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&check); err != nil {
		return check, fmt.Errorf("%s does not answer as cepd does: %w", c.base.Host, err)
	}
	return check, nil
}

// Status returns the service's status.
func (c *Client) Status(ctx context.Context) (status model.Status, err error) {
	body, err := c.do(ctx, http.MethodGet, "/v1/status", nil)
	if err != nil {
		return status, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&status)
	return status, err
}

// Savepoint has the service take a savepoint, and returns it for the caller to read and close.
func (c *Client) Savepoint(ctx context.Context) (io.ReadCloser, error) {
	return c.do(ctx, http.MethodPost, "/v1/savepoints", nil)
}

// BacktestOptions says what a backtest covers.
type BacktestOptions struct {
	// Since is where the history begins. Rule, if set, is the one draft to run.
	Since, Rule string
	// Records asks for every record.
	Records bool
}

// Backtest has the service run the drafts in rule files. The reply is a stream of [model.BacktestLine], for the caller to close.
func (c *Client) Backtest(ctx context.Context, files []string, options BacktestOptions) (io.ReadCloser, error) {
	if allEmpty(files) { // the service takes an empty body as a request for its live rule
		return nil, errors.New("found no rule in the files")
	}
	query := url.Values{"since": {options.Since}, "rule": {options.Rule}, "progress": {"true"}, "records": {strconv.FormatBool(options.Records)}}
	return c.do(ctx, http.MethodPost, "/v1/backtest", query, files...)
}

func allEmpty(files []string) bool {
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.Size() > 0 || !info.Mode().IsRegular() {
			return false
		}
	}
	return true
}
