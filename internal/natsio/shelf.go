package natsio

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const shelfBucket = "CEPD_CHECKPOINTS"

// Shelf is where a cluster keeps the checkpoint files of one unit.
type Shelf struct {
	// Index says which of the files count.
	Index  *Register
	conn   *Conn
	files  jetstream.ObjectStore
	prefix string
}

// OpenShelf creates the buckets where they are missing.
func (c *Conn) OpenShelf(ctx context.Context, unit string) (s *Shelf, err error) {
	s = &Shelf{conn: c, prefix: unit + "/"}
	if s.files, err = c.shelfFiles(ctx); err == nil {
		s.Index, err = c.openRegister(ctx, "checkpoints."+base64.RawURLEncoding.EncodeToString([]byte(unit)))
	}
	return s, err
}

func (c *Conn) shelfFiles(ctx context.Context) (jetstream.ObjectStore, error) {
	return c.objectStore(ctx, shelfBucket, "Checkpoints of cepd, for the node that takes over")
}

// Put stores a file.
func (s *Shelf) Put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	return s.conn.putObject(ctx, s.files, shelfBucket, s.prefix+name, content, size)
}

// Get copies a file, or fails with ErrNoObject.
func (s *Shelf) Get(ctx context.Context, name string, into io.Writer) error {
	return getObject(ctx, s.files, s.prefix+name, into)
}

// Names returns those of all the unit's files, whether they count or not. It creates the store anew if that has gone.
func (s *Shelf) Names(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := s.conn.shelfFiles(ctx); err != nil {
		return nil, err
	}
	infos, err := s.files.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, fmt.Errorf("list checkpoints: %w", err)
	}
	for _, info := range infos {
		if name, own := strings.CutPrefix(info.Name, s.prefix); own {
			names = append(names, name)
		}
	}
	return names, nil
}

// Remove deletes a file, and the marker that would otherwise stand for it for ever.
func (s *Shelf) Remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.files.Delete(ctx, s.prefix+name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	stream, err := s.conn.stream(ctx, "OBJ_"+shelfBucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$O."+shelfBucket+".M."+base64.URLEncoding.EncodeToString([]byte(s.prefix+name))))
}
