package natsio

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// slowestTransfer, in bytes a second, sets how long an object may take beyond requestTimeout.
const slowestTransfer = 1 << 20

// ErrNoObject means that the object store does not hold an object intact.
var ErrNoObject = errors.New("it is not in the object store")

// objectStore holds values of any size.
type objectStore struct {
	conn   *Conn
	bucket string
	client jetstream.ObjectStore
}

// objectStore returns one that only its leader answers for, and creates it if it is missing.
func (c *Conn) objectStore(ctx context.Context, bucket, description string) (objectStore, error) {
	ctx = perRequest(ctx)
	err := c.setUpBucket(ctx, "OBJ_"+bucket, func() error {
		_, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, Description: description, Replicas: c.replicas})
		return err
	})
	if err != nil {
		return objectStore{}, fmt.Errorf("object store %s: %w", bucket, err)
	}
	client, err := c.js.ObjectStore(ctx, bucket)
	return objectStore{conn: c, bucket: bucket, client: client}, err
}

func (s objectStore) stream(ctx context.Context) (jetstream.Stream, error) {
	return s.conn.stream(ctx, "OBJ_"+s.bucket)
}

func transferring(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, requestTimeout+time.Duration(size/slowestTransfer)*time.Second)
}

// put stores an object again if the store had an election meanwhile. The client then sends chunks a second time,
// out of order, and reports success.
func (s objectStore) put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	before, err := s.reign(ctx)
	for err == nil {
		putting, cancel := transferring(ctx, size)
		_, err = s.client.Put(putting, jetstream.ObjectMeta{Name: name}, content)
		if cancel(); err != nil {
			break
		}
		var after string
		if after, err = s.reign(ctx); err != nil || after == before {
			break
		}
		before = after
		_, err = content.Seek(0, io.SeekStart)
	}
	return err
}

// reign tells the time of one leader of the store from that of any other.
func (s objectStore) reign(ctx context.Context) (string, error) {
	stream, err := s.stream(ctx)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return "", err
	}
	return fmt.Sprint(stream.CachedInfo().Cluster.Leader, stream.CachedInfo().Cluster.LeaderSince), nil
}

// get copies an object, or fails with ErrNoObject.
func (s objectStore) get(ctx context.Context, name string, into io.Writer) error {
	info, err := s.client.GetInfo(perRequest(ctx), name)
	if err == nil {
		var cancel context.CancelFunc
		ctx, cancel = transferring(ctx, int64(info.Size))
		defer cancel()
		var content jetstream.ObjectResult
		if content, err = s.client.Get(ctx, name); err == nil {
			defer content.Close()
			_, err = io.Copy(into, content)
		}
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		return cmp.Or(ctx.Err(), ErrNoObject) // a transfer that is cut short also fails its digest
	}
	return err
}

func (s objectStore) names(ctx context.Context, options ...jetstream.ListObjectsOpt) (names []string, err error) {
	infos, err := s.client.List(ctx, options...)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, fmt.Errorf("list %s: %w", s.bucket, err)
	}
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return names, nil
}

// remove deletes an object, and the marker that would otherwise stand for it for ever.
func (s objectStore) remove(ctx context.Context, name string) error {
	if err := s.client.Delete(ctx, name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		return fmt.Errorf("remove %s from %s: %w", name, s.bucket, err)
	}
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$O."+s.bucket+".M."+base64.URLEncoding.EncodeToString([]byte(name))))
}
