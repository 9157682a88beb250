package connection

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// denialLifetime is how long a denial may explain an error. It outlasts the wait for an answer and the pause before the next try.
const denialLifetime = 3 * RequestTimeout

// ErrMayNotList means that the NATS user may not list streams.
var ErrMayNotList = errors.New("the NATS user may not list streams")

// denials follows what the server says that the user may not do. It says so apart from the request, which is never answered.
type denials struct {
	last atomic.Pointer[denial]
	// listing ends once a list of streams has been denied.
	listing     context.Context
	denyListing context.CancelFunc
}

type denial struct {
	error
	at time.Time
}

// note reports whether an error is the denial of something that cepd can do without.
func (d *denials) note(err error) (harmless bool) {
	switch {
	case !errors.Is(err, nats.ErrPermissionViolation):
	case strings.HasSuffix(err.Error(), `.STREAM.LIST"`):
		d.denyListing()
		return true
	default:
		d.last.Store(&denial{err, time.Now()})
	}
	return false
}

// Denied returns the last permission that the user has turned out to lack, if that was just now.
func (c *Conn) Denied() error {
	if last := c.denials.last.Load(); last != nil && time.Since(last.at) < denialLifetime {
		return fmt.Errorf("the NATS user lacks a permission: %w", last.error)
	}
	return nil
}

// WithDenied adds [Conn.Denied] to an error, which by itself would only say that NATS did not answer. Nil stays nil.
func (c *Conn) WithDenied(err error) error {
	if denied := c.Denied(); err != nil && denied != nil {
		return fmt.Errorf("%w; %w", err, denied)
	}
	return err
}

// ListStreams returns all the account's streams, or fails with ErrMayNotList.
func (c *Conn) ListStreams(ctx context.Context) (streams []*jetstream.StreamInfo, err error) {
	if c.denials.listing.Err() != nil {
		return nil, ErrMayNotList
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.denials.listing, cancel)()
	list := c.JetStream.ListStreams(ctx)
	for info := range list.Info() {
		streams = append(streams, info)
	}
	switch {
	case c.denials.listing.Err() != nil:
		return nil, ErrMayNotList
	case list.Err() != nil:
		return nil, fmt.Errorf("list streams: %w", list.Err())
	}
	return streams, nil
}
