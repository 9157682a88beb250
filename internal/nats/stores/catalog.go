package stores

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// CatalogBucket names both the key-value bucket that has the catalog's head, and the object store that has its parts.
	CatalogBucket      = "CEPD_CATALOG"
	catalogDescription = "Rules and lists of cepd"
)

// Catalog keeps the rules and lists.
type Catalog struct {
	// Head is one small value, which names the parts.
	Head  *Register
	parts objectStore
}

// OpenCatalog creates the catalog's buckets where they are missing.
func OpenCatalog(ctx context.Context, c *connection.Conn) (*Catalog, error) {
	heads, err := OpenKeyValue(ctx, c, Bucket{Name: CatalogBucket, Description: catalogDescription, Share: connection.SmallShare})
	if err != nil {
		return nil, err
	}
	head := &Register{conn: c, bucket: heads, key: "head", restore: func(ctx context.Context) error {
		_, err := OpenCatalog(ctx, c)
		return err
	}}
	parts, err := openObjectStore(ctx, c, CatalogBucket, connection.RuleShare, catalogDescription)
	return &Catalog{Head: head, parts: parts}, err
}

// PutPart stores a part of any size.
func (s *Catalog) PutPart(ctx context.Context, name string, data []byte) error {
	err := s.parts.put(ctx, name, bytes.NewReader(data), int64(len(data)))
	if errors.Is(err, jetstream.ErrStreamNotFound) && s.Head.restore(ctx) == nil {
		return s.parts.put(ctx, name, bytes.NewReader(data), int64(len(data)))
	}
	return err
}

// Part returns a part, checked against its digest. It fails with journal.ErrNoObject if the part is missing or damaged.
func (s *Catalog) Part(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	err := s.parts.get(ctx, name, &data)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		err = cmp.Or(s.Head.restore(ctx), journal.ErrNoObject)
	}
	return data.Bytes(), err
}

// PartNames lists the parts, whole or not.
func (s *Catalog) PartNames(ctx context.Context) ([]string, error) { return s.parts.names(ctx) }

// LostLaterHead reports whether NATS remembers a later head than the one at a sequence, but no longer has it.
// A block file that is cut off can bring an earlier value back.
func (s *Catalog) LostLaterHead(ctx context.Context, sequence uint64) (bool, error) {
	stream, err := s.parts.conn.Stream(ctx, "KV_"+CatalogBucket)
	if err != nil || stream.CachedInfo().State.LastSeq <= sequence {
		return false, err
	}
	_, now, err := s.Head.Read(ctx)
	return now == sequence, err
}

// Link notices an outage, in which NATS may have lost something.
func (s *Catalog) Link() connection.Link { return connection.LinkOf(s.parts.conn.Core) }

// RemoveParts removes the parts that are unwanted, also those whose removal was cut short.
func (s *Catalog) RemoveParts(ctx context.Context, unwanted func(name string) bool) error {
	names, err := s.parts.names(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		if unwanted(names[i]) {
			err = s.parts.remove(ctx, names[i])
		}
	}
	return err
}
