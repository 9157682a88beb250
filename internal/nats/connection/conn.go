// Package connection is cepd's connection to NATS, and the questions about streams, consumers and subjects that the
// other packages of internal/nats share. Start with [Connect].
package connection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/embedded"
)

const (
	// RequestTimeout bounds each wait for an answer from NATS.
	RequestTimeout = 5 * time.Second
	// CleanupTimeout bounds requests whose failure costs nothing.
	CleanupTimeout = time.Second
	// HeaderRoom is the most that headers, including those of batching and republishing, add to a message.
	HeaderRoom = 1024

	// leastPayload is the smallest max_payload under which everything is known to fit.
	leastPayload   = 64_000
	reconnectPause = 250 * time.Millisecond
	pingInterval   = 5 * time.Second
	// maxPendingEvents is how many published events, of all callers, may wait for their acknowledgement.
	maxPendingEvents = 1 << 16
)

// ErrDisconnected means that the connection is being restored.
var ErrDisconnected = errors.New("the connection to NATS is down")

// Conn is a connection that comes back by itself, however long NATS is away.
type Conn struct {
	Core      *nats.Conn
	JetStream jetstream.JetStream
	Log       *slog.Logger
	// Replicas is the least number of replicas for the streams and buckets that cepd creates.
	Replicas int
	Burst    Burst
	// Watchers are goroutines that end with their subscription. Close waits for them.
	Watchers sync.WaitGroup
	// embedded is nil unless the server runs in this process.
	embedded *embedded.Server
	// apiPrefix begins the subjects of JetStream's API, and ends with a dot.
	apiPrefix string
	account   account
	denials   denials
}

// Connect logs in to settings.URL and checks that the server can do what cepd needs.
func Connect(ctx context.Context, settings config.NATS, log *slog.Logger) (*Conn, error) {
	where := Redact(settings.URL)
	c := &Conn{Log: log, Replicas: max(settings.Replicas, 1), apiPrefix: apiPrefix(settings)}
	c.denials.listing, c.denials.denyListing = context.WithCancel(context.Background())
	nc, err := c.dial(settings, log)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", where, err)
	}
	c.Core, c.Burst.apiPrefix = nc, c.apiPrefix
	c.Burst.connect = func(dialer nats.Option) (*nats.Conn, error) {
		return c.dial(settings, log.With("connection", "partitions"), dialer)
	}
	c.JetStream, err = jetstream.NewWithAPIPrefix(nc, c.apiPrefix, jetstream.WithDefaultTimeout(RequestTimeout),
		jetstream.WithPublishAsyncTimeout(RequestTimeout), jetstream.WithPublishAsyncMaxPending(maxPendingEvents))
	if err == nil {
		err = c.checkServer(ctx, settings)
	}
	if err != nil {
		nc.Close()
		return nil, fmt.Errorf("cannot use NATS at %s: %w", where, c.WithDenied(err))
	}
	return c, nil
}

func apiPrefix(settings config.NATS) string {
	switch {
	case settings.Domain != "":
		return "$JS." + settings.Domain + ".API."
	case settings.APIPrefix != "":
		return settings.APIPrefix + "."
	}
	return jetstream.DefaultAPIPrefix
}

// IsRemote reports whether JetStream is that of another domain or account.
func (c *Conn) IsRemote() bool { return c.apiPrefix != jetstream.DefaultAPIPrefix }

// APISubject returns where a request to JetStream goes, such as STREAM.INFO.NAME.
func (c *Conn) APISubject(request string) string { return c.apiPrefix + request }

// BucketSubject returns where a write to a bucket's subject goes. Those subjects do not cross into another domain by themselves.
func (c *Conn) BucketSubject(subject string) string {
	if !c.IsRemote() {
		return subject
	}
	return c.apiPrefix + subject
}

