// Package peers is how the nodes of a cluster find and reach each other through NATS: their leases and roster in
// [Members], and their questions in [Call] and [AnswerCalls].
package peers

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/queue"
)

const (
	// memberBucket has a key for each node, which expires unless it is renewed.
	memberBucket        = "CEPD_MEMBERS"
	memberPrefix        = "$KV." + memberBucket + "."
	announcementSubject = "cepd.roster"
)

// Members is where the nodes of a cluster meet.
type Members struct {
	// Roster says which nodes there are, and what each does.
	Roster *stores.Register
	conn   *connection.Conn
	lease  time.Duration
}

// OpenMembers creates the cluster's buckets where they are missing. The node that creates them sets the length of all leases.
func OpenMembers(ctx context.Context, c *connection.Conn, lease time.Duration) (m *Members, err error) {
	m = &Members{conn: c, lease: lease}
	err = m.setUp(ctx)
	if err == nil {
		m.Roster, err = stores.OpenRegister(ctx, c, "roster")
	}
	return m, err
}

func (m *Members) setUp(ctx context.Context) error {
	_, err := stores.OpenKeyValue(ctx, m.conn, stores.Bucket{
		Name: memberBucket, Description: "Leases of cepd's nodes", Share: connection.SmallShare, TTL: m.lease,
	})
	return err
}

// Renew starts or extends a node's lease.
func (m *Members) Renew(ctx context.Context, node string) error {
	if err := m.conn.Err(); err != nil {
		return err
	}
	_, err := m.conn.JetStream.Publish(ctx, m.conn.BucketSubject(memberPrefix+node), nil, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		_ = m.setUp(ctx) // the bucket may have been deleted; the next renewal shows whether this helped
	}
	return err
}

// Resign ends a node's lease at once.
func (m *Members) Resign(ctx context.Context, node string) error {
	stream, err := m.conn.Stream(ctx, "KV_"+memberBucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(memberPrefix+node))
}

// LiveNodes returns the nodes whose leases have not run out. There are none where no cluster has ever run.
func LiveNodes(ctx context.Context, c *connection.Conn) (nodes []string, err error) {
	stream, err := c.Stream(ctx, "KV_"+memberBucket)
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

// Announce tells the nodes that the roster has changed. A node that misses this finds out at its next poll.
func (m *Members) Announce() { _ = m.conn.Core.Publish(announcementSubject, nil) }

// Listen signals news for each announcement, until stop is called.
func (m *Members) Listen(news chan struct{}) (stop func(), err error) {
	subscription, err := m.conn.Core.Subscribe(announcementSubject, func(*nats.Msg) { queue.Signal(news) })
	return func() { _ = subscription.Unsubscribe() }, err
}
