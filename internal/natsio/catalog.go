package natsio

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// CatalogBucket names both the key-value bucket that has the catalog's head, and the object store that has its parts.
	CatalogBucket = "CEPD_CATALOG"
	headKey       = "head"
	headStream    = "KV_" + CatalogBucket
	partStream    = "OBJ_" + CatalogBucket
)

// ErrHeadMoved means that another process has changed the catalog.
var ErrHeadMoved = errors.New("another process has changed the rules meanwhile")

// CatalogStore keeps one small value, the head, which is changed by compare-and-set, and the parts that it names.
type CatalogStore struct {
	conn  *Conn
	heads jetstream.KeyValue
	parts jetstream.ObjectStore
}

// OpenCatalog creates the catalog's buckets where they are missing.
func (c *Conn) OpenCatalog(ctx context.Context) (*CatalogStore, error) {
	heads, parts, err := c.catalogBuckets(ctx)
	return &CatalogStore{conn: c, heads: heads, parts: parts}, err
}

// catalogBuckets does not replace those that exist, so that an operator's replicas and placement stay.
func (c *Conn) catalogBuckets(ctx context.Context) (jetstream.KeyValue, jetstream.ObjectStore, error) {
	const description = "Rules and lists of cepd"
	err := c.setUpBucket(ctx, headStream, func() error {
		_, err := c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: CatalogBucket, Description: description, Replicas: c.replicas})
		return err
	})
	if err == nil {
		err = c.setUpBucket(ctx, partStream, func() error {
			_, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: CatalogBucket, Description: description, Replicas: c.replicas})
			return err
		})
	}
	if err != nil {
		return nil, nil, fmt.Errorf("set up the buckets %s: %w", CatalogBucket, err)
	}
	heads, err := c.js.KeyValue(ctx, CatalogBucket)
	if err != nil {
		return nil, nil, err
	}
	parts, err := c.js.ObjectStore(ctx, CatalogBucket)
	return heads, parts, err
}

// setUpBucket turns direct reads off, since a replica that lags would answer them with an earlier catalog.
func (c *Conn) setUpBucket(ctx context.Context, name string, create func() error) error {
	stream, err := c.stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		creation := create() // it may lose a race, and that is as good
		if stream, err = c.stream(ctx, name); err != nil {
			return cmp.Or(creation, err)
		}
	}
	if err == nil && stream.CachedInfo().Config.AllowDirect {
		settings := stream.CachedInfo().Config
		settings.AllowDirect = false
		_, err = c.js.UpdateStream(ctx, settings)
	}
	if err != nil {
		return err
	}
	return c.RaiseReplicas(ctx, name)
}

// Head returns the head and the sequence to swap it at. Both are zero where there is none.
func (s *CatalogStore) Head(ctx context.Context) (data []byte, sequence uint64, err error) {
	if err := s.conn.Err(); err != nil {
		return nil, 0, err
	}
	ctx = perRequest(ctx)
	entry, err := s.heads.Get(ctx, headKey)
	if err != nil && ctx.Err() == nil { // the buckets may have been deleted
		if _, _, err = s.conn.catalogBuckets(ctx); err == nil {
			entry, err = s.heads.Get(ctx, headKey)
		}
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), nil
}

// SwapHead replaces the head, unless it has moved since it had that sequence.
func (s *CatalogStore) SwapHead(ctx context.Context, data []byte, sequence uint64) (err error) {
	if ctx = perRequest(ctx); sequence == 0 {
		_, err = s.heads.Create(ctx, headKey, data)
	} else {
		_, err = s.heads.Update(ctx, headKey, data, sequence)
	}
	if refusal, refused := errors.AsType[*jetstream.APIError](err); errors.Is(err, jetstream.ErrKeyExists) ||
		refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant {
		return ErrHeadMoved
	}
	return err
}

// WatchHead returns a channel that yields when the head may have moved, until ctx ends. It can miss a move in an outage.
func (s *CatalogStore) WatchHead(ctx context.Context) (<-chan struct{}, error) {
	watcher, err := s.heads.Watch(ctx, headKey, jetstream.MetaOnly())
	if err != nil {
		return nil, err
	}
	moved := make(chan struct{}, 1)
	go func() {
		for range watcher.Updates() {
			select {
			case moved <- struct{}{}:
			default:
			}
		}
	}()
	return moved, nil
}

// PutPart stores a part of any size.
func (s *CatalogStore) PutPart(ctx context.Context, name string, data []byte) error {
	return s.conn.putObject(ctx, s.parts, CatalogBucket, name, bytes.NewReader(data), int64(len(data)))
}

// Part returns a part, checked against its digest.
func (s *CatalogStore) Part(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	err := getObject(ctx, s.parts, name, &data)
	return data.Bytes(), err
}

// RemoveParts removes the parts that are unwanted.
func (s *CatalogStore) RemoveParts(ctx context.Context, unwanted func(name string) bool) error {
	stream, err := s.conn.stream(ctx, partStream)
	if err != nil {
		return err
	}
	parts, err := s.parts.List(ctx, jetstream.ListObjectsShowDeleted())
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil
	}
	for _, part := range parts {
		if !unwanted(part.Name) {
			continue
		}
		if err := s.parts.Delete(ctx, part.Name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
			return err
		}
		// Delete leaves a marker for each name, and no name is used twice.
		marker := "$O." + CatalogBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(part.Name))
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(marker)); err != nil {
			return err
		}
	}
	return err
}
