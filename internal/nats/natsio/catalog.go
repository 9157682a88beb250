package natsio

import (
	"bytes"
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// CatalogBucket names both the key-value bucket that has the catalog's head, and the object store that has its parts.
	CatalogBucket      = "CEPD_CATALOG"
	catalogDescription = "Rules and lists of cepd"
)

// CatalogStore keeps the rules and lists.
type CatalogStore struct {
	// Head is one small value, which names the parts.
	Head  *Register
	parts objectStore
}

// OpenCatalog creates the catalog's buckets where they are missing.
func (c *Conn) OpenCatalog(ctx context.Context) (*CatalogStore, error) {
	heads, err := c.keyValue(ctx, jetstream.KeyValueConfig{Bucket: CatalogBucket, Description: catalogDescription})
	if err != nil {
		return nil, err
	}
	head := &Register{conn: c, bucket: heads, key: "head", restore: func(ctx context.Context) error {
		_, err := c.OpenCatalog(ctx)
		return err
	}}
	parts, err := c.objectStore(ctx, CatalogBucket, catalogDescription)
	return &CatalogStore{Head: head, parts: parts}, err
}

// PutPart stores a part of any size.
func (s *CatalogStore) PutPart(ctx context.Context, name string, data []byte) error {
	return s.parts.put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// Part returns a part, checked against its digest.
func (s *CatalogStore) Part(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	err := s.parts.get(ctx, name, &data)
	return data.Bytes(), err
}

// RemoveParts removes the parts that are unwanted, also those whose removal was cut short.
func (s *CatalogStore) RemoveParts(ctx context.Context, unwanted func(name string) bool) error {
	names, err := s.parts.names(ctx, jetstream.ListObjectsShowDeleted())
	for i := 0; err == nil && i < len(names); i++ {
		if unwanted(names[i]) {
			err = s.parts.remove(ctx, names[i])
		}
	}
	return err
}
