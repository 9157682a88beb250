package stores

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

// clusterBucket has the cluster's roster, and the list of each unit's shared checkpoints.
const clusterBucket = "CEPD_CLUSTER"

// ErrMoved means that another process has changed a register since it was read.
var ErrMoved = errors.New("another process has changed it meanwhile")

// Register is one value that changes by compare-and-set.
type Register struct {
	conn   *connection.Conn
	bucket jetstream.KeyValue
	key    string
	// restore creates the buckets anew. A read that finds no value calls it, since they may have been deleted.
	restore func(context.Context) error
}

// OpenRegister returns a key of the cluster's bucket, and creates the bucket if it is missing.
func OpenRegister(ctx context.Context, c *connection.Conn, key string) (*Register, error) {
	bucket, err := OpenKeyValue(ctx, c, Bucket{Name: clusterBucket, Description: "Which node of cepd does what", Share: connection.SmallShare})
	return &Register{conn: c, bucket: bucket, key: key, restore: func(ctx context.Context) error {
		_, err := OpenRegister(ctx, c, key)
		return err
	}}, err
}

// Read returns the value and the revision to swap it at. Both are zero where there is none.
func (r *Register) Read(ctx context.Context) (data []byte, revision uint64, err error) {
	if err := r.conn.Err(); err != nil {
		return nil, 0, err
	}
	ctx = connection.PerRequest(ctx)
	entry, err := r.bucket.Get(ctx, r.key)
	if err != nil && ctx.Err() == nil {
		err = r.restore(ctx)
		if err == nil {
			entry, err = r.bucket.Get(ctx, r.key)
		}
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", r.key, err)
	}
	return entry.Value(), entry.Revision(), nil
}

// Swap replaces the value of a revision and returns the next, or fails with ErrMoved.
func (r *Register) Swap(ctx context.Context, data []byte, revision uint64) (next uint64, err error) {
	ctx = connection.PerRequest(ctx)
	if revision == 0 {
		next, err = create(ctx, r.conn, r.bucket, r.key, data)
		if errors.Is(err, errUnreadable) && r.replaceBucket(ctx) {
			next, err = r.bucket.Create(ctx, r.key, data)
		}
	} else {
		next, err = r.bucket.Update(ctx, r.key, data, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || connection.IsWrongSequence(err) {
		err = ErrMoved
	}
	if err != nil {
		return 0, fmt.Errorf("write %s in %s: %w", r.key, r.bucket.Bucket(), connection.Explain(err))
	}
	return next, nil
}

// replaceBucket reports whether it has emptied a damaged bucket, which the processes that use it fill again.
// It leaves a replicated bucket, whose other replicas are probably whole.
func (r *Register) replaceBucket(ctx context.Context) bool {
	name := r.bucket.Bucket()
	stream, err := r.conn.Stream(ctx, "KV_"+name)
	if err != nil || stream.CachedInfo().Config.Replicas > 1 {
		return false
	}
	r.conn.Log.Warn("a bucket in NATS is damaged; creating it anew", "bucket", name, "key", r.key)
	return r.conn.JetStream.DeleteKeyValue(ctx, name) == nil && r.restore(ctx) == nil
}

// Watch returns a channel that yields when the value may have changed, until ctx ends. It can miss a change in an outage.
func (r *Register) Watch(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{}, 1)
	r.conn.Watchers.Go(func() {
		for ctx.Err() == nil && !r.conn.Core.IsClosed() {
			if err := r.watch(ctx, changed); err != nil {
				r.conn.Log.Debug("changes are only polled for", "bucket", r.bucket.Bucket(), "error", err)
			}
			_ = retry.Sleep(ctx, time.Second) // the loop ends with ctx
		}
	})
	return changed
}

// watch signals the present value and each later one, until its consumer fails.
func (r *Register) watch(ctx context.Context, changed chan struct{}) error {
	const pull, heartbeat = 16, 5 * time.Second
	stream, err := r.conn.Stream(ctx, "KV_"+r.bucket.Bucket())
	if err != nil {
		return err
	}
	consumer, remove, err := connection.TemporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubject: "$KV." + r.bucket.Bucket() + "." + r.key, HeadersOnly: true,
	})
	if err != nil {
		return err
	}
	defer remove()
	messages, err := consumer.Messages(jetstream.PullMaxMessages(connection.PullSize(consumer, pull)), jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		if _, err := messages.Next(jetstream.NextContext(ctx)); err != nil {
			return err
		}
		queue.Signal(changed)
	}
}
