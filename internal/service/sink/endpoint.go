package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cepd/cepd/internal/config"
)

const (
	longestRetryAfter = time.Hour
	maxRedirects      = 5
	replyBytes        = 16 << 10
	// dateError is how far a Date header may be off, since it has whole seconds and takes time to come.
	dateError = 2 * time.Second
)

// refusal is a receiver's answer that blames the record, so that trying again would not help.
type refusal struct{ reason string }

func (r refusal) Error() string { return r.reason }

// conflict is the answer 409. Under the draft on Idempotency-Key, it means that an earlier try is still in progress.
type conflict struct{ reason string }

func (c conflict) Error() string { return c.reason }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// endpoint makes a sink's requests, one at a time. Its errors hold nothing of the URL, the headers or the reply's
// body, any of which may be a secret.
type endpoint struct {
	format  format
	url     string
	secret  []byte
	headers http.Header
	client  *http.Client
	// notBefore is when the last Retry-After ends, or the format's interval.
	notBefore time.Time
	// clockAhead is how far the receiver's clock is ahead of this one, by the Date of its last answer. It is 0 within dateError.
	clockAhead time.Duration
}

func newEndpoint(settings config.Sink, format format) (*endpoint, error) {
	target, err := url.Parse(settings.URL)
	if err != nil || target.Host == "" {
		return nil, errors.New("the url is not valid")
	}
	if !strings.HasSuffix(target.Path, format.path) {
		target = target.JoinPath(format.path)
	}
	e := &endpoint{
		format: format, url: target.String(), secret: []byte(settings.Secret),
		headers: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"cepd"}},
		client: &http.Client{
			Transport:     http.DefaultTransport.(*http.Transport).Clone(),
			Timeout:       settings.Timeout,
			CheckRedirect: checkRedirect,
		},
	}
	for name, value := range settings.Headers {
		e.headers.Set(name, value)
	}
	return e, nil
}

// checkRedirect follows only a redirect that stays a POST to the same server, so that no other server sees the secrets.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	if next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer")
	return nil
}

// post returns nil, a refusal, or an error that is worth another try. The id is the record's, or empty if the body has none.
func (e *endpoint) post(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return withoutAddress(err)
	}
	request.Header = e.headers.Clone()
	request.Host = cmp.Or(e.headers.Get("Host"), request.Host)
	if id != "" {
		request.Header.Set("Idempotency-Key", id)
	}
	if len(e.secret) > 0 {
		request.Header.Set("Cepd-Signature", sign(e.secret, time.Now(), body))
	}
	response, err := e.client.Do(request)
	e.notBefore = time.Now().Add(e.format.interval)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, replyBytes)) // the status decides, even if the rest is cut off
	e.clockAhead = 0
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && time.Until(date).Abs() > dateError {
		e.clockAhead = time.Until(date)
	}
	if response.StatusCode/100 == 2 {
		return nil
	}
	wait, hasRetryAfter := retryAfter(response.Header.Get("Retry-After"), time.Now())
	e.notBefore = time.Now().Add(max(wait, e.format.interval))
	return e.classify(response.StatusCode, reply, hasRetryAfter)
}

// now returns the time on the receiver's clock.
func (e *endpoint) now() time.Time { return time.Now().Add(e.clockAhead).UTC() }

// sign covers the time too, so that a receiver can reject a captured request that is sent again.
func sign(secret []byte, now time.Time, body []byte) string {
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "%d.%s", now.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", now.Unix(), mac.Sum(nil))
}

// plainToTLS matches what Go's servers, nginx and Apache answer to http on a port that wants https.
var plainToTLS = regexp.MustCompile(`HTTP request to an HTTPS server|plain HTTP request was sent to HTTPS|speaking plain HTTP to an SSL`)

// classify returns a refusal only for an answer that blames the record. An answer that blames the URL, the login or
// the receiver would come for every record, and treating it as a refusal would throw them all away.
func (e *endpoint) classify(status int, reply []byte, retry bool) error {
	reason := strings.TrimSpace(fmt.Sprint("the receiver answered ", status, " ", http.StatusText(status)))
	if e.format.errorCode != nil {
		if code, blamesSettings := e.format.errorCode(reply); code != "" && !strings.Contains(e.url, code) {
			reason += ": " + code
			retry = retry || blamesSettings
		}
	}
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		if plainToTLS.Match(reply) && !bytes.Contains(reply, []byte(`"kind`)) { // with "kind, the reply only quotes the record
			return errors.New(reason + "; the url must begin with https")
		}
		if !retry && status == http.StatusConflict {
			return conflict{reason}
		}
		if !retry {
			return refusal{reason}
		}
	}
	if status/100 == 3 {
		reason += "; set the url to where it leads"
	}
	return errors.New(reason)
}

// retryAfter reads a number of seconds or a date.
func retryAfter(value string, now time.Time) (wait time.Duration, ok bool) {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter), true
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter), true
	}
	return 0, false
}

// withoutAddress says why a request failed in its own words, since the errors of net/http contain the URL or the host.
func withoutAddress(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the url's host was not found")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("the receiver did not answer in time")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot reach the receiver: %w", errno)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is not trusted, has expired or is for another host")
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the receiver does not speak https")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the receiver hung up without an answer")
	default:
		return errors.New("the request failed before a valid HTTP answer came")
	}
}
