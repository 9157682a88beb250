package natsio

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// memberBucket has a key for each node, which expires unless it is renewed.
	memberBucket = "CEPD_MEMBERS"
	memberPrefix = "$KV." + memberBucket + "."
	newsSubject  = "cepd.roster"
)

// Members is where the nodes of a cluster meet.
type Members struct {
	// Roster says which nodes there are, and what each does.
	Roster *Register
	conn   *Conn
	lease  time.Duration
}

// OpenMembers creates the cluster's buckets where they are missing. A lease lasts as long as it did for the one that created them.
func (c *Conn) OpenMembers(ctx context.Context, lease time.Duration) (m *Members, err error) {
	m = &Members{conn: c, lease: lease}
	if err = m.setUp(ctx); err == nil {
		m.Roster, err = c.openRegister(ctx, "roster")
	}
	return m, err
}

func (m *Members) setUp(ctx context.Context) error {
	_, err := m.conn.keyValue(ctx, jetstream.KeyValueConfig{Bucket: memberBucket, Description: "Leases of cepd's nodes", TTL: m.lease})
	return err
}

// Renew starts or extends a node's lease.
func (m *Members) Renew(ctx context.Context, node string) error {
	if err := m.conn.Err(); err != nil {
		return err
	}
	_, err := m.conn.js.Publish(ctx, memberPrefix+node, nil, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		_ = m.setUp(ctx) // in case it was deleted; the next renewal tells
	}
	return err
}

// Resign ends a node's lease at once.
func (m *Members) Resign(ctx context.Context, node string) error {
	stream, err := m.conn.stream(ctx, "KV_"+memberBucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(memberPrefix+node))
}

// LiveNodes returns the nodes whose leases have not run out. There are none where no cluster has ever run.
func (c *Conn) LiveNodes(ctx context.Context) (nodes []string, err error) {
	stream, err := c.stream(ctx, "KV_"+memberBucket)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(memberPrefix+"*"))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		nodes = append(nodes, strings.TrimPrefix(subject, memberPrefix))
	}
	return nodes, nil
}

// Announce tells the nodes that the roster has changed. One that misses it finds out by its next look.
func (m *Members) Announce() { _ = m.conn.nc.Publish(newsSubject, nil) }

// Listen puts a token in news for each announcement, until stop is called.
func (m *Members) Listen(news chan struct{}) (stop func(), err error) {
	subscription, err := m.conn.nc.Subscribe(newsSubject, func(*nats.Msg) { signal(news) })
	return func() { _ = subscription.Unsubscribe() }, err
}
