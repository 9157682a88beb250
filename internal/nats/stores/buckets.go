// Package stores is what cepd keeps in the key-value buckets and object stores of NATS: the [Catalog], each unit's
// [Generations] and shared [Checkpoints], and each [Sink]'s state. It does not look into the values.
package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// Bucket describes a key-value bucket.
type Bucket struct {
	Name, Description string
	Share             connection.Share
	// TTL, if set, is how long a value lasts.
	TTL time.Duration

	history, replicas int
	markerTTL         time.Duration
}

// OpenKeyValue returns a bucket that only its leader answers for, and creates it if it is missing.
// The client would create it with a duplicate window that a server may refuse.
func OpenKeyValue(ctx context.Context, c *connection.Conn, b Bucket) (jetstream.KeyValue, error) {
	ctx = connection.PerRequest(ctx)
	err := setUpStream(ctx, c, b.Share, jetstream.StreamConfig{
		Name: "KV_" + b.Name, Description: b.Description, Subjects: []string{"$KV." + b.Name + ".>"}, Replicas: b.replicas,
		MaxMsgsPerSubject: int64(max(b.history, 1)), MaxAge: b.TTL, AllowMsgTTL: b.markerTTL > 0, SubjectDeleteMarkerTTL: b.markerTTL,
		DenyDelete: true,
	})
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", b.Name, err)
	}
	return c.JetStream.KeyValue(ctx, b.Name)
}

// setUpStream creates the stream of a store if it is missing, or else updates it. A store that is full refuses what is new.
func setUpStream(ctx context.Context, c *connection.Conn, share connection.Share, wanted jetstream.StreamConfig) error {
	err := updateStream(ctx, c, share, wanted)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	wanted.Discard, wanted.AllowRollup = jetstream.DiscardNew, true
	_, creation := c.CreateStream(ctx, wanted, share) // an error does not matter if another process has created the stream
	if err := updateStream(ctx, c, share, wanted); err != nil {
		return cmp.Or(creation, err)
	}
	return nil
}

// updateStream turns direct reads off, since a replica that lags would answer them with an earlier value.
// It also lengthens a history that is shorter than wanted.
func updateStream(ctx context.Context, c *connection.Conn, share connection.Share, wanted jetstream.StreamConfig) error {
	stream, err := c.Stream(ctx, wanted.Name)
	if err != nil {
		return err
	}
	settings := stream.CachedInfo().Config
	tooShort := settings.MaxMsgsPerSubject > 0 && settings.MaxMsgsPerSubject < wanted.MaxMsgsPerSubject
	if tooShort {
		settings.MaxMsgsPerSubject = wanted.MaxMsgsPerSubject
	}
	if !settings.AllowDirect && !tooShort {
		return c.RaiseReplicas(ctx, settings, share)
	}
	settings.AllowDirect = false
	_, err = c.UpdateStream(ctx, settings, share)
	return err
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
