package client

import (
	"bytes"
	"context"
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
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for _, file := range files {
		if err := addFile(parts, file); err != nil {
			return outcome, err
		}
	}
	if err := parts.Close(); err != nil {
		return outcome, err
	}
	query := url.Values{"prune": {strconv.FormatBool(options.Prune)}, "dryRun": {strconv.FormatBool(options.DryRun)}}
	request := Request{Method: http.MethodPut, Path: "/v1/rules", Query: query, ContentType: parts.FormDataContentType(), Body: &body}
	err = c.Call(ctx, request, &outcome)
	return outcome, err
}

func addFile(parts *multipart.Writer, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	part, err := parts.CreateFormFile("file", path)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}
