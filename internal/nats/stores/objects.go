package stores

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// slowestTransfer, in bytes a second, sets how long an object may take beyond connection.RequestTimeout.
const slowestTransfer = 1 << 20

// objectStore holds values of any size.
type objectStore struct {
	conn   *connection.Conn
	bucket string
	client jetstream.ObjectStore
}

// openObjectStore returns a store that only its leader answers for, and creates it if it is missing.
func openObjectStore(ctx context.Context, c *connection.Conn, bucket, description string) (objectStore, error) {
	ctx = connection.PerRequest(ctx)
	err := setUpBucket(ctx, c, "OBJ_"+bucket, func() error {
		_, err := c.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, Description: description, Replicas: c.Replicas})
		return err
	})
	if err != nil {
		return objectStore{}, fmt.Errorf("object store %s: %w", bucket, err)
	}
	client, err := c.JetStream.ObjectStore(ctx, bucket)
	return objectStore{conn: c, bucket: bucket, client: client}, err
}

func (s objectStore) stream(ctx context.Context) (jetstream.Stream, error) {
	return s.conn.Stream(ctx, "OBJ_"+s.bucket)
}

func withTransferTimeout(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, connection.RequestTimeout+time.Duration(size/slowestTransfer)*time.Second)
}

// put stores an object again if the store had an election meanwhile. The client then sends chunks a second time,
// out of order, and reports success.
func (s objectStore) put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	before, err := s.leaderTerm(ctx)
	if err != nil {
		return err
	}
	for {
		putting, cancel := withTransferTimeout(ctx, size)
		_, err := s.client.Put(putting, jetstream.ObjectMeta{Name: name}, content)
		cancel()
		if err != nil {
			return err
		}
		after, err := s.leaderTerm(ctx)
		if err != nil || after == before {
			return err
		}
		before = after
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
}

// leaderTerm returns a text that changes with each election.
func (s objectStore) leaderTerm(ctx context.Context) (string, error) {
	stream, err := s.stream(ctx)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return "", err
	}
	return fmt.Sprint(stream.CachedInfo().Cluster.Leader, stream.CachedInfo().Cluster.LeaderSince), nil
}

// get copies an object, or fails with journal.ErrNoObject.
func (s objectStore) get(ctx context.Context, name string, into io.Writer) error {
	info, err := s.client.GetInfo(connection.PerRequest(ctx), name)
	if err != nil {
		return readError(ctx, err)
	}
	ctx, cancel := withTransferTimeout(ctx, int64(info.Size))
	defer cancel()
	content, err := s.client.Get(ctx, name)
	if err == nil {
		defer content.Close()
		_, err = io.Copy(into, content)
	}
	return readError(ctx, err)
}

func readError(ctx context.Context, err error) error {
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		return cmp.Or(ctx.Err(), journal.ErrNoObject) // a transfer that is cut short also fails its digest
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
