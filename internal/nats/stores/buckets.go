// Package stores is what cepd keeps in the key-value buckets and object stores of NATS: the [Catalog], each unit's
// [Generations] and shared [Checkpoints], and each [Sink]'s state. It does not look into the values.
package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// OpenKeyValue returns a bucket that only its leader answers for, and creates it if it is missing.
func OpenKeyValue(ctx context.Context, c *connection.Conn, settings jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	ctx = connection.PerRequest(ctx)
	settings.Replicas = max(settings.Replicas, c.Replicas)
	err := setUpBucket(ctx, c, "KV_"+settings.Bucket, settings.History, func() error {
		_, err := c.JetStream.CreateKeyValue(ctx, settings)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", settings.Bucket, err)
	}
	return c.JetStream.KeyValue(ctx, settings.Bucket)
}

// setUpBucket turns direct reads off, since a replica that lags would answer them with an earlier value.
// It also lengthens a history that is shorter than asked for.
func setUpBucket(ctx context.Context, c *connection.Conn, name string, history uint8, createBucket func() error) error {
	stream, err := c.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		creation := createBucket() // an error does not matter if another process has created the bucket
		stream, err = c.Stream(ctx, name)
		if err != nil {
			return cmp.Or(connection.ExplainStorage(creation), err)
		}
	}
	if err != nil {
		return err
	}
	settings := stream.CachedInfo().Config
	tooShort := settings.MaxMsgsPerSubject > 0 && settings.MaxMsgsPerSubject < int64(history)
	if tooShort {
		settings.MaxMsgsPerSubject = int64(history)
	}
	if settings.AllowDirect || tooShort {
		settings.AllowDirect = false
		if _, err := c.JetStream.UpdateStream(ctx, settings); err != nil {
			return connection.ExplainStorage(err)
		}
	}
	return c.RaiseReplicas(ctx, settings)
}

// errUnreadable means that a key's value has a wrong checksum. NATS tells readers that there is no value and writers that
// there is one. A purge skips it, and a write over it fails the whole stream.
var errUnreadable = errors.New("NATS has a value that it can neither read nor replace")

// create stores a key that has no value. It can fail with errUnreadable.
func create(ctx context.Context, c *connection.Conn, bucket jetstream.KeyValue, key string, value []byte) (revision uint64, err error) {
	for missing := uint64(0); ; {
		revision, err = bucket.Create(ctx, key, value)
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		if !refused {
			return revision, err
		}
		var last uint64
		if _, other := fmt.Sscanf(refusal.Description, "wrong last sequence: %d", &last); other != nil || last == 0 {
			return 0, err
		}
		if last == missing { // so it was not merely replaced
			return 0, fmt.Errorf("%w; restore or delete the bucket %s", errUnreadable, bucket.Bucket())
		}
		stream, lookup := c.Stream(ctx, "KV_"+bucket.Bucket())
		if lookup == nil {
			_, lookup = stream.GetMsg(ctx, last)
		}
		if !errors.Is(lookup, jetstream.ErrMsgNotFound) {
			return 0, cmp.Or(lookup, err)
		}
		missing = last
	}
}