func (c *Conn) dial(settings config.NATS, log *slog.Logger, options ...nats.Option) (*nats.Conn, error) {
	if settings.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(settings.InboxPrefix))
	}
	if settings.Creds != "" {
		options = append(options, nats.UserCredentials(settings.Creds))
	}
	if settings.Token != "" {
		options = append(options, nats.Token(settings.Token))
	}
	if settings.User != "" {
		options = append(options, nats.UserInfo(settings.User, settings.Password))
	}
	if settings.TLS.CA != "" {
		options = append(options, nats.RootCAs(settings.TLS.CA))
	}
	if settings.TLS.Cert != "" {
		options = append(options, nats.ClientCert(settings.TLS.Cert, settings.TLS.Key))
	}
	options = append(options,
		nats.Name("cepd"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectPause),
		nats.PingInterval(pingInterval),
		// A write during an outage must fail, not be sent long after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("reconnected to NATS", "url", Redact(nc.ConnectedUrl())) }),
		nats.ErrorHandler(c.errorHandler(log)),
	)
	return nats.Connect(settings.URL, options...)
}

// errorHandler logs an error that repeats, such as a refused login, once a minute.
func (c *Conn) errorHandler(log *slog.Logger) nats.ErrHandler {
	var last string
	var logged time.Time
	return func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if c.denials.note(err) {
			return
		}
		if err.Error() != last || time.Since(logged) > time.Minute {
			last, logged = err.Error(), time.Now()
			log.Warn("NATS reported an error", "error", err)
		}
	}
}

func (c *Conn) checkServer(ctx context.Context, settings config.NATS) error {
	if !c.IsRemote() { // otherwise JetStream may run on other servers
		if err := checkVersion(c.Core.ConnectedServerVersion()); err != nil {
			return err
		}
		if c.Replicas > 1 && c.Core.ConnectedClusterName() == "" {
			return fmt.Errorf("nats.replicas is %d, and this server is in no cluster; remove the setting", c.Replicas)
		}
	}
	if err := c.readAccount(ctx, settings); err != nil {
		return err
	}
	if c.MaxPayload() < leastPayload { // an account's own limit is known only after the first answer
		if err := fmt.Errorf("its max_payload is %d bytes, and cepd needs 64KB", c.MaxPayload()); !c.tolerate(ctx, err) {
			return err
		}
	}
	return nil
}

func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 12 {
		return fmt.Errorf("the server is version %q, and cepd needs 2.12 or newer for its atomic batches", version)
	}
	return nil
}

// Redact returns a list of server URLs without their users, passwords and tokens.
func Redact(urls string) string {
	servers := strings.Split(urls, ",")
	for i, server := range servers {
		scheme, host, hasScheme := strings.Cut(strings.TrimSpace(server), "://")
		if !hasScheme {
			scheme, host = "nats", scheme
		}
		host, _, _ = strings.Cut(host[strings.LastIndex(host, "@")+1:], "?")
		servers[i] = scheme + "://" + host
	}
	return strings.Join(servers, ",")
}

// Err returns why the connection cannot be used right now, or nil.
func (c *Conn) Err() error {
	if !c.Core.IsConnected() {
		return ErrDisconnected
	}
	return nil
}

// MaxPayload returns the size of the largest message that the server takes, headers included.
func (c *Conn) MaxPayload() int { return int(c.Core.MaxPayload()) }

// Close ends the connection.
func (c *Conn) Close() {
	c.Core.Close()
	c.Burst.close()
	c.Watchers.Wait()
}

// Link notices whether a connection has been down since a moment.
type Link struct {
	nc         *nats.Conn
	reconnects uint64
}

// LinkOf starts to watch a connection.
func LinkOf(nc *nats.Conn) Link { return Link{nc: nc, reconnects: nc.Stats().Reconnects} }

// Broken reports whether the connection has been down since LinkOf.
func (l Link) Broken() bool { return !l.nc.IsConnected() || l.nc.Stats().Reconnects != l.reconnects }

// PerRequest hides a deadline from the client, which then gives each request RequestTimeout. Otherwise a request that
// died with its server would be waited for until the deadline of the whole job. The context still ends when it would.
func PerRequest(ctx context.Context) context.Context { return withoutDeadline{ctx} }

type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// Watch tells the connection that it leads to this server, which may be nil. Call it before any reader runs.
func (c *Conn) Watch(s *embedded.Server) { c.embedded = s }

// FitToDisk lowers the size of a stream that is about to be created, if it would fill the embedded server's disk.
func (c *Conn) FitToDisk(settings *jetstream.StreamConfig) {
	if c.embedded != nil {
		c.embedded.Fit(settings)
	}
}

// RefusesEvents reports whether the server is known to store nothing. It then still answers readers, which looks like silence.
func (c *Conn) RefusesEvents() bool { return c.embedded != nil && c.embedded.Err() != nil }
