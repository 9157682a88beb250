package natsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// slowestTransfer, in bytes a second, sets how long an object may take beyond requestTimeout.
const slowestTransfer = 1 << 20

// keyValue returns a bucket that only its leader answers for, and creates it if it is missing.
func (c *Conn) keyValue(ctx context.Context, settings jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	ctx, settings.Replicas = perRequest(ctx), max(settings.Replicas, c.replicas)
	err := c.setUpBucket(ctx, "KV_"+settings.Bucket, func() error {
		_, err := c.js.CreateKeyValue(ctx, settings)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", settings.Bucket, err)
	}
	return c.js.KeyValue(ctx, settings.Bucket)
}

// objectStore is keyValue for objects.
func (c *Conn) objectStore(ctx context.Context, name, description string) (jetstream.ObjectStore, error) {
	ctx = perRequest(ctx)
	err := c.setUpBucket(ctx, "OBJ_"+name, func() error {
		_, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Description: description, Replicas: c.replicas})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("object store %s: %w", name, err)
	}
	return c.js.ObjectStore(ctx, name)
}

func transferring(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, requestTimeout+time.Duration(size/slowestTransfer)*time.Second)
}

// putObject stores an object again if the store had an election meanwhile. The client then sends chunks a second time,
// out of order, and reports success.
func (c *Conn) putObject(ctx context.Context, store jetstream.ObjectStore, bucket, name string, content io.ReadSeeker, size int64) error {
	before, err := c.reign(ctx, "OBJ_"+bucket)
	for err == nil {
		putting, cancel := transferring(ctx, size)
		_, err = store.Put(putting, jetstream.ObjectMeta{Name: name}, content)
		if cancel(); err != nil {
			break
		}
		var after string
		if after, err = c.reign(ctx, "OBJ_"+bucket); err != nil || after == before {
			break
		}
		before = after
		_, err = content.Seek(0, io.SeekStart)
	}
	return err
}

// reign tells the time of one leader of a stream from that of any other.
func (c *Conn) reign(ctx context.Context, name string) (string, error) {
	stream, err := c.stream(ctx, name)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return "", err
	}
	return fmt.Sprint(stream.CachedInfo().Cluster.Leader, stream.CachedInfo().Cluster.LeaderSince), nil
}

// getObject copies an object, or fails with ErrNoObject.
func getObject(ctx context.Context, store jetstream.ObjectStore, name string, into io.Writer) error {
	info, err := store.GetInfo(perRequest(ctx), name)
	if err == nil {
		var cancel context.CancelFunc
		ctx, cancel = transferring(ctx, int64(info.Size))
		defer cancel()
		var content jetstream.ObjectResult
		if content, err = store.Get(ctx, name); err == nil {
			defer content.Close()
			_, err = io.Copy(into, content)
		}
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		return cmp.Or(ctx.Err(), ErrNoObject) // a transfer that is cut short also fails its digest
	}
	return err
}
