// Package natsio owns everything that cepd does with NATS: the embedded server, the connection,
// reading a source's stream in order, and writing records and commits to the CEP stream.
package natsio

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
)

const (
	// requestTimeout bounds each wait for an answer from NATS.
	requestTimeout = 5 * time.Second
	// cleanupTimeout bounds requests whose failure costs nothing.
	cleanupTimeout = time.Second
	retryPause     = 250 * time.Millisecond
	pingInterval   = 5 * time.Second
	// maxPendingEvents is how many published events, of all callers, may wait for their acknowledgement.
	maxPendingEvents = 1 << 16
)

var errDisconnected = errors.New("the connection to NATS is down")

// Conn is a connection that comes back by itself, however long NATS is away.
type Conn struct {
	nc       *nats.Conn
	js       jetstream.JetStream
	log      *slog.Logger
	replicas int
	// mirrors has a *mirror for each name.
	mirrors  sync.Map
	gatherer gatherer
	// embedded is nil unless the server runs in this process.
	embedded *Server
}

// Connect logs in to settings.URL and checks that the server can do what cepd needs.
func Connect(ctx context.Context, settings config.NATS, log *slog.Logger) (*Conn, error) {
	where := Redact(settings.URL)
	nc, err := nats.Connect(settings.URL, append(loginOptions(settings), connectionOptions(log)...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", where, err)
	}
	c := &Conn{nc: nc, log: log, replicas: max(settings.Replicas, 1)}
	c.gatherer.connect = func(dialer nats.Option) (*nats.Conn, error) {
		options := append(loginOptions(settings), connectionOptions(log.With("connection", "partitions"))...)
		return nats.Connect(settings.URL, append(options, dialer)...)
	}
	c.js, err = jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout),
		jetstream.WithPublishAsyncTimeout(requestTimeout), jetstream.WithPublishAsyncMaxPending(maxPendingEvents))
	if err == nil {
		err = c.checkServer(ctx)
	}
	if err != nil {
		nc.Close()
		return nil, fmt.Errorf("cannot use NATS at %s: %w", where, err)
	}
	return c, nil
}

func loginOptions(settings config.NATS) []nats.Option {
	var options []nats.Option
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
	return options
}

func connectionOptions(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("cepd"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(retryPause),
		nats.PingInterval(pingInterval),
		// A write during an outage must fail, not be sent long after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("reconnected to NATS", "url", Redact(nc.ConnectedUrl())) }),
		nats.ErrorHandler(sparingErrorHandler(log)),
	}
}

// sparingErrorHandler logs an error that repeats, such as a refused login, once a minute.
func sparingErrorHandler(log *slog.Logger) nats.ErrHandler {
	var last string
	var logged time.Time
	return func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if err.Error() != last || time.Since(logged) > time.Minute {
			last, logged = err.Error(), time.Now()
			log.Warn("NATS reported an error", "error", err)
		}
	}
}

func (c *Conn) checkServer(ctx context.Context) error {
	if err := checkVersion(c.nc.ConnectedServerVersion()); err != nil {
		return err
	}
	if c.replicas > 1 && c.nc.ConnectedClusterName() == "" {
		return fmt.Errorf("nats.replicas is %d, and this server is in no cluster; remove the setting", c.replicas)
	}
	_, err := c.js.AccountInfo(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return errors.New("JetStream is off; start the server with -js, and enable it for this account")
	}
	return err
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
	if !c.nc.IsConnected() {
		return errDisconnected
	}
	return nil
}

// MaxPayload returns the size of the largest message that the server takes, headers included.
func (c *Conn) MaxPayload() int { return int(c.nc.MaxPayload()) }

// Close ends the connection.
func (c *Conn) Close() {
	c.nc.Close()
	c.gatherer.close()
}

// link is a connection from one moment on.
type link struct {
	nc         *nats.Conn
	reconnects uint64
}

func linkOf(nc *nats.Conn) link { return link{nc: nc, reconnects: nc.Stats().Reconnects} }

// broken reports whether the connection has been down since.
func (l link) broken() bool { return !l.nc.IsConnected() || l.nc.Stats().Reconnects != l.reconnects }

// checkLeader refuses what a replica says during an election: it may lack messages, and producers can store none.
func checkLeader(info *jetstream.StreamInfo) error {
	if info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
		return errors.New("it has no leader")
	}
	return nil
}

// perRequest hides a deadline from the client, which then gives each request requestTimeout. Otherwise a request that
// died with its server would be waited for until the deadline of the whole job. The context still ends when it would.
func perRequest(ctx context.Context) context.Context { return withoutDeadline{ctx} }

type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// stream returns a handle of its own, with fresh information, to each caller.
func (c *Conn) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	stream, err := c.js.Stream(perRequest(ctx), name)
	if err == nil {
		err = checkLeader(stream.CachedInfo())
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	return stream, nil
}
