package natsio

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
)

const shelfBucket = "CEPD_CHECKPOINTS"

// Shelf is where a cluster keeps the checkpoint files of one unit.
type Shelf struct {
	// Index says which of the files count.
	Index *Register
	conn  *Conn
	files objectStore
	unit  string
}

// OpenShelf creates the buckets where they are missing.
func (c *Conn) OpenShelf(ctx context.Context, unit string) (s *Shelf, err error) {
	s = &Shelf{conn: c, unit: unit}
	if s.files, err = c.shelfFiles(ctx); err == nil {
		s.Index, err = c.openRegister(ctx, "checkpoints."+base64.RawURLEncoding.EncodeToString([]byte(unit)))
	}
	return s, err
}

func (c *Conn) shelfFiles(ctx context.Context) (objectStore, error) {
	return c.objectStore(ctx, shelfBucket, "Checkpoints of cepd, for the node that takes over")
}

func (s *Shelf) object(name string) string { return s.unit + "/" + name }

// Put stores a file.
func (s *Shelf) Put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	return s.files.put(ctx, s.object(name), content, size)
}

// Get copies a file, or fails with ErrNoObject.
func (s *Shelf) Get(ctx context.Context, name string, into io.Writer) error {
	return s.files.get(ctx, s.object(name), into)
}

// Names returns those of all the unit's files, whether they count or not. It creates the store anew if that has gone.
func (s *Shelf) Names(ctx context.Context) ([]string, error) {
	shelved, err := s.conn.shelved(ctx)
	return shelved[s.unit], err
}

// shelved returns the names of each unit's files.
func (c *Conn) shelved(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	files, err := c.shelfFiles(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := files.names(ctx)
	names := map[string][]string{}
	for _, object := range objects {
		unit, name, _ := strings.Cut(object, "/")
		names[unit] = append(names[unit], name)
	}
	return names, err
}

// RemoveShelves removes the checkpoints of the units that are no more.
func (c *Conn) RemoveShelves(ctx context.Context, gone func(unit string) bool) error {
	shelved, err := c.shelved(ctx)
	for unit, names := range shelved {
		if err == nil && gone(unit) {
			err = c.removeShelf(ctx, unit, names)
		}
	}
	return err
}

// removeShelf leaves the files to the last, since another try goes by them.
func (c *Conn) removeShelf(ctx context.Context, unit string, names []string) error {
	s, err := c.OpenShelf(ctx, unit)
	if err == nil {
		err = s.Index.bucket.Purge(perRequest(ctx), s.Index.key)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = s.Remove(ctx, names[i])
	}
	if err != nil {
		return fmt.Errorf("remove the checkpoints of %s: %w", unit, err)
	}
	return nil
}

// Remove deletes a file.
func (s *Shelf) Remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.files.remove(ctx, s.object(name))
}
