package client

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/cepd/cepd/api"
)

// ApplyOptions says how rule files are applied.
type ApplyOptions struct {
	// Prune deletes the API's rules that are not in the files. DryRun changes nothing.
	Prune, DryRun bool
}

// Apply sends rule files as one change. The service reads them, since only it knows its sources and lists.
func (c *Client) Apply(ctx context.Context, files []string, options ApplyOptions) (outcome api.Outcome, err error) {
	query := url.Values{"prune": {strconv.FormatBool(options.Prune)}, "dryRun": {strconv.FormatBool(options.DryRun)}}
	request := Request{Method: http.MethodPut, Path: "/v1/rules", Query: query}
	request.ContentType, request.Body = upload(files)
	err = c.Call(ctx, request, &outcome)
	return outcome, err
}

// BacktestOptions says what a backtest covers.
type BacktestOptions struct {
	// Since is where the history begins. Rule, if set, is the one draft to run.
	Since, Rule string
	// Records asks for every record.
	Records bool
}

// Backtest has the service run the drafts in rule files. The reply is a stream of [api.BacktestLine], for the caller to close.
func (c *Client) Backtest(ctx context.Context, files []string, options BacktestOptions) (io.ReadCloser, error) {
	if allEmpty(files) { // the service would take that to mean its live rule
		return nil, errors.New("found no rule in the files")
	}
	query := url.Values{"since": {options.Since}, "rule": {options.Rule}, "progress": {"true"}, "records": {strconv.FormatBool(options.Records)}}
	request := Request{Method: http.MethodPost, Path: "/v1/backtest", Query: query}
	request.ContentType, request.Body = upload(files)
	return c.Do(ctx, request)
}

func allEmpty(files []string) bool {
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.Size() > 0 || !info.Mode().IsRegular() {
			return false
		}
	}
	return true
}

// uploadError is a file that could not be read, which is no fault of the service.
type uploadError struct{ error }

// upload returns a body that reads the files as it is sent, so that a huge one named by mistake costs no memory.
// It ends when the transport closes it.
func upload(files []string) (contentType string, body io.Reader) {
	reader, writer := io.Pipe()
	parts := multipart.NewWriter(writer)
	go func() {
		for _, file := range files {
			if err := addFile(parts, file); err != nil {
				writer.CloseWithError(uploadError{err})
				return
			}
		}
		writer.CloseWithError(parts.Close())
	}()
	return parts.FormDataContentType(), reader
}

func addFile(parts *multipart.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	part, err := parts.CreateFormFile("file", path)
	if err == nil {
		_, err = io.Copy(part, file)
	}
	return err
}
