// Package client calls a running service's HTTP API for the commands. calls.go and alerts.go have a method of [Client] for each route used.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/rules"
)

const (
	// replyTimeout bounds the wait for the start of a reply. It is longer than the service lets a request take.
	replyTimeout    = 10 * time.Minute
	maxProblemBytes = 8 << 20
)

// ErrForbidden is in the error of a request that the token may not make.
var ErrForbidden = errors.New("refuses")

// Client calls one service.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// New returns a client for a URL, or a host and port. caFile, if given, has the certificates to trust.
func New(server, token, caFile string) (*Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is not repeated, since it may hold a secret.
		return nil, errors.New("the server must be a URL like http://127.0.0.1:8080, with any token in CEPD_TOKEN")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = replyTimeout
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	// A redirect would turn a change into a GET, which would pass for success.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, token: token, http: &http.Client{Transport: transport, CheckRedirect: noRedirect}}, nil
}

// do sends a request with the files, if any, as its body. It returns the body of a successful reply, for the caller
// to close. If the service lists problems, the error is [rules.Problems].
func (c *Client) do(ctx context.Context, method, path string, query url.Values, files ...string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.address(path, query), nil)
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		attach(request, files)
	}
	return c.send(request)
}

func (c *Client) address(path string, query url.Values) string {
	target := c.base.JoinPath(path)
	target.RawQuery = query.Encode()
	return target.String()
}

func (c *Client) send(request *http.Request) (io.ReadCloser, error) {
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if unsent, ok := errors.AsType[uploadError](err); ok {
		return nil, unsent.error
	}
	if err != nil {
		return nil, fmt.Errorf("no answer from cepd at %s: %w; name a running one with --server", c.base.Host, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusOK || response.StatusCode > http.StatusAccepted {
		defer response.Body.Close()
		return nil, c.errorOf(response)
	}
	return response.Body, nil
}

func (c *Client) errorOf(response *http.Response) error {
	var reply struct {
		Detail   string
		Problems rules.Problems
	}
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(&reply); {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s needs its token; set CEPD_TOKEN to it", c.base.Host)
	case err != nil || reply.Detail == "":
		return fmt.Errorf("%s does not answer as cepd does: status %d", c.base.Host, response.StatusCode)
	case len(reply.Problems) == 0 && response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s %w: %s", c.base.Host, ErrForbidden, printable.Text(reply.Detail))
	case len(reply.Problems) == 0:
		return errors.New(rules.Problem{File: c.base.Host, Message: reply.Detail}.String())
	}
	for i, p := range reply.Problems {
		reply.Problems[i] = c.withFile(p)
	}
	return reply.Problems
}

// withFile puts the service's address in place of the file name of a problem that has none.
func (c *Client) withFile(p rules.Problem) rules.Problem {
	p.File = cmp.Or(p.File, c.base.Host)
	return p
}

// uploadError is the error of reading a local file, which must not be blamed on the service.
type uploadError struct{ error }

// attach makes the files the request's body. They are streamed, so that a huge file named by mistake costs no memory.
// The goroutine ends at the latest when the transport closes the body.
func attach(request *http.Request, files []string) {
	reader, writer := io.Pipe()
	parts := multipart.NewWriter(writer)
	request.Body = reader
	request.Header.Set("Content-Type", parts.FormDataContentType())
	go func() {
		for _, file := range files {
			if err := addFile(parts, file); err != nil {
				writer.CloseWithError(uploadError{err})
				return
			}
		}
		writer.CloseWithError(parts.Close())
	}()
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
