// Package client owns the calls that commands make to a running service's HTTP API.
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
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cepd/cepd/rules"
)

const (
	// replyTimeout bounds the wait for the start of a reply. It is longer than the service lets a request take.
	replyTimeout    = 10 * time.Minute
	maxProblemBytes = 8 << 20
)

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
		if transport.TLSClientConfig, err = trusting(caFile); err != nil {
			return nil, err
		}
	}
	// A redirect would turn a change into a GET, which would pass for success.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, token: token, http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

func trusting(caFile string) (*tls.Config, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if !settings.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	return settings, nil
}

// Request is one call of the API.
type Request struct {
	Method, Path string
	Query        url.Values
	ContentType  string
	Body         io.Reader
}

// Do returns the body of a reply that is a success, for the caller to close.
// Where the service lists problems, the error is [rules.Problems].
func (c *Client) Do(ctx context.Context, r Request) (io.ReadCloser, error) {
	target := c.base.JoinPath(r.Path)
	target.RawQuery = r.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.Method, target.String(), r.Body)
	if err != nil {
		return nil, err
	}
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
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
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response.Body, nil
}

// Call decodes a reply that is JSON.
func (c *Client) Call(ctx context.Context, r Request, reply any) error {
	body, err := c.Do(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(reply); err != nil {
		return fmt.Errorf("%s does not answer as cepd does: %w", c.base.Host, err)
	}
	return nil
}

func (c *Client) refusal(response *http.Response) error {
	var reply struct {
		Detail   string
		Problems rules.Problems
	}
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(&reply); {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s needs its token; set CEPD_TOKEN to it", c.base.Host)
	case err != nil || reply.Detail == "":
		return fmt.Errorf("%s does not answer as cepd does: status %d", c.base.Host, response.StatusCode)
	case len(reply.Problems) == 0:
		return errors.New(rules.Problem{File: c.base.Host, Message: reply.Detail}.String())
	}
	for i, p := range reply.Problems {
		reply.Problems[i] = c.Placed(p)
	}
	return reply.Problems
}

// Placed puts a problem that is about no file down to the service.
func (c *Client) Placed(p rules.Problem) rules.Problem {
	p.File = cmp.Or(p.File, c.base.Host)
	return p
}
