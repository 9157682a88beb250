package stores

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const checkpointBucket = "CEPD_CHECKPOINTS"

// Checkpoints is where a cluster keeps the checkpoint files of one unit.
type Checkpoints struct {
	// Index lists the files that are in use.
	Index *Register
	conn  *connection.Conn
	files objectStore
	unit  string
}

// OpenCheckpoints creates the buckets where they are missing.
func OpenCheckpoints(ctx context.Context, c *connection.Conn, unit string) (*Checkpoints, error) {
	files, err := openCheckpointFiles(ctx, c)
	if err != nil {
		return nil, err
	}
	index, err := OpenRegister(ctx, c, "checkpoints."+base64.RawURLEncoding.EncodeToString([]byte(unit)))
	return &Checkpoints{Index: index, conn: c, files: files, unit: unit}, err
}

func openCheckpointFiles(ctx context.Context, c *connection.Conn) (objectStore, error) {
	return openObjectStore(ctx, c, checkpointBucket, connection.CheckpointShare, "Checkpoints of cepd, for the node that takes over")
}

func (s *Checkpoints) object(name string) string { return s.unit + "/" + name }

// Put stores a file.
func (s *Checkpoints) Put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	return s.files.put(ctx, s.object(name), content, size)
}

// Get copies a file, or fails with journal.ErrNoObject.
func (s *Checkpoints) Get(ctx context.Context, name string, into io.Writer) error {
	return s.files.get(ctx, s.object(name), into)
}

// Names lists the unit's files that are whole, in use or not. It creates the store again if that was deleted.
func (s *Checkpoints) Names(ctx context.Context) (whole []string, err error) {
	files, err := checkpointFilesByUnit(ctx, s.conn)
	for _, name := range files[s.unit] {
		if err := s.files.check(ctx, s.object(name)); err == nil {
			whole = append(whole, name)
		} else if !errors.Is(err, journal.ErrNoObject) {
			return nil, err
		}
	}
	return whole, err
}

// checkpointFilesByUnit returns the names of each unit's files.
func checkpointFilesByUnit(ctx context.Context, c *connection.Conn) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, connection.RequestTimeout)
	defer cancel()
	files, err := openCheckpointFiles(ctx, c)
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

// RemoveCheckpoints removes the checkpoints of the units for which gone is true.
func RemoveCheckpoints(ctx context.Context, c *connection.Conn, gone func(unit string) bool) error {
	files, err := checkpointFilesByUnit(ctx, c)
	for unit, names := range files {
		if err == nil && gone(unit) {
			err = removeCheckpointsOf(ctx, c, unit, names)
		}
	}
	return err
}

// removeCheckpointsOf removes the files last, since a later try finds the unit by them.
func removeCheckpointsOf(ctx context.Context, c *connection.Conn, unit string, names []string) error {
	s, err := OpenCheckpoints(ctx, c, unit)
	if err == nil {
		err = s.Index.bucket.Purge(connection.PerRequest(ctx), s.Index.key)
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
func (s *Checkpoints) Remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, connection.RequestTimeout)
	defer cancel()
	return s.files.remove(ctx, s.object(name))
}
